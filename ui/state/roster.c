#include "ui/state/roster.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/mem.h"

void roster_init(struct roster *roster, const struct view *view, bool keeps_processes)
{
    *roster = (struct roster){
        .sort = view->sort ? mem_strdup(view->sort) : NULL,
        .top = view->top,
        .reverse = view->reverse,
        .totals = view->totals,
        .per_cpu_second = view->per_cpu_second,
        .show_idle = view->show_idle,
        .keeps_processes = keeps_processes,
    };
    roster->levels[0].group_by = view->group_by;
    snprintf(roster->levels[0].filter.text, PROMPT_SIZE, "%s", view->filter ? view->filter : "");
}

void roster_free(struct roster *roster)
{
    free(roster->sort);
    table_free(&roster->table);
    vec_free(&roster->lines);
    vec_free(&roster->padded.tasks);
    arena_free(&roster->text);
    frame_release(roster->targets);
    for (size_t i = 0; i < ROSTER_DEPTH_LIMIT; i++)
        frame_release(roster->levels[i].anchor);
}

struct level *roster_level(struct roster *roster)
{
    return &roster->levels[roster->depth];
}

struct view roster_view(const struct roster *roster, const struct session_state *state)
{
    const struct level *level = &roster->levels[roster->depth];
    return (struct view){
        .group_by = level->group_by,
        .sort = roster->sort,
        .reverse = roster->reverse,
        .filter = level->filter.text[0] ? level->filter.text : NULL,
        .top = roster->top,
        .zoom = level->subset.tasks,
        .show_idle = true,
        .totals = roster->totals,
        .per_cpu_second = roster->per_cpu_second,
        .metrics = state->metrics,
        .metric_count = state->metric_count,
    };
}

void roster_set_sort(struct roster *roster, const char *column_name)
{
    char *sort = mem_strdup(column_name);
    free(roster->sort);
    roster->sort = sort;
    roster->reverse = false;
}

size_t roster_charted_column(const struct roster *roster)
{
    const struct table *table = &roster->table;
    if (table->columns.list.items[table->sort_column].get)
        return table->sort_column;
    return (size_t)columns_find(&table->columns, "cpu", NULL);
}

/* Whether the task's row is new to `keys`, which then has it. */
static bool claim_row(struct roster *roster, struct map *keys, const struct task_info *task)
{
    const struct level *level = roster_level(roster);
    bool added = false;
    if (subset_has_task(&level->subset, task))
        map_insert(keys, table_row_key(task, level->group_by), &added);
    return added;
}

static void add_resting(struct roster *roster, struct map *keys, const struct task_info *task)
{
    uint64_t end_ns = roster->padded.start_ns + roster->padded.elapsed_ns;
    if ((task->born_ns <= end_ns || roster->padded.interval_count > 1) &&
        claim_row(roster, keys, task))
        vec_push(&roster->padded.tasks, (struct task_row){*task, roster->nothing.row});
}

/* `kept` may be NULL, and may be released before the table is. */
static void add_kept(struct roster *roster, struct map *keys, const struct frame *kept)
{
    for (size_t i = 0; kept && i < kept->tasks.count; i++) {
        struct task_info task = kept->tasks.items[i].info;
        task.user = arena_strdup(&roster->text, task.user);
        task.cgroup = arena_strdup(&roster->text, task.cgroup);
        add_resting(roster, keys, &task);
    }
}

static bool was_fleeting(const struct task_info *task)
{
    return task->ended_ns && task->born_ns && task->ended_ns - task->born_ns < NS_PER_S;
}

static void add_recent(struct roster *roster, struct map *keys, const struct playhead *playhead)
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
                add_resting(roster, keys, &task->info);
        }
    }
    map_free(&fleeting);
}

static void pad_frame(struct roster *roster, const struct frame *frame,
                      const struct playhead *playhead)
{
    __typeof__(roster->padded.tasks) tasks = roster->padded.tasks;
    tasks.count = 0;
    roster->padded = *frame;
    roster->padded.tasks = tasks;
    arena_free(&roster->text);
    subset_sum_of_nothing(&roster->nothing, frame);

    struct map keys = {0};
    VEC_FOREACH (task, &frame->tasks) {
        bool kept = roster->keeps_processes && task->info.tid == task->info.pid;
        if (roster->show_idle || kept || row_is_active(&task->row, frame->event_count)) {
            vec_push(&roster->padded.tasks, *task);
            claim_row(roster, &keys, &task->info);
        }
    }
    add_recent(roster, &keys, playhead);
    for (int i = roster->depth; i >= 0; i--)
        add_kept(roster, &keys, roster->levels[i].anchor);
    add_kept(roster, &keys, roster->targets);
    map_free(&keys);
}

static void keep_targets(struct roster *roster)
{
    struct frame *targets = frame_create(NULL, 0);
    struct map seen = {0};
    const struct frame *const newest_first[] = {&roster->padded, roster->targets};
    for (size_t i = 0; i < ARRAY_COUNT(newest_first) && newest_first[i]; i++) {
        VEC_FOREACH (task, &newest_first[i]->tasks) {
            bool added;
            map_insert(&seen, task->info.process_id, &added);
            if (added && !task->info.process_exited && task->info.pid != 0)
                frame_add_task(targets, &task->info)->info.folded = 0;
        }
    }
    map_free(&seen);
    frame_release(roster->targets);
    roster->targets = targets;
}

/* One task is enough to hold a row in place. */
static void anchor_selection(struct roster *roster)
{
    struct level *level = roster_level(roster);
    const struct table_row *line = roster_selected(roster);
    if (level->selected_key && line->key != level->selected_key)
        return; /* its row is filtered out, or not born yet */
    frame_release(level->anchor);
    level->anchor = NULL;
    if (line->kind == ROW_TASKS && line->task_count > 0) {
        level->anchor = frame_create(NULL, 0);
        frame_add_task(level->anchor, &roster->padded.tasks.items[line->tasks[0]].info)
            ->info.folded = 0;
    }
}

static void list_lines(struct roster *roster, const struct frame *frame, bool whole_machine)
{
    struct level *level = roster_level(roster);
    const struct table *table = &roster->table;
    bool zoomed = level->subset.by_cpu || level->subset.tasks.active;
    subset_sum(&roster->sum, &level->subset, frame);
    roster->sum_line = table->total;
    roster->sum_line.row = roster->sum.row;
    vec_push(&roster->lines, &roster->sum_line);
    for (size_t i = 0; !level->subset.by_cpu && i < table->rows.count; i++)
        vec_push(&roster->lines, &table->rows.items[i]);
    if (!zoomed && table->others.member_count > 0)
        vec_push(&roster->lines, &table->others);
    if (!zoomed && whole_machine)
        vec_push(&roster->lines, &table->idle);
    if (!zoomed)
        vec_push(&roster->lines, &table->unattributed);

    level->most_lines = u64_max(level->most_lines, roster->lines.count);
    level->list.count = (int)roster->lines.count;
    level->list.cursor = 0;
    for (size_t i = 1; level->selected_key && i < roster->lines.count; i++)
        if (roster->lines.items[i]->key == level->selected_key)
            level->list.cursor = (int)i;
}

void roster_sync(struct roster *roster, const struct playhead *playhead,
                 const struct session_state *state)
{
    const struct level *level = roster_level(roster);
    const uint64_t tasks[] = {playhead->serial, (uint64_t)roster->depth, level->group_by,
                              roster->totals, roster->show_idle};
    const uint64_t looks[] = {state->columns_serial, roster->reverse, roster->per_cpu_second};
    uint64_t padding_stamp = subset_hash(hash_bytes(0, tasks, sizeof tasks), &level->subset);
    uint64_t table_stamp = hash_bytes(padding_stamp, looks, sizeof looks);
    table_stamp = hash_text(hash_text(table_stamp, roster->sort), level->filter.text);
    if (table_stamp == roster->table_stamp)
        return;
    bool same_tasks = padding_stamp == roster->padding_stamp;
    roster->padding_stamp = padding_stamp;
    roster->table_stamp = table_stamp;
    table_free(&roster->table);
    roster->table = (struct table){0};
    roster->lines.count = 0;
    const struct frame *frame = roster->totals ? playhead->totals : playhead_frame(playhead);
    if (!frame)
        return;
    if (!same_tasks)
        pad_frame(roster, frame, playhead);
    if (!same_tasks && roster->keeps_processes)
        keep_targets(roster);
    struct view view = roster_view(roster, state);
    table_build(&roster->table, &roster->padded, &view);
    list_lines(roster, frame, state->run->whole_machine);
    anchor_selection(roster);
}

const struct table_row *roster_selected(const struct roster *roster)
{
    size_t cursor = (size_t)roster->levels[roster->depth].list.cursor;
    return cursor < roster->lines.count ? roster->lines.items[cursor] : NULL;
}

void roster_select_cursor(struct roster *roster)
{
    const struct table_row *line = roster_selected(roster);
    if (!line)
        return;
    roster_level(roster)->selected_key = line == &roster->sum_line ? 0 : line->key;
    anchor_selection(roster);
}

bool roster_selected_subset(const struct roster *roster, struct subset *subset)
{
    const struct level *level = &roster->levels[roster->depth];
    const struct table_row *line = roster_selected(roster);
    *subset = level->subset;
    if (!line || line == &roster->sum_line)
        return true;
    subset->tasks = (struct view_zoom){true, level->group_by, line->key};
    snprintf(subset->label, sizeof subset->label, "%s", line->name);
    return line->kind == ROW_TASKS;
}

void roster_zoom_in(struct roster *roster, const struct subset *subset)
{
    static const enum group_by parts[GROUP_BY_COUNT] = {
        [GROUP_BY_PROCESS] = GROUP_BY_THREAD, [GROUP_BY_THREAD] = GROUP_BY_THREAD,
        [GROUP_BY_NAME] = GROUP_BY_PROCESS,   [GROUP_BY_USER] = GROUP_BY_PROCESS,
        [GROUP_BY_CGROUP] = GROUP_BY_PROCESS,
    };
    const struct level *outer = roster_level(roster);
    bool same = subset_hash(0, subset) == subset_hash(0, &outer->subset);
    if (same && roster->depth > 0)
        return;
    roster->depth = int_min(roster->depth + 1, ROSTER_DEPTH_LIMIT - 1);
    frame_release(roster_level(roster)->anchor);
    *roster_level(roster) = (struct level){
        .subset = *subset,
        .group_by = subset->tasks.active ? parts[subset->tasks.group_by] : outer->group_by,
    };
}
