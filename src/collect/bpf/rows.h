/* Turns the kernel's reports into an interval's rows, and notes what those rows lack. */
#pragma once

#include "collect/bpf/brief_threads.h"
#include "collect/bpf/cpus.h"
#include "collect/bpf/enrolment.h"
#include "collect/bpf/hooks.h"
#include "collect/bpf/memory.h"
#include "collect/bpf/reader.h"
#include "collect/probes/probe.h"

/* What quality.c must mark in an interval. */
struct doubts {
    task_list short_rows; /* some of their work is elsewhere: in a sum, or on a CPU outside -C */
    task_list uncounted;  /* the kernel had no memory for their faults and counters */
    bool total;           /* some work may be on the wrong side of the target's edge or of a cut */
    bool unenrolled;      /* a task had no records, so only perf can say if it is in the target */
    bool cpus;            /* some work went to the wrong CPU */
    bool brief_threads;   /* some are only in sums, which lack their CPUs and their probes */
};

struct rows {
    /* Borrowed. */
    const struct kernel_view *view;
    const struct enrolment *enrolment;
    const struct hooks *hooks;
    struct reader *reader;
    struct known_tasks *tasks;
    struct identities *identities;
    struct hooked_cpus *cpus;
    struct residents *residents;

    known_list listed; /* those with a row or a probe's report in this interval */
    known_list by_row; /* from rows_finish on; NULL for a row that has no known task */
    struct doubts doubts;
    struct brief_threads brief_threads;
    uint64_t working_tasks; /* how many the last read found with news */
    bool listed_idle;       /* in the last interval */
};

void rows_free(struct rows *rows);

/* These come in this order for each interval. */
void rows_begin_interval(struct rows *rows);
/* Handles the reports from the ring that have come outside a read. */
void rows_take_hooked(struct rows *rows);
/* Handles those of a read, and keeps those from after it for the next interval. */
void rows_take_read(struct rows *rows, struct interval *interval);
/* Once all sources have added their rows: fills `by_row`, and gives the rows their counters. */
void rows_finish(struct rows *rows, struct interval *interval);

/* What a probe needs for a task's fields. `times`: the quality of its CPU time and its queueing. */
struct probed_task rows_describe_probed(const struct rows *rows, const struct interval *interval,
                                        const struct known_task *known, enum probe_id probe,
                                        enum quality times);
