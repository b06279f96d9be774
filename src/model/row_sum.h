/* Adds up rows of one frame, fields and all: the threads of a process, a group, a branch. */
#pragma once

#include "model/frame.h"

/* Set `frame` and `arena` and leave the rest zero. The arena holds what `row` points to. */
struct row_sum {
    const struct frame *frame;
    struct arena *arena;
    struct row row; /* valid once there is a term */
    size_t term_count;
    struct map processes; /* those that are counted already */
};

/* Takes a task's row, or another sum's; two sums that share a process count its memory twice. */
void row_sum_add(struct row_sum *sum, const struct row *row);
/* Frees what it needed while adding. Without a term, gives exact zeroes and no fields. */
struct row row_sum_finish(struct row_sum *sum);

/* The sum of some of the frame's tasks, by index. */
struct row row_of_tasks(const struct frame *frame, const uint32_t *tasks, size_t count,
                        struct arena *arena);
/* What a task that the frame does not list did: zero, but only where its tasks have values. */
struct row row_of_nothing(const struct frame *frame, struct arena *arena);
