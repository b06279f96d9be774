#include "ui/state/baseline.h"

#include <string.h>

#include "model/row_sum.h"

static void drop_rows(struct baseline *baseline)
{
    table_free(&baseline->table);
    baseline->table = (struct table){0};
    map_free(&baseline->rows);
    arena_free(&baseline->arena);
    baseline->matches = false;
}

static struct frame *list_active(const struct frame *frame, bool recorded)
{
    struct frame *active = listed_tasks_create_kept();
    VEC_FOREACH (task, &frame->tasks) {
        if (!row_is_active(&task->row, frame->event_count))
            continue;
        /* Without its state and memory, which may have changed since. */
        struct task_info *info = &frame_add_task(active, &task->info)->info;
        info->folded = 0;
        info->process_exited |= recorded;
        info->born_ns = recorded ? 0 : info->born_ns;
    }
    return active;
}

void baseline_set(struct baseline *baseline, struct frame *const *frames, size_t count,
                  bool recorded)
{
    drop_rows(baseline);
    frame_release(baseline->active);
    for (size_t i = 0; i < baseline->frame_count; i++)
        frame_release(baseline->frames[i]);
    *baseline = (struct baseline){
        .frame_count = count, .recorded = recorded, .serial = baseline->serial + 1};
    for (size_t i = 0; i < count; i++)
        baseline->frames[i] = frame_retain(frames[i]);
    if (count > 0)
        baseline->active = list_active(frames[count - 1], recorded);
}

struct frame *baseline_frame(const struct baseline *baseline)
{
    return baseline->frame_count > 0 ? baseline->frames[baseline->frame_count - 1] : NULL;
}

bool baseline_has_subset(const struct baseline *baseline, const struct subset *subset)
{
    return baseline->frame_count > 0 && !(baseline->recorded && subset->tasks.active &&
                                          subset->tasks.group_by <= GROUP_BY_THREAD);
}

void baseline_arrange(struct baseline *baseline, struct view view, const struct subset *subset)
{
    const struct frame *frame = baseline_frame(baseline);
    drop_rows(baseline);
    if (!baseline_has_subset(baseline, subset))
        return;
    view.filter = NULL;
    view.top = 0;
    view.tree = false;
    table_build(&baseline->table, frame, &view);
    baseline->matches = !baseline->recorded || view.group_by > GROUP_BY_THREAD;
    baseline->sum = subset_sum(subset, frame, &baseline->arena);
    baseline->nothing = row_of_nothing(frame, &baseline->arena);
    VEC_FOREACH (row, &baseline->table.rows)
        map_insert(&baseline->rows, row->key, NULL)->pointer = &row->row;
}

/* NULL where nothing in the baseline corresponds to it. */
static const struct row *row_before(const struct baseline *baseline, const struct table_row *row)
{
    if (!baseline->table.frame || row->collapsed)
        return NULL;
    if (row->kind == ROW_TOTAL)
        return &baseline->sum;
    if (row->kind == ROW_IDLE || row->kind == ROW_UNATTRIBUTED)
        return row->kind == ROW_IDLE ? &baseline->table.idle.row
                                     : &baseline->table.unattributed.row;
    if (row->kind != ROW_TASKS || !baseline->matches)
        return NULL;
    const struct row *before = map_pointer(&baseline->rows, row->key);
    return before ? before : &baseline->nothing;
}

struct value baseline_change(const struct baseline *baseline, const struct columns *columns,
                             size_t column, const struct table_row *row)
{
    const struct row *past = row_before(baseline, row);
    if (!past)
        return value_none(row->kind == ROW_TASKS && !baseline->matches
                              ? "tasks of another run match only by name, user or cgroup: press g"
                              : "the baseline has no such row");
    struct value before = value_none("the baseline did not measure it");
    const struct columns *past_columns = &baseline->table.columns;
    for (size_t i = 0; i < past_columns->list.count; i++)
        if (strcmp(past_columns->list.items[i].name, columns->list.items[column].name) == 0)
            before = columns_value(past_columns, i, past);
    struct value after = columns_value(columns, column, &row->row);
    if (!value_is_known(after) || !value_is_known(before))
        return value_is_known(after) ? before : after;
    struct value change = before.quality > after.quality ? before : after;
    change.number = after.number - before.number;
    return change;
}
