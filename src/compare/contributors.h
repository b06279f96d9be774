/* Where a change comes from: the tasks and functions of both sides, the largest difference first.
 */
#pragma once

#include "compare/quantity.h"
#include "compare/sides.h"
#include "profile/query.h"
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

struct function_change {
    struct profile_function function;
    enum presence presence;
    double before, after; /* its own weight for the basis */
    uint64_t before_samples, after_samples;
};

struct function_changes {
    const struct profile_setup *setup; /* NULL unless both sides sampled the same */
    VEC(struct function_change) list;
};

void function_changes_build(struct function_changes *changes, const struct sides *sides);
void function_changes_free(struct function_changes *changes);
