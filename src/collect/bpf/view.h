/* The loaded program, and what it has found out about the kernel. Most of the source reads this. */
#pragma once

#include "collect/bpf/program.h"
#include "collect/context.h"

struct kernel_view {
    struct context *context;
    struct program *program;
    struct kernel_facts facts;
    uint64_t lead_ns;          /* the kernel's clock less the run's, modulo 2^64 */
    uint64_t sleeper_moved_ns; /* when the kernel last moved a sleeper that was queued; or 0 */
    bool sees_all;             /* no task is outside our namespace or kept from the walk */
};

/* Reads the clocks again. If that fails, the time is worked out from the last lead. */
bool kernel_view_refresh(struct kernel_view *view);

/* A time of the kernel's clock, on the run's clock. */
static inline uint64_t kernel_view_run_ns(const struct kernel_view *view, uint64_t kernel_ns)
{
    return kernel_ns - view->lead_ns;
}
