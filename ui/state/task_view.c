#include "ui/state/task_view.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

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
        .tree = view->tree,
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
    vec_free(&tasks->order);
    listed_tasks_free(&tasks->listed);
    baseline_set(&tasks->baseline, NULL, 0, false);
    map_free(&tasks->collapsed);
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
        .filter_commands = true,
        .tree = tasks->tree,
        .collapsed = &tasks->collapsed,
        .fields = tasks->fields,
        .totals = tasks->totals && !baseline_frame(&tasks->baseline),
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

static bool sorts_by(const struct task_view *tasks, field_set fields)
{
    const struct table *table = &tasks->table;
    const struct column *column =
        table->frame ? &table->columns.list.items[table->sort_column] : NULL;
    return column && column->kind == COLUMN_FIELD && fields_have(fields, column->field);
}

/* The biggest process, or the one that is searched for, may well be asleep. */
static bool lists_idle(const struct task_view *tasks)
{
    return tasks->show_idle || tasks->levels[tasks->depth].filter.text[0] ||
           tasks->search.text[0] || sorts_by(tasks, FIELDS(FIELD_RSS_BYTES, FIELD_THREADS));
}

bool task_view_needs_idle(const struct task_view *tasks)
{
    return tasks->tree || lists_idle(tasks);
}

size_t task_view_charted_column(const struct task_view *tasks)
{
    const struct table *table = &tasks->table;
    if (table->columns.list.items[table->sort_column].get && !sorts_by(tasks, FIELDS(FIELD_STATE)))
        return table->sort_column;
    return (size_t)columns_find(&table->columns, "cpu", NULL);
}

static void keep_targets(struct task_view *tasks, const struct frame *frame)
{
    struct frame *targets = listed_tasks_create_kept();
    struct map seen = {0};
    const struct frame *const newest_first[] = {frame, tasks->targets};
    for (size_t i = 0; i < (tasks->targets ? 2 : 1); i++) {
        VEC_FOREACH (task, &newest_first[i]->tasks) {
            bool added;
            map_insert(&seen, task->info.process_id, &added);
            if (added && !task->info.process_exited && task->info.pid != 0)
                listed_tasks_keep(targets, newest_first[i], task);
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
    const struct frame *frame = &tasks->listed.frame;
    if (level->selected_key && line->key != level->selected_key)
        return; /* its row is filtered out, or not born yet */
    frame_release(level->anchor);
    level->anchor = NULL;
    if (line->kind == ROW_TASKS && line->task_count > 0) {
        level->anchor = listed_tasks_create_kept();
        listed_tasks_keep(level->anchor, frame, &frame->tasks.items[line->tasks[0]]);
    }
}

static void list_tasks(struct task_view *tasks, const struct frame *frame,
                       const struct playhead *playhead)
{
    const struct zoom_level *level = task_view_level(tasks);
    struct frame *kept[ZOOM_DEPTH_LIMIT + 2];
    size_t count = 0;
    for (int i = tasks->depth; i >= 0; i--)
        kept[count++] = tasks->levels[i].anchor;
    kept[count++] = tasks->targets;
    /* What has gone since the baseline is a change too. */
    if (!tasks->baseline.recorded || (level->group_by > GROUP_BY_THREAD && tasks->depth == 0))
        kept[count++] = tasks->baseline.active;
    listed_tasks_build(&tasks->listed, frame, playhead,
                       &(struct listing_rules){.subset = &level->subset,
                                               .group_by = level->group_by,
                                               .idle = lists_idle(tasks),
                                               .leaders = tasks->keeps_processes,
                                               .ancestors = tasks->tree,
                                               .kept = kept,
                                               .kept_count = count});
    tasks->sum_line = table_row_of_sum(ROW_TOTAL, &frame->total, frame->event_count);
    tasks->sum_line.row = subset_sum(&level->subset, frame, &tasks->listed.arena);
    if (tasks->keeps_processes)
        keep_targets(tasks, frame);
}

struct ranked_line {
    const struct table_row *row;
    double change;
};

static int compare_changes(const void *a, const void *b)
{
    const struct ranked_line *first = a, *second = b;
    int order = ORDER(second->change, first->change);
    return order ? order : ORDER(first->row, second->row);
}

/* The largest change first, up or down. */
static void list_by_change(struct task_view *tasks)
{
    const struct table *table = &tasks->table;
    VEC(struct ranked_line) ranked = {0};
    VEC_FOREACH (row, &table->rows) {
        double change = fabs(
            baseline_change(&tasks->baseline, &table->columns, table->sort_column, row).number);
        vec_push(&ranked, (struct ranked_line){row, tasks->reverse ? -change : change});
    }
    vec_sort(&ranked, compare_changes);
    VEC_FOREACH (line, &ranked)
        vec_push(&tasks->lines, line->row);
    vec_free(&ranked);
}

static void list_lines(struct task_view *tasks, bool whole_machine)
{
    struct zoom_level *level = task_view_level(tasks);
    const struct table *table = &tasks->table;
    bool zoomed = level->subset.by_cpu || level->subset.tasks.active;
    tasks->lines.count = 0;
    vec_push(&tasks->lines, &tasks->sum_line);
    if (tasks->baseline.matches && !tasks->tree &&
        task_view_charted_column(tasks) == table->sort_column)
        list_by_change(tasks);
    else
        for (size_t i = 0; i < table->rows.count; i++)
            vec_push(&tasks->lines,
                     &table->rows.items[tasks->order.count ? tasks->order.items[i] : i]);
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

/* Three steps, each redone only if its inputs have changed: the tasks, their rows, the order. */
static bool sync_steps(struct task_view *tasks, const struct playhead *playhead,
                       const struct session_state *state)
{
    const struct zoom_level *level = task_view_level(tasks);
    const uint64_t listing[] = {playhead->serial,      (uint64_t)tasks->depth, level->group_by,
                                tasks->totals,         lists_idle(tasks),      tasks->tree,
                                tasks->baseline.serial};
    const uint64_t grouping[] = {state->columns_serial, tasks->per_cpu_second,
                                 tasks->collapsed_serial, fields_hash(tasks->fields)};
    uint64_t listed_stamp = subset_hash(hash_bytes(0, listing, sizeof listing), &level->subset);
    uint64_t table_stamp =
        hash_text(hash_bytes(listed_stamp, grouping, sizeof grouping), level->filter.text);
    uint64_t order_stamp = hash_text(hash_mix(table_stamp, tasks->reverse), tasks->sort);
    if (order_stamp == tasks->order_stamp)
        return false;
    const struct frame *frame = tasks->totals ? playhead->totals : playhead_frame(playhead);
    struct view view = task_view_view(tasks, state);
    bool same_rows = frame && table_stamp == tasks->table_stamp && !view.top;
    tasks->order.count = 0;
    if (same_rows && tasks->table.tree) {
        table_sort(&tasks->table, &view);
    } else if (same_rows) {
        vec_reserve(&tasks->order, tasks->table.rows.count);
        tasks->order.count = tasks->table.rows.count;
        table_rank(&tasks->table, &view, tasks->order.items);
    } else {
        table_free(&tasks->table);
        tasks->table = (struct table){0};
        tasks->lines.count = 0;
        if (frame && listed_stamp != tasks->listed_stamp)
            list_tasks(tasks, frame, playhead);
        if (frame)
            table_build(&tasks->table, &tasks->listed.frame, &view);
        baseline_arrange(&tasks->baseline, view, &level->subset);
    }
    tasks->listed_stamp = listed_stamp;
    tasks->table_stamp = table_stamp;
    tasks->order_stamp = order_stamp;
    return frame != NULL;
}

void task_view_sync(struct task_view *tasks, const struct playhead *playhead,
                    const struct session_state *state)
{
    /* Only the first pass finds the sort column, and that may call for the idle tasks. */
    bool changed = false;
    while (sync_steps(tasks, playhead, state))
        changed = true;
    if (changed && tasks->table.columns.list.items != NULL) {
        list_lines(tasks, state->run->whole_machine);
        anchor_selection(tasks);
    }
    /* Also after each frame: the sleeping tasks come with the one after the search began. */
    if (tasks->search.text[0] && !task_view_found(tasks))
        task_view_search_next(tasks);
}

static bool matches_search(const struct table_row *row, const char *text)
{
    char id[sizeof "-2147483648"];
    snprintf(id, sizeof id, "%d", row->tid ? row->tid : row->pid);
    return row->kind == ROW_TASKS &&
           (strcasestr(row->name, text) || (row->command && strcasestr(row->command, text)) ||
            (row->pid > 0 && strcmp(id, text) == 0));
}

bool task_view_found(const struct task_view *tasks)
{
    const struct table_row *row = task_view_selected(tasks);
    return row && matches_search(row, tasks->search.text);
}

void task_view_search_next(struct task_view *tasks)
{
    struct list *list = &task_view_level(tasks)->list;
    for (size_t step = 1; tasks->search.text[0] && step <= tasks->lines.count; step++) {
        size_t line = ((size_t)list->cursor + step) % tasks->lines.count;
        if (matches_search(tasks->lines.items[line], tasks->search.text)) {
            list->cursor = (int)line;
            task_view_select_cursor(tasks);
            return;
        }
    }
}

void task_view_restrict(struct task_view *tasks, const struct subset *subset)
{
    tasks->depth = 0;
    tasks->levels[0].subset = *subset;
    tasks->levels[0].selected_key = 0;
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

void task_view_reveal(struct task_view *tasks, const struct frame *frame,
                      const struct task_row *task)
{
    task_view_restrict(tasks, &(struct subset){0});
    struct zoom_level *level = task_view_level(tasks);
    level->filter = (struct prompt){0};
    level->group_by = GROUP_BY_PROCESS;
    level->selected_key = table_row_key(&task->info, level->group_by);
    frame_release(level->anchor);
    level->anchor = listed_tasks_create_kept();
    listed_tasks_keep(level->anchor, frame, task);
    map_clear(&tasks->collapsed);
    tasks->top = 0;
    tasks->listed_stamp = tasks->table_stamp = tasks->order_stamp = 0;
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

const struct task_info *task_view_process(const struct task_view *tasks,
                                          const struct table_row *row)
{
    if (row->kind != ROW_TASKS || row->pid <= 0 || row->task_count == 0)
        return NULL;
    return &tasks->table.frame->tasks.items[row->tasks[0]].info;
}

bool task_view_fold(struct task_view *tasks, bool folded)
{
    const struct table_row *row = task_view_selected(tasks);
    if (!tasks->tree || !row || !row->has_children || row->collapsed == folded)
        return false;
    if (folded)
        map_insert(&tasks->collapsed, row->key, NULL);
    else
        map_remove(&tasks->collapsed, row->key);
    tasks->collapsed_serial++;
    return true;
}
