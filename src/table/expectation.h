/* A condition such as "page-faults/s < 1500", judged on the total of a summary. */
#pragma once

#include "table/range.h"

enum verdict {
    VERDICT_HOLDS,
    VERDICT_FAILS,
    VERDICT_UNKNOWN, /* a side has no value, or its error decides: never taken for success */
};

struct expectation;

/* What a side may ask about a formula, as in "change(page-faults)". */
enum statistic {
    STATISTIC_NONE,
    STATISTIC_MEAN, /* over the runs */
    STATISTIC_CHANGE,
    STATISTIC_CHANGE_LOW,
    STATISTIC_CHANGE_HIGH,
};

struct statistic_source {
    void *context;
    /* `text` is the formula as typed. Sets *range if there is a value. */
    struct value (*get)(void *context, enum statistic statistic, const char *text,
                        struct formula *formula, struct range *range);
    const struct doubts *doubts; /* of the summary's intervals */
};

/*
 * Two sides around < <= > >= == or !=. Each is a formula, a statistic of one or, against a change,
 * a percentage. NULL, with a usage error, if it is anything else.
 */
struct expectation *expectation_parse(const char *text, const struct run_metric *metrics,
                                      size_t metric_count, struct error *error);
/* Accepts NULL. */
void expectation_destroy(struct expectation *expectation);
field_set expectation_fields(const struct expectation *expectation);
/* As formula_list_events. */
void expectation_list_events(const struct expectation *expectation, struct strbuf *events);
bool expectation_needs_baseline(const struct expectation *expectation);

/*
 * Appends one line, without its newline and still untrusted, with the measured beside the expected
 * value. `summary` is NULL if nothing was measured. It is taken for a single interval.
 */
enum verdict expectation_judge(const struct expectation *expectation, const struct frame *summary,
                               struct strbuf *report);
/* The same where statistics have values. */
enum verdict expectation_judge_with(const struct expectation *expectation,
                                    const struct frame *summary,
                                    const struct statistic_source *source, struct strbuf *report);
