/*
 * Gets the totals of every task that may have worked, in the cheapest of three ways: by walking all
 * tasks, by fetching those that were awake and those that a hook marked as they woke, or by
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

    struct map wanted; /* to fetch next time; from a task's address to that of its counts */
    bool marks_complete;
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
/* Empties `read`, and attaches or detaches the hook that marks. */
void reader_plan(struct reader *reader, bool marks_wanted);
