#include "collect/cpu_lane.h"

#include "collect/cost.h"

#define SLOW_TIMER_NS (10 * NS_PER_MS)
/*
 * A thousand ticks put a share within 5 points at three standard deviations. Not a round number,
 * so that it does not keep step with periodic work.
 */
#define GOVERNED_TIMER_NS UINT64_C(977000)
#define TIMER_TICKS_PER_INTERVAL 5

/* Doubtful CPU time below this share of an interval cannot show in a percentage. */
#define VISIBLE_SHARE 1000

/* Why switches in a stretch have no record, so that others than the named task ran too. */
enum gap {
    GAP_NONE,
    GAP_GOVERNED,
    GAP_LOST,
    GAP_WITHHELD, /* some kernels write no samples of protected tasks */
};

/* Who ran between two records, and how sure that is. */
struct stretch {
    enum {
        RAN_TASK,
        RAN_IDLE,
        RAN_UNKNOWN
    } ran;
    struct task *task;     /* NULL also for a task outside the target */
    uint64_t busy_from_ns; /* on the group's clock; the CPU was idle before */
    enum gap gap;
    bool switched; /* it ends in a switch */
};

uint64_t cpu_lane_timer_ns(const struct collection *collection, bool governed)
{
    uint64_t wanted_ns = u64_min(governed ? GOVERNED_TIMER_NS : SLOW_TIMER_NS,
                                 collection->interval_ns / TIMER_TICKS_PER_INTERVAL);
    uint64_t unthrottled_ns = 2 * NS_PER_S / perf_max_sample_rate(collection->port.os);
    return u64_max(wanted_ns, unthrottled_ns);
}

void cpu_lane_adjust_timer(struct cpu_lane *lane)
{
    uint64_t timer_ns = cpu_lane_timer_ns(lane->collection, lane->governor.engaged);
    if (timer_ns != lane->timer_ns)
        cpu_group_set_timer(&lane->group, timer_ns);
    lane->timer_ns = timer_ns;
}

static void govern(struct cpu_lane *lane, uint64_t clock_ns, uint64_t switches,
                   bool target_switched)
{
    if (lane->collection->exact ||
        !governor_observe(&lane->governor, clock_ns, switches, target_switched))
        return;
    cpu_group_sample_switches(&lane->group, !lane->governor.engaged);
    if (!lane->governor.engaged && lane->collection->running)
        cpu_group_restart(&lane->group);
    cpu_lane_adjust_timer(lane);
}

void cpu_lane_mark(const struct cpu_lane *lane, struct ledger *ledger, struct cell mark)
{
    const struct measures *measures = &lane->collection->measures;
    struct cell *cells = ledger_cpu(ledger, lane->group.cpu);
    MEASURES_FOREACH (slot, measures)
        if (measures->slots[slot].total_from == FROM_GROUP)
            ledger_add(&cells[slot], mark);
}

static uint64_t added(const struct cpu_lane *lane, const uint64_t *counts, size_t member)
{
    return u64_excess(counts[member], lane->group.members.items[member].charged);
}

static void add_counts(const struct cpu_lane *lane, const uint64_t *counts, enum quality quality,
                       struct cell *cells)
{
    for (size_t i = MEMBER_SWITCHES; i < lane->group.members.count; i++) {
        size_t slot = lane->group.members.items[i].slot;
        if (slot != SLOT_NONE)
            ledger_add(&cells[slot], (struct cell){added(lane, counts, i), quality});
    }
}

/* The named task's own switch is certain, and so is a count that has not moved. */
static void add_shared_counts(const struct cpu_lane *lane, const uint64_t *counts, bool switched,
                              struct cell *cells)
{
    for (size_t i = MEMBER_SWITCHES; i < lane->group.members.count; i++) {
        size_t slot = lane->group.members.items[i].slot;
        uint64_t count = added(lane, counts, i);
        if (slot != SLOT_NONE && i == MEMBER_SWITCHES)
            cells[slot].value += switched && count;
        else if (slot != SLOT_NONE && count)
            ledger_add(&cells[slot], (struct cell){count, QUALITY_ESTIMATED});
    }
}

static void note_gap(const struct cpu_lane *lane, struct ledger *ledger, enum gap gap)
{
    if (gap == GAP_WITHHELD) {
        ledger_cpu_ticks(ledger, lane->group.cpu)->hides_tasks = true;
        return;
    }
    ledger->remarks |= gap == GAP_LOST ? REMARK_LOST : REMARK_GOVERNED;
    if (gap == GAP_LOST)
        ledger->missed_by |= FROM_GROUP;
    if (scope_is_machine(&lane->collection->scope))
        ledger_add(&ledger_cpu(ledger, lane->group.cpu)[SLOT_CPU], CELL_DOUBT);
    else
        cpu_lane_mark(lane, ledger, CELL_DOUBT);
}

static void add_to_task(const struct cpu_lane *lane, const struct stretch *stretch,
                        const uint64_t *counts, uint64_t busy_ns, struct cell *cells)
{
    bool doubtful = stretch->gap == GAP_WITHHELD
                        ? busy_ns > lane->collection->interval_ns / VISIBLE_SHARE
                        : stretch->gap != GAP_NONE;
    enum quality quality = doubtful ? QUALITY_ESTIMATED : QUALITY_EXACT;
    ledger_add(&cells[SLOT_CPU], (struct cell){busy_ns, quality});
    if (stretch->gap == GAP_WITHHELD)
        add_shared_counts(lane, counts, stretch->switched, cells);
    else
        add_counts(lane, counts, quality, cells);
}

static void add_to_ledger(const struct cpu_lane *lane, struct ledger *ledger,
                          const struct stretch *stretch, const uint64_t *counts)
{
    uint64_t from_ns =
        u64_max(lane->group.members.items[MEMBER_CLOCK].charged, stretch->busy_from_ns);
    uint64_t busy_ns = stretch->ran == RAN_IDLE ? 0 : u64_excess(counts[MEMBER_CLOCK], from_ns);
    struct cell *cpu_cells = ledger_cpu(ledger, lane->group.cpu);
    if (scope_is_machine(&lane->collection->scope)) {
        cpu_cells[SLOT_CPU].value += busy_ns;
        add_counts(lane, counts, QUALITY_EXACT, cpu_cells);
        if (stretch->ran == RAN_IDLE && stretch->gap != GAP_WITHHELD)
            add_counts(lane, counts, stretch->gap ? QUALITY_ESTIMATED : QUALITY_EXACT,
                       ledger->idle);
    } else if (stretch->task) {
        add_to_task(lane, stretch, counts, busy_ns, cpu_cells);
    }
    if (stretch->task)
        add_to_task(lane, stretch, counts, busy_ns, ledger_task(ledger, stretch->task));
    if (stretch->gap != GAP_NONE)
        note_gap(lane, ledger, stretch->gap);
    ledger->induced_cpu_ns += COST_OF_COUNTED_SWITCH_NS * added(lane, counts, MEMBER_SWITCHES);
}

/* Charges everything up to `counts`. Without a ledger, that time is not measured. */
static void charge(struct cpu_lane *lane, struct ledger *ledger, const struct stretch *stretch,
                   const uint64_t *counts)
{
    if (ledger)
        add_to_ledger(lane, ledger, stretch, counts);
    for (size_t i = 0; i < lane->group.members.count; i++) {
        struct member *member = &lane->group.members.items[i];
        member->charged = u64_max(member->charged, counts[i]);
    }
}

static void counts_at_cut(const struct cpu_lane *lane, uint64_t counts[PERF_GROUP_LIMIT])
{
    for (size_t i = 0; i < lane->group.members.count; i++)
        counts[i] = lane->group.members.items[i].at_cut;
}

static void charge_to_cut(struct cpu_lane *lane, struct ledger *ledger,
                          const struct stretch *stretch)
{
    uint64_t counts[PERF_GROUP_LIMIT] = {0};
    counts_at_cut(lane, counts);
    charge(lane, ledger, stretch, counts);
    lane->cut_pending = false;
}

static struct stretch stretch_of(struct cpu_lane *lane, pid_t pid, pid_t tid, uint64_t cgroup_id,
                                 uint64_t time_ns)
{
    struct collection *collection = lane->collection;
    if (pid == 0)
        return (struct stretch){.ran = RAN_IDLE};
    struct task *task = registry_resolve(&collection->registry, pid, tid, lane->group.cpu, time_ns);
    if (!task)
        return (struct stretch){.ran = RAN_UNKNOWN};
    if (cgroup_id)
        identity_set_cgroup_id(&collection->identity, task, cgroup_id);
    bool wanted = scope_contains(&collection->scope, task, time_ns);
    return (struct stretch){.ran = RAN_TASK, .task = wanted ? task : NULL};
}

/* The switch sampler counts the records that it owes, except while the governor has it off. */
static enum gap find_gap(const struct cpu_lane *lane, const uint64_t *counts, bool switched,
                         bool lost)
{
    uint64_t owed = added(lane, counts, MEMBER_SWITCH_SAMPLER);
    if (lost && owed > switched)
        return GAP_LOST;
    if (added(lane, counts, MEMBER_SWITCHES) > owed)
        return GAP_GOVERNED;
    return owed > switched ? GAP_WITHHELD : GAP_NONE;
}

/* The timer names a running task once a period, so a longer silence was not the named task's. */
static void allow_for_gap(const struct cpu_lane *lane, struct stretch *stretch,
                          const uint64_t *counts)
{
    if (stretch->gap == GAP_LOST)
        *stretch = (struct stretch){.ran = RAN_UNKNOWN, .gap = GAP_LOST};
    else if (stretch->gap != GAP_NONE &&
             added(lane, counts, MEMBER_CLOCK) > lane->timer_ns + lane->timer_ns / 2)
        stretch->busy_from_ns = counts[MEMBER_CLOCK] - lane->timer_ns;
}

static void on_sample(struct cpu_lane *lane, const struct record *record)
{
    struct collection *collection = lane->collection;
    const struct member *members = lane->group.members.items;
    bool switched = record->writer_id == members[MEMBER_SWITCH_SAMPLER].id;
    struct sample sample;
    uint64_t counts[PERF_GROUP_LIMIT];
    if ((!switched && record->writer_id != members[MEMBER_TIMER].id) ||
        !record_parse_sample(record, &lane->group.sampler_attr, &sample))
        return;
    cpu_group_match(&lane->group, sample.values, sample.value_count, counts);

    struct stretch stretch =
        stretch_of(lane, record->pid, record->tid, sample.cgroup_id, record->time_ns);
    stretch.gap = find_gap(lane, counts, switched, lane->lost);
    allow_for_gap(lane, &stretch, counts);
    lane->lost = false;

    if (lane->cut_pending && counts[MEMBER_CLOCK] > members[MEMBER_CLOCK].at_cut)
        charge_to_cut(lane, collection->closing, &stretch);
    stretch.switched = switched;
    struct ledger *ledger = lane->cut_pending ? collection->closing : collection->open;
    charge(lane, ledger, &stretch, counts);
    if (ledger)
        ledger->induced_cpu_ns += switched ? COST_OF_SWITCH_RECORD_NS : COST_OF_INTERRUPT_NS;

    lane->running = !switched          ? RUNNING_SAME_TASK
                    : record->pid == 0 ? RUNNING_NOT_IDLE
                                       : RUNNING_UNKNOWN;
    lane->running_pid = record->pid;
    lane->running_tid = record->tid;
    govern(lane, counts[MEMBER_CLOCK], counts[MEMBER_SWITCHES],
           switched && stretch.task && stretch.task->chosen);
    if (switched)
        registry_note_switch(&collection->registry, lane->group.cpu);
}

void cpu_lane_on_record(struct cpu_lane *lane, const struct record *record)
{
    if (record->kind == RECORD_SAMPLE) {
        on_sample(lane, record);
    } else if (record->kind == RECORD_LOST) {
        lane->lost = true;
    } else {
        struct ledger *ledger = collection_ledger_at(lane->collection, record->time_ns);
        if (ledger) {
            ledger->remarks |= REMARK_THROTTLED;
            ledger->missed_by |= FROM_GROUP;
            cpu_lane_mark(lane, ledger, CELL_DOUBT);
        }
        cpu_lane_adjust_timer(lane);
    }
}

void cpu_lane_read(struct cpu_lane *lane)
{
    struct member *members = lane->group.members.items;
    uint64_t counts[PERF_GROUP_LIMIT];
    uint64_t waited_ns = lane->read_ns ? collection_now_ns(lane->collection) - lane->read_ns : 0;
    lane->broken = cpu_group_read(&lane->group, counts) < 0;
    lane->read_ns = collection_now_ns(lane->collection);
    if (lane->broken)
        return;
    uint64_t counted_ns = u64_excess(counts[MEMBER_CLOCK], members[MEMBER_CLOCK].at_cut);
    lane->broken = perf_has_stalled(counted_ns, waited_ns);
    lane->cut_pending = true;
    for (size_t i = 0; i < lane->group.members.count; i++)
        members[i].at_cut = counts[i];
}

void cpu_lane_review(struct cpu_lane *lane)
{
    const struct member *members = lane->group.members.items;
    if (lane->governor.engaged)
        govern(lane, members[MEMBER_CLOCK].at_cut, members[MEMBER_SWITCHES].at_cut, false);
}

void cpu_lane_give_up(struct cpu_lane *lane, struct ledger *ledger)
{
    uint64_t counts[PERF_GROUP_LIMIT] = {0};
    counts_at_cut(lane, counts);
    bool lost = lane->lost || lane->collection->stream.channels[CHANNEL_TASKS].overflowed;
    struct stretch stretch = {.ran = RAN_IDLE, .gap = find_gap(lane, counts, false, lost)};
    if (stretch.gap != GAP_NONE) {
        allow_for_gap(lane, &stretch, counts);
        lane->running = RUNNING_UNKNOWN;
    } else if (lane->running == RUNNING_SAME_TASK) { /* the timer is late, as on a stolen CPU */
        stretch = stretch_of(lane, lane->running_pid, lane->running_tid, 0, ledger->end_ns);
    } else if (lane->running == RUNNING_NOT_IDLE) {
        stretch.ran = RAN_UNKNOWN;
    }
    charge_to_cut(lane, ledger, &stretch);
}
