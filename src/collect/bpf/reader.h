/*
 * Gets the totals of every task that may have worked, in the cheaper of two ways: by walking all
 * tasks, or by fetching those that were awake and those that a hook marked as they woke.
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
};

void reader_free(struct reader *reader);

/* Adds this round's reports to both lists. */
void reader_read(struct reader *reader, const struct accounts *accounts, bool must_walk);
/* For each report that is handled, so that the task is fetched next time if it needs to be. */
void reader_note(struct reader *reader, const struct account *account);
/* Empties `read`, and attaches or detaches the hook that marks. */
void reader_plan(struct reader *reader, bool marks_wanted);
