/*
 * In the BPF program: times the reclaim of memory that a task does itself, because the machine or
 * its cgroup has none free. The switch hook stops and starts this clock.
 */
#pragma once

#include "collect/probes/waits_state.h"

/* An end that was missed while the probe was off does not count. */
static __always_inline bool is_reclaiming(const struct task_waits *own)
{
    return own->reclaim_since_ns && own->reclaim_since_ns >= waits_since_ns();
}

CHECKED_ONCE int note_reclaim(__u32 begins)
{
    struct task_waits *own = is_loaded(HOOK_OF_PROBE + PROBE_WAITS)
                                 ? find_record(&waits_table, bpf_get_current_task())
                                 : NULL;
    if (!own)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns() + facts.scheduler_lead_ns;
    if (!begins && is_reclaiming(own)) {
        own->waits.reclaim_ns += excess(now_ns, own->reclaim_since_ns);
        own->changed = true;
    }
    own->reclaim_since_ns = begins ? now_ns : 0;
    return 0;
}

SEC("raw_tp/mm_vmscan_direct_reclaim_begin")
int waits_direct_reclaim_begin(void *unused)
{
    return note_reclaim(true);
}

SEC("raw_tp/mm_vmscan_direct_reclaim_end")
int waits_direct_reclaim_end(void *unused)
{
    return note_reclaim(false);
}

SEC("raw_tp/mm_vmscan_memcg_reclaim_begin")
int waits_memcg_reclaim_begin(void *unused)
{
    return note_reclaim(true);
}

SEC("raw_tp/mm_vmscan_memcg_reclaim_end")
int waits_memcg_reclaim_end(void *unused)
{
    return note_reclaim(false);
}
