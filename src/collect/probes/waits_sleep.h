/* In the BPF program: tells what a sleeping task waits for. */
#pragma once

#include "collect/probes/call_arguments.h"
#include "collect/probes/waits_records.h"

#define STATE_RT_LOCK 0x1000 /* on PREEMPT_RT, a wait for what is elsewhere a spinlock */
#define FUTEX_COMMAND 0x7f
#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_WAIT_BITSET 9
#define FUTEX_LOCK_PI2 13
#define FUTEX_WAITERS 0x80000000
#define MUTEX_CONTENDED 2
#define RWLOCK_WRITTEN 3
#define LARGEST_TID (1 << 22)

struct waits_settings waits_settings;

static __always_inline enum call_kind kind_of_call(__u32 key)
{
    __u64 number = key & KEY_NUMBER;
    barrier_var(number);
    if (number >= CALL_NUMBER_LIMIT)
        return CALL_PLAIN;
    return key & KEY_32_BIT ? waits_settings.call_kinds[1][number]
                            : waits_settings.call_kinds[0][number];
}

static __always_inline enum call_kind kind_of_sleep(__u32 key)
{
    return key & KEY_RESUMES_FUTEX ? CALL_FUTEX
           : key & KEY_RESUMES_NAP ? CALL_NAP
                                   : kind_of_call(key);
}

static __always_inline bool is_tid(__u32 number)
{
    return number && number <= LARGEST_TID;
}

/* glibc's timed mutexes and its read-write locks wait as its condition variables do. */
CHECKED_ONCE int has_owner(__u64 address, __u32 value)
{
    __u32 words[8]; /* the futex is the fourth */
    if (bpf_probe_read_user(words, sizeof words, (const __u32 *)address - 3))
        return false;
    if (value == MUTEX_CONTENDED)
        return is_tid(words[5]) && words[6] == 1;
    bool for_readers = address % 8 == 0;
    return (words[for_readers ? 1 : 0] & RWLOCK_WRITTEN) == RWLOCK_WRITTEN &&
           is_tid(words[for_readers ? 7 : 6]);
}

/* As against a condition variable, a semaphore or a thread's end, on which idle threads wait too.
 */
CHECKED_ONCE int is_mutex(__u64 address, __u32 operation, __u32 value, __u32 may_read)
{
    operation &= FUTEX_COMMAND;
    if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
        return true;
    if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
        return false;
    if (is_tid(value ^ FUTEX_WAITERS)) /* a robust mutex, or one of musl */
        return true;
    if (operation == FUTEX_WAIT) /* musl's condition variables have a 2 at an odd place */
        return value == MUTEX_CONTENDED && address % 8 == 0;
    return may_read && (value == MUTEX_CONTENDED || value == RWLOCK_WRITTEN) &&
           has_owner(address, value);
}

/*
 * A wait for asynchronous I/O may be for a socket or a disk, and the kernel's flag for I/O wait
 * does not tell which. It is for the disk while a bio that the process submitted that way is in
 * flight: see waits_disks.h.
 */
struct bios_in_flight {
    __u64 since_ns; /* of the probe: a count from before it was last off means nothing */
    __s64 count;
};

TASK_TABLE(waits_processes, struct bios_in_flight, 8);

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
    bool uninterruptible =
        (state & (STATE_UNINTERRUPTIBLE | STATE_RT_LOCK)) && (call & KEY_NUMBER) != KEY_NO_CALL;
    return KEY_SLEEP | call | (in_iowait ? KEY_IOWAIT : uninterruptible ? KEY_UNINTERRUPTIBLE : 0);
}

/* Only the memory of the current task can be read. */
static __always_inline __u32 read_sleep_key(struct task_struct *task, __u32 state, bool is_current)
{
    __u32 call = call_in_progress(task);
    __u32 in_iowait = BPF_CORE_READ_BITFIELD(task, in_iowait);
    enum call_kind kind = state & STATE_INTERRUPTIBLE ? kind_of_call(call) : CALL_PLAIN;
    if (kind == CALL_ASYNC)
        in_iowait = has_bios_in_flight(task);
    else if (kind == CALL_RESTART)
        call |= describe_restart((__u64)BPF_CORE_READ(task, restart_block.fn));
    else if (kind == CALL_FUTEX &&
             is_mutex(call_argument(task, call, 0), call_argument(task, call, 1),
                      call_argument(task, call, 2), is_current))
        call |= KEY_MUTEX;
    if (bpf_core_field_exists(more_of(task)->in_memstall))
        call |= BPF_CORE_READ_BITFIELD(more_of(task), in_memstall) * KEY_MEMORY;
    __u32 frozen = BPF_CORE_READ_BITFIELD(task, frozen);
    if (state == STATE_INTERRUPTIBLE && !(frozen | in_iowait)) /* most sleeps; it saves a call */
        return KEY_SLEEP | call;
    return describe_sleep(call, state, frozen, in_iowait);
}

/* For the rare cases. The switch hook does without the call. */
static __noinline __u32 sleep_key_of(struct task_struct *task, __u32 state)
{
    return read_sleep_key(task, state, false);
}

static __always_inline bool waits_for_disk(__u32 key)
{
    return (key & KEY_IOWAIT) || ((key & KEY_UNINTERRUPTIBLE) && kind_of_call(key) == CALL_SYNC);
}
