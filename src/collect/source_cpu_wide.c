/* Counters that belong to a CPU or a device and cannot be split among tasks. */
#include "base/mem.h"
#include "collect/counter_set.h"
#include "collect/sources.h"

struct cpu_wide_source {
    struct source base;
    VEC(struct counter_set) sets;
};

static struct counter_set *set_of(struct cpu_wide_source *source, int cpu)
{
    VEC_FOREACH (set, &source->sets)
        if (set->place.cpu == cpu)
            return set;
    return NULL;
}

/* A device is counted on its own CPUs whatever -C says. */
static void open_on_cpu(struct collection *collection, struct counter_set *set, bool fresh)
{
    slot_list slots = {0};
    MEASURES_FOREACH (slot, &collection->measures) {
        const struct measure *measure = &collection->measures.slots[slot];
        if (measure->total_from == FROM_CPUS && measure->fresh == fresh &&
            (measure->event.kind == EVENT_DEVICE ||
             cpulist_has(&collection->counted_cpus, set->place.cpu)))
            vec_push(&slots, slot);
    }
    struct error error;
    int status =
        counter_set_add(set, &collection->port, &collection->measures, &slots, collection->running);
    if (status < 0 && !collection_explain(collection, status, ACCESS_CPU_WIDE, &error))
        collection_note_unopened(collection, &error);
    vec_free(&slots);
}

static void open_missing_cpus(struct cpu_wide_source *source, struct ledger *ledger)
{
    struct collection *collection = source->base.collection;
    CPULIST_FOREACH (cpu, &collection->topology.online) {
        if (set_of(source, cpu))
            continue;
        struct counter_set *set =
            vec_push(&source->sets, (struct counter_set){.place = {.tid = -1, .cpu = cpu}});
        open_on_cpu(collection, set, false);
        VEC_FOREACH (group, &set->groups)
            VEC_FOREACH (counter, &group->counters)
                if (ledger) {
                    ledger_add(&ledger_cpu(ledger, cpu)[counter->slot], CELL_GAP);
                    ledger_add(&ledger->total[counter->slot], CELL_GAP);
                }
    }
}

static void update(struct source *base)
{
    struct cpu_wide_source *source = (struct cpu_wide_source *)base;
    struct collection *collection = base->collection;
    open_missing_cpus(source, NULL);
    VEC_FOREACH (set, &source->sets) {
        counter_set_prune(set, &collection->port, &collection->measures);
        open_on_cpu(collection, set, true);
    }
}

static void set_running(struct source *base)
{
    VEC_FOREACH (set, &((struct cpu_wide_source *)base)->sets)
        counter_set_enable(set, &base->collection->port, base->collection->running);
}

static void read_cpu(struct collection *collection, struct counter_set *set, struct ledger *ledger,
                     bool *stalled)
{
    struct counter_reading reading;
    uint64_t enabled_before_ns = set->groups.count ? set->groups.items[0].enabled_ns : 0;
    uint64_t waited_ns = enabled_before_ns ? u64_excess(collection_now_ns(collection),
                                                        ledger->start_ns + ledger->start_error_ns)
                                           : 0;
    counter_set_read(set, &collection->port, &collection->measures, &reading);
    *stalled = waited_ns &&
               perf_has_stalled(set->groups.items[0].enabled_ns - enabled_before_ns, waited_ns);
    struct cell *cells = ledger_cpu(ledger, set->place.cpu);
    counter_reading_add(&reading, ledger, cells);
    MEASURES_FOREACH (slot, &collection->measures) {
        if (collection->measures.slots[slot].total_from != FROM_CPUS)
            continue;
        if (*stalled || !reading.present[slot])
            ledger_add(&cells[slot], CELL_GAP);
        if (reading.present[slot])
            ledger_add(&ledger->total[slot], cells[slot]);
    }
}

/* A device works on while the CPU that counted it is offline. */
static void mark_unread_devices(struct cpu_wide_source *source, struct ledger *ledger)
{
    const struct measures *measures = &source->base.collection->measures;
    MEASURES_FOREACH (slot, measures) {
        if (measures->slots[slot].event.kind != EVENT_DEVICE)
            continue;
        VEC_FOREACH (part, &measures->slots[slot].event.parts)
            CPULIST_FOREACH (cpu, &part->cpus)
                if (!set_of(source, cpu))
                    ledger_add(&ledger->total[slot], CELL_GAP);
    }
}

static void read_cpus(struct source *base, struct ledger *ledger)
{
    struct cpu_wide_source *source = (struct cpu_wide_source *)base;
    mark_unread_devices(source, ledger);
    for (size_t i = source->sets.count; i-- > 0;) {
        bool stalled;
        read_cpu(base->collection, &source->sets.items[i], ledger, &stalled);
        if (stalled) {
            counter_set_close(&source->sets.items[i], &base->collection->port);
            vec_remove_unordered(&source->sets, i);
        }
    }
}

static void after_read(struct source *base, struct ledger *ledger)
{
    open_missing_cpus((struct cpu_wide_source *)base, ledger);
}

static void close_source(struct source *base)
{
    struct cpu_wide_source *source = (struct cpu_wide_source *)base;
    VEC_FOREACH (set, &source->sets)
        counter_set_close(set, &base->collection->port);
    vec_free(&source->sets);
    free(source);
}

struct source *source_cpu_wide_open(struct collection *collection)
{
    static const struct source_ops ops = {
        .close = close_source,
        .update = update,
        .set_running = set_running,
        .read = read_cpus,
        .after_read = after_read,
    };
    struct cpu_wide_source *source = mem_zeroed(1, sizeof *source);
    source->base = (struct source){&ops, collection};
    return &source->base;
}
