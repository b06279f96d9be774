/* One line of a table: a task, a group of tasks, a CPU, or one of the sums around them. */
#pragma once

#include "base/strbuf.h"
#include "table/view.h"

enum table_row_kind {
    ROW_TASKS,
    ROW_OTHERS, /* the tasks that zoom, filter and top leave out */
    ROW_IDLE,
    ROW_UNATTRIBUTED,
    ROW_TOTAL,
    ROW_CPU,
};

/* Its text is untrusted, and borrowed from the frame or the table. */
struct table_row {
    enum table_row_kind kind;
    uint64_t key;     /* the same from frame to frame; never 0 */
    const char *name; /* of the process, thread, user or cgroup (short); "idle", "total", ... */
    const char *parent_name; /* of folded processes, else NULL */
    const char *user;        /* NULL where unknown or not the same for all its tasks */
    const char *cgroup;      /* the whole path; likewise */
    const char *command;     /* likewise */
    const char *user_label;  /* `user`, or the number of one that has no name */
    int32_t pid;             /* 0 for folded processes, groups and sums */
    int32_t tid;             /* 0 unless the row is one thread */
    int32_t ppid;            /* -1 for groups and sums */
    uint32_t folded;         /* how many short-lived processes, or threads, it stands for */
    uint32_t thread_count;   /* live threads of a process; 0 where unknown or not a process */
    uint32_t member_count;   /* the processes of a group, or the rows behind ROW_OTHERS; else 0 */
    bool exited;             /* all of it */
    bool active;
    bool has_children; /* this and the next five are set in a tree */
    bool collapsed;    /* its tasks and counts are those of its whole branch */
    bool last_sibling;
    uint32_t depth;
    uint32_t branches;     /* bit N: its ancestor at depth N has a later sibling */
    uint32_t hidden_count; /* the descendants of a collapsed row */
    uint32_t tie_rank;
    uint64_t parent_key; /* in a tree; else 0 */
    struct row row;
    const uint32_t *tasks; /* indexes of the frame's tasks behind a ROW_TASKS row */
    size_t task_count;
    const struct keyed_row *cpu; /* of a ROW_CPU row */
};

/* Folded processes with several parents have none; 0 is init's. */
static inline bool table_row_has_ppid(const struct table_row *row)
{
    return row->ppid > 0 || (row->ppid == 0 && row->pid > 0);
}

/* "task", "others", "idle", "unattributed", "total" or "cpu". */
const char *row_kind_word(enum table_row_kind kind);

/* The key of the row that a task belongs to. */
uint64_t table_row_key(const struct task_info *task, enum group_by group_by);
/* A sum's or a CPU's counts as a row that columns can read. Borrows them. */
struct table_row table_row_of_sum(enum table_row_kind kind, const struct row *row,
                                  size_t event_count);
struct table_row table_row_of_cpu(const struct keyed_row *cpu);
/* A path's last part, with units and containers in short form: "nginx", "docker:3f2a9c1b7d4e". */
void table_row_shorten_cgroup(struct strbuf *out, const char *path);
