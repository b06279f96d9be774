#include "collect/proc/runq.h"

/* A wait under one part in this many of a span cannot show in a percentage. */
#define VISIBLE_SHARE 1000
/* Sleeps under one part in this many of a span add little unless many of them are miscounted. */
#define LONG_SLEEP_SHARE 50

/* Whether most of the time could be a few long sleeps, so that it is not even an estimate. */
static bool looks_like_sleeps(const struct runq_span *span, uint64_t ended_ns, uint64_t off_cpu_ns)
{
    uint64_t sleep_ns = off_cpu_ns / u64_max(span->sleeps, 1);
    if (ended_ns > off_cpu_ns + SCHEDULER_TICK_NS)
        return true;
    if (span->ready_at_start && span->ready_at_end)
        return false;
    /* A sleep that was under way at the first read may have ended at any time. */
    bool one_fits =
        ended_ns >= (span->sleeps > 1 ? sleep_ns / 2 : span->span_ns / LONG_SLEEP_SHARE);
    return sleep_ns >= span->span_ns / LONG_SLEEP_SHARE && one_fits &&
           ended_ns < 2 * span->moved_sleeps * sleep_ns;
}

void runq_spread(struct usage *added, const struct runq_span *span, uint64_t *credit_ns)
{
    struct cell *runq = &added->of[USAGE_RUNQ_NS];
    if (!quality_has_value(runq->quality))
        return;
    uint64_t cpu_ns = added->of[USAGE_CPU_NS].value, switches = added->of[USAGE_SWITCHES].value;
    uint64_t ended_ns = u64_excess(runq->value, *credit_ns);
    uint64_t off_cpu_ns = u64_excess(span->span_ns, cpu_ns);
    uint64_t slack_ns = u64_max(span->span_ns / 100, SCHEDULER_TICK_NS);
    *credit_ns = span->ready_at_end ? u64_excess(*credit_ns, runq->value) : 0;
    runq->value = ended_ns;

    bool always_ready = span->ready_at_start && span->ready_at_end && !span->sleeps;
    if (span->moved_sleeps && !always_ready && ended_ns > span->span_ns / VISIBLE_SHARE) {
        if (ended_ns > cpu_ns && looks_like_sleeps(span, ended_ns, off_cpu_ns)) {
            *runq = CELL_GAP;
            return;
        }
        cell_merge(runq, CELL_DOUBT);
    }
    uint64_t stolen_ns = cpu_ns ? span->stolen_ns : 0;
    if (ended_ns > off_cpu_ns + slack_ns) { /* part of it belongs to an earlier interval */
        *runq = (struct cell){off_cpu_ns, always_ready ? runq->quality : QUALITY_ESTIMATED};
    } else if (always_ready && (switches || !cpu_ns)) {
        if (off_cpu_ns <= ended_ns + stolen_ns + slack_ns)
            return;
        runq->value = off_cpu_ns - stolen_ns; /* a wait is going on */
        *credit_ns += runq->value - ended_ns;
        if (stolen_ns > slack_ns)
            cell_merge(runq, CELL_DOUBT);
    } else if (!always_ready && (span->ready_at_start || span->ready_at_end) &&
               ended_ns > slack_ns * u64_max(switches, 1)) {
        cell_merge(runq, CELL_DOUBT); /* its waits are long, and one may be going on */
    }
}
