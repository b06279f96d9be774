/* One look at a sleeping task: the question that the loop asks, and what a worker finds out. */
#pragma once

#include <sys/types.h>

#include "model/wait_edges.h"

/* Each includes those before it. */
enum look_depth {
    LOOK_NONE,
    LOOK_BLOCKED, /* whether it has work in hand, and only then for whom it waits */
    LOOK_OWNER,
    LOOK_STACK,
};

enum blocking {
    NOT_BLOCKED,
    BLOCKED,
    /* Its peer is in poll: idle, or else waiting for a server of its own. */
    BLOCKED_IF_OWNER_IS,
};

/* Who or what can end a sleep. */
struct owner {
    enum wait_via via;
    enum blocking blocking;
    pid_t pid;    /* 0 for none that is known */
    pid_t tid;    /* 0 where it may be any thread of the process */
    char *what;   /* or NULL */
    bool stopped; /* the sleeper is stopped or frozen */
    /* The kernel does not tell whether a reply is due, so `blocking` rests on what the server does.
     */
    bool by_server;
    bool plain_request; /* it is unread, or the first: no heartbeat that expects no reply */
    bool event_loop;    /* the sleeper awaits other descriptors too */
    bool cheap;         /* to find again: that takes no search of the machine */
    uint64_t socket;    /* the inode of the sleeper's own end, or 0 */
    /* The owner's descriptor of the lock, pipe or socket. It shows cheaply that nothing changed. */
    int fd;
    uint64_t link_hash; /* of what `fd` leads to; 0 if there is no such descriptor */
};

/* What a stack is unwound from. */
struct stack_copy {
    char *kernel; /* the names of its functions, innermost first, one on each line; or NULL */
    uint64_t pc, sp;
    bool narrow; /* a 32-bit task */
    void *bytes; /* from `sp` up */
    size_t size;
    char *maps; /* NULL where there is no user stack */
};

struct look {
    pid_t pid, tid;
    char state;
    bool in_iowait;
    bool had_request;  /* its last sleep was for a reply too */
    uint64_t switches; /* tells this sleep from the task's next */
    enum look_depth depth;
    uint64_t asked_ns;       /* on the monotonic clock, like the next */
    uint64_t facts_since_ns; /* a list of locks, sockets or descriptors must be newer than this */

    enum {
        LOOK_PUT_OFF,  /* there was no time for it, or a look at that process hangs */
        LOOK_WOKEN,    /* the sleep has ended */
        LOOK_RELEASED, /* the last owner has let go of the file lock; the next is slow to find */
        LOOK_ANSWERED,
    } outcome;
    struct owner owner; /* in a question: the last answer, or all zeroes */
    struct stack_copy stack;
};

typedef VEC(struct look) look_list;

static inline void stack_copy_free(struct stack_copy *copy)
{
    free(copy->kernel);
    free(copy->bytes);
    free(copy->maps);
    *copy = (struct stack_copy){0};
}

static inline void look_free(struct look *look)
{
    free(look->owner.what);
    stack_copy_free(&look->stack);
}
