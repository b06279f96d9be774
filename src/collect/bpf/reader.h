/*
 * Gets the totals of every task that may have worked, in the cheapest of three ways: by walking all
 * tasks, by fetching those that were awake and those that a hook flagged as they woke, or by
 * fetching all of a small target.
 */
#pragma once

#include "collect/bpf/accounts.h"
#include "collect/bpf/program.h"

struct reader {
    struct program *program;
    report_list hooked; /* from the ring, until they are handled */
    report_list read;   /* of this round */
    bool walked;        /* this round saw every task */
    bool failed;        /* this round has missed some */
    unsigned misses;    /* of this round */

    work_list sums; /* of this round: what tasks did whose ends found no room in the ring */

    struct map wanted;   /* the addresses of the tasks to fetch next time */
    bool flags_complete; /* every task that has woken since the last round has its flag */
    bool follows_births; /* for good, so that one walk is enough to know every task */
    bool knows_all;
};

void reader_free(struct reader *reader);

enum reading {
    READ_ALL,
    READ_WORKING,
    READ_WANTED, /* each task of the target has been given to reader_want */
};

void reader_want(struct reader *reader, const struct account *account);
/* Adds this round's reports to both lists. Walks whenever less would miss something. */
void reader_read(struct reader *reader, struct account_table *accounts, enum reading reading);
/* For each report that is handled, so that the task is fetched next time if it needs to be. */
void reader_note(struct reader *reader, const struct account *account);
/* Empties `read`, and attaches or detaches the hook that flags. */
void reader_plan(struct reader *reader, bool flags_wanted);
