#include "app/focus.h"

void focus_init(struct focus *focus, const struct target *target)
{
    *focus = (struct focus){.follow_children = target->follow_children};
    VEC_FOREACH (pid, &target->pids)
        map_insert(&focus->pids, (uint64_t)*pid, NULL);
    VEC_FOREACH (pid, &target->descendants)
        map_insert(&focus->pids, (uint64_t)*pid, NULL);
    VEC_FOREACH (tid, &target->tids)
        map_insert(&focus->tids, (uint64_t)*tid, NULL);
}

void focus_free(struct focus *focus)
{
    map_free(&focus->pids);
    map_free(&focus->tids);
}

static bool joins(struct focus *focus, const struct task_info *task)
{
    struct map_entry *known = map_find(&focus->pids, (uint64_t)task->pid);
    if (known && (!known->number || known->number == task->process_id)) {
        known->number = task->process_id;
        return true;
    }
    if (task->tid && map_find(&focus->tids, (uint64_t)task->tid))
        return true;
    if (focus->follow_children && task->born_ns && map_find(&focus->pids, (uint64_t)task->ppid)) {
        map_insert(&focus->pids, (uint64_t)task->pid, NULL)->number = task->process_id;
        return true;
    }
    if (known && known->number < task->process_id) /* the pid has passed to a stranger */
        map_remove(&focus->pids, (uint64_t)task->pid);
    return false;
}

void focus_mark(void *opaque, struct frame *frame)
{
    if (!fields_have(frame->fields, FIELD_CHOSEN))
        return;
    /* A child's row may come before its parent's. */
    for (bool grew = true; grew;) {
        grew = false;
        VEC_FOREACH (task, &frame->tasks) {
            if (row_get(frame, &task->row, FIELD_CHOSEN).value)
                continue;
            bool chosen = joins(opaque, &task->info);
            row_set(frame, &task->row, FIELD_CHOSEN, (struct cell){chosen, QUALITY_EXACT});
            grew |= chosen;
        }
    }
}
