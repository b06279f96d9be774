/*
 * What a frame holds besides CPU time and events. Each field is declared once, in a table under
 * model/fields; sums, folding, recordings, columns and every output walk those declarations.
 */
#pragma once

#include "model/cell.h"
#include "model/field_id.h"
#include "model/field_set.h"
#include "model/key.h"

/* Fields that are read or shown together. Those of a probe are a set too: see fields_of_probe. */
enum field_group {
    FIELD_GROUP_NONE,
    /* Parts of CPU time. Every frame has them, and they stand beside CPU time in every row. */
    FIELD_GROUP_CPU_TIME,
    FIELD_GROUP_IO,
    FIELD_GROUP_RSS,
    FIELD_GROUP_FDS,
    FIELD_GROUP_QUOTA,
    FIELD_GROUP_MEMORY_LIMIT,
    FIELD_GROUP_WAIT_STATES,
    FIELD_GROUP_COUNT,
};

#define FIELDS_CPU_TIME fields_of_group(FIELD_GROUP_CPU_TIME)
#define FIELDS_IO fields_of_group(FIELD_GROUP_IO)
#define FIELDS_RSS fields_of_group(FIELD_GROUP_RSS)
#define FIELDS_QUOTA fields_of_group(FIELD_GROUP_QUOTA)
#define FIELDS_WAIT_STATES fields_of_group(FIELD_GROUP_WAIT_STATES)
#define FIELDS_MACHINE fields_of_owner(OWNER_MACHINE)
#define FIELDS_ALL fields_all()
/* All that needs no hook in the kernel. */
#define FIELDS_DEFAULT fields_default()

/* How values combine: over the tasks of a row, and over time. */
enum field_kind {
    FIELD_COUNTER,   /* adds both ways */
    FIELD_CHANGE,    /* the same, with a sign */
    FIELD_GAUGE,     /* adds over tasks, and keeps its latest value */
    FIELD_PEAK,      /* keeps the largest, both ways */
    FIELD_LETTER,    /* a state: the busiest over tasks, the latest over time */
    FIELD_PLACE,     /* a CPU, user or cgroup: none for tasks that differ, the latest over time */
    FIELD_HISTOGRAM, /* adds bucket by bucket */
    FIELD_BREAKDOWN, /* adds key by key */
    FIELD_TEXT,      /* part of a task's description */
};

enum field_owner {
    OWNER_THREAD,
    OWNER_PROCESS, /* counts once, however many of its threads a row holds */
    OWNER_CGROUP,  /* of several tasks, a row has the group's fields of the nearest to its limit */
    OWNER_ROW,     /* a row of a kind that lists it: see model/row_kind.h */
    OWNER_MACHINE,
};

enum field_unit {
    UNIT_COUNT,
    UNIT_NS,
    UNIT_BYTES,
    UNIT_HUNDREDTHS,
    UNIT_THOUSANDTHS,
    UNIT_PERCENT, /* stored in hundredths */
    UNIT_CGROUP,  /* no amount, but the id of a cgroup: see model/cgroup_rows.h */
};

/* What a field's column holds. */
enum field_shown {
    SHOWN_AS_IS,
    SHOWN_PER_SECOND,
    SHOWN_PERCENT_OF_TIME, /* 100 is one thread all the time */
    SHOWN_PERCENT_OF_BASE,
    SHOWN_MEAN_OF_BASE,   /* divided by the base: a latency */
    SHOWN_MEAN_OVER_TIME, /* a time divided by the elapsed time: the length of a queue */
};

#define FIELD_PART_LIMIT 4

/* Unless it says otherwise, a field is a thread's counter, shown as it is. */
struct field {
    /*
     * In recordings, JSON, CSV and formulas. In JSON "a.b" is member b of object a; a machine's
     * fields are members of "machine".
     */
    const char *name;
    const char *help;
    /* Where its columns stand in CSV. A new field takes the next number, and none ever changes. */
    uint16_t csv;         /* 0 is before the events, and all others come after them */
    uint16_t csv_quality; /* the same for its quality, if that is not beside it; else 0 */
    enum field_group group;
    enum field_kind kind;
    enum field_owner owner;
    enum field_unit unit;
    enum field_shown shown;
    bool overlaps; /* what processes share counts in each, so a sum of several is an estimate */
    bool keeps_largest;       /* a gauge that does not add over tasks */
    bool all_or_none;         /* a sum has no value if the source cannot tell one of its terms */
    bool on_request;          /* the screen and text show its column only when sorted by it */
    bool from_ticks;          /* always an estimate, good to a tick; outputs do not warn of that */
    enum field_id base;       /* for SHOWN_*_OF_BASE; of a histogram, its exact maximum */
    const char *percent_name; /* outputs also give the percentage, under this name */
    const char *mean_name;    /* likewise for SHOWN_MEAN_* */
    const char *array;        /* in JSON it is the next item of this array instead */
    const char *column;       /* a short name to sort by; with "%" after it, the percentage's */
    const char *title;        /* NULL for a field without a column */
    const char *summary;      /* its line in the text summary, if not `column` */
    const char *prometheus;   /* the metric, less "ratetop_" and "_total"; NULL for none */
    const char *label;        /* for the b of "a.b"; or for a whole key, in place of its members' */
    const char *family_help;  /* where several fields share the metric, told apart by that label */
    /* Of a wait state: its letter in a bar, and whether a thread in it has work to do. */
    char letter;
    bool has_work;
    /* Of a breakdown: what its keys are, and its numbers. Entries go by the last, largest first. */
    struct key_layout key;
    const char *parts[FIELD_PART_LIMIT];
    const char *part_titles[FIELD_PART_LIMIT]; /* for a column of each part that has one */
};

extern const struct field field_table[FIELD_COUNT];

field_set fields_all(void);
field_set fields_default(void);
field_set fields_of_group(enum field_group group);
field_set fields_of_probe(enum probe_id probe);
/* Those of every probe. */
field_set fields_of_probes(void);
field_set fields_of_owner(enum field_owner owner);
field_set fields_of_kind(enum field_kind kind);
/* The wait states in which a thread has work to do. */
field_set fields_with_work(void);
/* Those that say how things stood at the end, not what happened. */
field_set fields_of_moment(void);
uint64_t fields_hash(field_set set);
/* The probe that measures the field, or PROBE_COUNT. */
enum probe_id field_probe(enum field_id id);
/* Fills `ids` with the set in the order of CSV's columns, and returns their number. */
size_t fields_in_csv_order(field_set set, enum field_id ids[FIELD_COUNT]);
/* The field of exactly that name, or FIELD_COUNT. The machine's names are apart from the rest. */
enum field_id field_find(const char *name, bool of_machine);
/* The machine's field with the name of a task's, and the reverse; or FIELD_COUNT. */
enum field_id field_namesake(enum field_id id);
/* Its name within a row: that of a field with OWNER_ROW lacks the kind's, "disks.". */
const char *field_name_in_row(enum field_id id);
size_t field_part_count(enum field_id id);
/* Larger for a busier state, and above 0 for any. */
unsigned field_state_rank(char letter);
/* A stored state as a letter that is safe to show; '?' if it is none. */
char field_state_letter(double stored);
/* What a stored value is divided by: 100 for hundredths. */
unsigned field_divisor(enum field_id id);
