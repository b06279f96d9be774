/*
 * The kinds of row that a frame has besides its tasks. A row of a kind is known by its key. Sums,
 * folding, recordings, JSON, CSV and Prometheus walk the declarations in row_kind_table.c.
 */
#pragma once

#include "model/field.h"

#define ROW_KIND_LIMIT 8

enum row_kind_id {
    ROWS_OF_CPUS, /* format 2 has sections of their own for these */
    ROWS_OF_INTERFACES,
    ROWS_OF_DISKS,
    ROWS_OF_VOLUMES, /* block devices made of others: dm, md */
    ROWS_OUTSIDE,    /* see model/wait_edges.h */
    ROWS_OF_CGROUPS, /* see model/cgroup_rows.h */
};

struct row_kind {
    const char *name; /* "cpus": of the array in JSON, and in recordings */
    const char *word; /* "cpu": in CSV's `row` column, and after "ratetop_" in metrics */
    const char *noun; /* "CPU": in help */
    struct key_layout key;
    bool has_counts; /* its rows have CPU time and events, like those of tasks */
    /*
     * What else its rows hold, from ROW_FIELDS. A field that no task has is declared with
     * OWNER_ROW, and named like "disks.reads".
     */
    const enum field_id *fields;
    size_t field_count;
    /* Past this many rows, those with the least of the first field are pooled under key_rest. */
    size_t limit;
    enum field_id stacked; /* if not 0, a field that is 1 in the rows that sums leave out */
};

#define ROW_FIELDS(...)                                                                            \
    .fields = (const enum field_id[]){__VA_ARGS__},                                                \
    .field_count = sizeof((const enum field_id[]){__VA_ARGS__}) / sizeof(enum field_id)

/* The first entry without a name ends it. */
extern const struct row_kind row_kind_table[ROW_KIND_LIMIT];

static inline bool row_kind_exists(enum row_kind_id kind)
{
    return kind < ROW_KIND_LIMIT && row_kind_table[kind].name;
}

static inline field_set row_kind_fields(enum row_kind_id kind)
{
    return fields_of_list(row_kind_table[kind].fields, row_kind_table[kind].field_count);
}
