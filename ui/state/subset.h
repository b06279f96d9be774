/* The part of a frame that the user has zoomed into or selected. All zeroes is all of it. */
#pragma once

#include "table/view.h"

#define SUBSET_LABEL_SIZE 96

struct subset {
    struct view_zoom tasks;
    bool by_cpu;
    int32_t cpu;
    char label[SUBSET_LABEL_SIZE]; /* untrusted */
};

bool subset_has_task(const struct subset *subset, const struct task_info *task);
uint64_t subset_hash(uint64_t seed, const struct subset *subset);
/* What the subset counted in the frame. The row borrows from the frame and from `arena`. */
struct row subset_sum(const struct subset *subset, const struct frame *frame, struct arena *arena);
