/*
 * Finds each task's account, by its address or its process. Most tasks of a large machine sleep for
 * days, so their accounts are packed to under half the size, and unpacked when they are asked for.
 */
#pragma once

#include "base/map.h"
#include "collect/bpf/reports.h"
#include "task/task.h"

/* What a packed account and a whole one both begin with. */
struct account_link {
    struct account_link *previous, *next; /* among the threads of its process */
    uint64_t packed_words;                /* a bit for each that is not zero; 0 unless packed */
};

struct account {
    struct account_link link;
    struct totals last;             /* its times include what the kernel had yet to add */
    struct counter_value *counters; /* NULL until any are reported */
    struct counter_value *unscaled; /* likewise; what they have counted in this interval */
    struct probe_states *probes;    /* likewise */
    struct task *task;              /* NULL until it needs a row */
    uint64_t round;                 /* the last in which it was walked or fetched */
    int64_t lateness_ns;            /* of that, after the end of the interval */
    uint64_t exited_ns;
    uint64_t cpus;          /* where it ran in this interval: a bit for each number modulo 64 */
    uint64_t own_faults[2]; /* minor and major in this interval, by the kernel's own count */
    uint64_t labelled_cpu_cgroup_id;
    uint64_t listed_round; /* the last in which it joined the accounts that need tidying */
    uint32_t row;          /* in this interval, plus one; or 0 */
    uint32_t pid;          /* as first reported: a reaped task has none */
    bool memory_changed;
    bool just_moved; /* the last report was of a migration, which its total lacked */
    bool in_scope;   /* when it last worked */
};

typedef VEC(struct account *) account_list;

struct account_table {
    struct map by_address;
    struct map by_pid;   /* the first of each process's threads */
    account_list closed; /* freed by account_table_tidy */
};

/* Which accounts to list. `test` may be given a copy, and must not change the table. */
struct account_filter {
    bool (*test)(const struct account *account, const void *subject);
    const void *subject;
    size_t limit;             /* on the whole list */
    bool one_of_each_process; /* its leader, if that passes */
};

void account_table_free(struct account_table *table);

/* With the labels of these totals, and counts of zero. */
struct account *account_table_add(struct account_table *table, const struct totals *totals);
/* Or NULL. */
struct account *account_table_find(struct account_table *table, uint64_t address);
/* These append to the list. */
void account_table_list(struct account_table *table, const struct account_filter *filter,
                        account_list *list);
void account_table_list_threads(struct account_table *table, uint32_t pid,
                                const struct account_filter *filter, account_list *list);

/* For an account that has just taken these totals. Pointers to it are no longer valid. */
void account_table_pack(struct account_table *table, struct account *account,
                        const struct totals *totals);
/* If the task's account is packed and these totals have no news of it, only notes the reading. */
bool account_table_renew_packed(struct account_table *table, const struct totals *totals,
                                uint64_t round, int64_t lateness_ns);
/* It stays valid until account_table_tidy. */
void account_table_close(struct account_table *table, struct account *account);
void account_table_tidy(struct account_table *table);
