/* Arithmetic on the counts of one row. docs/reference/formulas.md describes the language. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "model/run.h"
#include "table/value.h"

#define FORMULA_LENGTH_LIMIT 1024
#define FORMULA_DEPTH_LIMIT 32
#define FORMULA_STEP_LIMIT 256

struct formula;

/* GHz and IPC: columns wherever their events count. Ends with an entry that has no name. */
extern const struct run_metric metric_builtins[];

/* It may name the `metrics` (which may be none), GHz and IPC. NULL, with a usage error, if bad. */
struct formula *formula_parse(const char *text, const struct run_metric *metrics,
                              size_t metric_count, struct error *error);
/* Accepts NULL. */
void formula_destroy(struct formula *formula);

/*
 * Appends the events that it needs as an -e argument, after a comma if `events` is not empty.
 * Those that form a ratio come as a {group}, so that they are counted over the same time.
 */
void formula_list_events(const struct formula *formula, struct strbuf *events);
field_set formula_fields(const struct formula *formula);
/* Whether the frame has every event that it needs, open. */
bool formula_is_countable(const struct formula *formula, const struct frame *frame);

/* Empty where an operand is empty or missing, and on division by zero. */
struct value formula_evaluate(const struct formula *formula, const struct frame *frame,
                              const struct row *row);
