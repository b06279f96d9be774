/* The reports and the settings of the probe that times sleeps and waits for a CPU. */
#pragma once

#include "collect/bpf/records.h"
#include "collect/probes/tally_records.h"
#include "model/histogram_buckets.h"

#define SLEEP_SLOTS 32
#define RIVAL_SLOTS 6
#define CALL_NUMBER_LIMIT 512

enum {
    REPORT_WAIT_IN_PROGRESS = PROBE_REPORT(PROBE_WAITS, 0),
    REPORT_WAITS,
};

struct waits_settings {
    __u8 call_kinds[2][CALL_NUMBER_LIMIT]; /* by whether the call is 32-bit, and its number */
};

union name {
    char text[NAME_BYTES];
    __u64 words[2];
};

/* A process that had the CPU which a task was waiting for. */
struct rival {
    union name name;
    __u64 ns;
    __u64 cpu;
};

/* The wait that a task is in, which no tally has yet. */
struct wait_in_progress {
    struct report report;
    __u64 sleep_key;
    __u64 sleep_ns;
    __u64 throttled_ns;
    struct rival rival;
};

struct waits {
    struct report report;
    __u64 throttled_ns;
    __u64 untallied_ns;       /* of sleeps that found no slot */
    __u64 longest_latency_ns; /* since the last reading, like the next */
    struct rival rivals[RIVAL_SLOTS];
    __u32 latencies[HISTOGRAM_BUCKETS];
    struct tally sleeps[SLEEP_SLOTS];
};
