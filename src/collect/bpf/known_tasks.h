/* Each task's last totals, and what a newer report adds to them. Knows no kernel and no frame. */
#pragma once

#include "collect/bpf/task_index.h"
#include "collect/usage.h"

struct known_tasks {
    struct task_index index;
    uint64_t round;           /* numbers the interval under way, until it is sealed */
    uint64_t round_starts[2]; /* of the last two reads, the later first, on the kernel's clock */
    uint64_t new_since_ns;    /* an older task would be known by now */
    uint64_t scheduler_lead_ns;
};

/* What a task did between two reports. */
struct change {
    struct usage usage;
    bool strayed;           /* it changed CPUs without a report */
    bool relabelled;        /* it changed its user or its cgroup */
    bool lacks_counts;      /* the kernel had no memory for its faults or counters */
    uint64_t own_faults[2]; /* minor and major, by the kernel's own count */
    size_t counter_count;
    struct counter_value counters[COUNTER_LIMIT];
};

static inline enum usage_kind usage_of_faults(enum fault_kind kind)
{
    return kind == FAULTS_ALL     ? USAGE_FAULTS
           : kind == FAULTS_MINOR ? USAGE_MINOR_FAULTS
                                  : USAGE_MAJOR_FAULTS;
}

static inline uint64_t own_faults_of_kind(const uint64_t own[2], enum fault_kind kind)
{
    return (kind == FAULTS_MAJOR ? 0 : own[0]) + (kind == FAULTS_MINOR ? 0 : own[1]);
}

void known_tasks_init(struct known_tasks *tasks);
/* A read begins at that time. With `baseline`, no task that it finds counts from its birth. */
void known_tasks_begin_read(struct known_tasks *tasks, const struct kernel_facts *facts,
                            bool baseline);
/* Also frees the tasks that were closed in the last round. */
void known_tasks_next_round(struct known_tasks *tasks);

/*
 * The task that these totals are of. A new task is added with totals of zero, and an old one that a
 * walk shows for the first time is added with these. NULL for any other task that is not known.
 */
struct known_task *known_tasks_match(struct known_tasks *tasks, const struct totals *totals);
/* Returns whether the task did anything; only then is `change` set. */
bool known_tasks_advance(const struct known_tasks *tasks, struct known_task *known,
                         const struct totals *totals, struct change *change);

/* Whether its totals can grow with no wake-up first. */
bool totals_are_awake(const struct totals *totals);
bool totals_are_final(const struct totals *totals);
/* As /proc/PID/stat has it. */
char totals_state_letter(const struct totals *totals);

/* A counter's change as a count, scaled where the counter was multiplexed. */
struct cell counter_change_cell(struct counter_value change);
/* Moves `baseline` up to `now`, and returns by how much. */
struct counter_value counter_advance(struct counter_value *baseline, struct counter_value now);
