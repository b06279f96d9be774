/*
 * One interval while the sources are still adding to it. A task's row, like the total, has a cell
 * for each slot, and the scheduler's account. A source's `hand_over` takes cells from the account.
 */
#pragma once

#include "collect/event_table.h"
#include "collect/usage.h"
#include "task/task.h"

/* Why an interval misses something. The source that reports one also marks the cells it affects. */
enum loss {
    LOSS_GOVERNED,
    LOSS_RECORDS,
    LOSS_LATE_TIMER,
    LOSS_THROTTLED,
    LOSS_CPU_REOPENED,
    LOSS_OUTSIDE_NAMESPACE,
    LOSS_PROC_UNREADABLE,
    LOSS_CROWDED,
    LOSS_STRAYS,
    LOSS_FAULTS_RESTED,
    LOSS_BRIEF_THREADS,
    LOSS_COUNT,
};

struct interval_row {
    struct usage usage;
    bool usage_read; /* the scheduler's account was read for this interval */
    int cpu;         /* where it ran last, or -1 */
};

struct interval_cpu {
    bool ticks_known; /* /proc/stat has the next three */
    uint64_t busy_ns; /* in steps of a tick */
    uint64_t stolen_ns;
    double system_share; /* negative where no tick fell in busy time */
    bool blind;          /* some of its switches have no record */
    uint64_t blind_from_ns, blind_until_ns;
    uint64_t unrecorded_ns; /* what the accounts of its tasks have beyond its records */
    bool hides_tasks;       /* because the kernel writes none of some tasks */
};

struct interval {
    uint64_t start_ns, end_ns;
    uint64_t start_error_ns, end_error_ns;
    bool baseline; /* nobody sees it: its reads are what the first real one starts from */
    struct clock_pair clocks[FRAME_CLOCK_COUNT];
    uint64_t suspended_ns;
    uint64_t own_cpu_ns, induced_cpu_ns;
    struct cell spawns;
    uint64_t unseen_exits;   /* tasks that perf let go of before they had left their CPUs */
    bool ends_lost;          /* some processes ended with no report */
    bool children_ignored;   /* a process of the target ran with SIGCHLD ignored */
    uint64_t machine_births; /* of threads and processes, anywhere */
    field_set unhooked;      /* fields whose hooks were not attached when it began */
    field_set unasked;       /* fields that it has besides the wanted ones: see `enum alertness` */
    size_t shown_count;      /* the events of its frame */
    size_t shown_slots[FRAME_EVENT_LIMIT];

    struct cell total[SLOT_LIMIT];
    struct cell idle[SLOT_LIMIT];
    uint64_t enabled_ns[SLOT_LIMIT], running_ns[SLOT_LIMIT];
    struct usage total_usage;

    size_t width;    /* slots in a row of counts */
    task_list tasks; /* the next two go by the same index, as do the frame's tasks */
    VEC(struct interval_row) rows;
    VEC(struct cell) task_counts;
    struct map row_of_task; /* by task id */
    uint32_t last_row;      /* that was asked for: records come in runs from one task */

    VEC(struct interval_cpu) cpus; /* by CPU number, like the next */
    VEC(struct cell) cpu_counts;

    unsigned losses;         /* a bit for each */
    struct profile *profile; /* its hits refer to `tasks` */
};

struct interval *interval_create(size_t width);
/* Accepts NULL. */
void interval_destroy(struct interval *interval);
/* Makes room for new events, and clears the rows of the slots that they take over. */
void interval_adopt_events(struct interval *interval, const struct event_table *events);

static inline uint64_t interval_elapsed_ns(const struct interval *interval)
{
    return u64_max(u64_excess(interval->end_ns, interval->start_ns), 1);
}

static inline void interval_report_loss(struct interval *interval, enum loss loss)
{
    interval->losses |= 1U << loss;
}

static inline bool interval_has_loss(const struct interval *interval, enum loss loss)
{
    return interval->losses & (1U << loss);
}

/* Whether some work was charged to no task, because the switches around it went unrecorded. */
static inline bool interval_misses_switches(const struct interval *interval)
{
    return interval_has_loss(interval, LOSS_RECORDS) ||
           interval_has_loss(interval, LOSS_GOVERNED) ||
           interval_has_loss(interval, LOSS_LATE_TIMER);
}

/* What the user is told of the loss. */
const char *loss_note(enum loss loss);

static inline struct cell *interval_row_counts(const struct interval *interval, size_t row)
{
    return interval->task_counts.items + row * interval->width;
}

/* The sum has the worst quality of any row. */
struct cell interval_sum_rows(const struct interval *interval, size_t slot);
void interval_reserve_rows(struct interval *interval, size_t count);
bool interval_has_task(const struct interval *interval, const struct task *task);
/* Each adds the row if it is new. Rows move when the next one of their kind is added. */
uint32_t interval_row_index(struct interval *interval, struct task *task);
struct interval_row *interval_row(struct interval *interval, struct task *task);
struct cell *interval_task_counts(struct interval *interval, struct task *task);
struct interval_cpu *interval_cpu(struct interval *interval, int cpu);
struct cell *interval_cpu_counts(struct interval *interval, int cpu);
void interval_note_blind_cpu(struct interval *interval, int cpu, uint64_t from_ns,
                             uint64_t until_ns);

/* usage_fit_to_interval, with a difference too small to be marked going into the read error. */
void interval_fit_usage(struct interval *interval, struct usage *usage, uint64_t span_ns,
                        bool may_scale);
/* Merges the mark into the total of each event that gets its total from one of these providers. */
void interval_mark_totals(struct interval *interval, const struct event_table *events,
                          unsigned providers, struct cell mark);
