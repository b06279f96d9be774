/* The tasks of both sides of a comparison, the largest difference in CPU time first. */
#pragma once

#include "compare/quantity.h"
#include "compare/sides.h"
#include "table/view.h"

/* All the tasks of one name, user or cgroup. On a side without them, they did nothing. */
struct task_change {
    const char *name; /* untrusted */
    enum presence presence;
    struct value *before, *after; /* means for the basis: one for each of `quantities` */
};

struct task_changes {
    enum group_by group_by;
    VEC(const struct quantity *) quantities; /* CPU time, then the events that both sides count */
    VEC(struct task_change) list;
    struct arena arena;
};

void task_changes_build(struct task_changes *changes, const struct sides *sides,
                        const quantity_list *quantities, const struct view *view);
void task_changes_free(struct task_changes *changes);
