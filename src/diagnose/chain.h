/* Who waits for whom: follows the edges of waits_for from some threads to the task at the end. */
#pragma once

#include "diagnose/survey.h"

typedef VEC(const struct survey_thread *) thread_list;

/* Which sleeps the first hop may be made of. */
enum chain_start {
    CHAIN_FROM_BLOCKED, /* those with work in hand, but for the disk */
    CHAIN_FROM_CHILD,
    CHAIN_FROM_PIPE, /* reads from a task that has more to write */
    CHAIN_FROM_ANY,
};

struct chain {
    struct hop hops[CHAIN_LIMIT];
    size_t count;
    /* The hop of the first task that is not itself waiting for one; -1 if no hop has a task. */
    int end;
    thread_list end_threads; /* those of that task that were waited for, the longest first */
    double end_awaited_ns;   /* how long they were waited for */
    /* The last hop leads to a thread that the chain has passed, and none of the ring moves. */
    bool deadlock;
    size_t ring_start; /* then the first hop out of that thread */
};

/* Without such sleeps the chain has no hops. It borrows from the survey's frame. */
void chain_follow(struct chain *chain, const struct survey *survey, const thread_list *waiters,
                  enum chain_start start);
void chain_free(struct chain *chain);
