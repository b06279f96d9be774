#include "table/call_outcomes.h"

#include <string.h>

#define ERRORS_NAMED 4

static void append_share(struct strbuf *out, size_t start, const char *word, uint64_t count,
                         uint64_t calls)
{
    /* A call counts as it begins, and its outcome as it ends, which may be in the next interval. */
    double percent = 100 * (double)count / (double)u64_max(calls, count);
    strbuf_printf(out, "%s%s ", out->length > start ? ", " : "", word);
    if (percent < 1 || (percent > 99 && percent < 100))
        strbuf_puts(out, percent < 1 ? "<1%" : ">99%");
    else
        strbuf_printf(out, "%.0f%%", percent);
}

void call_outcomes_describe(struct strbuf *out, const struct row *row, const char *call,
                            uint64_t calls)
{
    const struct breakdown *errors = row_breakdown(row, FIELD_ERRORS);
    struct breakdown_entry *ranked = breakdown_ranked(errors, 0);
    size_t start = out->length, named = 0;
    for (size_t i = 0; i < breakdown_count(errors) && named <= ERRORS_NAMED; i++) {
        const union key *members = ranked[i].key.members;
        if (!ranked[i].values[0] || strcmp(members[0].text, call) != 0)
            continue;
        if (named++ < ERRORS_NAMED)
            append_share(out, start, members[1].text, ranked[i].values[0], calls);
        else
            strbuf_puts(out, ", ...");
    }
    free(ranked);
    const struct breakdown_entry *empty = breakdown_find(
        row_breakdown(row, FIELD_EMPTY_CALLS), &field_table[FIELD_EMPTY_CALLS].key, KEY_TEXT(call));
    if (empty && empty->values[0])
        append_share(out, start, "empty", empty->values[0], calls);
}
