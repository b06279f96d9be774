/* From a complete interval to a frame whose rows add up and whose cells say how good they are. */
#pragma once

#include "collect/context.h"

/* Gives rows to the tasks that did nothing but are to be listed. */
void seal_add_idle_rows(struct context *context, struct interval *interval);
/* In the last interval of a target that has ended, shows each of its tasks as ended. */
void seal_add_last_rows(struct context *context, struct interval *interval);
/* Takes the interval's profile. The caller sets the frame's number. */
struct frame *seal_interval(struct context *context, struct interval *interval);
