/*
 * A frame is one measured interval, or a sum of them. It owns all its text and is shared by
 * reference count. Whoever creates it fills it; once handed on it is read-only.
 *
 * For CPU time and each event with a value, tasks + idle + unattributed = total, exactly (a cell
 * without a value adds 0).
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "model/field_values.h"
#include "model/profile.h"
#include "model/row_kind.h"

#define FRAME_EVENT_LIMIT 64
#define TASK_NAME_SIZE 16
#define TASK_UID_UNKNOWN UINT32_MAX

struct frame_event {
    const char *name;     /* as typed */
    const char *unit;     /* of count x scale ("Joules", "ns"), or NULL for plain events */
    double scale;         /* 1 for plain events */
    bool level;           /* a reading, not a delta: it has no rate, and sums hold its mean */
    enum quality state;   /* exact, user-only, unsupported or denied: how it opened */
    const char *why;      /* why some or all of its cells are empty or inexact, or NULL */
    uint64_t enabled_ns;  /* running / enabled is its coverage; both are 0 where there is no */
    uint64_t running_ns;  /* counter to multiplex */
    uint64_t measured_ns; /* the part of the frame's elapsed_ns in which its total had a value */
};

/* A derived column. */
struct run_metric {
    const char *name;
    const char *formula;
};

/* What belongs to a process stands once in a frame, and the rows of its threads point to it. */
struct process_row {
    struct field_values *fields;
    const char *full_name; /* frame_seal hands these two to the threads */
    const char *command;
    size_t row_count; /* at most this many point to it */
};

struct row {
    struct cell cpu_ns;
    struct cell *counts;         /* one for each of the frame's events */
    struct field_values *fields; /* NULL until one is set: read them with row_get */
    struct process_row *process; /* NULL but in the row of a task */
};

/* A row of one of the kinds in model/row_kind.h. */
struct keyed_row {
    union {
        union key key;
        int32_t cpu; /* the key of a CPU's row */
    };
    char core_type; /* 'P' or 'E' for a CPU of a hybrid machine, else 0 */
    bool offline;   /* for the whole of the frame */
    struct row row;
};

/* A VEC, by key once the frame is sealed. */
struct keyed_rows {
    struct keyed_row *items;
    size_t count;
    size_t capacity;
};

/* One thread, or several short-lived tasks folded into one row. */
struct task_info {
    uint64_t id;         /* unique in the run, also where the kernel reuses a tid */
    uint64_t process_id; /* likewise; equal for the rows of one process */
    int32_t pid;         /* 0 for folded processes */
    int32_t tid;         /* 0 for folded processes and folded threads */
    int32_t ppid;
    uint32_t uid;
    uint32_t folded;       /* how many processes (pid 0) or threads this row holds; else 0 */
    uint32_t thread_count; /* live threads of the process; 0 where unknown */
    uint64_t born_ns;      /* 0 if it was there before we looked */
    uint64_t ended_ns;     /* 0 while the thread lives */
    bool process_exited;
    bool ours;       /* ratetop itself or what started it, whose command lines hold the filter */
    bool relabelled; /* in a sum: what it did under an earlier name, user or cgroup */
    char name[TASK_NAME_SIZE]; /* raw bytes from the task, like the next two */
    char process_name[TASK_NAME_SIZE];
    char parent_name[TASK_NAME_SIZE];
    const char *user;             /* or NULL */
    const char *cgroup;           /* its v2 path, or NULL */
    const char *full_name;        /* process_name beyond the kernel's 15 bytes, or NULL */
    const char *full_parent_name; /* likewise */
    const char *command;          /* words joined by spaces, or NULL */
    /* `command` may be cut or masked. The hash_text of --filter if the real text holds it, or 0. */
    uint64_t matched_filter;
};

struct task_row {
    struct task_info info;
    struct row row; /* all zero where idle tasks were asked for: see row_is_active */
};

enum frame_clock {
    FRAME_CLOCK_MONOTONIC,
    FRAME_CLOCK_RAW,
    FRAME_CLOCK_BOOT,
    FRAME_CLOCK_WALL,
    FRAME_CLOCK_COUNT,
};

/* A clock read `value_ns` when the run's clock read `reference_ns`, give or take `error_ns`. */
struct clock_pair {
    uint64_t value_ns;
    uint64_t reference_ns;
    uint64_t error_ns;
};

/* What diagnosis found wrong. Like a profile's names it comes after sealing, and is not recorded.
 */
struct frame_faults {
    bool known;
    uint32_t count;
    uint32_t causes; /* a bit for each, as in diagnose/finding.h */
};

struct frame {
    uint64_t seq;            /* from 1; in a sum, that of its last frame */
    uint64_t interval_count; /* 1, or how many intervals a sum holds */
    uint64_t run_number;     /* of repeated runs, the one that it belongs to, from 1; else 0 */
    uint64_t start_ns;
    uint64_t elapsed_ns; /* measured time: the denominator of every rate */
    uint64_t read_error_ns;
    uint64_t interval_ns; /* the refresh interval asked for; never a denominator */
    struct clock_pair clocks[FRAME_CLOCK_COUNT]; /* at its end */
    uint64_t suspended_ns;                       /* the machine slept this long within it */
    struct cell spawns;                          /* processes started */
    uint64_t own_cpu_ns;                         /* what ratetop itself used */
    uint64_t induced_cpu_ns; /* an estimate of what measuring cost the watched tasks */
    bool induced_unknown;    /* the source cannot tell */
    /*
     * In the last frame of a launched command's run, or 0: the run has so many intervals, and the
     * sum of their total CPU times is exact even if the terms are not.
     */
    uint64_t exact_cpu_intervals;

    size_t event_count;
    struct frame_event *events;
    const struct run_metric *metrics; /* those in force, or NULL for the run's own */
    size_t metric_count;
    field_set fields;
    field_set unasked; /* those that only the findings wanted: they get no column. Not recorded */
    uint64_t *field_missed_ns; /* NULL, or for each field the part of elapsed_ns without it */
    struct field_values *machine;
    bool lists_every_process; /* of the target, so frame_seal may total their memory and threads */
    struct row total, idle, unattributed;
    union {
        struct keyed_rows keyed[ROW_KIND_LIMIT]; /* by kind */
        struct keyed_rows cpus; /* the first kind; empty where the source cannot tell CPUs apart */
    };
    VEC(struct task_row) tasks;
    struct profile *profile; /* owned; NULL when sampling is off */
    VEC(const char *) notes;
    struct frame_faults faults;

    struct map process_index; /* by process id, until it is sealed */
    struct arena arena;
    size_t references;
};

/* The same event, with its text copied to `arena`. */
struct frame_event frame_event_copy(const struct frame_event *event, struct arena *arena);

/* Copies the events. CPU time and counts start as exact zeroes, fields without a value. */
struct frame *frame_create_with_fields(const struct frame_event *events, size_t event_count,
                                       field_set fields);
/* The same with only the fields that every frame has. */
struct frame *frame_create(const struct frame_event *events, size_t event_count);
struct frame *frame_retain(struct frame *frame);
/* Accepts NULL. */
void frame_release(struct frame *frame);

/* The result is valid until the next row of its kind is added. Text is copied. */
struct keyed_row *frame_add_row(struct frame *frame, enum row_kind_id kind, union key key);
struct keyed_row *frame_add_cpu(struct frame *frame, int32_t cpu);
struct task_row *frame_add_task(struct frame *frame, const struct task_info *info);
/* Through any one of the process's rows. Text is copied; either may be NULL. */
void frame_describe_process(struct frame *frame, struct task_row *task, const char *full_name,
                            const char *command);
/* Copies them. Outputs then give these for this frame, in place of the run's. */
void frame_set_metrics(struct frame *frame, const struct run_metric *metrics, size_t count);
/* A note that the frame already has is not added again. */
void frame_add_note(struct frame *frame, const char *note);

/*
 * The last step of filling a frame. Adds up rows with equal keys, folds short-lived tasks (see
 * model/fold.h), and takes a measured_ns that was left at 0 to be the whole frame if there is a
 * value to go with it. Gives the total the sum of the tasks for each field of threads that it was
 * not given.
 */
void frame_seal(struct frame *frame);

/* The index of the event of that name, in any letter case, or -1. */
int frame_find_event(const struct frame *frame, const char *name);

/* About how much memory it holds, with its profile. */
size_t frame_bytes(const struct frame *frame);

/* Whether outputs list the kind, if only as empty. */
bool frame_has_kind(const struct frame *frame, enum row_kind_id kind);

/* The key that stands for a task. It borrows the name. */
struct task_key task_key_of(const struct task_info *task);

/* The names to compare, group by and show: whole, where the kernel has cut them. */
const char *task_name(const struct task_info *task);
const char *task_process_name(const struct task_info *task);
const char *task_parent_name(const struct task_info *task);

/*
 * Fields. Setting one that the frame does not have does nothing, and reading it gives no value.
 * That of a process is set and read through any of its threads' rows.
 */
void row_set(struct frame *frame, struct row *row, enum field_id id, struct cell cell);
struct cell row_get(const struct frame *frame, const struct row *row, enum field_id id);
/* A histogram or breakdown has a value, at first empty, once row_set has given it a quality. */
void row_add_buckets(struct frame *frame, struct row *row, enum field_id id,
                     const uint32_t buckets[HISTOGRAM_BUCKETS]);
/* Copies the key. `values` has as many as the field declares. Equal keys add. */
void row_add_entry(struct frame *frame, struct row *row, enum field_id id, union key key,
                   const uint64_t *values);
/* NULL where it is empty or has no value; row_get tells which. */
const struct histogram *row_histogram(const struct row *row, enum field_id id);
const struct breakdown *row_breakdown(const struct row *row, enum field_id id);
void frame_set_machine(struct frame *frame, enum field_id id, struct cell cell);
struct cell frame_get_machine(const struct frame *frame, enum field_id id);
/* The denominator of a field's rate: elapsed_ns, or less in a sum that had it for only a part. */
uint64_t frame_field_ns(const struct frame *frame, enum field_id id);

/* For sums and codecs: the frame's fields that a task's row can hold, and the block that holds one.
 */
field_set frame_row_fields(const struct frame *frame);
const struct field_values *row_values_of(const struct row *row, enum field_id id);
struct field_values *row_room_for(struct frame *frame, struct row *row, enum field_id id);
struct field_values *frame_machine_room(struct frame *frame);
void frame_set_missed_ns(struct frame *frame, enum field_id id, uint64_t ns);
/* Whether the row has fields of a process that `seen` does not hold yet. It then does. */
bool row_brings_process(const struct row *row, struct map *seen);
/* Those of the row's own block that count in a sum. A task that ran and lacks one leaves a gap. */
field_set row_fields_to_add(const struct frame *frame, const struct row *row);
void row_combine_fields(struct frame *frame, struct row *sum, const struct field_values *term,
                        field_set fields, enum field_axis axis);

/* Whether it ran, counted anything, or has any time in a wait. */
bool row_is_active(const struct row *row, size_t event_count);
/*
 * CPU time and counts only: model/row_sum.h adds fields too. A sum starts as a copy of its first
 * row, since zero plus no value would read as an estimated zero.
 */
void row_copy(struct row *copy, const struct row *row, size_t event_count);
void row_add(struct row *sum, const struct row *row, size_t event_count);
