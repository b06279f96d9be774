/*
 * In the BPF program: times the reclaim of memory that a task does itself, because the machine or
 * its cgroup has none free. The switch hook stops and starts this clock.
 */
#pragma once

#include "collect/probes/waits_state.h"

/* For how long after its own reclaim a task counts as short of memory. */
#define RECLAIM_MEMORY_NS 1000000000
#define SMALLEST_PAGE 4096
#define XARRAY_SLOTS 64
#define XARRAY_SHADOW 1
#define XARRAY_INTERNAL 2
#define MOST_XARRAY_LEVELS 6

/* An end that was missed while the probe was off does not count. */
static __always_inline bool is_reclaiming(const struct task_waits *own)
{
    return own->reclaim_since_ns && own->reclaim_since_ns >= waits_since_ns();
}

/* What the page cache has for that page of a file: a folio, a shadow, or 0. */
CHECKED_ONCE int find_cached(__u64 *entry, __u64 index)
{
    if (!entry)
        return 0;
    for (int level = 0; level < MOST_XARRAY_LEVELS && (*entry & 3) == XARRAY_INTERNAL; level++) {
        struct xa_node___probe *node = (void *)(*entry - XARRAY_INTERNAL);
        void **slots = (void *)node + bpf_core_field_offset(node->slots);
        __u64 slot = index >> (BPF_CORE_READ(node, shift) & 63);
        *entry = 0;
        if (level == 0 && slot >= XARRAY_SLOTS)
            break;
        bpf_probe_read_kernel(entry, sizeof *entry, slots + slot % XARRAY_SLOTS);
        if ((*entry & 3) == XARRAY_INTERNAL && *entry >> 2 < XARRAY_SLOTS) /* part of a large one */
            bpf_probe_read_kernel(entry, sizeof *entry, slots + (*entry >> 2));
    }
    return 0;
}

/*
 * The kernel flags a refault only of a page that was once active, and so misses a task that goes
 * round a file too large for its memory. Reclaim leaves a shadow in the place of each page that it
 * drops. Those of this request are gone, but the page after it tells.
 */
CHECKED_ONCE int note_refault(struct task_waits *own, __u64 address)
{
    struct bio___probe *bio = (void *)address;
    if (!own)
        return 0;
    if (own->disk_used_ns > own->reclaimed_ns + RECLAIM_MEMORY_NS ||
        (BPF_CORE_READ(bio, bi_opf) & REQ_OP_MASK) != REQ_OP_READ)
        return own->refaults = false;
    struct folio___probe *folio = BPF_CORE_READ(bio, bi_io_vec, bv_page);
    struct address_space___probe *file = BPF_CORE_READ(folio, mapping);
    __u64 entry = (__u64)file & 3 ? 0 : (__u64)BPF_CORE_READ(file, i_pages.xa_head);
    find_cached(&entry,
                BPF_CORE_READ(folio, index) + BPF_CORE_READ(bio, bi_iter.bi_size) / SMALLEST_PAGE);
    if (!entry || (entry & XARRAY_SHADOW))
        own->refaults = entry;
    return 0;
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
        own->reclaimed_ns = now_ns;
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
