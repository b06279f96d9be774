/* Reports from the kernel, one after another. Each is as long as its `size` says. */
#pragma once

#include <string.h>

#include "base/vec.h"
#include "collect/bpf/records.h"

/* In words, which keeps them aligned. */
typedef VEC(__u64) report_list;

static inline struct report *reports_at(const report_list *reports, size_t word)
{
    return word < reports->count ? (struct report *)(reports->items + word) : NULL;
}

static inline struct report *reports_next(const report_list *reports, const struct report *report)
{
    size_t word = (size_t)((const __u64 *)report - reports->items);
    return reports_at(reports, word + report->size / sizeof(__u64));
}

/* NULL for a report of another kind. */
static inline const struct totals *report_totals(const struct report *report)
{
    return report->kind <= REPORT_FREED ? (const struct totals *)report : NULL;
}

static inline void reports_add(report_list *reports, const struct report *report)
{
    size_t words = report->size / sizeof(__u64);
    vec_reserve(reports, reports->count + words);
    memcpy(reports->items + reports->count, report, report->size);
    reports->count += words;
}

#define REPORTS_FOREACH(each, reports)                                                             \
    for (struct report *each = reports_at(reports, 0); each; each = reports_next(reports, each))
