/* Counters that belong to a CPU or a device and cannot be split among tasks. */
#include "base/mem.h"
#include "collect/counters/counter_set.h"
#include "collect/counters/sources.h"

struct per_cpu {
    struct source base;
    VEC(struct counter_set) sets;
};

static struct counter_set *set_of(struct per_cpu *source, int cpu)
{
    VEC_FOREACH (set, &source->sets)
        if (set->place.cpu == cpu)
            return set;
    return NULL;
}

/* A device is counted on its own CPUs whatever -C says. */
static void open_on_cpu(struct context *context, struct counter_set *set, bool fresh)
{
    slot_list slots = {0};
    SLOTS_FOREACH (slot, &context->events) {
        const struct counted_event *counted = &context->events.slots[slot];
        if (counted->total_from == FROM_CPU_COUNTERS && counted->fresh == fresh &&
            (counted->event.kind == EVENT_DEVICE ||
             cpulist_has(&context->run->counted_cpus, set->place.cpu)))
            vec_push(&slots, slot);
    }
    struct error error;
    int status =
        counter_set_add(set, &context->port, &context->events, &slots, context->run->running);
    if (status < 0 && !context_explain(context, status, ACCESS_CPU_WIDE, &error))
        context_note_unopened(context, &error);
    vec_free(&slots);
}

static void open_missing_cpus(struct per_cpu *source, struct interval *interval)
{
    struct context *context = source->base.context;
    CPULIST_FOREACH (cpu, &context->run->topology.online) {
        if (set_of(source, cpu))
            continue;
        struct counter_set *set =
            vec_push(&source->sets, (struct counter_set){.place = {.tid = -1, .cpu = cpu}});
        open_on_cpu(context, set, false);
        VEC_FOREACH (group, &set->groups)
            VEC_FOREACH (counter, &group->counters)
                if (interval && counter->slot < SLOT_LIMIT) {
                    cell_merge(&interval_cpu_counts(interval, cpu)[counter->slot], CELL_GAP);
                    cell_merge(&interval->total[counter->slot], CELL_GAP);
                }
    }
}

static void offer(struct source *base, struct counted_event *counted)
{
    struct context *context = base->context;
    if (counted->event.kind != EVENT_DEVICE)
        return;
    int status = context_probe(context, counted, true);
    if (status < 0) {
        context_refuse(context, counted, status, ACCESS_CPU_WIDE);
        return;
    }
    counted->total_from = FROM_CPU_COUNTERS;
    counted->partial_total =
        !scope_is_machine(&context->scope) || target_names_cpus(context->scope.target);
    counted_event_set_why(counted, counted->partial_total
                                       ? "it counts a whole device, not only the target's use of it"
                                       : "it counts a device, which cannot tell tasks apart");
}

static void update(struct source *base)
{
    struct per_cpu *source = (struct per_cpu *)base;
    struct context *context = base->context;
    open_missing_cpus(source, NULL);
    VEC_FOREACH (set, &source->sets) {
        counter_set_prune(set, &context->port, &context->events);
        open_on_cpu(context, set, true);
    }
}

static void set_running(struct source *base)
{
    VEC_FOREACH (set, &((struct per_cpu *)base)->sets)
        counter_set_enable(set, &base->context->port, base->context->run->running);
}

static void read_cpu(struct context *context, struct counter_set *set, struct interval *interval,
                     bool *stalled)
{
    struct counter_reading reading;
    *stalled = counter_set_read_cpu(set, context, interval, &reading);
    struct cell *cells = interval_cpu_counts(interval, set->place.cpu);
    counter_reading_add(&reading, interval, cells);
    SLOTS_FOREACH (slot, &context->events) {
        if (context->events.slots[slot].total_from != FROM_CPU_COUNTERS)
            continue;
        if (*stalled || !reading.present[slot])
            cell_merge(&cells[slot], CELL_GAP);
        if (reading.present[slot])
            cell_merge(&interval->total[slot], cells[slot]);
    }
}

/* A device works on while the CPU that counted it is offline. */
static void mark_unread_devices(struct per_cpu *source, struct interval *interval)
{
    const struct event_table *events = &source->base.context->events;
    SLOTS_FOREACH (slot, events) {
        if (events->slots[slot].event.kind != EVENT_DEVICE)
            continue;
        VEC_FOREACH (part, &events->slots[slot].event.parts)
            CPULIST_FOREACH (cpu, &part->cpus)
                if (!set_of(source, cpu))
                    cell_merge(&interval->total[slot], CELL_GAP);
    }
}

static void average_levels(struct per_cpu *source, struct interval *interval)
{
    const struct event_table *events = &source->base.context->events;
    SLOTS_FOREACH (slot, events) {
        uint64_t readings = 0;
        if (!events->slots[slot].event.averaged)
            continue;
        VEC_FOREACH (set, &source->sets)
            readings +=
                quality_has_value(interval_cpu_counts(interval, set->place.cpu)[slot].quality);
        if (readings)
            interval->total[slot].value = (interval->total[slot].value + readings / 2) / readings;
    }
}

static void read_cpus(struct source *base, struct interval *interval)
{
    struct per_cpu *source = (struct per_cpu *)base;
    mark_unread_devices(source, interval);
    for (size_t i = source->sets.count; i-- > 0;) {
        bool stalled;
        read_cpu(base->context, &source->sets.items[i], interval, &stalled);
        if (stalled) {
            counter_set_close(&source->sets.items[i], &base->context->port);
            vec_remove_unordered(&source->sets, i);
        }
    }
    average_levels(source, interval);
}

static void after_read(struct source *base, struct interval *interval)
{
    struct per_cpu *source = (struct per_cpu *)base;
    VEC_FOREACH (set, &source->sets)
        counter_set_repair(set, &base->context->port, &base->context->events);
    open_missing_cpus(source, interval);
}

static void close_source(struct source *base)
{
    struct per_cpu *source = (struct per_cpu *)base;
    VEC_FOREACH (set, &source->sets)
        counter_set_close(set, &base->context->port);
    vec_free(&source->sets);
    free(source);
}

struct source *per_cpu_open(struct context *context)
{
    static const struct source_ops ops = {
        .close = close_source,
        .offer = offer,
        .update = update,
        .set_running = set_running,
        .read = read_cpus,
        .after_read = after_read,
    };
    struct per_cpu *source = mem_zeroed(1, sizeof *source);
    source->base = (struct source){.ops = &ops, .context = context};
    return &source->base;
}
