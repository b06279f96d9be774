/* The part of a frame that the user has zoomed into or selected. All zeroes is all of it. */
#pragma once

#include "table/view.h"

#define SCOPE_LABEL_SIZE 96

struct scope {
    struct view_zoom tasks;
    bool by_cpu;
    int32_t cpu;
    char label[SCOPE_LABEL_SIZE]; /* untrusted */
};

/* A row with room for its counts. */
struct scope_sum {
    struct row row;
    struct cell counts[FRAME_EVENT_LIMIT];
};

bool scope_has_task(const struct scope *scope, const struct task_info *task);
uint64_t scope_hash(uint64_t seed, const struct scope *scope);
/* What the scope counted in the frame. */
void scope_sum(struct scope_sum *sum, const struct scope *scope, const struct frame *frame);
/* What a task that the frame does not list counted: zero, but only where tasks have values. */
void scope_sum_of_nothing(struct scope_sum *sum, const struct frame *frame);
