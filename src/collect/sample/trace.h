/* The stack of one sample: from its record to addresses, and from those to a profile's sites. */
#pragma once

#include "os/record.h"
#include "symbol/symbols.h"

struct trace {
    uint32_t depth;
    uint32_t kernel_depth;                   /* these come first */
    uint64_t addresses[PROFILE_STACK_LIMIT]; /* innermost first; a caller's is inside its call */
};

/* With `user_only`, kernel frames are left out unless there is nothing else. */
void trace_capture(struct trace *trace, struct symbols *symbols, const struct record *record,
                   const struct sample *sample, pid_t pid, bool user_only);
/* The index of its stack in the profile. */
uint32_t trace_locate(const uint64_t *addresses, uint32_t depth, uint32_t kernel_depth,
                      struct symbols *symbols, pid_t pid, struct profile *profile);
