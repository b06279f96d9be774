#include "collect/counters/counter_set.h"

/* The parts of a hybrid event are read one after another, so their times differ by this much. */
#define PART_SKEW_NS (200 * NS_PER_US)
/* A group that fails this often will not open, as when it is larger than the PMU. */
#define MOST_REPAIRS 3

static void close_group(struct counter_group *group, const struct perf_port *port)
{
    for (size_t i = group->counters.count; i-- > 0;)
        perf_close(port, &group->counters.items[i].fd);
}

static bool takes_a_counter(const struct event *event)
{
    return event->kind == EVENT_HARDWARE || event->kind == EVENT_DEVICE;
}

/* What the members of a group have in common. */
struct group_key {
    size_t slot;
    const struct event *event;
    const struct event_part *part;
};

static bool share_a_group(const struct group_key *a, const struct group_key *b)
{
    if (!takes_a_counter(a->event) || !takes_a_counter(b->event))
        return !takes_a_counter(a->event) && !takes_a_counter(b->event);
    return a->event->group && a->event->group == b->event->group && a->part->pmu == b->part->pmu;
}

static int open_counter(const struct counter_set *set, const struct perf_port *port,
                        struct perf_event_attr attr, int leader_fd)
{
    attr.inherit = set->place.inherit != INHERIT_NONE;
    perf_attr_set_inherit_thread(&attr, set->place.inherit == INHERIT_THREADS);
    if (set->place.in_interrupts)
        perf_attr_set_hits(&attr, PERF_HITS_IN_INTERRUPTS);
    return perf_open(port, &attr, set->place.tid, set->place.cpu, leader_fd);
}

static void add_counter(const struct counter_set *set, const struct perf_port *port,
                        struct counter_group *group, struct perf_event_attr attr, size_t slot)
{
    size_t count = group->counters.count;
    int last_fd = count ? group->counters.items[count - 1].fd : 0;
    attr.disabled = count == 0; /* a member that joins a running group stays silent */
    int fd = last_fd < 0 ? last_fd
                         : open_counter(set, port, attr, count ? group->counters.items[0].fd : -1);
    vec_push(&group->counters, (struct counter){.fd = fd, .slot = slot});
}

/* Intel's top-down shares need its slots event to lead, whether or not that is shown. */
static void add_slots_leader(const struct counter_set *set, const struct perf_port *port,
                             const struct event_table *events, struct group_key *keys,
                             size_t key_count, const struct group_key *first,
                             struct counter_group *group)
{
    struct group_key *found = NULL;
    for (struct group_key *key = keys; key < keys + key_count; key++)
        if (key->event && (key == keys || share_a_group(first, key)) &&
            key->part->slots != SLOTS_UNRELATED && (!found || key->part->slots == SLOTS_LEADER))
            found = key;
    if (!found)
        return;
    struct perf_event_attr attr = counted_event_attr(&events->slots[found->slot], found->part);
    bool shown = found->part->slots == SLOTS_LEADER;
    add_counter(set, port, group, event_slots_attr(&attr), shown ? found->slot : SLOT_LIMIT);
    if (shown)
        found->event = NULL;
}

/* Opens the first key's group, and strikes its members from the keys. */
static int open_group(struct counter_set *set, const struct perf_port *port,
                      const struct event_table *events, struct group_key *keys, size_t key_count,
                      bool enabled)
{
    const struct group_key first = keys[0];
    struct counter_group group = {.partial = cpulist_next(&first.part->cpus, -1) >= 0};
    add_slots_leader(set, port, events, keys, key_count, &first, &group);
    for (size_t i = 0; i < key_count; i++) {
        if (!keys[i].event || (i && !share_a_group(&first, &keys[i])))
            continue;
        add_counter(set, port, &group,
                    counted_event_attr(&events->slots[keys[i].slot], keys[i].part), keys[i].slot);
        keys[i].event = NULL;
    }
    int status = 0;
    VEC_FOREACH (counter, &group.counters)
        status = counter->fd < 0 ? counter->fd : status;
    if (status == 0 && enabled && group.counters.count)
        status = perf_set_enabled(port, group.counters.items[0].fd, true);
    if (status < 0)
        close_group(&group, port);
    vec_push(&set->groups, group);
    return status;
}

int counter_set_add(struct counter_set *set, const struct perf_port *port,
                    const struct event_table *events, const slot_list *slots, bool enabled)
{
    VEC(struct group_key) keys = {0};
    VEC_FOREACH (slot, slots) {
        const struct event *event = &events->slots[*slot].event;
        VEC_FOREACH (part, &event->parts)
            if (set->place.cpu < 0 || event_part_runs_on(part, set->place.cpu))
                vec_push(&keys, (struct group_key){*slot, event, part});
    }
    int first_failure = 0;
    for (size_t i = 0; i < keys.count; i++) {
        int status = keys.items[i].event
                         ? open_group(set, port, events, keys.items + i, keys.count - i, enabled)
                         : 0;
        first_failure = first_failure ? first_failure : status;
    }
    vec_free(&keys);
    return first_failure;
}

void counter_set_prune(struct counter_set *set, const struct perf_port *port,
                       const struct event_table *events)
{
    /* Closing one member would break up a group that children have inherited. */
    for (size_t i = set->groups.count; i-- > 0;) {
        struct counter_group *group = &set->groups.items[i];
        bool wanted = false;
        VEC_FOREACH (counter, &group->counters) {
            if (counter->slot < SLOT_LIMIT && !events->slots[counter->slot].used)
                counter->slot = SLOT_LIMIT;
            wanted |= counter->slot < SLOT_LIMIT;
        }
        if (wanted)
            continue;
        close_group(group, port);
        vec_free(&group->counters);
        vec_remove_unordered(&set->groups, i);
    }
}

static bool has_failed(const struct counter_group *group)
{
    return group->counters.items[0].fd < 0;
}

bool counter_set_needs_repair(const struct counter_set *set)
{
    VEC_FOREACH (group, &set->groups)
        if (has_failed(group))
            return set->repairs < MOST_REPAIRS;
    return false;
}

static bool holds_any(const struct counter_group *group, const bool slots[SLOT_LIMIT + 1])
{
    VEC_FOREACH (counter, &group->counters)
        if (counter->slot < SLOT_LIMIT && slots[counter->slot])
            return true;
    return false;
}

void counter_set_repair(struct counter_set *set, const struct perf_port *port,
                        const struct event_table *events)
{
    bool failed[SLOT_LIMIT + 1] = {0};
    if (!counter_set_needs_repair(set))
        return;
    set->repairs++;
    VEC_FOREACH (group, &set->groups)
        VEC_FOREACH (counter, &group->counters)
            failed[counter->slot] |= has_failed(group);
    for (size_t i = set->groups.count; i-- > 0;) { /* an event's other parts go with it */
        if (!holds_any(&set->groups.items[i], failed))
            continue;
        close_group(&set->groups.items[i], port);
        vec_free(&set->groups.items[i].counters);
        vec_remove_unordered(&set->groups, i);
    }
    slot_list slots = {0};
    SLOTS_FOREACH (slot, events)
        if (failed[slot])
            vec_push(&slots, slot);
    counter_set_add(set, port, events, &slots, true);
    vec_free(&slots);
}

void counter_set_close(struct counter_set *set, const struct perf_port *port)
{
    VEC_FOREACH (group, &set->groups) {
        close_group(group, port);
        vec_free(&group->counters);
    }
    vec_free(&set->groups);
}

void counter_set_enable(struct counter_set *set, const struct perf_port *port, bool enabled)
{
    VEC_FOREACH (group, &set->groups)
        if (group->counters.items[0].fd >= 0 &&
            perf_set_enabled(port, group->counters.items[0].fd, enabled) < 0)
            close_group(group, port); /* or it would read a false 0 */
}

/* Never negative: a counter that steps back keeps its highest reading as the baseline. */
static uint64_t advance(uint64_t *baseline, uint64_t now)
{
    uint64_t delta = u64_excess(now, *baseline);
    *baseline += delta;
    return delta;
}

static void read_group(const struct counter_set *set, struct counter_group *group,
                       const struct perf_port *port, const struct event_table *events,
                       struct counter_reading *reading)
{
    struct perf_group_reading now;
    int leader_fd = group->counters.items[0].fd;
    bool valid = leader_fd >= 0 && perf_read_group(port, leader_fd, &now) == 0 &&
                 now.member_count == group->counters.count;
    uint64_t enabled_ns = valid ? advance(&group->enabled_ns, now.enabled_ns) : 0;
    uint64_t running_ns = valid ? advance(&group->running_ns, now.running_ns) : 0;
    bool on_cpu = set->place.tid < 0;
    bool covers_interval = valid && !group->unread;
    group->unread = !valid;
    reading->active |= enabled_ns > 0;
    for (size_t i = 0; i < group->counters.count; i++) {
        struct counter *counter = &group->counters.items[i];
        size_t slot = counter->slot;
        if (slot == SLOT_LIMIT)
            continue;
        const struct event *event = &events->slots[slot].event;
        struct cell cell = CELL_GAP;
        if (valid && (enabled_ns || !on_cpu)) { /* a CPU's clock stops only when it goes offline */
            uint64_t count = now.values[i].count;
            cell = (struct cell){event->level ? count : advance(&counter->count, count), 0};
        }
        /* The msr driver gives -1 for a sensor that has no reading. */
        if (!covers_interval || (event->level && cell.value == UINT64_MAX))
            cell = CELL_GAP;
        reading->present[slot] = true;
        reading->active |= cell.value > 0 || (!covers_interval && !takes_a_counter(event));
        if (!takes_a_counter(event) || event->level || !quality_has_value(cell.quality)) {
            cell_merge(&reading->cells[slot], cell);
        } else if (group->partial && !on_cpu) { /* scaled once the other core types are in */
            cell_merge(&reading->cells[slot], cell);
            reading->enabled_ns[slot] = u64_max(reading->enabled_ns[slot], enabled_ns);
            reading->running_ns[slot] += running_ns;
        } else {
            cell_merge(&reading->cells[slot],
                       cell_scale_if_seen(cell.value, enabled_ns, running_ns));
            reading->enabled_ns[slot] += enabled_ns;
            reading->running_ns[slot] += u64_min(running_ns, enabled_ns);
        }
    }
}

/* A task's part for one core type waits while the task is on another: that is no multiplexing. */
static void join_core_types(const struct event *event, struct counter_reading *reading, size_t slot)
{
    struct cell *cell = &reading->cells[slot];
    uint64_t enabled_ns = reading->enabled_ns[slot];
    uint64_t *running_ns = &reading->running_ns[slot];
    if (*running_ns && *running_ns + PART_SKEW_NS >= enabled_ns)
        *running_ns = enabled_ns;
    if (*running_ns == enabled_ns || !quality_has_value(cell->quality))
        return;
    if (!event->some_cores)
        *cell = cell_scale_if_seen(cell->value, enabled_ns, *running_ns);
    else /* away on other cores or multiplexed out: the times cannot tell */
        cell_merge(cell, CELL_GAP);
}

void counter_set_read(struct counter_set *set, const struct perf_port *port,
                      const struct event_table *events, struct counter_reading *reading)
{
    reading->active = false;
    for (size_t slot = 0; slot < events->width; slot++) {
        reading->cells[slot] = (struct cell){0};
        reading->enabled_ns[slot] = reading->running_ns[slot] = 0;
        reading->present[slot] = false;
    }
    VEC_FOREACH (group, &set->groups)
        read_group(set, group, port, events, reading);
    SLOTS_FOREACH (slot, events) {
        const struct event *event = &events->slots[slot].event;
        if (set->place.tid >= 0 && reading->enabled_ns[slot] &&
            cpulist_next(&event->parts.items[0].cpus, -1) >= 0)
            join_core_types(event, reading, slot);
    }
}

bool counter_set_read_cpu(struct counter_set *set, const struct context *context,
                          const struct interval *interval, struct counter_reading *reading)
{
    uint64_t before_ns = set->groups.count ? set->groups.items[0].enabled_ns : 0;
    uint64_t started_ns = interval->start_ns + interval->start_error_ns;
    uint64_t waited_ns = before_ns ? u64_excess(context_now_ns(context), started_ns) : 0;
    counter_set_read(set, &context->port, &context->events, reading);
    return waited_ns && perf_has_stalled(set->groups.items[0].enabled_ns - before_ns, waited_ns);
}

void counter_reading_add(const struct counter_reading *reading, struct interval *interval,
                         struct cell *cells)
{
    for (size_t slot = 0; slot < interval->width; slot++) {
        cell_merge(&cells[slot], reading->cells[slot]);
        interval->enabled_ns[slot] += reading->enabled_ns[slot];
        interval->running_ns[slot] += reading->running_ns[slot];
    }
}
