/*
 * Gets the totals of every task that may have worked, in the cheapest of three ways: by walking all
 * tasks, by fetching those that were awake and those that a hook flagged as they woke, or by
 * fetching all of a small target. A round is one such read.
 */
#pragma once

#include "collect/bpf/known_tasks.h"
#include "collect/bpf/program.h"

struct reader {
    struct program *program;
    report_list hooked; /* from the ring, until they are handled */
    report_list read;   /* of this round */
    bool walked;        /* this round saw every task */
    bool failed;        /* this round has missed some tasks */
    bool failed_before; /* the last round did, so this one brings work from before its interval */
    bool no_baseline;   /* and that work may be from before counting began */
    unsigned misses;    /* of this round */

    work_list sums; /* of this round: what tasks did whose ends found no room in the ring */

    struct map wanted;   /* the addresses of the tasks to fetch next time */
    bool flags_complete; /* every task that has woken since the last round has its flag */
    bool follows_births; /* for good, so that one walk is enough to know every task */
    bool knows_all;
    bool baseline;       /* this round only starts an interval */
    bool walk_due;       /* some task has no records in the kernel, and only a walk makes them */
    unsigned sweeps_due; /* after lost exits: walks that show which known tasks are gone */
};

void reader_free(struct reader *reader);

/* Whether the reads at both ends of this round's interval got every task. */
static inline bool reader_is_whole(const struct reader *reader)
{
    return !reader->failed && !reader->failed_before;
}

enum reading {
    READ_ALL,
    READ_WORKING,
    READ_WANTED, /* each task of the target has been given to reader_want */
};

void reader_want(struct reader *reader, const struct known_task *known);
/* Adds this round's reports to both lists. Walks whenever less would miss something. */
void reader_read(struct reader *reader, struct task_index *tasks, enum reading reading,
                 bool baseline);
/* Once for each read: whether a known task that it has not shown may be taken for gone. */
bool reader_take_sweep(struct reader *reader);
/* For each report that is handled, so that the task is fetched next time if it needs to be. */
void reader_note(struct reader *reader, const struct known_task *known);
/* Once the interval of the last read is sealed. */
void reader_next_round(struct reader *reader);
/* Empties `read`, and attaches or detaches the hook that flags. */
void reader_plan(struct reader *reader, bool flags_wanted);
