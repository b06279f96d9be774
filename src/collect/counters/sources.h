/* The sources that read plain perf counters. */
#pragma once

#include "collect/context.h"

/* Counters on each followed thread. */
struct source *per_thread_open(struct context *context);
/* Counters on each CPU or device, which cannot be split among tasks. */
struct source *per_cpu_open(struct context *context);
/* Counts nothing itself: notices hardware counters that do not, so it comes after their sources. */
struct source *review_open(struct context *context);
