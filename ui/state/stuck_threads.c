#include "ui/state/stuck_threads.h"

sleep_group_list stuck_threads_list(const struct task_view *tasks, const struct frame *frame)
{
    sleep_group_list groups = {0};
    struct subset subset = {0};
    if (!frame || !task_view_selected_subset(tasks, &subset) || subset.by_cpu)
        return groups;
    VEC_FOREACH (task, &frame->tasks)
        if (row_breakdown(&task->row, FIELD_ASLEEP_AT) && subset_has_task(&subset, &task->info))
            sleep_groups_add(&groups, frame, &task->row, task_key_of(&task->info));
    sleep_groups_sort(&groups);
    return groups;
}

bool stuck_threads_exist(const struct task_view *tasks, const struct frame *frame)
{
    sleep_group_list groups = stuck_threads_list(tasks, frame);
    bool any = groups.count;
    vec_free(&groups);
    return any;
}
