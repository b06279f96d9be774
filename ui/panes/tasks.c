#include "ui/panes/tasks.h"

#include <math.h>

#include "ui/ui.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/chrome.h"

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
    if (level->filter.text[0] && !chrome_tag(title, INK_WARNING, "filter: %s", level->filter.text))
        chrome_tag(title, INK_WARNING, "filtered");
    if (level->group_by != GROUP_BY_PROCESS)
        chrome_tag(title, INK_TEXT, "by %s", group_by_word(level->group_by));
    if (tasks->totals)
        chrome_tag(title, INK_WARNING, "totals of %s",
                   units_duration(frame->elapsed_ns, ui->canvas.ascii).text);
    chrome_tag_position(title, &level->list);
    struct value spawns = value_spawn_rate(frame);
    if (value_is_known(spawns) && spawns.number > 0 && tasks->depth == 0)
        chrome_tag_right(title, INK_ACCENT, "%s spawns/s", value_compact(spawns).text);
}

static struct series read_series(const struct ui *ui, int line, double *values)
{
    const struct task_view *tasks = &ui->tasks;
    size_t column = task_view_charted_column(tasks);
    struct series series = {values, ui->task_grid->spark_width, .load = column == COLUMN_CPU};
    if (line == 0)
        trend_of_sum(&ui->trend, column, values, series.count);
    else if (tasks->lines.items[line]->kind == ROW_OTHERS)
        series.count = 0;
    else
        trend_of_row(&ui->trend, tasks->lines.items[line]->key, values, series.count);
    series.ceiling = fmax(series_spread(values, NULL, series.count).most, series.load ? 100 : 0);
    return series;
}

static void draw_rows(struct ui *ui, const struct list *list)
{
    double values[TREND_SPARK_LIMIT];
    /* The rows below the sum share a scale, so that their heights compare. */
    double ceiling = 0;
    for (int line = int_max(list->top, 1); line < list_end(list); line++)
        ceiling = fmax(ceiling, read_series(ui, line, values).ceiling);
    for (int line = list->top; line < list_end(list); line++) {
        struct rect spark = grid_draw_row(ui->task_grid, &ui->canvas, &ui->tasks.table,
                                          ui->tasks.lines.items[line], list_row_area(list, line).y);
        struct series series = read_series(ui, line, values);
        if (line == 0)
            series.load = false;
        else
            series.ceiling = series.load ? 100 : ceiling;
        chart_plot(&ui->canvas, spark, &series);
    }
}

static void draw(struct ui *ui, struct rect area)
{
    const struct table *table = &ui->tasks.table;
    struct list *list = &task_view_level(&ui->tasks)->list;
    bool focused = ui->focus == PANE_TASKS;
    struct rect top = rect_cut_top(&area, area.height > 2);
    struct pen title = chrome_title(&ui->canvas, &top, focused, "tasks");
    if (table->frame) {
        grid_fit(ui->task_grid, table, rect_cut_top(&area, area.height > 1), &list->shift, true);
        list_place(list, ui->tasks.lines.count, area);
        draw_title(ui, &title);
        grid_draw_heading(ui->task_grid, &ui->canvas, table, true, table->frame->interval_ns);
        draw_rows(ui, list);
        chrome_selection(&ui->canvas, list, grid_text_width(ui->task_grid), focused);
    } else {
        chrome_empty(&ui->canvas, area, tasks_absence(ui));
    }
    chrome_rule(&title);
}

static void move(struct ui *ui, enum motion motion)
{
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
