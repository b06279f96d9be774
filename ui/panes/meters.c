#include "ui/panes/meters.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ui/panes/cells.h"
#include "ui/panes/cpus.h"
#include "ui/panes/topdown.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"

#define BAR_FAIR_WIDTH 20
#define SPARK_WIDTH 12
#define RATE_WIDTH 6

struct meter {
    const struct row *row;
    bool offline;
    double cpus; /* how many busy CPUs fill it */
    double history[SPARK_WIDTH];
};

static double load_of(const struct frame *frame, struct cell time_ns)
{
    return value_percent(frame, time_ns).number / 100;
}

static int rate_width(const struct column *column)
{
    return 3 + (int)strlen(column->title) + RATE_WIDTH;
}

/* The task view's columns read the same frame as the meters, except while it shows totals. */
static const struct columns *rate_columns(const struct ui *ui)
{
    return (ui->tasks.totals && !ui_shows_whole_run(ui)) || !ui->tasks.table.frame
               ? NULL
               : &ui->tasks.table.columns;
}

static bool is_worth_showing(const struct columns *columns, size_t column)
{
    const struct frame *frame = columns->frame;
    enum column_kind kind = columns->list.items[column].kind;
    if (kind != COLUMN_EVENT && kind != COLUMN_METRIC)
        return false;
    if (frame->cpus.count == 0)
        return value_is_known(columns_value(columns, column, &frame->total));
    VEC_FOREACH (cpu, &frame->cpus)
        if (value_is_known(columns_value(columns, column, &cpu->row)))
            return true;
    return false;
}

static int rates_width(const struct columns *columns, int room)
{
    int width = 0;
    for (size_t i = 0; columns && i < columns->list.count; i++) {
        if (!is_worth_showing(columns, i))
            continue;
        if (width + rate_width(&columns->list.items[i]) > room)
            break;
        width += rate_width(&columns->list.items[i]);
    }
    return width;
}

static void draw_rates(const struct columns *columns, const struct row *row, struct pen pen)
{
    for (size_t i = 0; columns && i < columns->list.count && pen.room.width > 0; i++) {
        const struct column *column = &columns->list.items[i];
        if (!is_worth_showing(columns, i))
            continue;
        struct value value = columns_value(columns, i, row);
        struct pen cell = pen_cut_left(&pen, rate_width(column));
        pen_skip(&cell, 2);
        pen_text(&cell, INK_DIM, column->title);
        pen_right(&cell, cells_value_style(column, value), "%s",
                  column_format_value(column, value, pen.canvas->ascii).text);
    }
}

static void draw_meter(struct ui *ui, const struct meter *meter, struct pen pen)
{
    const struct frame *frame = ui_frame(ui);
    struct value percent = value_percent(frame, meter->row->cpu_ns);
    if (meter->offline) {
        pen_text(&pen, INK_DIM, "offline");
        return;
    }
    int spare = pen.room.width - BAR_FAIR_WIDTH - RATE_WIDTH;
    int spark_width = spare > SPARK_WIDTH ? SPARK_WIDTH + 1 : 0;
    int rates = rates_width(rate_columns(ui), spare - spark_width);
    bool topdown = rate_columns(ui) && topdown_has_columns(rate_columns(ui));
    if (topdown) {
        spark_width = 0;
        rates = pen.room.width / 2;
    }
    int bar_width = pen.room.width - RATE_WIDTH - spark_width - rates;
    chart_meter(pen_cut_left(&pen, bar_width), percent.number / 100 / meter->cpus,
                load_of(frame, row_get(frame, meter->row, FIELD_SYSTEM_NS)) / meter->cpus);
    struct pen number = pen_cut_left(&pen, RATE_WIDTH);
    if (value_is_known(percent))
        pen_right(&number, percent.quality >= QUALITY_SCALED ? INK_WARNING : STYLE_BOLD, "%s%.0f%%",
                  value_mark(percent.quality), percent.number);
    else
        pen_right(&number, INK_DIM, "-");
    struct pen spark = pen_cut_left(&pen, spark_width);
    chart_plot(&ui->canvas, spark.room,
               &(struct series){meter->history, SPARK_WIDTH, 1, .load = true});
    if (topdown)
        topdown_draw_bar(pen, rate_columns(ui), meter->row);
    else
        draw_rates(rate_columns(ui), meter->row, pen_cut_left(&pen, rates));
}

/* Where the source cannot tell CPUs apart. */
static void draw_total(struct ui *ui, const struct frame *frame, struct rect area)
{
    struct meter meter = {.row = &frame->total};
    trend_of_sum(&ui->trend, COLUMN_CPU, meter.history, SPARK_WIDTH);
    double most = fmax(series_spread(meter.history, NULL, SPARK_WIDTH).most / 100,
                       load_of(frame, frame->total.cpu_ns));
    meter.cpus = fmax(ceil(most - 0.05), 1);
    for (int i = 0; i < SPARK_WIDTH; i++)
        meter.history[i] /= 100 * meter.cpus;
    struct pen pen = pen_at(&ui->canvas, area);
    pen_text(&pen, INK_DIM, " cpu ");
    draw_meter(ui, &meter, pen);
}

static bool is_selected(const struct ui *ui, int index)
{
    int step = ui->meters->grid.cpus_per_cell;
    return ui->focus == PANE_METERS && index / step == ui->meters->cursor / step;
}

static void draw_meters(struct ui *ui, const struct frame *frame, struct rect area)
{
    const struct cpu_grid *grid = &ui->meters->grid;
    int count = (int)frame->cpus.count;
    int digits = snprintf(NULL, 0, "%d", frame->cpus.items[count - 1].cpu);
    for (int i = 0; i < count; i++) {
        const struct keyed_row *cpu = &frame->cpus.items[i];
        struct pen pen =
            pen_at(&ui->canvas, (struct rect){area.x + i / grid->rows * grid->cell_width,
                                              area.y + i % grid->rows, grid->cell_width, 1});
        bool selected = is_selected(ui, i);
        pen_text(&pen, INK_ACCENT, selected ? "▸" : " ");
        pen_printf(&pen, selected ? INK_SELECTED : INK_DIM, "%s%-*d",
                   grid->cell_width >= 30 ? "cpu" : "", digits, cpu->cpu);
        if (cpu->core_type)
            pen_text(&pen, cpu->core_type == 'P' ? INK_ACCENT : INK_DIM,
                     cpu->core_type == 'P' ? " P" : " E");
        pen_skip(&pen, 1);
        pen_cut_right(&pen, 1);
        struct meter meter = {.row = &cpu->row, .offline = cpu->offline, .cpus = 1};
        trend_of_cpu(&ui->trend, (size_t)i, meter.history, SPARK_WIDTH);
        draw_meter(ui, &meter, pen);
    }
}

/* The busiest of the cell's CPUs, so that one hot CPU is never averaged away; -1 if none counts. */
static double heat_of(const struct frame *frame, int first, int count)
{
    double most = -1;
    for (int i = first; i < int_min(first + count, (int)frame->cpus.count); i++) {
        const struct keyed_row *cpu = &frame->cpus.items[i];
        if (!cpu->offline && quality_has_value(cpu->row.cpu_ns.quality))
            most = fmax(most, load_of(frame, cpu->row.cpu_ns));
    }
    return most;
}

static void draw_heat(struct ui *ui, const struct frame *frame, struct rect area)
{
    const struct cpu_grid *grid = &ui->meters->grid;
    int count = (int)frame->cpus.count;
    for (int i = 0; i < count;) {
        struct pen pen = pen_next_line(&ui->canvas, &area);
        pen_printf(&pen, INK_DIM, "%*d ", HEAT_LABEL_WIDTH - 1, frame->cpus.items[i].cpu);
        for (int column = 0; column < grid->columns && i < count; column++) {
            struct pen cell = pen_cut_left(&pen, grid->cell_width);
            struct pen whole = cell;
            double load = heat_of(frame, i, grid->cpus_per_cell);
            if (load < 0)
                pen_text(&cell, INK_DIM, "-");
            else
                chart_level(&cell, load < 0.01 ? 0 : load, theme_load_ink(load));
            if (is_selected(ui, i))
                pen_restyle(whole, INK_SELECTED);
            i += grid->cpus_per_cell;
        }
    }
}

static void draw(struct ui *ui, struct rect area)
{
    const struct frame *frame = ui_frame(ui);
    struct meters_pane *meters = ui->meters;
    if (!frame)
        return;
    int count = (int)frame->cpus.count;
    meters->area = area;
    meters->grid = layout_cpu_grid(count, area.width, area.height);
    meters->cursor = int_clamp(meters->cursor, 0, count - 1);
    if (count == 0)
        draw_total(ui, frame, area);
    else if (meters->grid.heat)
        draw_heat(ui, frame, area);
    else
        draw_meters(ui, frame, area);
}

static void move(struct ui *ui, enum motion motion)
{
    const struct cpu_grid *grid = &ui->meters->grid;
    int down = grid->heat ? grid->columns * grid->cpus_per_cell : 1;
    int right = grid->heat ? 1 : grid->rows;
    const int steps[] = {
        [MOTION_UP] = -down,
        [MOTION_DOWN] = down,
        [MOTION_PAGE_UP] = -down * grid->rows,
        [MOTION_PAGE_DOWN] = down * grid->rows,
        [MOTION_FIRST] = -CPULIST_LIMIT,
        [MOTION_LAST] = CPULIST_LIMIT,
        [MOTION_LEFT] = -right,
        [MOTION_RIGHT] = right,
    };
    int count = (int)ui_frame(ui)->cpus.count;
    ui->meters->cursor = int_clamp(ui->meters->cursor + steps[motion], 0, count - 1);
}

static bool click(struct ui *ui, int x, int y)
{
    struct meters_pane *meters = ui->meters;
    const struct cpu_grid *grid = &meters->grid;
    if (grid->cell_width == 0)
        return false;
    int before = meters->cursor;
    int row = y - meters->area.y;
    int column = (x - meters->area.x - (grid->heat ? HEAT_LABEL_WIDTH : 0)) / grid->cell_width;
    column = int_clamp(column, 0, grid->columns - 1);
    meters->cursor = grid->heat ? (row * grid->columns + column) * grid->cpus_per_cell
                                : column * grid->rows + row;
    return meters->cursor == before;
}

void meters_zoom(struct ui *ui, UNUSED int unused)
{
    const struct frame *frame = ui_frame(ui);
    if ((size_t)ui->meters->cursor < frame->cpus.count)
        cpus_zoom_into(ui, frame->cpus.items[ui->meters->cursor].cpu);
}

const struct pane meters_pane = {.draw = draw, .move = move, .click = click};
