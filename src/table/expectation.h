/* A condition such as "page-faults/s < 1500", judged on the total of a summary. */
#pragma once

#include "table/formula.h"

enum verdict {
    VERDICT_HOLDS,
    VERDICT_FAILS,
    VERDICT_UNKNOWN, /* a side has no value: never taken for success */
};

struct expectation;

/* Two formulas around < <= > >= == or !=. NULL, with a usage error, if it is anything else. */
struct expectation *expectation_parse(const char *text, const struct run_metric *metrics,
                                      size_t metric_count, struct error *error);
/* Accepts NULL. */
void expectation_destroy(struct expectation *expectation);
/* As formula_list_events. */
void expectation_list_events(const struct expectation *expectation, struct strbuf *events);

/*
 * Appends one line, without its newline and still untrusted, with the measured beside the expected
 * value. `summary` is NULL if nothing was measured.
 */
enum verdict expectation_judge(const struct expectation *expectation, const struct frame *summary,
                               struct strbuf *report);
