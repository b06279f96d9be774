/* The cpu source: a lane for each CPU, and CPUs that come and go. */
#include <errno.h>

#include "base/mem.h"
#include "collect/cpu_members.h"
#include "collect/sources.h"

/* How much later than its period a timer's record may arrive. */
#define TIMER_SLACK_NS (2 * NS_PER_MS)

struct cpu_source {
    struct source base;
    lane_list lanes;
    bool in_pid_namespace;
};

static int open_lane(struct cpu_source *source, int cpu)
{
    struct collection *collection = source->base.collection;
    while (source->lanes.count <= (size_t)cpu)
        vec_push(&source->lanes, (struct cpu_lane){0});
    struct cpu_lane *lane = &source->lanes.items[cpu];
    *lane = (struct cpu_lane){.collection = collection,
                              .timer_ns = cpu_lane_timer_ns(collection, false)};
    return cpu_group_open(&lane->group, &collection->stream, cpu, lane->timer_ns);
}

static void update(struct source *base)
{
    cpu_members_update(base->collection, &((struct cpu_source *)base)->lanes);
}

static void set_running(struct source *base)
{
    OPEN_LANES_FOREACH (lane, &((struct cpu_source *)base)->lanes) {
        cpu_group_set_enabled(&lane->group, base->collection->running);
        lane->read_ns = 0;
        lane->running = RUNNING_UNKNOWN;
    }
}

static void read_lanes(struct source *base, struct ledger *ledger)
{
    (void)ledger;
    OPEN_LANES_FOREACH (lane, &((struct cpu_source *)base)->lanes)
        cpu_lane_read(lane);
}

static void close_broken_lanes(struct cpu_source *source, struct ledger *ledger)
{
    OPEN_LANES_FOREACH (lane, &source->lanes) {
        if (!lane->broken)
            continue;
        if (lane->cut_pending)
            cpu_lane_give_up(lane, ledger);
        cpu_group_close(&lane->group);
    }
}

static void open_missing_lanes(struct cpu_source *source, struct ledger *ledger)
{
    struct collection *collection = source->base.collection;
    bool opened = false;
    CPULIST_FOREACH (cpu, &collection->counted_cpus) {
        if ((size_t)cpu < source->lanes.count && source->lanes.items[cpu].group.members.count)
            continue;
        bool is_open =
            stream_cover(&collection->stream, CHANNEL_TASKS, &collection->topology.online) == 0 &&
            open_lane(source, cpu) == 0;
        struct cpu_lane absent = {.collection = collection, .group.cpu = cpu};
        cpu_lane_mark(&absent, ledger, CELL_GAP);
        ledger->remarks |= REMARK_CPU_REOPENED;
        ledger->missed_by |= FROM_GROUP;
        if (is_open)
            cpu_group_set_enabled(&source->lanes.items[cpu].group, true);
        opened |= is_open;
    }
    if (opened)
        update(&source->base);
}

static void after_read(struct source *base, struct ledger *ledger)
{
    struct cpu_source *source = (struct cpu_source *)base;
    OPEN_LANES_FOREACH (lane, &source->lanes) {
        if (lane->broken)
            continue;
        cpu_lane_review(lane);
        uint64_t longest_ns = base->collection->interval_ns / 2;
        if (lane->timer_ns > longest_ns)
            cpu_lane_adjust_timer(lane);
    }
    close_broken_lanes(source, ledger);
    open_missing_lanes(source, ledger);
}

static uint64_t patience_ns(const struct source *base)
{
    uint64_t longest_ns = 0;
    OPEN_LANES_FOREACH (lane, &((const struct cpu_source *)base)->lanes)
        longest_ns = u64_max(longest_ns, lane->timer_ns);
    return longest_ns + TIMER_SLACK_NS;
}

/*
 * Tasks outside our pid namespace look like the idle task, and those that the kernel protects leave
 * no records. Only /proc/stat can tell their time from idle time, give or take its steps.
 */
static void add_unseen_time(const struct cpu_source *source, struct ledger *ledger)
{
    const struct collection *collection = source->base.collection;
    CPULIST_FOREACH (cpu, &collection->counted_cpus) {
        struct cell *busy = &ledger_cpu(ledger, cpu)[SLOT_CPU];
        const struct cpu_ticks *ticks = ledger_cpu_ticks(ledger, cpu);
        uint64_t unseen_ns = u64_excess(ticks->busy_ns, busy->value);
        if (source->in_pid_namespace ||
            (ticks->hides_tasks && unseen_ns > 2 * collection->procfs.tick_ns))
            ledger_add(busy, (struct cell){unseen_ns, QUALITY_ESTIMATED});
    }
    if (!source->in_pid_namespace)
        return;
    for (size_t slot = SLOT_FIRST_EVENT; slot < SLOT_LIMIT; slot++)
        ledger->idle[slot] = CELL_GAP;
    ledger->remarks |= REMARK_OUTSIDE_NAMESPACE;
}

static void add_up_cpus(const struct collection *collection, struct ledger *ledger)
{
    CPULIST_FOREACH (cpu, &collection->shown_cpus) {
        struct cell *cells = ledger_cpu(ledger, cpu);
        MEASURES_FOREACH (slot, &collection->measures) {
            const struct measure *measure = &collection->measures.slots[slot];
            if (measure->total_from != FROM_GROUP)
                continue;
            if (event_part_on(&measure->event, cpu))
                ledger_add(&ledger->total[slot], cells[slot]);
            else
                cells[slot] = (struct cell){0, QUALITY_UNSUPPORTED};
        }
    }
}

static bool settle(struct source *base, struct ledger *ledger, bool must)
{
    struct cpu_source *source = (struct cpu_source *)base;
    OPEN_LANES_FOREACH (lane, &source->lanes) {
        if (lane->cut_pending && !must)
            return false;
        if (lane->cut_pending)
            cpu_lane_give_up(lane, ledger);
    }
    base->collection->stream.channels[CHANNEL_TASKS].overflowed = false;
    if (scope_is_machine(&base->collection->scope))
        add_unseen_time(source, ledger);
    add_up_cpus(base->collection, ledger);
    return true;
}

static void on_record(struct source *base, const struct record *record, int cpu)
{
    struct cpu_source *source = (struct cpu_source *)base;
    if ((size_t)cpu < source->lanes.count && source->lanes.items[cpu].group.members.count)
        cpu_lane_on_record(&source->lanes.items[cpu], record);
}

static void close_source(struct source *base)
{
    struct cpu_source *source = (struct cpu_source *)base;
    VEC_FOREACH (lane, &source->lanes)
        cpu_group_close(&lane->group);
    vec_free(&source->lanes);
    free(source);
}

struct source *source_cpu_open(struct collection *collection, int *status)
{
    static const struct source_ops ops = {
        .close = close_source,
        .update = update,
        .set_running = set_running,
        .read = read_lanes,
        .after_read = after_read,
        .patience_ns = patience_ns,
        .settle = settle,
        .on_record = on_record,
    };
    struct cpu_source *source = mem_zeroed(1, sizeof *source);
    source->base = (struct source){&ops, collection};
    source->in_pid_namespace = procfs_in_pid_namespace(&collection->procfs);
    CPULIST_FOREACH (cpu, &collection->counted_cpus) {
        *status = open_lane(source, cpu);
        if (*status < 0 && *status != -ENODEV) {
            close_source(&source->base);
            return NULL;
        }
    }
    return &source->base;
}
