/*
 * What a frame holds besides CPU time and events. Each field is declared once, in field.c; sums,
 * folding, recordings, columns and every output walk those declarations.
 */
#pragma once

#include "model/cell.h"

/* CSV columns are in this order. Recordings store names, not these numbers. */
enum field_id {
    /* Of a thread. */
    FIELD_SYSTEM_NS,
    FIELD_RUNQ_NS,
    FIELD_READ_BYTES,
    FIELD_WRITE_BYTES,
    FIELD_STATE, /* the letter */
    FIELD_LAST_CPU,

    /* Of a process. */
    FIELD_THREADS,
    FIELD_RSS_BYTES,
    FIELD_RSS_CHANGE_BYTES, /* an int64_t */

    /* Of the cgroup whose quota limits the thread most; no value without a quota. */
    FIELD_QUOTA_PERIODS,
    FIELD_THROTTLED_PERIODS,
    FIELD_QUOTA_MILLICPUS,

    /* A thread's time in each state, in ns. */
    FIELD_WAIT_RUNNING,
    FIELD_WAIT_QUEUED,
    FIELD_WAIT_THROTTLED,
    FIELD_WAIT_DISK,
    FIELD_WAIT_LOCK,
    FIELD_WAIT_INPUT,
    FIELD_WAIT_TIMER,
    FIELD_WAIT_CHILD,
    FIELD_WAIT_STOPPED,
    FIELD_WAIT_OTHER,
    FIELD_RUNQ_LATENCY, /* a histogram: see histogram_buckets.h */
    FIELD_RUNQ_LATENCY_MAX_NS,
    FIELD_ASLEEP_IN,     /* by system call, "" outside one: ns */
    FIELD_QUEUED_BEHIND, /* by "CPU NAME" ("3 ffmpeg"), the task that had that CPU: ns */
    FIELD_SYSCALLS,      /* by name: calls, errors, ns */

    /* Of the machine. */
    FIELD_LOAD_1, /* in hundredths, like the next two */
    FIELD_LOAD_5,
    FIELD_LOAD_15,
    FIELD_MEMORY_TOTAL_BYTES,
    FIELD_MEMORY_AVAILABLE_BYTES,
    FIELD_SWAP_TOTAL_BYTES,
    FIELD_SWAP_USED_BYTES,
    FIELD_IOWAIT_NS,
    FIELD_STEAL_NS,
    FIELD_PRESSURE_CPU_NS, /* time with some task stalled, like the next two */
    FIELD_PRESSURE_MEMORY_NS,
    FIELD_PRESSURE_IO_NS,
    /* Of the container that ratetop runs in; no value without such a limit. */
    FIELD_MEMORY_LIMIT_BYTES,
    FIELD_MEMORY_CHARGED_BYTES,
    FIELD_CPU_LIMIT_MILLICPUS,

    /* Text, so it has no cell: it is here to be asked for. */
    FIELD_COMMAND,

    /* Of a thread. FIELD_WRITE_BYTES is stored with these in it, and row_get takes them out. */
    FIELD_CANCELLED_WRITE_BYTES,

    FIELD_COUNT,
};

typedef uint64_t field_set;

#define FIELD_BIT(id) ((field_set)1 << (id))
#define FIELD_RANGE(first, last) (FIELD_BIT((last) + 1) - FIELD_BIT(first))

#define FIELDS_IO                                                                                  \
    (FIELD_RANGE(FIELD_READ_BYTES, FIELD_WRITE_BYTES) | FIELD_BIT(FIELD_CANCELLED_WRITE_BYTES))
#define FIELDS_RSS FIELD_RANGE(FIELD_RSS_BYTES, FIELD_RSS_CHANGE_BYTES)
#define FIELDS_QUOTA FIELD_RANGE(FIELD_QUOTA_PERIODS, FIELD_QUOTA_MILLICPUS)
#define FIELDS_WAIT_STATES FIELD_RANGE(FIELD_WAIT_RUNNING, FIELD_WAIT_OTHER)
#define FIELDS_WAITS FIELD_RANGE(FIELD_WAIT_RUNNING, FIELD_QUEUED_BEHIND)
#define FIELDS_SYSCALLS FIELD_BIT(FIELD_SYSCALLS)
#define FIELDS_MACHINE FIELD_RANGE(FIELD_LOAD_1, FIELD_CPU_LIMIT_MILLICPUS)
#define FIELDS_ALL FIELD_RANGE(0, FIELD_COUNT - 1)
/* All that needs no hook in the kernel. */
#define FIELDS_DEFAULT (FIELDS_ALL & ~(FIELDS_WAITS | FIELDS_SYSCALLS))

/* How values combine: over the tasks of a row, and over time. */
enum field_kind {
    FIELD_COUNTER,   /* adds both ways */
    FIELD_CHANGE,    /* the same, with a sign */
    FIELD_GAUGE,     /* adds over tasks, and keeps its latest value */
    FIELD_PEAK,      /* keeps the largest, both ways */
    FIELD_LETTER,    /* a state: the busiest over tasks, the latest over time */
    FIELD_PLACE,     /* a CPU's number: none for tasks that differ, the latest over time */
    FIELD_HISTOGRAM, /* adds bucket by bucket */
    FIELD_BREAKDOWN, /* adds key by key */
    FIELD_TEXT,      /* part of a task's description */
};

enum field_owner {
    OWNER_THREAD,
    OWNER_PROCESS, /* counts once, however many of its threads a row holds */
    OWNER_CGROUP,  /* a row of several tasks has that of the most throttled */
    OWNER_MACHINE,
};

enum field_unit {
    UNIT_COUNT,
    UNIT_NS,
    UNIT_BYTES,
    UNIT_HUNDREDTHS,
    UNIT_THOUSANDTHS,
};

/* What a field's column holds. */
enum field_shown {
    SHOWN_AS_IS,
    SHOWN_PER_SECOND,
    SHOWN_PERCENT_OF_TIME, /* 100 is one thread all the time */
    SHOWN_PERCENT_OF_BASE,
};

#define FIELD_PART_LIMIT 3

struct field {
    /*
     * In recordings, JSON, CSV and formulas. In JSON "a.b" is member b of object a; a machine's
     * fields are members of "machine".
     */
    const char *name;
    const char *help;
    enum field_kind kind;
    enum field_owner owner;
    enum field_unit unit;
    enum field_shown shown;
    bool overlaps; /* what processes share counts in each, so a sum of several is an estimate */
    enum field_id base;       /* for SHOWN_PERCENT_OF_BASE; of a histogram, its exact maximum */
    const char *percent_name; /* outputs also give the percentage, under this name */
    const char *array;        /* in JSON it is the next item of this array instead */
    const char *column;       /* a short name to sort by; with "%" after it, the percentage's */
    const char *title;        /* NULL for a field without a column */
    const char *prometheus;   /* the metric, less "ratetop_" and "_total"; NULL for none */
    const char *label;        /* its label for a breakdown's key, or for the b of "a.b" */
    const char *family_help;  /* where several fields share the metric, told apart by that label */
    /* Of a breakdown: what its keys are, and its numbers. Entries go by the last, largest first. */
    const char *key;
    const char *parts[FIELD_PART_LIMIT];
};

extern const struct field field_table[FIELD_COUNT];

/* Takes the lowest field out of a set that is not empty. */
static inline enum field_id field_set_pop(field_set *set)
{
    enum field_id id = (enum field_id)__builtin_ctzll(*set);
    *set &= *set - 1;
    return id;
}

/* `id` is each field of the set in turn. */
#define FIELD_FOREACH(id, set)                                                                     \
    for (field_set id##_left = (set), id = 0; id##_left && (id = field_set_pop(&id##_left), true);)

field_set fields_of_owner(enum field_owner owner);
field_set fields_of_kind(enum field_kind kind);
/* Those that say how things stood at the end, not what happened. */
field_set fields_of_moment(void);
/* The field of exactly that name, or FIELD_COUNT. */
enum field_id field_find(const char *name);
size_t field_part_count(enum field_id id);
/* Larger for a busier state, and above 0 for any. */
unsigned field_state_rank(char letter);
/* A stored state as a letter that is safe to show; '?' if it is none. */
char field_state_letter(double stored);
/* What a stored value is divided by: 100 for hundredths. */
unsigned field_divisor(enum field_id id);
