/*
 * The life of an interval: it is opened, ended by a read of every counter, completed by the sources
 * a step at a time, given its labels, and sealed into a frame.
 */
#pragma once

#include "collect/planner.h"
#include "collect/sample/sampler.h"
#include "collect/sleepers.h"
#include "collect/stuck/stuck.h"
#include "task/thread_walk.h"

struct pipeline {
    struct context *context;
    struct run_state *run;
    const struct plan *plan;
    struct sampler *sampler; /* these two are the last of the context's sources */
    struct stuck *stuck;
    int timer_fd; /* fires for the next step with the closing interval */
    VEC(struct frame *) ready;
    unsigned settled;         /* a bit for each source that is done with the closing interval */
    uint64_t labels_until_ns; /* when it stops waiting for lookups; 0 before they are asked for */
    struct thread_walk walk;  /* finds the idle tasks, which a source may never have met */
    bool walked;              /* it has begun since they were asked for */
    struct sleepers sleepers;
    bool sleepers_begun; /* for the closing interval */
    bool sleepers_known; /* a round has begun since the walk did */
    bool target_ended;
    uint64_t frame_count;
    uint64_t measured_ns; /* in the intervals that have ended */
    size_t expected_rows; /* a few more than the last interval had */
    uint64_t own_cpu_ns;
    struct clock_pair clocks[FRAME_CLOCK_COUNT];
};

/* Enables the counters, reads their baselines and opens the first interval. */
void pipeline_start(struct pipeline *pipeline);
/* Ends the open interval. Returns false if there is none, or the last one is still closing. */
bool pipeline_cut(struct pipeline *pipeline, bool begin_next);
void pipeline_check_target(struct pipeline *pipeline);
/* Takes the closing interval a step further. Returns when to do so again, or SOURCE_SETTLED. */
uint64_t pipeline_advance(struct pipeline *pipeline, bool hurry);
/* Waits until no interval is closing. */
void pipeline_flush(struct pipeline *pipeline);
/* Forgets the tasks that ended well before this instant. */
void pipeline_forget_ended(struct context *context, uint64_t now_ns);
