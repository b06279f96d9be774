/* In the BPF program: follows requests to disks, to tell which one a task waits for. */
#pragma once

#include "collect/probes/waits_reclaim.h"

#define MOST_BIOS_IN_A_REQUEST 512
/* A task that last sent a request longer before its sleep is taken to wait for something else. */
#define DISK_MEMORY_NS 1000000000

struct bio_owner {
    __u64 since_ns;
    __u64 leader;
};

TASK_TABLE(waits_bios, struct bio_owner, 2); /* by the bio's address */

bool waits_saw_async_bio;

static __always_inline __u64 disk_of(__u64 bio)
{
    return (__u64)BPF_CORE_READ((struct bio___probe *)bio, bi_bdev, bd_disk);
}

static __always_inline void note_completion(__u64 bio)
{
    struct cpu_runs *cpu = this_cpu_runs();
    if (cpu)
        cpu->completed_disk = disk_of(bio);
}

/* 0 if it has used none lately. */
static __always_inline __u64 recent_disk(const struct task_waits *own)
{
    return own && own->switched_ns < own->disk_used_ns + DISK_MEMORY_NS ? own->disk : 0;
}

static __always_inline void name_disk(union what *to, __u64 disk)
{
    if (disk)
        bpf_core_read_str(to->device, sizeof to->device,
                          &((struct gendisk___probe *)disk)->disk_name);
}

CHECKED_ONCE int note_bio_done(__u64 bio)
{
    const struct bio_owner *owner =
        is_loaded(HOOK_OF_PROBE + PROBE_WAITS) ? find_record(&waits_bios, bio) : NULL;
    if (!owner)
        return 0;
    struct bios_in_flight *bios = find_record(&waits_processes, owner->leader);
    if (bios && bios->since_ns == owner->since_ns && bios->count > 0)
        __sync_fetch_and_add(&bios->count, -1);
    delete_record(&waits_bios, bio);
    return 0;
}

SEC("raw_tp/block_bio_queue")
int waits_bio_queue(const __u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 bio = arguments[0], since_ns = settings.probes[PROBE_WAITS].since_ns;
    struct task_waits *own = find_record(&waits_table, (__u64)task);
    if (own) {
        own->disk = disk_of(bio);
        own->disk_used_ns = task->se.cfs_rq->rq->clock;
        note_refault(own, bio);
    }
    if (waits_saw_async_bio)
        note_bio_done(bio); /* in case the end of the last one at this address went unseen */
    if (!(task->flags & PF_IO_WORKER) && kind_of_call(call_in_progress(task)) != CALL_ASYNC)
        return 0;
    waits_saw_async_bio = true;
    __u64 leader = (__u64)BPF_CORE_READ(task, group_leader);
    struct bios_in_flight *bios = make_record(&waits_processes, leader);
    struct bio_owner *owner = bios ? make_record(&waits_bios, bio) : NULL;
    if (!bios || !owner) {
        if (!bios || bios->count <= 0) /* one in flight is all that matters */
            note_miss(MISS_OF_PROBE + PROBE_WAITS);
        return 0;
    }
    if (bios->since_ns != since_ns)
        *bios = (struct bios_in_flight){since_ns, 0};
    *owner = (struct bio_owner){since_ns, leader};
    __sync_fetch_and_add(&bios->count, 1);
    return 0;
}

SEC("raw_tp/block_bio_complete")
int waits_bio_done(const __u64 *arguments)
{
    note_completion(arguments[1]);
    return waits_saw_async_bio ? note_bio_done(arguments[1]) : 0;
}

/* The kernel does not report the end of a bio that was part of a request. */
SEC("raw_tp/block_rq_complete")
int waits_rq_done(const __u64 *arguments)
{
    struct request___probe *request = (struct request___probe *)arguments[0];
    struct bio___probe *bio = BPF_CORE_READ(request, bio);
    if (bio)
        note_completion((__u64)bio);
    for (int i = 0; waits_saw_async_bio && bio && i < MOST_BIOS_IN_A_REQUEST; i++) {
        note_bio_done((__u64)bio);
        bio = BPF_CORE_READ(bio, bi_next);
    }
    return 0;
}
