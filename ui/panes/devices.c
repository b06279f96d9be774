#include "ui/panes/devices.h"

#include <math.h>

#include "model/keyed_rows.h"
#include "table/column.h"
#include "table/field_column.h"
#include "ui/panes/cells.h"
#include "ui/panes/tasks.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/chrome.h"

#define NAME_WIDTH 16
#define CELL_WIDTH 10
#define SPARK_LEAST_WIDTH 8
#define PLOT_LABEL_WIDTH 22
#define PLOTS_LEAST_ROOM 14 /* lines, with those of the list */
#define HEADROOM_LINES 0.4  /* parts one plot from the next */
#define SLIGHT_BYTES_PER_S 65536

/* The whole machine's frame, whatever the main screen is zoomed into. */
static const struct frame *shown_frame(const struct ui *ui)
{
    return ui->tasks.totals && ui->playhead.totals ? ui->playhead.totals : ui_frame(ui);
}

static void add_lines(struct devices_pane *pane, const struct frame *frame, enum row_kind_id kind)
{
    vec_push(&pane->lines, (struct device_line){.kind = kind});
    for (int stacked = 0; stacked <= 1; stacked++) {
        VEC_FOREACH (row, &frame->keyed[kind])
            if (keyed_row_is_stacked(kind, row) == stacked)
                vec_push(&pane->lines, (struct device_line){kind, device_key(kind, row), row});
    }
}

static void list_devices(struct devices_pane *pane, const struct frame *frame)
{
    pane->lines.count = 0;
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++)
        if (row_kind_has_columns(kind) && frame->keyed[kind].count)
            add_lines(pane, frame, kind);
}

/* Puts the cursor on the chosen device or, if that is gone or a key has moved on, the reverse. */
static void settle_selection(struct devices_pane *pane)
{
    struct list *list = &pane->list;
    for (size_t i = 0; i < pane->lines.count && !pane->follows_cursor; i++)
        if (pane->chosen.key && pane->lines.items[i].key == pane->chosen.key)
            list->cursor = (int)i;
    pane->follows_cursor = false;
    list->cursor = int_clamp(list->cursor, 0, (int)pane->lines.count - 1);
    list->cursor += !pane->lines.items[list->cursor].key;
    const struct device_line *line = &pane->lines.items[list->cursor];
    pane->chosen.kind = line->kind;
    pane->chosen.key = line->key;
    strbuf_clear(&pane->chosen.name);
    key_append_text(&pane->chosen.name, &row_kind_table[line->kind].key, line->row->key);
}

/* The first two columns together: the bytes of both directions. */
static void draw_sparkline(struct ui *ui, const struct device_line *line, struct rect area)
{
    double first[DEVICE_HISTORY_LIMIT], second[DEVICE_HISTORY_LIMIT];
    device_history_of(&ui->devices->history, line->kind, line->key, 0, first, area.width);
    device_history_of(&ui->devices->history, line->kind, line->key, 1, second, area.width);
    for (int i = 0; i < area.width; i++)
        first[i] += second[i];
    double peak = series_spread(first, NULL, area.width).most;
    if (peak > 0)
        chart_plot(&ui->canvas, area,
                   &(struct series){first, area.width, fmax(peak, SLIGHT_BYTES_PER_S),
                                    .faint = peak < SLIGHT_BYTES_PER_S});
}

static void draw_line(struct ui *ui, const struct device_line *line, const struct columns *columns,
                      struct pen pen)
{
    const struct row_kind *kind = &row_kind_table[line->kind];
    struct pen name = pen_cut_left(&pen, int_min(NAME_WIDTH, pen.room.width / 4));
    strbuf_clear(&ui->scratch);
    if (line->row)
        key_append_text(&ui->scratch, &kind->key, line->row->key);
    else
        text_append_upper(&ui->scratch, kind->word);
    pen_text(&name,
             !line->row                                    ? CHROME_HEADING
             : keyed_row_is_stacked(line->kind, line->row) ? INK_DIM
                                                           : STYLE_BOLD,
             strbuf_text(&ui->scratch));
    size_t fitting = (size_t)int_max((pen.room.width - SPARK_LEAST_WIDTH - 2) / CELL_WIDTH, 2);
    size_t first =
        u64_min((size_t)ui->devices->list.shift, u64_excess(columns->list.count, fitting));
    for (size_t i = first; i < columns->list.count && i < first + fitting; i++) {
        const struct column *column = &columns->list.items[i];
        struct pen cell = pen_cut_left(&pen, CELL_WIDTH);
        if (!line->row) {
            pen_right(&cell, CHROME_HEADING, "%s", column->title);
            continue;
        }
        struct value value = columns_value(columns, i, &line->row->row);
        pen_right(&cell, cells_value_style(column, value), "%s",
                  column_format_value(column, value, ui->canvas.ascii).text);
    }
    struct pen gap = pen_cut_left(&pen, 2);
    pen.room.width = int_min(pen.room.width, TREND_SPARK_LIMIT);
    if (line->row) {
        draw_sparkline(ui, line, pen.room);
        return;
    }
    pen_repeat(&gap, INK_ACCENT, U'›', first + fitting < columns->list.count);
    pen_whole(&pen, CHROME_HEADING, "HISTORY");
}

static void draw_list(struct ui *ui, const struct frame *frame, struct rect area)
{
    struct devices_pane *pane = ui->devices;
    struct list *list = &pane->list;
    list_place(list, pane->lines.count, area);
    if (list->top == 1 && list->cursor < area.height)
        list->top = 0; /* the cursor cannot reach the first heading */
    for (int i = list->top; i < list_end(list); i++) {
        struct columns columns;
        field_columns_of_kind(&columns, frame, pane->lines.items[i].kind,
                              &(struct view){.totals = ui->tasks.totals});
        if (i == list->cursor)
            list->shift = int_min(list->shift, (int)columns.list.count - 1);
        draw_line(ui, &pane->lines.items[i], &columns, chrome_row(&ui->canvas, list, i));
        columns_free(&columns);
    }
    chrome_selection(&ui->canvas, list, 1 + int_min(NAME_WIDTH, area.width / 4), true);
}

static void draw_plot(struct ui *ui, const struct column *column, size_t index, struct rect area)
{
    const struct device *device = &ui->devices->chosen;
    struct rect label = rect_cut_left(&area, PLOT_LABEL_WIDTH);
    area.width = int_min(area.width, DEVICE_HISTORY_LIMIT);
    double values[DEVICE_HISTORY_LIMIT];
    device_history_of(&ui->devices->history, device->kind, device->key, index, values, area.width);
    double peak = series_spread(values, NULL, area.width).most;
    struct value shown = isnan(peak) ? value_none("") : (struct value){.number = peak};
    struct pen pen = pen_at(&ui->canvas, rect_cut_bottom(&label, 1));
    pen_printf(&pen, CHROME_HEADING, " %-10s", column->title);
    pen_right(&pen, cells_value_style(column, shown), "%s  ",
              column_format_value(column, shown, ui->canvas.ascii).text);
    bool percent = column->unit[0] == '%';
    chart_plot(&ui->canvas, area,
               &(struct series){values, area.width,
                                percent ? 100 : peak * (1 + HEADROOM_LINES / area.height),
                                .load = percent});
}

/* Takes the bottom of `area`. */
static void draw_plots(struct ui *ui, const struct frame *frame, struct rect *area)
{
    if (area->height < PLOTS_LEAST_ROOM)
        return;
    const struct device *device = &ui->devices->chosen;
    int height = int_clamp(area->height / 2 / DEVICE_HISTORY_COLUMNS, 1, 4);
    struct rect plots = rect_cut_bottom(area, 1 + height * DEVICE_HISTORY_COLUMNS);
    struct pen title =
        chrome_title_about(&ui->canvas, &plots, false, "peaks", strbuf_text(&device->name));
    int points = int_clamp(plots.width - PLOT_LABEL_WIDTH, 0, DEVICE_HISTORY_LIMIT);
    chrome_tag(&title, INK_TEXT, "last %s",
               units_duration(frame->interval_ns * (uint64_t)points, ui->canvas.ascii).text);
    chrome_rule(&title);
    struct columns columns;
    field_columns_of_kind(&columns, frame, device->kind, &(struct view){0});
    for (size_t i = 0; i < columns.list.count && i < DEVICE_HISTORY_COLUMNS; i++)
        draw_plot(ui, &columns.list.items[i], i, rect_cut_top(&plots, height));
    columns_free(&columns);
}

/* Counts in the interval, not rates: one kill in five seconds is no "0.2/s". */
static void tag_troubles(struct pen *title, const struct frame *frame)
{
    static const struct {
        enum field_id id;
        const char *words;
    } troubles[] = {
        {FIELD_OOM_KILLS, "OOM kills"},
        {FIELD_MACHINE_LISTEN_OVERFLOWS, "listen overflows"},
        {FIELD_MACHINE_TCP_RETRANSMITS, "TCP retransmits"},
        {FIELD_SWAP_IN_BYTES, "swapped in"},
        {FIELD_SWAP_OUT_BYTES, "swapped out"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(troubles); i++) {
        struct cell cell = frame_get_machine(frame, troubles[i].id);
        bool in_bytes = field_table[troubles[i].id].unit == UNIT_BYTES;
        if (cell.value)
            chrome_tag(title, INK_HIGH, "%s: %s%s", troubles[i].words, value_mark(cell.quality),
                       (in_bytes ? units_bytes(cell.value) : units_grouped_count(cell.value)).text);
    }
}

static void draw_devices(struct ui *ui, const struct frame *frame, struct rect area)
{
    struct devices_pane *pane = ui->devices;
    struct pen title = chrome_title(&ui->canvas, &area, true, "devices");
    pane->lines.count = 0;
    if (frame) {
        list_devices(pane, frame);
        if (ui->tasks.totals)
            chrome_tag(&title, INK_ACCENT, "totals of %s",
                       units_duration(frame->elapsed_ns, ui->canvas.ascii).text);
        tag_troubles(&title, frame);
    }
    if (pane->lines.count) {
        settle_selection(pane);
        draw_plots(ui, frame, &area);
        draw_list(ui, frame, area);
        chrome_tag_position(&title, &pane->list);
    } else {
        chrome_empty(&ui->canvas, area,
                     frame ? "No disk or interface is known for this time." : tasks_absence(ui));
    }
    chrome_rule(&title);
}

static void draw(struct ui *ui, struct rect area)
{
    struct devices_pane *pane = ui->devices;
    const struct frame *frame = shown_frame(ui);
    device_history_sync(&pane->history, ui->session, &ui->playhead);
    if (!pane->shows_tasks || !frame) {
        draw_devices(ui, frame, area);
        return;
    }
    draw_plots(ui, frame, &area);
    device_tasks_draw(ui, &pane->tasks, &pane->chosen, frame, area);
}

static void move(struct ui *ui, enum motion motion)
{
    struct devices_pane *pane = ui->devices;
    if (pane->shows_tasks) {
        device_tasks_move(&pane->tasks, motion);
        return;
    }
    struct list *list = &pane->list;
    list_move(list, motion);
    if (motion == MOTION_UP && list->cursor > 0 && (size_t)list->cursor < pane->lines.count &&
        !pane->lines.items[list->cursor].key)
        list->cursor--;
    pane->follows_cursor = true;
}

static bool click(struct ui *ui, int x, int y)
{
    struct devices_pane *pane = ui->devices;
    if (pane->shows_tasks)
        return device_tasks_click(&pane->tasks, x, y);
    int before = pane->list.cursor;
    pane->follows_cursor = list_click(&pane->list, x, y);
    return pane->follows_cursor && pane->list.cursor == before;
}

void devices_zoom(struct ui *ui, UNUSED int unused)
{
    struct devices_pane *pane = ui->devices;
    if (pane->shows_tasks) {
        pane->shows_tasks = !device_tasks_follow(ui, &pane->tasks);
        return;
    }
    /* Keys that come in a burst have no drawing between them. */
    const struct frame *frame = shown_frame(ui);
    if (!frame)
        return;
    list_devices(pane, frame);
    if (!pane->lines.count)
        return;
    settle_selection(pane);
    pane->shows_tasks = device_tasks_open(ui, &pane->tasks, pane->chosen.kind);
}

static bool back(struct ui *ui)
{
    struct devices_pane *pane = ui->devices;
    if (!pane->shows_tasks)
        return false;
    pane->shows_tasks = false;
    device_tasks_close(ui, &pane->tasks);
    return true;
}

static void free_pane(struct ui *ui)
{
    vec_free(&ui->devices->lines);
    strbuf_free(&ui->devices->chosen.name);
    vec_free(&ui->devices->tasks.lines);
    device_history_free(&ui->devices->history);
}

const struct pane devices_pane = {
    .draw = draw, .move = move, .click = click, .back = back, .free = free_pane};
