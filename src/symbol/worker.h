/*
 * Runs slow jobs away from the event loop. Each lane has a thread only while it has work, so
 * that a long job holds up only those of its own kind. The threads block every signal.
 */
#pragma once

#include "base/common.h"

enum lane {
    LANE_BINARIES,
    LANE_KERNEL,
    LANE_NETWORK,
    LANE_LISTINGS,
    LANE_COUNT,
};

/* The first member of a job's own struct. A job owns all that `run` touches. */
struct job {
    void (*run)(struct job *job);     /* on the lane's thread */
    void (*deliver)(struct job *job); /* within worker_collect */
    void (*destroy)(struct job *job); /* always, and last */
    struct job *next;
};

struct worker;

struct worker *worker_create(void);
/* Does not wait: a job that is running cleans up after itself. */
void worker_destroy(struct worker *worker);
void worker_submit(struct worker *worker, enum lane lane, struct job *job);
/* Delivers the jobs that have finished. */
void worker_collect(struct worker *worker);
/* Readable from the end of a job until worker_acknowledge. */
int worker_ready_fd(const struct worker *worker);
void worker_acknowledge(struct worker *worker);
