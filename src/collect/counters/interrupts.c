/*
 * A tracepoint that fires in an interrupt has nothing to do with the task that was running. Every
 * source's counters leave those hits out, and for the whole machine they are counted here.
 */
#include "base/mem.h"
#include "collect/counters/counter_set.h"
#include "collect/counters/sources.h"
#include "event/tracepoints.h"

struct cpu_hits {
    struct counter_set set;
    struct counter_reading reading; /* of the interval that ended last */
    bool stalled;                   /* the CPU has been offline */
};

struct interrupts {
    struct source base;
    VEC(struct cpu_hits) cpus;
};

static bool is_counted_here(const struct counted_event *counted)
{
    return counted->event.fires == FIRES_ANYWHERE && quality_has_value(counted->state);
}

static void open_events(struct context *context, struct counter_set *set, bool fresh)
{
    slot_list slots = {0};
    SLOTS_FOREACH (slot, &context->events)
        if (is_counted_here(&context->events.slots[slot]) &&
            context->events.slots[slot].fresh == fresh)
            vec_push(&slots, slot);
    /* One that fails to open reads as not counted, which marks the total. */
    counter_set_add(set, &context->port, &context->events, &slots, context->run->running);
    vec_free(&slots);
}

static struct cpu_hits *hits_of(struct interrupts *source, int cpu)
{
    VEC_FOREACH (hits, &source->cpus)
        if (hits->set.place.cpu == cpu)
            return hits;
    return NULL;
}

static void open_missing_cpus(struct interrupts *source)
{
    struct context *context = source->base.context;
    CPULIST_FOREACH (cpu, &context->run->counted_cpus) {
        if (hits_of(source, cpu))
            continue;
        struct counter_place place = {.tid = -1, .cpu = cpu, .in_interrupts = true};
        open_events(context, &vec_push(&source->cpus, (struct cpu_hits){.set.place = place})->set,
                    false);
    }
}

static void update(struct source *base)
{
    struct interrupts *source = (struct interrupts *)base;
    open_missing_cpus(source);
    VEC_FOREACH (hits, &source->cpus) {
        counter_set_prune(&hits->set, &base->context->port, &base->context->events);
        open_events(base->context, &hits->set, true);
    }
}

static void set_running(struct source *base)
{
    VEC_FOREACH (hits, &((struct interrupts *)base)->cpus)
        counter_set_enable(&hits->set, &base->context->port, base->context->run->running);
}

static void read_cpus(struct source *base, struct interval *interval)
{
    VEC_FOREACH (hits, &((struct interrupts *)base)->cpus)
        hits->stalled = counter_set_read_cpu(&hits->set, base->context, interval, &hits->reading);
}

static void after_read(struct source *base, struct interval *interval)
{
    (void)interval;
    struct interrupts *source = (struct interrupts *)base;
    struct context *context = base->context;
    for (size_t i = source->cpus.count; i-- > 0;) {
        struct cpu_hits *hits = &source->cpus.items[i];
        if (hits->stalled) {
            counter_set_close(&hits->set, &context->port);
            vec_remove_unordered(&source->cpus, i);
        } else {
            counter_set_repair(&hits->set, &context->port, &context->events);
        }
    }
    open_missing_cpus(source);
}

static void add_to(struct cell *count, struct cell hits)
{
    if (quality_has_value(count->quality))
        *count = cell_add(*count, hits);
}

static void add_event(struct interrupts *source, struct frame *frame, size_t event, size_t slot)
{
    struct cell all = {0};
    CPULIST_FOREACH (cpu, &source->base.context->run->counted_cpus) {
        const struct cpu_hits *hits = hits_of(source, cpu);
        struct cell count = hits && hits->reading.present[slot]
                                ? cell_close(hits->reading.cells[slot])
                                : (struct cell){0, QUALITY_NOT_COUNTED};
        all = cell_add(all, count);
        VEC_FOREACH (row, &frame->cpus)
            if (row->cpu == cpu)
                add_to(&row->row.counts[event], count);
    }
    add_to(&frame->total.counts[event], all);
    add_to(&frame->unattributed.counts[event], all);
    if (all.value && !frame->events[event].why)
        frame->events[event].why = "what it counts in interrupts belongs to no task";
}

static void add_hits(struct source *base, struct interval *interval, struct frame *frame)
{
    for (size_t i = 0; i < interval->shown_count; i++)
        if (is_counted_here(&base->context->events.slots[interval->shown_slots[i]]))
            add_event((struct interrupts *)base, frame, i, interval->shown_slots[i]);
    const struct profile *profile = interval->profile;
    if (profile && profile->setup.tracepoint &&
        tracepoint_fires(profile->setup.event) != FIRES_IN_TASKS)
        frame_add_note(frame, "the profile lists a sample from an interrupt under the task that "
                              "was running, which need not be its cause");
}

static void close_source(struct source *base)
{
    struct interrupts *source = (struct interrupts *)base;
    VEC_FOREACH (hits, &source->cpus)
        counter_set_close(&hits->set, &base->context->port);
    vec_free(&source->cpus);
    free(source);
}

struct source *interrupts_open(struct context *context)
{
    static const struct source_ops ops = {
        .close = close_source,
        .update = update,
        .set_running = set_running,
        .read = read_cpus,
        .after_read = after_read,
        .add_fields = add_hits,
    };
    struct interrupts *source = mem_zeroed(1, sizeof *source);
    source->base = (struct source){.ops = &ops, .context = context};
    return &source->base;
}

void interrupts_offer(struct context *context, struct counted_event *counted)
{
    if (!scope_is_machine(&context->scope)) {
        counted_event_refuse(counted, QUALITY_UNSUPPORTED,
                             "it fires in interrupts, which belong to no task; use -a or -C");
        return;
    }
    int status = context_probe(context, counted, true);
    if (status < 0) {
        context_refuse(context, counted, status, ACCESS_CPU_WIDE);
        return;
    }
    counted->total_from = FROM_CPU_COUNTERS;
    counted_event_set_why(counted, "it fires in interrupts, which belong to no task");
}
