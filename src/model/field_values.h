/*
 * The values of a set of fields, at nine bytes each, and how they combine. A field is unset until
 * it is given a cell, with or without a value. Readers take NULL for a block with nothing set.
 */
#pragma once

#include "model/breakdown.h"
#include "model/histogram.h"

struct field_values;

struct field_values *field_values_create(field_set room, struct arena *arena);

/* These ignore a field that there is no room for. A histogram or breakdown keeps its contents. */
void field_values_set(struct field_values *values, enum field_id id, struct cell cell);
void field_values_add_buckets(struct field_values *values, struct arena *arena, enum field_id id,
                              unsigned first, unsigned count, const uint64_t *buckets);
void field_values_add_entry(struct field_values *values, struct arena *arena, enum field_id id,
                            const struct breakdown_entry *entry);

/* Applies key_replace_tasks to the breakdowns among `fields`. Accepts NULL. */
void field_values_replace_tasks(struct field_values *values, struct arena *arena, field_set fields,
                                const struct map *successors);

field_set field_values_given(const struct field_values *values);
/* Not counted where unset. A histogram or breakdown gives its quality and 0. */
struct cell field_values_get(const struct field_values *values, enum field_id id);
const struct histogram *field_values_histogram(const struct field_values *values, enum field_id id);
const struct breakdown *field_values_breakdown(const struct field_values *values, enum field_id id);

enum field_axis {
    OVER_TASKS,
    OVER_TIME, /* the term is the later one */
};

/* Takes `fields` of `term` into `sum`. One that the term lacks counts as a term without a value. */
void field_values_combine(struct field_values *sum, struct arena *arena,
                          const struct field_values *term, field_set fields, enum field_axis axis);
