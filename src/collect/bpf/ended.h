/* What ended tasks did where the ring had no room to report it. See kernel/ended.h. */
#pragma once

#include "collect/bpf/cpus.h"

struct usage ended_usage(const struct ended_work *work);
/* Adds those of the sums that are the target's to the interval's totals. */
void ended_add_sums(const struct hooked_cpus *cpus, const work_list *sums,
                    struct interval *interval);
