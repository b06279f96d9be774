#include "ui/panes/chain.h"

#include <math.h>

#include "base/hash.h"
#include "model/sum.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"

/* The window is added up for each new frame, so on a crowded machine it is shorter. */
#define WINDOW_ROW_LIMIT 20000
#define SHARE_WIDTH 6

/* NULL if the newest frame has no waits. */
static struct frame *sum_window(const struct playhead *playhead)
{
    size_t first = playhead->window_count, rows = 0;
    while (first > 0 && rows < WINDOW_ROW_LIMIT &&
           fields_have(playhead->window[first - 1]->fields, FIELD_WAITS_FOR))
        rows += playhead->window[--first]->tasks.count;
    if (first + 1 == playhead->window_count)
        return frame_retain(playhead->window[first]);
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (size_t i = first; i < playhead->window_count; i++)
        sum_add(sum, playhead->window[i]);
    struct frame *frame = sum_take(sum);
    sum_destroy(sum);
    return frame;
}

static void rebuild_graph(struct chain_view *view, const struct playhead *playhead)
{
    wait_graph_destroy(view->graph);
    frame_release(view->frame);
    view->serial = playhead->serial;
    view->frame = playhead->totals ? frame_retain(playhead->totals) : sum_window(playhead);
    if (!view->frame)
        view->graph = NULL;
    else if (playhead->totals)
        view->graph = wait_graph_create(view->frame, &view->frame, 1);
    else
        view->graph = wait_graph_create(view->frame, playhead->window, playhead->window_count);
}

static uint64_t stamp_selection(const struct ui *ui)
{
    struct subset subset;
    bool has_tasks = task_view_selected_subset(&ui->tasks, &subset);
    return subset_hash(has_tasks, &subset);
}

static thread_list list_threads(const struct chain_view *view, const struct ui *ui,
                                bool *is_machine)
{
    const struct survey *survey = wait_graph_survey(view->graph);
    thread_list threads = {0};
    struct subset subset;
    if (view->visited) {
        vec_push(&threads, view->visited);
    } else if (task_view_selected_subset(&ui->tasks, &subset) && !subset.by_cpu) {
        *is_machine = !subset.tasks.active && ui->state->run->whole_machine;
        for (size_t i = 0; i < view->frame->tasks.count; i++)
            if (subset_has_task(&subset, &view->frame->tasks.items[i].info))
                vec_push(&threads, &survey->threads[i]);
    }
    return threads;
}

static void list_lines(struct chain_view *view, const struct ui *ui)
{
    const struct survey *survey = wait_graph_survey(view->graph);
    view->visited = view->visited_id
                        ? survey_find_thread(survey, &(struct task_key){.id = view->visited_id})
                        : NULL;
    bool is_machine = false;
    thread_list threads = list_threads(view, ui, &is_machine);
    struct row_waits waits;
    wait_graph_read(view->graph, &threads, &waits);
    /* Somebody on a machine always waits for a timer or a child. */
    if (!is_machine || waits.start == CHAIN_FROM_BLOCKED || waits.start == CHAIN_FROM_DISK)
        wait_lines_add_chain(&view->lines, survey, &waits, ui->canvas.ascii);
    view->held_up =
        view->lines.list.count && row_waits_is_held_up(&waits) && view->lines.list.items->thread;
    if (!is_machine)
        wait_lines_add_waiters(&view->lines, survey, &waits);
    row_waits_free(&waits);
    vec_free(&threads);
}

bool chain_view_sync(struct chain_view *view, struct ui *ui)
{
    uint64_t row_stamp = stamp_selection(ui);
    bool is_new = row_stamp != view->row_stamp;
    if (is_new) {
        view->row_stamp = row_stamp;
        view->visited_id = 0;
        view->list = (struct list){0};
    }
    uint64_t stamp = hash_mix(hash_mix(row_stamp, view->visited_id), ui->playhead.serial);
    if (stamp == view->lines_stamp)
        return is_new;
    view->lines_stamp = stamp;
    wait_lines_free(&view->lines);
    view->lines = (struct wait_lines){0};
    view->visited = NULL;
    view->held_up = false;
    if (view->serial != ui->playhead.serial)
        rebuild_graph(view, &ui->playhead);
    if (view->graph)
        list_lines(view, ui);
    view->list.count = (int)view->lines.list.count;
    view->list.cursor = int_clamp(view->list.cursor, 0, int_max(view->list.count - 1, 0));
    return is_new;
}

void chain_view_free(struct chain_view *view)
{
    wait_lines_free(&view->lines);
    wait_graph_destroy(view->graph);
    frame_release(view->frame);
    *view = (struct chain_view){0};
}

static void draw_line(struct pen pen, const struct wait_line *line)
{
    bool alarms = line->kind == WAIT_LINE_DEADLOCK;
    style strong = alarms ? INK_HIGH | STYLE_BOLD : line->idle ? INK_TEXT : STYLE_BOLD;
    struct pen label = pen_cut_left(&pen, WAIT_LABEL_WIDTH);
    struct pen share = pen_cut_left(&pen, SHARE_WIDTH);
    pen_text(&label, alarms ? strong : CHROME_HEADING, line->label);
    if (!isnan(line->share_pct))
        pen_right(&share, line->idle ? INK_DIM : INK_TEXT, "%s%.0f%%", line->mark, line->share_pct);
    pen_skip(&pen, 1);
    pen_text(&pen, strong, line->subject);
    pen_skip(&pen, 1);
    pen_text(&pen, line->idle ? INK_DIM : INK_TEXT, line->detail);
}

void chain_view_draw(struct chain_view *view, struct ui *ui, struct rect area, bool has_cursor)
{
    struct list *list = &view->list;
    list_place(list, view->lines.list.count, area);
    if (!has_cursor)
        list->top = 0;
    for (int row = list->top; row < list_end(list); row++) {
        struct pen pen = chrome_row(&ui->canvas, list, row);
        if (row + 1 == list_end(list) && row + 1 < list->count)
            pen_right(&pen, INK_DIM, " ↓%d", list->count - row - 1);
        draw_line(pen, &view->lines.list.items[row]);
    }
    if (has_cursor)
        chrome_selection(&ui->canvas, list, area.width, true);
}

static const struct task_row *task_of(const struct chain_view *view,
                                      const struct survey_thread *thread)
{
    size_t index = (size_t)(thread - wait_graph_survey(view->graph)->threads);
    return index < view->frame->tasks.count ? &view->frame->tasks.items[index] : NULL;
}

bool chain_view_is_outside(const struct chain_view *view)
{
    return view->visited && !task_of(view, view->visited);
}

/* Where the list has a row for the task's thread or process already, the view stays as it is. */
static void select_task(struct ui *ui, const struct frame *frame, const struct task_row *task)
{
    struct task_view *tasks = &ui->tasks;
    struct zoom_level *level = task_view_level(tasks);
    uint64_t key = table_row_key(&task->info, level->group_by);
    for (size_t i = 1; level->group_by <= GROUP_BY_THREAD && i < tasks->lines.count; i++) {
        if (tasks->lines.items[i]->kind == ROW_TASKS && tasks->lines.items[i]->key == key) {
            level->list.cursor = (int)i;
            task_view_select_cursor(tasks);
            return;
        }
    }
    task_view_reveal(tasks, frame, task);
}

void chain_view_enter(struct chain_view *view, struct ui *ui)
{
    if (view->list.count == 0)
        return;
    const struct wait_line *line = &view->lines.list.items[view->list.cursor];
    if (!line->thread) {
        ui_say(ui, INK_TEXT, "this line has no task to go to");
        return;
    }
    uint64_t id = line->thread->id;
    const struct task_row *task = task_of(view, line->thread);
    bool has_own_row = false;
    if (task) {
        bool is_alone = !line->thread->process->threads->next;
        select_task(ui, view->frame, task);
        ui_sync(ui);
        has_own_row = is_alone || task_view_level(&ui->tasks)->group_by == GROUP_BY_THREAD;
    }
    view->row_stamp = stamp_selection(ui);
    view->visited_id = has_own_row ? 0 : id;
    view->list = (struct list){0};
    chain_view_sync(view, ui);
}

bool chain_view_leave(struct chain_view *view)
{
    bool was_visiting = view->visited != NULL;
    view->visited_id = 0;
    view->list.cursor = 0;
    return was_visiting;
}
