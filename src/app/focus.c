#include "app/focus.h"

#include "base/hash.h"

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

/* Folded processes have no pid, so their children know them only by the names in `folded`. */
static bool joins(struct focus *focus, const struct map *folded, const struct task_info *task)
{
    struct map_entry *known = task->pid ? map_find(&focus->pids, (uint64_t)task->pid) : NULL;
    if (known && (!known->number || known->number == task->process_id)) {
        known->number = task->process_id;
        return true;
    }
    if (task->tid && map_find(&focus->tids, (uint64_t)task->tid))
        return true;
    bool is_new = task->born_ns || !task->pid;
    if (!focus->follow_children || !is_new ||
        !(map_find(&focus->pids, (uint64_t)task->ppid) ||
          map_find(folded, hash_text(0, task->parent_name))))
        return false;
    if (task->pid)
        map_insert(&focus->pids, (uint64_t)task->pid, NULL)->number = task->process_id;
    return true;
}

void focus_mark(struct focus *focus, struct frame *frame)
{
    if (!fields_have(frame->fields, FIELD_CHOSEN))
        return;
    struct map folded = {0};
    /* A child's row may come before its parent's. */
    for (bool grew = true; grew;) {
        grew = false;
        VEC_FOREACH (task, &frame->tasks) {
            if (row_get(frame, &task->row, FIELD_CHOSEN).value)
                continue;
            bool chosen = joins(focus, &folded, &task->info);
            row_set(frame, &task->row, FIELD_CHOSEN, (struct cell){chosen, QUALITY_EXACT});
            if (chosen && (!task->info.pid || task->info.process_exited))
                map_insert(&folded, hash_text(0, task->info.process_name), NULL);
            grew |= chosen;
        }
    }
    map_free(&folded);
}
