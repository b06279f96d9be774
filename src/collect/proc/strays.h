/*
 * Processes that may descend from a chosen target, although nothing proves it: orphans whose births
 * were not seen, and under -t the children of a chosen thread's process. They are not counted, so
 * the target's totals are marked whenever one of them has run.
 */
#pragma once

#include "collect/context.h"

struct strays {
    struct map clocks; /* by pid: its CPU time when it was last looked at */
};

void strays_free(struct strays *strays);
void strays_add(struct strays *strays, pid_t pid);
bool strays_have(const struct strays *strays, pid_t pid);
/* Whether the process has a parent that would have adopted it, had it been the target's orphan. */
bool strays_looks_orphaned(struct context *context, pid_t pid, pid_t ppid);
/* After lost records: adds the orphans whose births were missed. */
void strays_find_unrecorded(struct strays *strays, struct context *context);
/* Marks the interval if any has run since the last call, and forgets those that have gone. */
void strays_review(struct strays *strays, struct context *context, struct interval *interval);
/* Says that work which may be the target's is in none of its totals. */
void strays_mark(const struct context *context, struct interval *interval);
