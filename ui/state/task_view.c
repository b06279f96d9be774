#include "ui/state/task_view.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/mem.h"

void task_view_init(struct task_view *tasks, const struct view *view, bool keeps_processes)
{
    *tasks = (struct task_view){
        .sort = view->sort ? mem_strdup(view->sort) : NULL,
        .top = view->top,
        .reverse = view->reverse,
        .totals = view->totals,
        .per_cpu_second = view->per_cpu_second,
        .show_idle = view->show_idle,
        .keeps_processes = keeps_processes,
    };
    tasks->levels[0].group_by = view->group_by;
    snprintf(tasks->levels[0].filter.text, PROMPT_SIZE, "%s", view->filter ? view->filter : "");
}

void task_view_free(struct task_view *tasks)
{
    free(tasks->sort);
    table_free(&tasks->table);
    vec_free(&tasks->lines);
    vec_free(&tasks->padded.tasks);
    arena_free(&tasks->text);
    frame_release(tasks->targets);
    for (size_t i = 0; i < ZOOM_DEPTH_LIMIT; i++)
        frame_release(tasks->levels[i].anchor);
}

struct zoom_level *task_view_level(struct task_view *tasks)
{
    return &tasks->levels[tasks->depth];
}

struct view task_view_view(const struct task_view *tasks, const struct session_state *state)
{
    const struct zoom_level *level = &tasks->levels[tasks->depth];
    return (struct view){
        .group_by = level->group_by,
        .sort = tasks->sort,
        .reverse = tasks->reverse,
        .filter = level->filter.text[0] ? level->filter.text : NULL,
        .top = tasks->top,
        .zoom = level->subset.tasks,
        .show_idle = true,
        .totals = tasks->totals,
        .per_cpu_second = tasks->per_cpu_second,
        .metrics = state->metrics,
        .metric_count = state->metric_count,
    };
}

void task_view_set_sort(struct task_view *tasks, const char *column_name)
{
    char *sort = mem_strdup(column_name);
    free(tasks->sort);
    tasks->sort = sort;
    tasks->reverse = false;
}

size_t task_view_charted_column(const struct task_view *tasks)
{
    const struct table *table = &tasks->table;
    if (table->columns.list.items[table->sort_column].get)
        return table->sort_column;
    return (size_t)columns_find(&table->columns, "cpu", NULL);
}

/* Whether the task's row is new to `keys`, which then has it. */
static bool claim_row(struct task_view *tasks, struct map *keys, const struct task_info *task)
{
    const struct zoom_level *level = task_view_level(tasks);
    bool added = false;
    if (subset_has_task(&level->subset, task))
        map_insert(keys, table_row_key(task, level->group_by), &added);
    return added;
}

static void add_resting(struct task_view *tasks, struct map *keys, const struct task_info *task)
{
    uint64_t end_ns = tasks->padded.start_ns + tasks->padded.elapsed_ns;
    if ((task->born_ns <= end_ns || tasks->padded.interval_count > 1) &&
        claim_row(tasks, keys, task))
        vec_push(&tasks->padded.tasks, (struct task_row){*task, tasks->nothing.row});
}

/* `kept` may be NULL, and may be released before the table is. */
static void add_kept(struct task_view *tasks, struct map *keys, const struct frame *kept)
{
    for (size_t i = 0; kept && i < kept->tasks.count; i++) {
        struct task_info task = kept->tasks.items[i].info;
        task.user = arena_strdup(&tasks->text, task.user);
        task.cgroup = arena_strdup(&tasks->text, task.cgroup);
        add_resting(tasks, keys, &task);
    }
}

static bool was_fleeting(const struct task_info *task)
{
    return task->ended_ns && task->born_ns && task->ended_ns - task->born_ns < NS_PER_S;
}

static void add_recent(struct task_view *tasks, struct map *keys, const struct playhead *playhead)
{
    struct map fleeting = {0}; /* older frames still list these as alive */
    for (size_t i = playhead->window_count; i-- > 0;) {
        const struct frame *past = playhead->window[i];
        for (size_t j = 0; j < past->tasks.count; j++) {
            const struct task_row *task = &past->tasks.items[j];
            if (!row_is_active(&task->row, past->event_count) || task->info.folded)
                continue;
            if (was_fleeting(&task->info))
                map_insert(&fleeting, task->info.id, NULL);
            else if (!map_find(&fleeting, task->info.id))
                add_resting(tasks, keys, &task->info);
        }
    }
    map_free(&fleeting);
}

static void pad_frame(struct task_view *tasks, const struct frame *frame,
                      const struct playhead *playhead)
{
    __typeof__(tasks->padded.tasks) rows = tasks->padded.tasks;
    rows.count = 0;
    tasks->padded = *frame;
    tasks->padded.tasks = rows;
    arena_free(&tasks->text);
    subset_sum_of_nothing(&tasks->nothing, frame);

    struct map keys = {0};
    VEC_FOREACH (task, &frame->tasks) {
        bool kept = tasks->keeps_processes && task->info.tid == task->info.pid;
        if (tasks->show_idle || kept || row_is_active(&task->row, frame->event_count)) {
            vec_push(&tasks->padded.tasks, *task);
            claim_row(tasks, &keys, &task->info);
        }
    }
    add_recent(tasks, &keys, playhead);
    for (int i = tasks->depth; i >= 0; i--)
        add_kept(tasks, &keys, tasks->levels[i].anchor);
    add_kept(tasks, &keys, tasks->targets);
    map_free(&keys);
}

static void keep_targets(struct task_view *tasks)
{
    struct frame *targets = frame_create(NULL, 0);
    struct map seen = {0};
    const struct frame *const newest_first[] = {&tasks->padded, tasks->targets};
    for (size_t i = 0; i < ARRAY_COUNT(newest_first) && newest_first[i]; i++) {
        VEC_FOREACH (task, &newest_first[i]->tasks) {
            bool added;
            map_insert(&seen, task->info.process_id, &added);
            if (added && !task->info.process_exited && task->info.pid != 0)
                frame_add_task(targets, &task->info)->info.folded = 0;
        }
    }
    map_free(&seen);
    frame_release(tasks->targets);
    tasks->targets = targets;
}

/* One task is enough to hold a row in place. */
static void anchor_selection(struct task_view *tasks)
{
    struct zoom_level *level = task_view_level(tasks);
    const struct table_row *line = task_view_selected(tasks);
    if (level->selected_key && line->key != level->selected_key)
        return; /* its row is filtered out, or not born yet */
    frame_release(level->anchor);
    level->anchor = NULL;
    if (line->kind == ROW_TASKS && line->task_count > 0) {
        level->anchor = frame_create(NULL, 0);
        frame_add_task(level->anchor, &tasks->padded.tasks.items[line->tasks[0]].info)
            ->info.folded = 0;
    }
}

static void list_lines(struct task_view *tasks, const struct frame *frame, bool whole_machine)
{
    struct zoom_level *level = task_view_level(tasks);
    const struct table *table = &tasks->table;
    bool zoomed = level->subset.by_cpu || level->subset.tasks.active;
    subset_sum(&tasks->sum, &level->subset, frame);
    tasks->sum_line = table->total;
    tasks->sum_line.row = tasks->sum.row;
    vec_push(&tasks->lines, &tasks->sum_line);
    for (size_t i = 0; !level->subset.by_cpu && i < table->rows.count; i++)
        vec_push(&tasks->lines, &table->rows.items[i]);
    if (!zoomed && table->others.member_count > 0)
        vec_push(&tasks->lines, &table->others);
    if (!zoomed && whole_machine)
        vec_push(&tasks->lines, &table->idle);
    if (!zoomed)
        vec_push(&tasks->lines, &table->unattributed);

    level->most_lines = u64_max(level->most_lines, tasks->lines.count);
    level->list.count = (int)tasks->lines.count;
    level->list.cursor = 0;
    for (size_t i = 1; level->selected_key && i < tasks->lines.count; i++)
        if (tasks->lines.items[i]->key == level->selected_key)
            level->list.cursor = (int)i;
}

void task_view_sync(struct task_view *tasks, const struct playhead *playhead,
                    const struct session_state *state)
{
    const struct zoom_level *level = task_view_level(tasks);
    const uint64_t inputs[] = {playhead->serial, (uint64_t)tasks->depth, level->group_by,
                               tasks->totals, tasks->show_idle};
    const uint64_t looks[] = {state->columns_serial, tasks->reverse, tasks->per_cpu_second};
    uint64_t padding_stamp = subset_hash(hash_bytes(0, inputs, sizeof inputs), &level->subset);
    uint64_t table_stamp = hash_bytes(padding_stamp, looks, sizeof looks);
    table_stamp = hash_text(hash_text(table_stamp, tasks->sort), level->filter.text);
    if (table_stamp == tasks->table_stamp)
        return;
    bool same_tasks = padding_stamp == tasks->padding_stamp;
    tasks->padding_stamp = padding_stamp;
    tasks->table_stamp = table_stamp;
    table_free(&tasks->table);
    tasks->table = (struct table){0};
    tasks->lines.count = 0;
    const struct frame *frame = tasks->totals ? playhead->totals : playhead_frame(playhead);
    if (!frame)
        return;
    if (!same_tasks)
        pad_frame(tasks, frame, playhead);
    if (!same_tasks && tasks->keeps_processes)
        keep_targets(tasks);
    struct view view = task_view_view(tasks, state);
    table_build(&tasks->table, &tasks->padded, &view);
    list_lines(tasks, frame, state->run->whole_machine);
    anchor_selection(tasks);
}

const struct table_row *task_view_selected(const struct task_view *tasks)
{
    size_t cursor = (size_t)tasks->levels[tasks->depth].list.cursor;
    return cursor < tasks->lines.count ? tasks->lines.items[cursor] : NULL;
}

void task_view_select_cursor(struct task_view *tasks)
{
    const struct table_row *line = task_view_selected(tasks);
    if (!line)
        return;
    task_view_level(tasks)->selected_key = line == &tasks->sum_line ? 0 : line->key;
    anchor_selection(tasks);
}

bool task_view_selected_subset(const struct task_view *tasks, struct subset *subset)
{
    const struct zoom_level *level = &tasks->levels[tasks->depth];
    const struct table_row *line = task_view_selected(tasks);
    *subset = level->subset;
    if (!line || line == &tasks->sum_line)
        return true;
    subset->tasks = (struct view_zoom){true, level->group_by, line->key};
    snprintf(subset->label, sizeof subset->label, "%s", line->name);
    return line->kind == ROW_TASKS;
}

void task_view_zoom_in(struct task_view *tasks, const struct subset *subset)
{
    static const enum group_by parts[GROUP_BY_COUNT] = {
        [GROUP_BY_PROCESS] = GROUP_BY_THREAD, [GROUP_BY_THREAD] = GROUP_BY_THREAD,
        [GROUP_BY_NAME] = GROUP_BY_PROCESS,   [GROUP_BY_USER] = GROUP_BY_PROCESS,
        [GROUP_BY_CGROUP] = GROUP_BY_PROCESS,
    };
    const struct zoom_level *outer = task_view_level(tasks);
    bool same = subset_hash(0, subset) == subset_hash(0, &outer->subset);
    if (same && tasks->depth > 0)
        return;
    tasks->depth = int_min(tasks->depth + 1, ZOOM_DEPTH_LIMIT - 1);
    frame_release(task_view_level(tasks)->anchor);
    *task_view_level(tasks) = (struct zoom_level){
        .subset = *subset,
        .group_by = subset->tasks.active ? parts[subset->tasks.group_by] : outer->group_by,
    };
}
