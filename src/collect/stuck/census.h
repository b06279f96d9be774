/*
 * Every task's present sleep, and what has been found out about it. A sleep is told from the next
 * by the task's count of switches, and all that was known of it goes when it ends.
 */
#pragma once

#include "collect/stuck/sleeper_stack.h"

/* A task at one moment. */
struct sighting {
    pid_t pid, tid;
    int cpu;
    char state; /* as in /proc */
    bool kernel_thread;
    bool in_iowait;
    bool began_unseen; /* the sleep is older than `since_ns`, by an unknown time */
    uint64_t switches;
    uint64_t since_ns; /* on the run's clock, modulo 2^64: it can be before that clock's zero */
    /* The inode of a Unix socket on which the hooks know that no reply is due to it, or 0. */
    uint64_t quiet_socket;
    struct frame_registers registers;
};

struct sleeper {
    struct sighting seen;
    uint64_t round;       /* in which it was last seen */
    uint64_t listed_mark; /* for the walk along the edges */
    uint64_t asked_ns;
    uint64_t looked_ns; /* when `owner` was asked for */
    enum look_depth depth;
    bool asked;       /* a look is under way */
    bool missed;      /* the last look found another sleep, or could not tell */
    bool knows_scope; /* `in_scope` was worked out during this sleep */
    bool in_scope;
    /* This alone outlasts a sleep: a client that polls with a timeout sleeps many times for a
     * reply. */
    struct request {
        pid_t server;
        uint32_t first_round, last_round; /* in all of which a look found it unanswered */
    } request;
    struct owner *owner;         /* NULL where nothing is known, as for most */
    struct sleeper_stack *stack; /* or NULL */
};

struct census {
    bool wanted;   /* sources should note what they see */
    bool reported; /* a source does, so /proc need not be asked */
    bool whole;    /* it has noted every task since they were wanted */
    bool surveys;  /* in this round, short sleeps are looked at too */
    uint64_t round;
    size_t rechecks; /* asked for in this round */
    size_t stack_count;
    struct map by_tid;
};

/* Forgets every task. */
void census_clear(struct census *census);
void census_note(struct census *census, const struct sighting *sighting);
void census_forget(struct census *census, pid_t tid);
/* Every task has been noted in this round, so the others have ended. */
void census_sweep(struct census *census);

static inline struct sleeper *census_find(const struct census *census, pid_t tid)
{
    return map_pointer(&census->by_tid, (uint64_t)tid);
}

static inline bool sleeper_is_asleep(const struct sleeper *sleeper)
{
    return sleeper->seen.state != 'R';
}

/* For how long it had slept by then. */
static inline uint64_t sleeper_age_ns(const struct sleeper *sleeper, uint64_t time_ns)
{
    int64_t age_ns = (int64_t)(time_ns - sleeper->seen.since_ns);
    return sleeper_is_asleep(sleeper) && age_ns > 0 ? (uint64_t)age_ns : 0;
}

/* Takes the owner's text. */
void sleeper_set_owner(struct sleeper *sleeper, struct owner *owner);
