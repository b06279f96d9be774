/* In the BPF program: what the waits probe keeps for each task and CPU. */
#pragma once

#include "collect/probes/waits_wakers.h"

#define RECENT_RUNS 8
#define NO_FUTEX 1

/* Times are on the scheduler's clock. */
struct task_waits {
    __u64 switched_ns; /* when it last got or left a CPU */
    /* The next four are as they were when it left. */
    __u64 runq_ns;
    __u64 migrations;
    __u64 throttled_ns;
    struct cfs_rq *throttled_queue; /* whose clock the last one is from, or NULL */
    __u64 told_until_ns;            /* reports have had its sleep up to then */
    __u64 reclaim_since_ns;         /* on this turn of a CPU; 0 unless it is reclaiming memory */
    __u32 sleep_key;                /* 0 if it left the CPU ready to run */
    bool away;
    bool changed;                /* since `waits` was last sent */
    bool woken;                  /* `wake` is of this sleep, and not of the last */
    __u8 waker_slot, rival_slot; /* for add_likely_edge */
    struct wake wake;
    __u64 futex;      /* of the last sleep; or NO_FUTEX, or 0 if it was a sleep by request */
    __u64 retried_ns; /* of the sleeps in a row on that, which have timed out */
    __u64 retried_since_ns;
    /* Of those, the ones that belong wholly to the next waker, with what reports have had. */
    __u64 owed_ns, owed_since_ns;
    __u32 owed_key;
    __u32 timer_tag;
    __u64 woken_on[2]; /* the last two futexes but mutexes on which a task woke it */
    /* The last that woke it. Requests are not followed while the probe is off, hence its start. */
    __u64 unix_client, unix_client_since_ns;
    __u64 disk, disk_used_ns;
    __u64 reclaimed_ns; /* when it last did */
    bool refaults;      /* its last request to a disk was for pages that reclaim had dropped */
    struct edge_table table;
    struct waits waits;
};

_Static_assert(sizeof(struct task_waits) <= 4000, "the kernel would give it two pages");

/* Who has had a CPU lately. */
struct cpu_runs {
    __u64 switched_ns;
    __u64 run_count;
    __u64 completed_disk; /* the last that finished a request here */
    struct {
        struct cause cause; /* with no tag for the idle task */
        __u64 ns;
    } runs[RECENT_RUNS];
};

TASK_TABLE(waits_table, struct task_waits, 1);
PER_CPU(waits_runs, struct cpu_runs, 1);

static __always_inline struct cpu_runs *this_cpu_runs(void)
{
    __u32 only = 0;
    return bpf_map_lookup_elem(&waits_runs, &only);
}

static __always_inline __u64 waits_since_ns(void)
{
    return settings.probes[PROBE_WAITS].scheduler_since_ns;
}

static __always_inline bool is_followed(const struct task_waits *own)
{
    return own->switched_ns >= waits_since_ns();
}
