/* The bpf source, as its own files share it. */
#pragma once

#include "collect/bpf/cpus.h"
#include "collect/bpf/reader.h"

struct memory_sum {
    uint64_t bytes;
    uint64_t threads;
};

struct bpf_source {
    struct source base;
    struct program *program;
    struct kernel_facts findings;
    struct reader reader;
    struct accounts accounts;
    struct hooked_cpus cpus;
    struct workload workload;

    uint64_t round;            /* the interval under way, until it is sealed */
    bool reading;              /* from its read until then */
    uint64_t round_starts[2];  /* of the last reads, the later first, on the kernel's clock */
    uint64_t kernel_lead_ns;   /* that clock less the run's, modulo 2^64 */
    bool sees_all;             /* no task is outside our namespace or kept from the walk */
    bool strayed;              /* in this interval, some task's work went to the wrong CPU */
    unsigned sweeps_due;       /* after lost exits: walks that look for accounts with no task */
    unsigned probed;           /* a bit for each probe that has been on for all of this interval */
    unsigned probes_at_read;   /* and for each that was on at the last read */
    size_t prepared_counters;  /* every task has memory for this many */
    uint64_t target_since_ns;  /* an earlier report speaks of the last command */
    uint64_t sleeper_moved_ns; /* when the kernel last moved one that was still queued; or 0 */
    bool small_target;         /* at the last read, it had few enough tasks to fetch them all */
    bool rss_followed;
    bool listed_idle;    /* in the last interval */
    bool some_cpus_only; /* -C */

    account_list listed; /* those with a row or a probe's report in this interval */
    task_list summed;    /* those with work in this interval that is only in the total */
    account_list by_row; /* from `qualify` on; NULL for a row that has none */

    struct map cpu_cgroups; /* paths by id; NULL where that controller has no v1 tree */
    struct map residents;   /* by process id */
    size_t next_resident;   /* the position in that map of the next to be read again */
    struct memory_sum memory;
};

/* rows.c */

/* Handles the reports from the ring that have come outside a read. */
void bpf_take_hooked(struct bpf_source *source);
/* Handles those of a read, and keeps those from after it for the next interval. */
void bpf_take_round(struct bpf_source *source, struct interval *interval);
/* Whether the CPUs count this for themselves, hidden tasks included, so that rows add nothing. */
bool bpf_cpus_count(const struct context *context, enum usage_kind kind);
void bpf_add_to_cpu(const struct context *context, struct interval *interval, int cpu,
                    const struct usage *usage);

/* hooks.c */

void bpf_read_clocks(struct bpf_source *source);
/* A bit for each probe whose hooks are attached. */
unsigned bpf_attached_probes(const struct bpf_source *source);
/* Whether any of those probes times sleeps. */
bool bpf_probes_time_sleeps(unsigned probes);
/* The hooks that a run with these events will probably use. */
unsigned bpf_likely_hooks(const struct context *context, const event_list *events);
/* Before counters are opened: gives every task memory for them. */
void bpf_prepare_counters(struct bpf_source *source);
/* Attaches and detaches hooks to follow the events, the fields and whether counting is on. */
void bpf_set_hooks(struct bpf_source *source);
/* After a read: attaches the hooks on wake-ups where they are worth their cost. */
void bpf_plan_wakeup_hooks(struct bpf_source *source, const struct interval *interval);
/* What the hooks on switches, wake-ups and calls have cost all tasks in this interval. */
uint64_t bpf_hooks_cost_ns(const struct bpf_source *source);

/* ended.c */

/* Tells the kernel how to tell the target's tasks, and starts with none enrolled. */
void bpf_describe_target(struct bpf_source *source);
/* Keeps the kernel's and the scope's lists of a named target's tasks alike. */
void bpf_match_target(struct bpf_source *source, const struct totals *totals);
/* Adds the work of tasks whose ends were not reported to the interval's totals. */
void bpf_add_ended_work(struct bpf_source *source, struct interval *interval);

/* quality.c */

/* Marks a row's faults and counters, which the hooks keep. */
void bpf_doubt_counts(struct bpf_source *source, struct interval *interval, size_t row);
void bpf_qualify(struct source *base, struct interval *interval);

/* identity.c */

/* Passes the live tasks that may be in the target. */
struct account_filter bpf_candidates(const struct bpf_source *source);
/* Those that pass, in the processes that may be in the target. A named one costs only its own. */
account_list bpf_list_in_target(struct bpf_source *source, const struct account_filter *filter);
/* Those that pass, in the processes of these tasks. */
account_list bpf_list_in_processes(struct bpf_source *source, const task_list *tasks,
                                   const struct account_filter *filter);
/* The task that an account is of, with current labels, or NULL if that is not in the target. */
struct task *bpf_task_in_scope(struct bpf_source *source, struct account *account);

/* fields.c */

void bpf_add_fields(struct source *base, struct interval *interval, struct frame *frame);

/* memory.c */

void bpf_read_memory_baselines(struct bpf_source *source);
void bpf_add_memory(struct bpf_source *source, struct frame *frame);
/* For a process that has left the target. */
void bpf_forget_memory(struct bpf_source *source, const struct process *process);
void bpf_forget_all_memory(struct bpf_source *source);
