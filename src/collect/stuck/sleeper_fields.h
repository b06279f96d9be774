/* Puts what is known of the sleeps that are going on into a frame. */
#pragma once

#include "collect/stuck/chains.h"

/* The registry's task, or NULL if it has ended. */
struct task *sleeper_task(struct context *context, pid_t pid, pid_t tid);

/* The other sources have set their fields, and the sampler has completed the interval's profile. */
void sleeper_fields_add(struct context *context, const struct chains *chains,
                        struct interval *interval, struct frame *frame);
