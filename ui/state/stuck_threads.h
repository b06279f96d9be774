/* The stuck threads of the selected row, by their stacks. */
#pragma once

#include "table/sleep_groups.h"
#include "ui/state/task_view.h"

/* Sorted, and for the caller to free. `frame` may be NULL. */
sleep_group_list stuck_threads_list(const struct task_view *tasks, const struct frame *frame);
bool stuck_threads_exist(const struct task_view *tasks, const struct frame *frame);
