/*
 * Runs all that touches a file away from the event loop. There is a queue, with a thread while it
 * has work, for each kind of job on each device: a long job holds up only its own kind, and a file
 * system that hangs only its own files. The threads block every signal.
 */
#pragma once

#include "base/common.h"

#define WORKER_PATIENCE_NS (20 * NS_PER_MS)
#define WORKER_STUCK_NS (2 * NS_PER_S)

enum job_kind {
    JOB_SEARCH,
    JOB_BINARIES,
    JOB_UNWIND_RULES,
    JOB_INLINES,
    JOB_JIT,
    JOB_KERNEL,
    JOB_NETWORK,
    JOB_LISTINGS,
};

/* The first member of a job's own struct. A job owns all that `run` touches. */
struct job {
    void (*run)(struct job *job);     /* on the queue's thread */
    void (*deliver)(struct job *job); /* within worker_collect; may be NULL */
    void (*destroy)(struct job *job); /* always, and last */
    enum job_kind kind;
    uint64_t device;

    struct job *next; /* the rest is the worker's */
    bool awaited, done;
};

struct worker;

struct worker *worker_create(void);
/* Does not wait: a job that is running cleans up after itself. */
void worker_destroy(struct worker *worker);
void worker_submit(struct worker *worker, struct job *job);
/*
 * For a job that is usually over at once. True if it is: it is then the caller's again, and is not
 * delivered. It goes on as a submitted one if its queue is busy, if it sleeps in the kernel for
 * WORKER_PATIENCE_NS, or after `limit_ns` in all.
 */
bool worker_try_now(struct worker *worker, struct job *job, uint64_t limit_ns);
/* Whether that queue's thread has slept in the kernel for WORKER_STUCK_NS, as far as was seen. */
bool worker_is_stuck(struct worker *worker, enum job_kind kind, uint64_t device);
/* Closing a file can block like any other use of it. Accepts a negative descriptor. */
void worker_close(struct worker *worker, int fd, uint64_t device);
/* Delivers the jobs that have finished. */
void worker_collect(struct worker *worker);
/* Readable from the end of a job until worker_acknowledge. */
int worker_ready_fd(const struct worker *worker);
void worker_acknowledge(struct worker *worker);
