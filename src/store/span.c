#include "store/span.h"

#include "base/strbuf.h"

#define HOUR_NS (3600 * NS_PER_S)
#define DAY_NS (24 * HOUR_NS)

/* A time of day means its latest occurrence up to this: now, or the end of an older recording. */
static uint64_t latest_meant_ns(const struct span *span, uint64_t first_ns, uint64_t last_ns)
{
    if (!last_ns)
        return u64_min(u64_max(span->now_ns, first_ns), u64_sum(first_ns, DAY_NS - HOUR_NS));
    bool is_recent = last_ns <= span->now_ns && span->now_ns - last_ns < DAY_NS;
    return is_recent ? span->now_ns : u64_sum(last_ns, HOUR_NS);
}

/* If its latest occurrence is before the recording, the next is meant where that is nearer. */
static uint64_t find_lone_end(uint64_t time_of_day_ns, uint64_t first_ns, uint64_t limit_ns)
{
    uint64_t last_ns = moment_last_until(time_of_day_ns, limit_ns);
    uint64_t next_ns = moment_first_after(time_of_day_ns, limit_ns);
    return next_ns - limit_ns < u64_excess(first_ns, last_ns) ? next_ns : last_ns;
}

void span_settle(struct span *span, uint64_t first_ns, uint64_t last_ns)
{
    struct moment *from = &span->from, *to = &span->to;
    uint64_t limit_ns = latest_meant_ns(span, first_ns, last_ns);
    if (from->kind == MOMENT_TIME_OF_DAY) {
        bool has_date = to->kind == MOMENT_DATE || to->kind == MOMENT_AGO;
        from->ns = moment_last_until(from->ns, has_date ? to->ns : limit_ns);
        from->kind = MOMENT_DATE;
    }
    if (to->kind == MOMENT_TIME_OF_DAY) {
        to->ns = from->kind ? moment_first_after(to->ns, u64_excess(from->ns, 1))
                            : find_lone_end(to->ns, first_ns, limit_ns);
        to->kind = MOMENT_DATE;
    }
    if (to->kind == MOMENT_NONE)
        to->ns = UINT64_MAX;
}

bool span_refuse(const struct span *span, const char *name, uint64_t first_ns, uint64_t last_ns,
                 struct error *error)
{
    struct strbuf text = {0};
    if (span->from.kind)
        strbuf_printf(&text, " from %s", moment_text(span->from.ns).text);
    if (span->to.kind)
        strbuf_printf(&text, " up to %s", moment_text(span->to.ns).text);
    strbuf_printf(&text, ": it begins at %s", moment_text(first_ns).text);
    if (last_ns)
        strbuf_printf(&text, " and ends at %s", moment_text(last_ns).text);
    error_fail(error, "%s holds nothing%s", name, text.bytes);
    strbuf_free(&text);
    return false;
}
