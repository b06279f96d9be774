/* Who waits for whom: follows the edges of waits_for from some threads to the task at the end. */
#pragma once

#include "diagnose/survey.h"
#include "model/wait_edges.h"

typedef VEC(const struct survey_thread *) thread_list;

struct waiting {
    const struct survey_thread *thread;
    double ns;
};

typedef VEC(struct waiting) waiting_list;

/* The threads that a share is of: one that hardly waited would water it down. */
struct main_waiters {
    const struct survey_thread *longest; /* the oldest of those that waited about as long */
    size_t count;
    double share; /* of their time */
};

struct main_waiters main_waiters_of(const waiting_list *waiters);

/* Which sleeps the first hop may be made of. */
enum chain_start {
    CHAIN_FROM_BLOCKED, /* those with work in hand, but for the disk */
    CHAIN_FROM_CHILD,
    CHAIN_FROM_PIPE, /* reads from a task that has more to write */
    CHAIN_FROM_DISK,
    CHAIN_FROM_TASK, /* any that a task ends, also an idle server's */
    CHAIN_FROM_ANY,
};

/* What a hop has beyond the part that a finding keeps. */
struct link {
    const struct survey_thread *thread; /* the hop's task; NULL if it has no row */
    const struct survey_thread *waiter; /* the one that waited longest */
    size_t thread_count, waiter_count;  /* the hop stands for so many of each */
    uint64_t blocked_ns;
};

struct chain {
    struct hop hops[CHAIN_LIMIT];
    struct link links[CHAIN_LIMIT];
    size_t count;
    /* The hop of the first task that is not itself waiting for one; -1 if no hop has a task. */
    int end;
    thread_list end_threads; /* those of that task that were waited for, the longest first */
    double end_awaited_ns;   /* how long they were waited for */
    /* The last hop leads to a thread that the chain has passed, and none of the ring moves. */
    bool deadlock;
    size_t ring_start; /* then the first hop out of that thread */
};

/* What the end of a chain mostly does. */
struct activity {
    enum field_id state; /* FIELD_COUNT if unknown */
    double share;
    double asleep_for_ns;
    const char *syscall;
};

bool hop_is_via(const struct hop *hop, enum wait_via via);

/* What the times of a thread's edges are multiplied by, to stand for the whole span. */
double chain_stretch(const struct survey *survey, const struct survey_thread *thread);
/* Whether such sleeps took enough of the thread's time to follow them. */
bool chain_can_start(const struct survey *survey, const struct survey_thread *thread,
                     enum chain_start start);
/* Without such sleeps the chain has no hops. It borrows from the survey's frame. */
void chain_follow(struct chain *chain, const struct survey *survey, const thread_list *waiters,
                  enum chain_start start);
void chain_free(struct chain *chain);
struct activity chain_end_activity(const struct chain *chain, const struct survey *survey);

/* The thread that this one's sleep is for, if that sleep is long and has one owner; else NULL. */
const struct survey_thread *chain_stuck_behind(const struct survey *survey,
                                               const struct survey_thread *thread, struct hop *hop,
                                               struct link *link);
