/* The reports of the probe that counts system calls. */
#pragma once

#include "collect/bpf/records.h"
#include "collect/probes/tally_records.h"

#define CALL_SLOTS 32
#define MORE_CALL_SLOTS 256
#define OUTCOME_SLOTS 16
#define MORE_OUTCOME_SLOTS 512
#define CALLS_WITH_TRAITS 512

/* An outcome's key is its call's, with the errno in these bits: 0 if the call returned nothing. */
#define OUTCOME_ERRNO_SHIFT 20

enum call_trait {
    TRAIT_NONE,
    TRAIT_MAY_BE_EMPTY,   /* 0 means that there was nothing to do */
    TRAIT_ENDS_A_HANDLER, /* sigreturn: its result is that of the code that a signal interrupted */
};

struct syscalls_settings {
    __u8 traits[2][CALLS_WITH_TRAITS]; /* by whether the call is 32-bit, and its number */
};

/* A slot keeps the key that first took it. */
struct outcome {
    __u32 key;
    __u32 count; /* wraps */
};

enum {
    REPORT_CALL_IN_PROGRESS = PROBE_REPORT(PROBE_SYSCALLS, 0),
    REPORT_CALLS,
    REPORT_MORE_CALLS,
    REPORT_MORE_OUTCOMES,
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
    struct outcome outcomes[OUTCOME_SLOTS];
};

struct more_calls {
    struct report report;
    struct tally tallies[MORE_CALL_SLOTS];
};

struct more_outcomes {
    struct report report;
    struct outcome outcomes[MORE_OUTCOME_SLOTS];
};
