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

/* A row with room for its counts. */
struct subset_sum {
    struct row row;
    struct cell counts[FRAME_EVENT_LIMIT];
};

bool subset_has_task(const struct subset *subset, const struct task_info *task);
uint64_t subset_hash(uint64_t seed, const struct subset *subset);
/* What the subset counted in the frame. */
void subset_sum(struct subset_sum *sum, const struct subset *subset, const struct frame *frame);
/* What a task that the frame does not list counted: zero, but only where tasks have values. */
void subset_sum_of_nothing(struct subset_sum *sum, const struct frame *frame);
