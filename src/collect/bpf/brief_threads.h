/*
 * Threads that were born past a CPU's allowance and ended before a walk: see rations.h. The kernel
 * sums their work for each process, and that becomes the process's row of ended threads.
 */
#pragma once

#include "collect/bpf/counters.h"
#include "collect/bpf/reader.h"

struct brief_threads {
    struct map stand_ins; /* the tasks of the last interval's rows, by their processes' ids */
};

void brief_threads_free(struct brief_threads *brief);
/*
 * Takes those sums out of the reader's, unless their process is not known, and makes rows of them.
 * Returns whether there were any.
 */
bool brief_threads_add_rows(struct brief_threads *brief, struct reader *reader,
                            struct registry *registry, const struct hooked_counters *counters,
                            struct interval *interval);
