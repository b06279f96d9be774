/* One wait for many descriptors and one absolute deadline. */
#pragma once

#include "base/common.h"

#define POLLER_NEVER UINT64_MAX

/* Lives in its owner, and must not move while it is watched. */
struct watch {
    int fd;
    void *context;
    /* `hung_up` stays true, so the handler must end the watch or the loop once it has read all. */
    void (*on_ready)(void *context, bool hung_up);
    bool active;
};

struct poller {
    int epoll_fd;
    int timer_fd;
    uint64_t armed_ns;
};

/* Failures are -errno. Free it even then. */
int poller_init(struct poller *poller);
void poller_free(struct poller *poller);

/* -EPERM for what cannot be waited on, such as a regular file or /dev/null. */
int poller_add(struct poller *poller, struct watch *watch);
/* Does nothing for a watch that is not active. May be called from any handler. */
void poller_remove(struct poller *poller, struct watch *watch);

/* The clock of deadlines: CLOCK_MONOTONIC, since no timer runs on the raw clock. */
uint64_t poller_now_ns(void);
/* Waits until something is ready or the deadline has come, and calls the handlers. */
void poller_wait(struct poller *poller, uint64_t deadline_ns);
