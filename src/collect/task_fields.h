/* The fields that follow from the account and the registry, under every source. */
#pragma once

#include "collect/context.h"

/* For the row of that index, which has its CPU time. A source may then set better values. */
void task_fields_set(struct context *context, const struct interval *interval, size_t index,
                     struct frame *frame);
void task_fields_set_total(struct context *context, struct frame *frame);
/* It comes from ticks, so it is an estimate, and is kept within the row's CPU time. */
void task_fields_set_system_time(struct frame *frame, struct row *row, struct cell system_ns);
/* The sum over that many processes, which counts the pages they share in each. */
void task_fields_set_total_memory(struct frame *frame, enum field_id id, struct cell bytes,
                                  struct cell change, uint64_t process_count);
/* The kernel does not say whose writes a task has cancelled, so marks the rows that they may be in.
 */
void task_fields_doubt_writes(struct interval *interval);
/* Also sets the one as a percentage of the other. */
void task_fields_set_fds(struct frame *frame, struct row *row, struct cell fds, struct cell limit);
