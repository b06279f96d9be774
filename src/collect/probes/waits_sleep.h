/* In the BPF program: tells what a sleeping task waits for. */
#pragma once

#include "collect/bpf/kernel/tallies.h"
#include "collect/probes/waits.h"

#define MOST_BIOS_IN_A_REQUEST 512

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct bio {
    struct bio *bi_next;
};

struct request {
    struct bio *bio;
};
#pragma clang attribute pop

/*
 * A wait for asynchronous I/O may be for a socket or a disk, and the kernel's flag for I/O wait
 * does not tell which. It is for the disk while a bio that the process submitted that way is in
 * flight.
 */
struct bios_in_flight {
    __u64 since_ns; /* of the probe: a count from before it was last off means nothing */
    __s64 count;
};

struct bio_owner {
    __u64 since_ns;
    __u64 leader;
};

TASK_TABLE(waits_processes, struct bios_in_flight, 8);
TASK_TABLE(waits_bios, struct bio_owner, 2); /* by the bio's address */

struct waits_settings waits_settings;
bool waits_saw_async_bio;

static __always_inline enum call_kind kind_of_call(__u32 key)
{
    __u64 number = key & KEY_NUMBER;
    barrier_var(number);
    if (number >= CALL_NUMBER_LIMIT)
        return CALL_PLAIN;
    return key & KEY_32_BIT ? waits_settings.call_kinds[1][number]
                            : waits_settings.call_kinds[0][number];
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
    return waits_saw_async_bio ? note_bio_done(arguments[1]) : 0;
}

/* The kernel does not report the end of a bio that was part of a request. */
SEC("raw_tp/block_rq_complete")
int waits_rq_done(const __u64 *arguments)
{
    struct request *request = (struct request *)arguments[0];
    struct bio *bio = waits_saw_async_bio ? BPF_CORE_READ(request, bio) : NULL;
    for (int i = 0; bio && i < MOST_BIOS_IN_A_REQUEST; i++) {
        note_bio_done((__u64)bio);
        bio = BPF_CORE_READ(bio, bi_next);
    }
    return 0;
}

static __always_inline bool has_bios_in_flight(struct task_struct *task)
{
    const struct bios_in_flight *bios = find_record(&waits_processes, (__u64)task->group_leader);
    return bios && bios->count > 0 && bios->since_ns == settings.probes[PROBE_WAITS].since_ns;
}

/* Takes the function that restart_syscall calls. Its name is found without any lock. */
CHECKED_ONCE int describe_restart(__u64 function)
{
    static const char format[] = "%ps";
    char name[8] = "";
    bpf_snprintf(name, sizeof name, format, &function, sizeof function);
    switch (name[0]) {
    case 'd': /* do_restart_poll; or do_no_restart_syscall, which a resumed futex leaves there */
        return name[3] == 'r' ? KEY_RESUMES_POLL : KEY_RESUMES_FUTEX;
    case 'f': /* futex_wait_restart */
        return KEY_RESUMES_FUTEX;
    case 'a': /* alarm_timer_nsleep_restart */
    case 'h': /* hrtimer_nanosleep_restart */
    case 'p': /* posix_cpu_nsleep_restart */
        return KEY_RESUMES_NAP;
    default:
        return 0;
    }
}

CHECKED_ONCE int describe_sleep(__u32 call, __u32 state, __u32 frozen, __u32 in_iowait)
{
    /* A parent in vfork is flagged as frozen too, but its sleep is uninterruptible. */
    if ((frozen && !(state & STATE_UNINTERRUPTIBLE)) ||
        (state & (STATE_STOPPED | STATE_TRACED | STATE_FROZEN)))
        return KEY_SLEEP | KEY_STOPPED | KEY_NO_CALL;
    bool uninterruptible = (state & STATE_UNINTERRUPTIBLE) && call != KEY_NO_CALL;
    return KEY_SLEEP | call | (in_iowait ? KEY_IOWAIT : uninterruptible ? KEY_UNINTERRUPTIBLE : 0);
}

static __noinline __u32 sleep_key_of(struct task_struct *task, __u32 state)
{
    __u32 call = call_in_progress(task);
    __u32 in_iowait = BPF_CORE_READ_BITFIELD(task, in_iowait);
    enum call_kind kind = state & STATE_INTERRUPTIBLE ? kind_of_call(call) : CALL_PLAIN;
    if (kind == CALL_ASYNC)
        in_iowait = has_bios_in_flight(task);
    else if (kind == CALL_RESTART)
        call |= describe_restart((__u64)BPF_CORE_READ(task, restart_block.fn));
    return describe_sleep(call, state, BPF_CORE_READ_BITFIELD(task, frozen), in_iowait);
}
