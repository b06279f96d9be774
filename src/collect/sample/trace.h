/* The stack of one sample: from its record to addresses, and from those to a profile's sites. */
#pragma once

#include "os/record.h"
#include "symbol/symbols.h"

struct trace {
    uint64_t time_ns;
    uint32_t depth;
    uint32_t kernel_depth; /* these come first */
    enum stack_cut cut;    /* why it would lack outer frames: only its names can tell if it does */
    uint64_t addresses[PROFILE_STACK_LIMIT]; /* innermost first; a caller's is inside its call */
};

/* The kernel ends a chain at `chain_limit` frames. That is 0 where no whole stack was asked for. */
void trace_capture(struct trace *trace, struct symbols *symbols, const struct record *record,
                   const struct sample *sample, pid_t pid, uint32_t chain_limit);
/*
 * At its entry a function has no frame yet, so frame pointers skip its caller. The first asks for
 * what names the caller, and the second is trace_capture for such a sample.
 */
void trace_ask_for_return_address(struct perf_event_attr *attr);
void trace_capture_at_entry(struct trace *trace, const struct record *record,
                            const struct sample *sample, uint32_t chain_limit);
/* The bytes of it that are in use, for a copy that is kept. */
size_t trace_size(const struct trace *trace);

/* The index of its stack in the profile. */
uint32_t trace_locate(const struct trace *trace, struct symbols *symbols, pid_t pid,
                      struct profile *profile);
/* The same for a wait for a CPU: the trace's user frames, if any, and PROFILE_RUNNABLE_NAME. */
uint32_t trace_locate_runnable(const struct trace *trace, struct symbols *symbols, pid_t pid,
                               struct profile *profile);
