/* Each task's last totals, and what a newer report adds to them. Knows no kernel and no frame. */
#pragma once

#include "base/map.h"
#include "collect/bpf/reports.h"
#include "collect/usage.h"
#include "task/task.h"

struct account {
    struct totals last;             /* its times include what the kernel had yet to add */
    struct counter_value *counters; /* NULL until any are reported */
    struct counter_value *unscaled; /* likewise; what they have counted in this interval */
    struct task_timing *timing;     /* likewise */
    struct task *task;              /* NULL until it needs a row */
    uint64_t round;                 /* the last in which it was walked or fetched */
    int64_t lateness_ns;            /* of that, after the end of the interval */
    uint64_t exited_ns;
    uint64_t cpus; /* where it ran in this interval: a bit for each number modulo 64 */
    uint32_t row;  /* in this interval, plus one; or 0 */
    bool memory_changed;
    uint64_t labelled_cpu_cgroup_id;
    uint64_t listed_round; /* the last in which it joined the accounts that need tidying */
    bool just_moved;       /* the last report was of a migration, which its total lacked */
    bool in_scope;         /* when it last worked */
    uint32_t pid;          /* as first reported: a reaped task has none */
    struct account *previous_thread, *next_thread;
};

typedef VEC(struct account *) account_list;

struct accounts {
    struct map by_address;
    struct map by_pid;     /* the first of each process's threads */
    account_list closed;   /* freed by accounts_tidy */
    uint64_t new_since_ns; /* an older task would have an account by now */
    uint64_t scheduler_lead_ns;
};

/* What a task did between two reports. */
struct change {
    struct usage usage;
    bool strayed;      /* it changed CPUs without a report */
    bool relabelled;   /* it changed its user or its cgroup */
    bool lacks_counts; /* the kernel withheld its faults and counters: they are late or lost */
    size_t counter_count;
    struct counter_value counters[COUNTER_LIMIT];
};

static inline enum usage_kind usage_of_faults(enum fault_kind kind)
{
    return kind == FAULTS_ALL     ? USAGE_FAULTS
           : kind == FAULTS_MINOR ? USAGE_MINOR_FAULTS
                                  : USAGE_MAJOR_FAULTS;
}

void accounts_free(struct accounts *accounts);

/*
 * The account that these totals continue. A new task gets one that starts from zero, and an old one
 * that a walk shows for the first time one that starts from here. NULL for any other.
 */
struct account *accounts_match(struct accounts *accounts, const struct totals *totals);
/* Returns whether the task did anything; only then is `change` set. */
bool accounts_advance(const struct accounts *accounts, struct account *account,
                      const struct totals *totals, struct change *change);
/* It stays valid until accounts_tidy. */
void accounts_close(struct accounts *accounts, struct account *account);
void accounts_tidy(struct accounts *accounts);

/* Whether its totals can grow with no wake-up first. */
bool totals_are_awake(const struct totals *totals);
bool totals_are_final(const struct totals *totals);
/* As /proc/PID/stat has it. */
char totals_state_letter(const struct totals *totals);

/* A counter's change as a count, scaled where the counter was multiplexed. */
struct cell counter_change_cell(struct counter_value change);
/* Moves `baseline` up to `now`, and returns by how much. */
struct counter_value counter_advance(struct counter_value *baseline, struct counter_value now);
