/*
 * A frame's waits, seen from any of its rows: the chain that leads from the row, and who waits for
 * it. A pure function of the frame. Everything here borrows from the graph, and is untrusted text.
 */
#pragma once

#include "diagnose/chain.h"

#define WAITER_LIMIT 8

/* The threads of one name that wait for a row by one means. */
struct waiter_group {
    struct hop hop; /* its task is the one that waited longest */
    const struct survey_thread *thread;
    size_t thread_count;
    uint64_t blocked_ns;
};

struct row_waits {
    struct chain chain;
    enum chain_start start;
    size_t thread_count; /* of the row */

    const struct survey_thread *end; /* NULL in a deadlock, or where no hop leads to a row */
    struct activity activity;        /* of the end */
    const char *function;            /* in which the end sleeps or mostly runs; or NULL */

    /* Those with work in hand first. The row's own threads are not among them. */
    struct waiter_group waiters[WAITER_LIMIT];
    size_t waiter_count, waiters_left_out;
};

/* A ring of threads, each stuck behind the next. The last hop leads to the first one's waiter. */
typedef VEC(struct hop) wait_cycle;
typedef VEC(wait_cycle) wait_cycle_list;

struct wait_graph;

/*
 * NULL if the frame has no waits_for. `sampled` are the frames whose profiles name what a running
 * task runs. All of them must outlive the graph.
 */
struct wait_graph *wait_graph_create(const struct frame *frame, struct frame *const *sampled,
                                     size_t sampled_count);
/* Accepts NULL. */
void wait_graph_destroy(struct wait_graph *graph);
const struct survey *wait_graph_survey(const struct wait_graph *graph);
const wait_cycle_list *wait_graph_cycles(struct wait_graph *graph);

/* For a row of those threads of the graph's survey. */
void wait_graph_read(struct wait_graph *graph, const thread_list *threads, struct row_waits *waits);
/* The same by indexes of the frame's tasks, as a table's row has them. */
void wait_graph_read_tasks(struct wait_graph *graph, const uint32_t *tasks, size_t count,
                           struct row_waits *waits);
void row_waits_free(struct row_waits *waits);

/* Whether the chain begins with a wait that holds the row up, and not with an idle one. */
bool row_waits_is_held_up(const struct row_waits *waits);
/* Whether most of that time was with work in hand. */
bool waiter_group_is_blocked(const struct waiter_group *group);
