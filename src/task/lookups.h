/*
 * Questions whose answer can take for ever, asked on other threads: a user's name, which may come
 * from a server, and a command line, which waits for the lock on that process's memory.
 */
#pragma once

#include <sys/types.h>

#include "model/frame.h"

struct lookup_job {
    enum {
        LOOKUP_USER_NAME,
        LOOKUP_COMMAND
    } kind;
    uint32_t id;     /* a uid or a pid */
    uint64_t tag;    /* the caller's own */
    bool urgent;     /* its answer makes lookups_fd readable */
    bool after_exec; /* whose record comes before the new command line is in place */
    char short_name[TASK_NAME_SIZE]; /* the process's, as the kernel has cut it */
    /* The answers, which the caller frees. NULL where there is none. */
    char *text;    /* a user without a name has its number */
    size_t length; /* a command's words each end in a NUL */
    char *whole_name;
};

struct lookups;

struct lookups *lookups_create(const char *proc_root);
/* Does not wait for a thread that is stuck. Accepts NULL. */
void lookups_destroy(struct lookups *lookups);

/* Queues the job. Nothing starts before lookups_dispatch. */
void lookups_add(struct lookups *lookups, struct lookup_job job);
void lookups_dispatch(struct lookups *lookups);
/* Takes one finished job. */
bool lookups_take(struct lookups *lookups, struct lookup_job *job);
/* Whether an urgent job is unfinished. */
bool lookups_awaited(struct lookups *lookups);
/* Makes no job urgent any more, so that one that is stuck holds up one frame, not all. */
void lookups_stop_waiting(struct lookups *lookups);
/* For an edge-triggered wait: fires when the last urgent job ends. May be -1. */
int lookups_fd(const struct lookups *lookups);
