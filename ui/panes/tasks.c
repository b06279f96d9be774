#include "ui/panes/tasks.h"

#include <math.h>

#include "ui/panes/cells.h"
#include "ui/panes/topdown.h"
#include "ui/panes/waits.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/chrome.h"

#define SLIGHT_SHARE 0.05
#define NOISE_PERCENT 0.5
#define SPARK_LEAST_HEIGHT 0.5

const char *tasks_absence(const struct ui *ui)
{
    static const char *const reasons[] = {
        [PHASE_WAITING] = "Nothing is counted during the delay. S starts now.",
        [PHASE_COUNTING] = "Measuring…",
        [PHASE_STOPPED] = "The counters are stopped. S starts them.",
        [PHASE_ENDED] = "It ended before anything was measured.",
    };
    return reasons[ui->state->phase];
}

static void draw_title(struct ui *ui, struct pen *title)
{
    const struct task_view *tasks = &ui->tasks;
    const struct zoom_level *level = task_view_level(&ui->tasks);
    const struct frame *frame = tasks->table.frame;
    if (level->filter.text[0] && !chrome_tag(title, INK_ACCENT, "filter: %s", level->filter.text))
        chrome_tag(title, INK_ACCENT, "filtered");
    if (tasks->depth == 0 && level->subset.tasks.active)
        chrome_tag(title, INK_ACCENT, "user: %s", level->subset.label);
    if (tasks->search.text[0] && !task_view_found(tasks))
        chrome_tag(title, INK_HIGH, "no match");
    if (level->group_by != GROUP_BY_PROCESS)
        chrome_tag(title, INK_TEXT, "by %s", group_by_word(level->group_by));
    if (level->subset.by_cpu &&
        !chrome_tag(title, INK_TEXT, "seen on this CPU; their figures cover all CPUs"))
        chrome_tag(title, INK_TEXT, "seen here");
    if (baseline_frame(&tasks->baseline))
        chrome_tag(title, INK_ACCENT | STYLE_BOLD, "change from %s", ui_baseline_name(ui).text);
    if (tasks->totals)
        chrome_tag(title, INK_ACCENT, "%s %s",
                   ui_shows_whole_run(ui)             ? "whole run,"
                   : baseline_frame(&tasks->baseline) ? "over"
                                                      : "totals of",
                   units_duration(frame->elapsed_ns, ui->canvas.ascii).text);
    chrome_tag_position(title, &level->list);
    struct value spawns = value_spawn_rate(frame);
    if (value_is_known(spawns) && spawns.number > 0 && tasks->depth == 0)
        chrome_tag_right(title, INK_ACCENT, "%s spawns/s", value_compact(spawns).text);
}

/*
 * On one scale for all rows, quiet ones would be flat; each on its own, steady ones would all look
 * alike. So a row's peak reaches a fair height at least, and more the nearer it is to `top`.
 */
static void draw_sparkline(struct ui *ui, const struct table_row *row, struct rect area)
{
    size_t column = task_view_charted_column(&ui->tasks);
    double values[TREND_SPARK_LIMIT];
    if (row->kind == ROW_OTHERS || row->collapsed || rect_is_empty(area))
        return;
    trend_of_sum(&ui->trend, column, values, area.width);
    bool percent =
        column == COLUMN_CPU || ui->tasks.table.columns.list.items[column].unit[0] == '%';
    double top = percent ? 100 : series_spread(values, NULL, area.width).most;
    if (row->kind != ROW_TOTAL)
        trend_of_row(&ui->trend, row->key, column, values, area.width);
    double peak = series_spread(values, NULL, area.width).most;
    if (!(peak > 0))
        return;
    double share = top > peak ? peak / top : 1;
    double height = SPARK_LEAST_HEIGHT + (1 - SPARK_LEAST_HEIGHT) * share;
    chart_plot(&ui->canvas, area,
               &(struct series){values, area.width,
                                fmax(peak, percent ? NOISE_PERCENT : 0) / height,
                                .faint = share < SLIGHT_SHARE});
}

static bool is_growing(const struct findings *findings, const struct table_row *row)
{
    for (size_t i = 0; findings && row->pid && i < findings->list.count; i++)
        if (findings->list.items[i].cause == CAUSE_MEMORY_GROWTH &&
            findings->list.items[i].victim.pid == row->pid)
            return true;
    return false;
}

static void draw_row(struct ui *ui, const struct table_row *row, int y)
{
    const struct task_view *tasks = &ui->tasks;
    struct grid *grid = ui->task_grid;
    struct row_style row_style = {grid->request.signs ? &tasks->baseline : NULL,
                                  is_growing(ui->playhead.findings, row)};
    cells_draw_row(grid, &ui->canvas, &tasks->table, row, y, row_style);
    struct rect chart = grid_chart_area(grid, y);
    if (grid->chart == CHART_WAITS) {
        struct busy_waits waits = waits_of_busy_threads(tasks, row);
        waits_draw_bar(pen_at(&ui->canvas, chart), &waits);
    } else if (grid->chart == CHART_TOPDOWN) {
        topdown_draw_bar(pen_at(&ui->canvas, chart), &tasks->table.columns, &row->row);
    } else {
        draw_sparkline(ui, row, chart);
    }
}

static struct grid_request request_of(const struct ui *ui, struct rect heading)
{
    enum probe_id probe = probe_of_pane(ui->detail);
    return (struct grid_request){
        .heading = heading,
        .tasks = true,
        .probes = probe == PROBE_COUNT ? 0 : PROBE_BIT(probe),
        .commands = ui->shows_commands,
        .tree = ui->tasks.tree,
        .events_first = ui->events_chosen || ui->state->columns_serial != ui->first_columns_serial,
        .ended = ui_shows_whole_run(ui),
        .groups = ui->tasks.levels[ui->tasks.depth].group_by > GROUP_BY_THREAD,
        .signs = baseline_frame(&ui->tasks.baseline) != NULL,
    };
}

void tasks_fit_columns(struct ui *ui)
{
    if (ui->tasks.table.frame)
        grid_fit(ui->task_grid, &ui->tasks.table, ui->tasks.table_stamp,
                 request_of(ui, (struct rect){.width = ui->canvas.width}),
                 &task_view_level(&ui->tasks)->list.shift);
}

static void draw(struct ui *ui, struct rect area)
{
    const struct table *table = &ui->tasks.table;
    struct list *list = &task_view_level(&ui->tasks)->list;
    bool focused = ui->focus == PANE_TASKS;
    struct rect top = rect_cut_top(&area, area.height > 2);
    struct pen title = chrome_title(&ui->canvas, &top, focused, "tasks");
    if (table->frame) {
        grid_fit(ui->task_grid, table, ui->tasks.table_stamp,
                 request_of(ui, rect_cut_top(&area, area.height > 1)), &list->shift);
        list_place(list, ui->tasks.lines.count, area);
        draw_title(ui, &title);
        cells_draw_heading(ui->task_grid, &ui->canvas, table, true);
        for (int line = list->top; line < list_end(list); line++)
            draw_row(ui, ui->tasks.lines.items[line], list_row_area(list, line).y);
        chrome_selection(&ui->canvas, list, grid_text_width(ui->task_grid), focused);
    } else {
        chrome_empty(&ui->canvas, area, tasks_absence(ui));
    }
    chrome_rule(&title);
}

static void move(struct ui *ui, enum motion motion)
{
    if ((motion == MOTION_LEFT || motion == MOTION_RIGHT) &&
        task_view_fold(&ui->tasks, motion == MOTION_LEFT))
        return;
    list_move(&task_view_level(&ui->tasks)->list, motion);
    task_view_select_cursor(&ui->tasks);
}

bool tasks_sort_by_click(struct ui *ui, const struct grid *grid, int x, int y)
{
    const struct table *table = &ui->tasks.table;
    size_t column = (size_t)grid_column_at(grid, x, y);
    if (column >= table->columns.list.count)
        return false;
    if (column == table->sort_column)
        ui->tasks.reverse = !ui->tasks.reverse;
    else
        task_view_set_sort(&ui->tasks, table->columns.list.items[column].name);
    return true;
}

static bool click(struct ui *ui, int x, int y)
{
    struct list *list = &task_view_level(&ui->tasks)->list;
    int before = list->cursor;
    if (tasks_sort_by_click(ui, ui->task_grid, x, y) || !list_click(list, x, y))
        return false;
    task_view_select_cursor(&ui->tasks);
    return list->cursor == before;
}

void tasks_zoom(struct ui *ui, UNUSED int unused)
{
    struct subset subset;
    if (task_view_selected_subset(&ui->tasks, &subset))
        task_view_zoom_in(&ui->tasks, &subset);
    else
        ui_say(ui, INK_TEXT, "this row has no tasks of its own to zoom into");
}

void tasks_select_first(struct ui *ui)
{
    ui_sync(ui);
    if (ui->tasks.table.rows.count > 0)
        task_view_level(&ui->tasks)->list.cursor = 1;
    task_view_select_cursor(&ui->tasks);
}

static void free_pane(struct ui *ui)
{
    grid_free(ui->task_grid);
}

const struct pane tasks_pane = {.draw = draw, .move = move, .click = click, .free = free_pane};
