/* The sources that read plain perf counters. */
#pragma once

#include "collect/context.h"

/* Counters on each followed thread. */
struct source *per_thread_open(struct context *context);
/* Counters on each CPU or device, which cannot be split among tasks. */
struct source *per_cpu_open(struct context *context);
/* For the whole machine: the hits of tracepoints in interrupts, which no task's row has. */
struct source *interrupts_open(struct context *context);
/* Takes a tracepoint that fires only there. per_cpu_open's source then counts it. */
void interrupts_offer(struct context *context, struct counted_event *counted);
/* Counts nothing itself: notices hardware counters that do not, so it comes after their sources. */
struct source *review_open(struct context *context);
