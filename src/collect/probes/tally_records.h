/* Counts and times by system call, as the BPF program and user space both see them. */
#pragma once

#include <linux/types.h>

/* The size of a table by the call's number. */
#define CALL_NUMBER_LIMIT 512

/* A tally's key: a system call's number and these. */
#define KEY_NUMBER 0xffff
#define KEY_NO_CALL KEY_NUMBER
#define KEY_32_BIT (1 << 16)
#define KEY_CALL (1 << 17)
#define KEY_SLEEP (1 << 18)
#define KEY_IOWAIT (1 << 19)
#define KEY_UNINTERRUPTIBLE (1 << 20)
#define KEY_STOPPED (1 << 21)
#define KEY_HELD (1 << 22) /* a launched command, before ratetop lets it run */
/* What restart_syscall goes on with. */
#define KEY_RESUMES_POLL (1 << 23)
#define KEY_RESUMES_FUTEX (1 << 24)
#define KEY_RESUMES_NAP (1 << 25)
#define KEY_MEMORY (1 << 26) /* in reclaim, swap-in or a refault */
#define KEY_MUTEX (1 << 27)  /* on a futex that is a lock */

/* What the hooks must know of a call to tell what it waits for. */
enum call_kind {
    CALL_PLAIN,
    CALL_RESTART, /* restart_syscall */
    CALL_ASYNC,   /* it submits asynchronous I/O or waits for some */
    CALL_READS,   /* it takes from the descriptor in its first argument */
    CALL_WRITES,  /* it puts into that */
    CALL_EPOLL,
    CALL_FUTEX,
    CALL_FILE_LOCK,
    CALL_CHILD,
    CALL_NAP,
    CALL_SYNC,
};

/* A slot keeps the key that first took it. */
struct tally {
    __u32 key;
    __u64 calls;
    __u64 ns;
};
