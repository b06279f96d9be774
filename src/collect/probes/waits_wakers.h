/*
 * In the BPF program: finds the cause of a sleep as it ends. The current task is the waker only if
 * no interrupt is running, and even then it may only be passing a wake-up on.
 */
#pragma once

#include "collect/probes/waits_sleep.h"
#include "collect/probes/waits_sockets.h"

/* Finding a descriptor's file is the dearest part of a wake-up through a pipe. */
#define MOST_REPEATS 31
#define LONGEST_REPEATED_SLEEP_NS 100000
#define JOBCTL_STOPS (1 << 17 | 1 << 19 | 1 << 23) /* a group stop, a tracer's, the freezer's */

struct wake {
    struct cause cause;
    __u64 unix_client; /* the waiter's socket, if it is that */
    bool by_signal;    /* a timer's signal has broken into a wait for input */
    __u32 request_us;  /* if not 0, the waiter has had work in hand only for so long */
    __u32 key, fd;     /* of the sleep, where `repeats` is not 0 */
    __u32 repeats;     /* for how many more wake-ups the cause may be taken as it is */
};

/* The list of ready files was empty while the task slept, so the first on it ends the sleep. */
CHECKED_ONCE int find_ready_file(__u64 *file)
{
    if (!file)
        return 0;
    struct eventpoll___probe *poll = BPF_CORE_READ((struct file___probe *)*file, private_data);
    void *first = BPF_CORE_READ(poll, rdllist.next);
    struct epitem___probe *item = first - bpf_core_field_offset(struct epitem___probe, rdllink);
    *file = first == (void *)&poll->rdllist ? 0 : (__u64)BPF_CORE_READ(item, ffd.file);
    return 0;
}

/* 0 where the call does not tell, as with poll and select. */
static __always_inline __u64 awaited_file(struct task_struct *task, __u32 key, enum call_kind kind)
{
    if (kind != CALL_READS && kind != CALL_WRITES && kind != CALL_EPOLL)
        return 0;
    __u64 file = file_of_argument(task, key, 0);
    if (kind == CALL_EPOLL)
        find_ready_file(&file);
    return file;
}

static __always_inline bool is_signalled(struct task_struct *task)
{
    struct task_struct___probe *more = more_of(task);
    unsigned long pending =
        more->pending.signal.sig[0] | more->signal->shared_pending.signal.sig[0];
    return (pending & ~more->blocked.sig[0]) | (more->jobctl & JOBCTL_STOPS);
}

static __always_inline bool is_child_of(struct task_struct *task, struct task_struct *parent)
{
    return BPF_CORE_READ(task, real_parent, tgid) == parent->tgid;
}

enum meeting {
    FILE_IS_WAKERS = 1 << 0, /* the other end */
    WAKER_READS = 1 << 1,
};

/* For a socket through which the current task wakes another. Returns whether that is the cause. */
CHECKED_ONCE int describe_socket_wake(struct wake *wake, __u64 file, __u32 meeting)
{
    struct sock___probe *socket = socket_of_file(file);
    __u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);
    if (!wake)
        return false;
    if (is_internet(family)) {
        /* A task that held the socket takes in the packets that came meanwhile. */
        const struct delivery *delivery = this_delivery();
        if (delivery && delivery->socket == (__u64)socket)
            wake->request_us = describe_delivery(&wake->cause, delivery);
        return false;
    }
    wake->cause.via = VIA_SOCKET;
    if (family != AF_UNIX)
        return true;
    if (meeting & FILE_IS_WAKERS)
        socket = (void *)BPF_CORE_READ((struct unix_sock___probe *)socket, peer);
    if (describe_unix_socket(&wake->cause, (__u64)socket))
        wake->unix_client = (__u64)socket;
    /* Every read wakes the other end, whether or not that has run out of room. */
    if ((meeting & WAKER_READS) && (BPF_CORE_READ(socket, sk_socket, flags) & SOCKET_NO_SPACE))
        wake->cause.flags |= EDGE_BLOCKED;
    return true;
}

/* Sets `via`, and returns whether `current` is what the task was waiting for. */
static __always_inline bool describe_task_wake(struct wake *wake, struct task_struct *task,
                                               __u32 key, struct task_struct *current)
{
    struct cause *cause = &wake->cause;
    enum call_kind kind = kind_of_sleep(key);
    if (key & (KEY_UNINTERRUPTIBLE | KEY_STOPPED)) {
        cause->via = kind == CALL_CHILD && is_child_of(current, task) ? VIA_CHILD : VIA_OTHER;
        return true;
    }
    /* A kernel worker acts for somebody else, as when it passes on a terminal's input. */
    if ((current->flags & PF_WQ_WORKER) && !(task->flags & PF_KTHREAD))
        return false;
    __u32 its_key = call_in_progress(current);
    enum call_kind its_kind = kind_of_call(its_key);
    bool transfers = its_kind == CALL_READS || its_kind == CALL_WRITES;
    if (kind == CALL_FUTEX) {
        bool wakes = its_kind == CALL_FUTEX || !is_signalled(task);
        cause->via = wakes ? VIA_FUTEX : VIA_UNKNOWN;
        return wakes;
    }
    __u32 meeting = its_kind == CALL_READS ? WAKER_READS : 0;
    __u64 file = 0;
    if (transfers || !is_signalled(task)) {
        if (kind == CALL_CHILD || kind == CALL_FILE_LOCK) {
            cause->via = kind == CALL_CHILD ? VIA_CHILD : VIA_FILE_LOCK;
            if (kind == CALL_FILE_LOCK)
                name_file(cause, file_of_argument(task, key, 0));
            return true;
        }
        file = awaited_file(task, key, kind);
        if (!file && transfers) {
            file = file_of_argument(current, its_key, 0);
            meeting |= FILE_IS_WAKERS;
        }
    } else if (kind == CALL_READS || kind == CALL_WRITES || kind == CALL_FILE_LOCK ||
               (kind == CALL_CHILD && !is_child_of(current, task))) {
        return false; /* the signal only broke into a wait for something else */
    }
    __u32 type = type_of_file(file);
    /* A reader hands what is left to the next reader, and so do writers and epoll's waiters. */
    if (its_kind == kind && (transfers || kind == CALL_EPOLL) &&
        (!transfers || type != S_IFSOCK || file == file_of_argument(current, its_key, 0)))
        return false;
    if (type == S_IFSOCK)
        return describe_socket_wake(wake, file, meeting);
    if (type == S_IFIFO) {
        cause->via = VIA_PIPE;
        wake->key = key;
        wake->fd = call_argument(task, key, 0);
        wake->repeats = kind == CALL_READS || kind == CALL_WRITES ? MOST_REPEATS : 0;
        cause->flags |= meeting & WAKER_READS ? EDGE_BLOCKED : 0;
        return true;
    }
    bool ends = (kind == CALL_CHILD || (current->flags & PF_EXITING)) && is_child_of(current, task);
    cause->via = ends ? VIA_CHILD : VIA_OTHER;
    return true;
}

/* Whether the same task ends the same read or write as a moment ago. No interrupt ends one. */
static __always_inline bool is_repeated(struct wake *wake, struct task_struct *task, __u32 key,
                                        struct task_struct *current)
{
    if (!wake->repeats || wake->key != key || wake->cause.task.tid != (__u32)current->pid ||
        wake->fd != (__u32)call_argument(task, key, 0))
        return false;
    wake->repeats--;
    return true;
}

static __always_inline void describe_interrupt_wake(struct wake *wake, struct task_struct *task,
                                                    __u32 key, struct task_struct *current,
                                                    enum context context)
{
    const struct delivery *delivery = context == CONTEXT_SOFTIRQ ? this_delivery() : NULL;
    /* What a packet does for a kernel thread, or a waiter on the socket's lock, is no input. */
    if (delivery && !(key & KEY_UNINTERRUPTIBLE) && !(task->flags & PF_KTHREAD) &&
        is_being_delivered((void *)delivery->socket, current)) {
        wake->request_us = describe_delivery(&wake->cause, delivery);
        return;
    }
    if (context != CONTEXT_TASK && is_in_timer(current, context)) {
        wake->cause.via = VIA_TIMER;
        return;
    }
    wake->cause.via = VIA_INTERRUPT;
    __u64 file = context == CONTEXT_SOFTIRQ ? awaited_file(task, key, kind_of_sleep(key)) : 0;
    if (type_of_file(file) != S_IFSOCK)
        return;
    struct sock___probe *socket = socket_of_file(file);
    if (is_internet(BPF_CORE_READ(socket, __sk_common.skc_family)))
        describe_remote_peer(&wake->cause, (__u64)socket);
}
