/*
 * Finds what is known of each task, by its address or its process. Most tasks of a large machine
 * sleep for days, so they are packed to under half the size, and unpacked when they are asked for.
 */
#pragma once

#include "base/map.h"
#include "collect/bpf/reports.h"
#include "task/task.h"

/* What a packed task and a whole one both begin with. */
struct task_link {
    struct task_link *previous, *next; /* among the threads of its process */
    uint64_t packed_words;             /* a bit for each that is not zero; 0 unless packed */
};

struct known_task {
    struct task_link link;
    struct totals last;             /* its times include what the kernel had yet to add */
    struct counter_value *counters; /* NULL until any are reported */
    struct counter_value *unscaled; /* likewise; what they have counted in this interval */
    struct probe_states *probes;    /* likewise */
    struct task *task;              /* the registry's; NULL until it needs a row */
    uint64_t round;                 /* the last round in which it was walked or fetched */
    int64_t lateness_ns;            /* of that reading, after the end of the interval */
    uint64_t exited_ns;
    uint64_t ended_round;   /* in which a report first said that its process had ended */
    uint64_t cpus;          /* where it ran in this interval: a bit for each number modulo 64 */
    uint64_t own_faults[2]; /* minor and major in this interval, by the kernel's own count */
    uint64_t labelled_cpu_cgroup_id;
    uint64_t listed_round; /* the last in which it was put on the list of rows.h */
    uint32_t row;          /* in this interval, plus one; or 0 */
    uint32_t pid;          /* as first reported: a reaped task has none */
    bool just_moved;       /* the last report was of a migration, which its total lacked */
    bool in_scope;         /* when it last worked */
};

typedef VEC(struct known_task *) known_list;

struct task_index {
    struct map by_address;
    struct map by_pid; /* the first of each process's threads */
    known_list closed; /* freed by task_index_tidy */
};

/* Which tasks to list. `test` may be given a copy, and must not change the index. */
struct task_filter {
    bool (*test)(const struct known_task *known, const void *subject);
    const void *subject;
    size_t limit;             /* on the whole list */
    bool one_of_each_process; /* its leader, if that passes */
};

void task_index_free(struct task_index *index);

/* With the labels of these totals, and counts of zero. */
struct known_task *task_index_add(struct task_index *index, const struct totals *totals);
/* Or NULL. */
struct known_task *task_index_find(struct task_index *index, uint64_t address);
/* These append to the list. */
void task_index_list(struct task_index *index, const struct task_filter *filter, known_list *list);
void task_index_list_threads(struct task_index *index, uint32_t pid,
                             const struct task_filter *filter, known_list *list);

/* For a task that has just taken these totals. Pointers to it are no longer valid. */
void task_index_pack(struct task_index *index, struct known_task *known,
                     const struct totals *totals);
/* If the task is packed and these totals have no news of it, only notes the reading. */
bool task_index_renew_packed(struct task_index *index, const struct totals *totals, uint64_t round,
                             int64_t lateness_ns);
/* It stays valid until task_index_tidy. */
void task_index_close(struct task_index *index, struct known_task *known);
void task_index_tidy(struct task_index *index);
