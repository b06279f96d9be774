/* The reports and the settings of the probe that times sleeps and waits for a CPU. */
#pragma once

#include "collect/bpf/records.h"
#include "collect/probes/tally_records.h"
#include "model/histogram_buckets.h"

#define SLEEP_SLOTS 32
/* The slots after the single edges each hold a group: see waits_edges.h. */
#define SINGLE_EDGE_SLOTS 22
#define EDGE_SLOTS 28
#define ANCESTOR_LIMIT 2
#define WAIT_PATH_BYTES 200

/* As the `via` of an edge: the other task had the CPU for which this one was waiting. */
#define VIA_CPU VIA_COUNT

enum {
    REPORT_WAIT_IN_PROGRESS = PROBE_REPORT(PROBE_WAITS, 0), /* always; it may be a struct queued */
    REPORT_WAITS,
    REPORT_EDGES,
    REPORT_WAIT_PATH,
};

struct waits_settings {
    __u8 call_kinds[2][CALL_NUMBER_LIMIT]; /* by whether the call is 32-bit, and its number */
};

/* How far each is from the run queue among a CPU's variables; 0 if the kernel does not say. */
struct per_cpu_places {
    __s32 preempt_count;
    __s32 hrtimer_bases;
    __s32 timer_bases;
    __u32 timer_bases_size;
    __u32 hardirq_bits; /* of the preempt count */
};

union name {
    char text[NAME_BYTES];
    __u64 words[2];
};

/* The task at the other end of an edge. In a group, what its members do not share is 0. */
struct peer {
    __u32 pid, tid;
    __u32 ancestors[ANCESTOR_LIMIT]; /* the parent first; only of a young process */
    union name name;                 /* of its process; empty where there is no task */
};

enum what_kind {
    WHAT_NONE,
    WHAT_DEVICE,
    WHAT_PATH,
    WHAT_TCP, /* `number` is the port, and `address` is 0 if the peer is a task */
    WHAT_UDP,
    WHAT_PAUSE, /* see WAIT_WHAT_PAUSE */
};

union what {
    char device[16];
    __u64 path_id;    /* of a struct wait_path */
    __u32 address[4]; /* IPv4 is mapped into IPv6 */
    __u64 words[2];
};

enum edge_flag {
    EDGE_WHAT = 7,                 /* an `enum what_kind` */
    EDGE_OWN_PORT = 1 << 3,        /* the port is the waiter's, not that of `address` */
    EDGE_BLOCKED = 1 << 4,         /* the waiter had work in hand */
    EDGE_LONG_LIVED = 1 << 5,      /* the peer's process is not young */
    EDGE_RESUMED = 1 << 6,         /* it ended a sleep that an earlier report had in progress */
    EDGE_RESUMED_BLOCKED = 1 << 7, /* and the waiter had work in hand all through that sleep */
};

struct edge {
    struct peer peer;
    union what what;
    __u16 number; /* a port; for VIA_CPU, the CPU */
    __u8 via;
    __u8 flags;
    __u32 count;
    __u64 blocked_ns, ns;
};

/* The wait that a task is in, which no tally has yet. */
struct wait_in_progress {
    struct report report;
    __u64 sleep_key;
    __u64 sleep_ns;
    __u64 untold_ns; /* the part of the sleep that no earlier report had */
    __u64 throttled_ns;
    __u64 reclaim_ns;
    __u64 quiet_socket; /* as in struct sighting */
    union what disk;    /* for a sleep that waits for one */
};

/* Of a task that is waiting for a CPU. An edge with no `ns` is not there. */
struct queued {
    struct wait_in_progress progress;
    struct edge rival; /* with all of its time so far */
    struct edge waker; /* with the sleep's `untold_ns` */
};

struct waits {
    struct report report;
    __u64 throttled_ns;
    __u64 reclaim_ns;         /* on a CPU */
    __u64 untallied_ns;       /* of sleeps that found no slot */
    __u64 longest_latency_ns; /* since the last reading */
    __u32 latencies[HISTOGRAM_BUCKETS];
    struct tally sleeps[SLEEP_SLOTS];
};

/* The waits that ended since the last report, less the sleep that it had. Unused items are not
 * sent. */
struct edges {
    struct report report;
    __u64 count;
    /* Earlier reports have so much of the wait that this item ended, as sleeps that timed out. */
    __u64 retried_slot, retried_ns;
    struct edge items[EDGE_SLOTS];
};

enum path_form {
    PATH_OF_SOCKET, /* as in a sockaddr_un */
    PATH_OF_FILE,   /* its names from the last to the first, each ended by a zero */
    PATH_CUT,       /* the same, without the first few */
};

/* Comes before the edges that name it. */
struct wait_path {
    struct report report;
    __u64 id;
    __u32 form;
    __u32 length;
    char text[WAIT_PATH_BYTES];
};
