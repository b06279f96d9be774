/* Looks over the hardware counts of every source for what would mislead. */
#include "base/mem.h"
#include "collect/counters/sources.h"

/* With less CPU time than this, a count of nothing says nothing. */
#define LEAST_TELLING_NS (10 * NS_PER_MS)
/* A probe can wait for an RCU grace period, and some events are rightly always 0. */
#define TRUST_PROBE_NS (30 * NS_PER_S)

struct review {
    struct source base;
    uint64_t trusted_until_ns;
};

static bool is_counted_hardware(const struct counted_event *counted)
{
    return counted->event.kind == EVENT_HARDWARE && quality_has_value(counted->state);
}

/* A caveat that several events share is one for their ratio, which has no other place for it. */
static void update(struct source *base)
{
    struct context *context = base->context;
    notes_clear(&context->notes, NOTE_CAVEAT);
    SLOTS_FOREACH (slot, &context->events) {
        const struct counted_event *counted = &context->events.slots[slot];
        for (size_t other = 0; other < slot && is_counted_hardware(counted); other++)
            if (counted->event.caveat &&
                context->events.slots[other].event.caveat == counted->event.caveat)
                notes_set(&context->notes, NOTE_CAVEAT, "%s: %s", counted->event.name,
                          counted->event.caveat);
    }
}

static uint64_t counted_in(const struct interval *interval, size_t slot)
{
    uint64_t of_rows = 0;
    for (size_t row = 0; row < interval->tasks.count; row++)
        of_rows += interval_row_counts(interval, row)[slot].value;
    return u64_max(of_rows, interval->total[slot].value);
}

/* Nothing at all, or under one cycle or instruction in a microsecond. */
static bool is_too_little(const struct context *context, const struct interval *interval)
{
    uint64_t cpu_ns = 0;
    bool all_zero = true, too_few = false;
    SLOTS_FOREACH (slot, &context->events) {
        const struct counted_event *counted = &context->events.slots[slot];
        if (!is_counted_hardware(counted) || counted->fresh)
            continue;
        cpu_ns = cpu_ns ? cpu_ns
                        : u64_max(counted_in(interval, SLOT_CPU),
                                  interval->total_usage.of[USAGE_CPU_NS].value);
        uint64_t count = counted_in(interval, slot);
        all_zero &= count == 0;
        too_few |= counted->event.counts_all_work && count < cpu_ns / NS_PER_US;
    }
    return cpu_ns >= LEAST_TELLING_NS && (all_zero || too_few);
}

static void discard(struct interval *interval, size_t slot)
{
    interval->total[slot] = interval->idle[slot] = CELL_GAP;
    for (size_t row = 0; row < interval->tasks.count; row++)
        interval_row_counts(interval, row)[slot] = CELL_GAP;
    for (size_t cpu = 0; cpu < interval->cpus.count; cpu++)
        interval_cpu_counts(interval, (int)cpu)[slot] = CELL_GAP;
}

static void qualify(struct source *base, struct interval *interval)
{
    struct review *review = (struct review *)base;
    struct context *context = base->context;
    notes_clear(&context->notes, NOTE_SILENT);
    if (interval->end_ns < review->trusted_until_ns || !is_too_little(context, interval))
        return;
    if (!perf_probe_counter(context->port.os).silent) {
        review->trusted_until_ns = interval->end_ns + TRUST_PROBE_NS;
        return;
    }
    notes_set(&context->notes, NOTE_SILENT, "no hardware events: %s", REFUSAL_SILENT_COUNTERS);
    SLOTS_FOREACH (slot, &context->events)
        if (is_counted_hardware(&context->events.slots[slot]))
            discard(interval, slot);
}

static void mark_estimated(struct row *row, size_t event)
{
    row->counts[event].quality = quality_worse(row->counts[event].quality, QUALITY_ESTIMATED);
}

static void mark_parts_of_cores(struct source *base, struct interval *interval, struct frame *frame)
{
    const struct scope *scope = &base->context->scope;
    for (size_t i = 0; i < interval->shown_count; i++) {
        if (!base->context->events.slots[interval->shown_slots[i]].event.of_whole_core)
            continue;
        VEC_FOREACH (task, &frame->tasks)
            mark_estimated(&task->row, i);
        VEC_FOREACH (cpu, &frame->cpus)
            mark_estimated(&cpu->row, i);
        if (!scope_is_machine(scope) || target_names_cpus(scope->target))
            mark_estimated(&frame->total, i);
    }
}

static void close_source(struct source *base)
{
    free(base);
}

struct source *review_open(struct context *context)
{
    static const struct source_ops ops = {.close = close_source,
                                          .update = update,
                                          .qualify = qualify,
                                          .add_fields = mark_parts_of_cores};
    struct review *review = mem_zeroed(1, sizeof *review);
    review->base = (struct source){.ops = &ops, .context = context};
    return &review->base;
}
