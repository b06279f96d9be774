/* The reports of the probe that counts system calls. */
#pragma once

#include "collect/bpf/records.h"
#include "collect/probes/tally_records.h"

#define CALL_SLOTS 32
#define MORE_CALL_SLOTS 256

enum {
    REPORT_CALL_IN_PROGRESS = PROBE_REPORT(PROBE_SYSCALLS, 0),
    REPORT_CALLS,
    REPORT_MORE_CALLS,
};

/* The call that a task is in, whose time no tally has yet. */
struct call_in_progress {
    struct report report;
    __u64 key; /* 0 outside a call */
    __u64 ns;
};

struct calls {
    struct report report;
    struct tally tallies[CALL_SLOTS];
};

struct more_calls {
    struct report report;
    struct tally tallies[MORE_CALL_SLOTS];
};
