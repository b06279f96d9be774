#include "collect/cpu/attribution.h"

#include "collect/cost.h"

#define SLOW_TIMER_NS (10 * NS_PER_MS)
/*
 * A thousand ticks put a share within 5 points at three standard deviations. Not a round number,
 * so that it does not keep step with periodic work.
 */
#define GOVERNED_TIMER_NS UINT64_C(977000)
#define TIMER_TICKS_PER_INTERVAL 5
#define RESTING_TIMER_NS (3600 * NS_PER_S)
/* Stopping and starting the timer interrupts its CPU too. */
#define FEWEST_TICKS_TO_SAVE 8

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
    uint64_t end_ns;
    bool switched; /* it ends in a switch */
};

uint64_t attribution_timer_ns(const struct context *context, bool governed)
{
    uint64_t wanted_ns = u64_min(governed ? GOVERNED_TIMER_NS : SLOW_TIMER_NS,
                                 context->run->interval_ns / TIMER_TICKS_PER_INTERVAL);
    uint64_t unthrottled_ns = 2 * NS_PER_S / perf_max_sample_rate(context->port.os);
    return u64_max(wanted_ns, unthrottled_ns);
}

void attribution_adjust_timer(struct cpu_attribution *split)
{
    uint64_t timer_ns = attribution_timer_ns(split->context, split->governor.engaged);
    if (timer_ns != split->timer_ns || split->resting)
        cpu_group_set_timer(&split->group, timer_ns);
    split->timer_ns = timer_ns;
    split->resting = false;
}

void attribution_rest_timer(struct cpu_attribution *split)
{
    const struct context *context = split->context;
    if (split->resting || split->governor.engaged ||
        context->run->interval_ns < FEWEST_TICKS_TO_SAVE * split->timer_ns ||
        !(split->idle_at_cut || cpulist_has(&context->run->topology.tickless, split->group.cpu)))
        return;
    cpu_group_set_timer(&split->group, RESTING_TIMER_NS);
    split->resting = split->untimed = true;
}

void attribution_wake_timer(struct cpu_attribution *split)
{
    if (split->resting)
        cpu_group_set_timer(&split->group, split->timer_ns);
    split->resting = false;
}

static void govern(struct cpu_attribution *split, uint64_t clock_ns, uint64_t switches,
                   bool target_switched)
{
    if (split->context->run->exact ||
        !governor_observe(&split->governor, clock_ns, switches, target_switched))
        return;
    cpu_group_sample_switches(&split->group, !split->governor.engaged);
    if (!split->governor.engaged && split->context->run->running)
        cpu_group_restart(&split->group);
    attribution_adjust_timer(split);
}

void attribution_mark(const struct cpu_attribution *split, struct interval *interval,
                      struct cell mark)
{
    const struct event_table *events = &split->context->events;
    struct cell *cells = interval_cpu_counts(interval, split->group.cpu);
    SLOTS_FOREACH (slot, events)
        if (events->slots[slot].rows_from == FROM_CPU_GROUP)
            cell_merge(&cells[slot], mark);
}

static uint64_t added(const struct cpu_attribution *split, const uint64_t *counts, size_t member)
{
    return u64_excess(counts[member], split->group.members.items[member].charged);
}

static void add_counts(const struct cpu_attribution *split, const uint64_t *counts,
                       enum quality quality, struct cell *cells)
{
    for (size_t i = MEMBER_SWITCHES; i < split->group.members.count; i++) {
        size_t slot = split->group.members.items[i].slot;
        if (slot != SLOT_NONE)
            cell_merge(&cells[slot], (struct cell){added(split, counts, i), quality});
    }
}

/* The named task's own switch is certain, and so is a count that has not moved. */
static void add_shared_counts(const struct cpu_attribution *split, const uint64_t *counts,
                              bool switched, struct cell *cells)
{
    for (size_t i = MEMBER_SWITCHES; i < split->group.members.count; i++) {
        size_t slot = split->group.members.items[i].slot;
        uint64_t count = added(split, counts, i);
        if (slot != SLOT_NONE && i == MEMBER_SWITCHES)
            cells[slot].value += switched && count;
        else if (slot != SLOT_NONE && count)
            cell_merge(&cells[slot], (struct cell){count, QUALITY_ESTIMATED});
    }
}

/* Notes what each hardware event saw of the stretch, and marks those that this core lacks. */
static void add_exposure(const struct cpu_attribution *split, struct interval *interval,
                         struct exposure_owner owner, const uint64_t *counts)
{
    const struct cpu_group *group = &split->group;
    uint64_t length_ns = added(split, counts, MEMBER_CLOCK);
    if (owner.row != EXPOSURE_NO_ROW && group->layout.absent && length_ns)
        SLOT_SET_FOREACH (slot, group->layout.absent)
            cell_merge(&interval_row_counts(interval, owner.row)[slot], CELL_GAP);
    if (!split->exposures)
        return;
    for (size_t i = MEMBER_FIRST_EVENT; i < group->members.count; i++) {
        const struct member *member = &group->members.items[i];
        if (!member->hardware || member->slot == SLOT_NONE)
            continue;
        uint64_t seen_ns = u64_min(cpu_group_seen_ns(group, member, counts), length_ns);
        exposure_add(split->exposures, interval, owner, member->slot,
                     (struct exposure){added(split, counts, i), seen_ns, length_ns - seen_ns});
    }
    SLOT_SET_FOREACH (slot, group->layout.too_many | group->layout.crowded)
        exposure_add(split->exposures, interval, owner, slot,
                     (struct exposure){.missed_ns = length_ns});
}

static void note_gap(const struct cpu_attribution *split, struct interval *interval,
                     const struct stretch *stretch)
{
    enum gap gap = stretch->gap;
    if (gap == GAP_WITHHELD) {
        interval_cpu(interval, split->group.cpu)->hides_tasks = true;
        return;
    }
    interval_report_loss(interval, gap == GAP_LOST ? LOSS_RECORDS : LOSS_GOVERNED);
    interval_note_blind_cpu(interval, split->group.cpu, split->record_ns, stretch->end_ns);
    if (!scope_is_machine(&split->context->scope)) {
        attribution_mark(split, interval, CELL_GAP);
        return;
    }
    cell_merge(&interval_cpu_counts(interval, split->group.cpu)[SLOT_CPU], CELL_DOUBT);
    for (size_t slot = SLOT_FIRST_EVENT; slot < interval->width; slot++)
        cell_merge(&interval->idle[slot], CELL_GAP);
}

static void add_to_task(const struct cpu_attribution *split, const struct stretch *stretch,
                        const uint64_t *counts, uint64_t busy_ns, struct cell *cells)
{
    bool doubtful = stretch->gap && busy_ns > split->context->run->interval_ns / VISIBLE_SHARE;
    enum quality quality = doubtful ? QUALITY_ESTIMATED : QUALITY_EXACT;
    cell_merge(&cells[SLOT_CPU], (struct cell){busy_ns, quality});
    if (stretch->gap == GAP_WITHHELD)
        add_shared_counts(split, counts, stretch->switched, cells);
    else
        add_counts(split, counts, quality, cells);
}

static void add_to_interval(const struct cpu_attribution *split, struct interval *interval,
                            const struct stretch *stretch, const uint64_t *counts)
{
    uint64_t from_ns =
        u64_max(split->group.members.items[MEMBER_CLOCK].charged, stretch->busy_from_ns);
    uint64_t busy_ns = stretch->ran == RAN_IDLE ? 0 : u64_excess(counts[MEMBER_CLOCK], from_ns);
    /* A timer names a task that ran, but not the one that made the counts. */
    struct task *task = stretch->gap == GAP_GOVERNED ? NULL : stretch->task;
    struct cell *cpu_cells = interval_cpu_counts(interval, split->group.cpu);
    if (scope_is_machine(&split->context->scope)) {
        cpu_cells[SLOT_CPU].value += busy_ns;
        add_counts(split, counts, QUALITY_EXACT, cpu_cells);
        if (stretch->ran == RAN_IDLE && !stretch->gap)
            add_counts(split, counts, QUALITY_EXACT, interval->idle);
    } else if (task) {
        add_to_task(split, stretch, counts, busy_ns, cpu_cells);
    } else if (stretch->task) {
        cpu_cells[SLOT_CPU].value += busy_ns;
    }
    if (task) {
        add_to_task(split, stretch, counts, busy_ns, interval_task_counts(interval, task));
        interval_row(interval, task)->cpu = split->group.cpu;
    }
    if (task || scope_is_machine(&split->context->scope))
        add_exposure(
            split, interval,
            (struct exposure_owner){task ? interval_row_index(interval, task) : EXPOSURE_NO_ROW,
                                    split->group.cpu, stretch->ran == RAN_IDLE},
            counts);
    if (stretch->gap != GAP_NONE)
        note_gap(split, interval, stretch);
    interval->induced_cpu_ns += COST_OF_COUNTED_SWITCH_NS * added(split, counts, MEMBER_SWITCHES);
}

/* Charges everything up to `counts`. Without an interval, that time is not measured. */
static void charge(struct cpu_attribution *split, struct interval *interval,
                   const struct stretch *stretch, const uint64_t *counts)
{
    if (interval)
        add_to_interval(split, interval, stretch, counts);
    for (size_t i = 0; i < split->group.members.count; i++) {
        struct member *member = &split->group.members.items[i];
        member->charged = u64_max(member->charged, counts[i]);
        member->correction_ns = 0;
    }
}

static void counts_at_cut(const struct cpu_attribution *split, uint64_t counts[PERF_GROUP_LIMIT])
{
    for (size_t i = 0; i < split->group.members.count; i++)
        counts[i] = split->group.members.items[i].at_cut;
}

static void charge_to_cut(struct cpu_attribution *split, struct interval *interval,
                          const struct stretch *stretch)
{
    uint64_t counts[PERF_GROUP_LIMIT] = {0};
    counts_at_cut(split, counts);
    charge(split, interval, stretch, counts);
    split->cut_pending = false;
    split->idle_at_cut = stretch->ran == RAN_IDLE && !stretch->gap;
}

static struct stretch stretch_of(struct cpu_attribution *split, pid_t pid, pid_t tid,
                                 uint64_t cgroup_id, uint64_t time_ns)
{
    struct context *context = split->context;
    if (pid == 0)
        return (struct stretch){.ran = RAN_IDLE};
    struct task *task = registry_resolve(&context->registry, pid, tid, split->group.cpu, time_ns);
    if (!task)
        return (struct stretch){.ran = RAN_UNKNOWN};
    if (cgroup_id && context->labels.cgroups.named_by_samples)
        labels_set_cgroup_id(&context->labels, task, cgroup_id);
    bool wanted = scope_contains(&context->scope, task, time_ns);
    return (struct stretch){.ran = RAN_TASK, .task = wanted ? task : NULL};
}

/* The switch sampler counts the records that it owes, except while the governor has it off. */
static enum gap find_gap(const struct cpu_attribution *split, const uint64_t *counts, bool switched,
                         bool lost)
{
    uint64_t owed = added(split, counts, MEMBER_SWITCH_SAMPLER);
    if (lost && owed > switched)
        return GAP_LOST;
    if (added(split, counts, MEMBER_SWITCHES) > owed)
        return GAP_GOVERNED;
    return owed > switched ? GAP_WITHHELD : GAP_NONE;
}

/* The timer names a running task once a period, so a longer silence was not the named task's. */
static void allow_for_gap(const struct cpu_attribution *split, struct stretch *stretch,
                          const uint64_t *counts)
{
    if (stretch->gap == GAP_LOST)
        *stretch = (struct stretch){.ran = RAN_UNKNOWN, .gap = GAP_LOST};
    else if (stretch->gap != GAP_NONE && !(split->untimed && stretch->gap == GAP_WITHHELD) &&
             added(split, counts, MEMBER_CLOCK) > split->timer_ns + split->timer_ns / 2)
        stretch->busy_from_ns = counts[MEMBER_CLOCK] - split->timer_ns;
}

static void on_sample(struct cpu_attribution *split, const struct record *record)
{
    struct context *context = split->context;
    const struct member *members = split->group.members.items;
    bool switched = record->writer_id != members[MEMBER_TIMER].id;
    struct sample sample;
    uint64_t counts[PERF_GROUP_LIMIT];
    if (!cpu_group_parse(&split->group, record, &sample))
        return;
    cpu_group_match(&split->group, sample.values, sample.value_count, counts);

    struct stretch stretch =
        stretch_of(split, record->pid, record->tid, sample.cgroup_id, record->time_ns);
    stretch.gap = find_gap(split, counts, switched, split->lost);
    allow_for_gap(split, &stretch, counts);
    stretch.end_ns = record->time_ns;
    split->lost = false;
    if (stretch.gap)
        attribution_wake_timer(split);
    split->untimed = split->resting;

    if (split->cut_pending && counts[MEMBER_CLOCK] > members[MEMBER_CLOCK].at_cut)
        charge_to_cut(split, context->run->closing, &stretch);
    stretch.switched = switched;
    struct interval *interval = split->cut_pending ? context->run->closing : context->run->open;
    charge(split, interval, &stretch, counts);
    if (interval)
        interval->induced_cpu_ns +=
            split->governor.extra_ns + (switched ? COST_OF_SWITCH_RECORD_NS : COST_OF_INTERRUPT_NS);

    split->running = !switched          ? RUNNING_SAME_TASK
                     : record->pid == 0 ? RUNNING_NOT_IDLE
                                        : RUNNING_UNKNOWN;
    split->record_ns = record->time_ns;
    split->running_pid = record->pid;
    split->running_tid = record->tid;
    govern(split, counts[MEMBER_CLOCK], counts[MEMBER_SWITCHES],
           switched && stretch.task && stretch.task->chosen);
    if (switched)
        registry_note_switch(&context->registry, split->group.cpu);
}

void attribution_on_record(struct cpu_attribution *split, const struct record *record)
{
    if (record->kind == RECORD_SAMPLE) {
        on_sample(split, record);
    } else if (record->kind == RECORD_LOST) {
        split->lost = true;
    } else if (record->kind == RECORD_THROTTLE) {
        struct interval *interval = context_interval_at(split->context, record->time_ns);
        if (interval) {
            interval_report_loss(interval, LOSS_THROTTLED);
            interval_note_blind_cpu(interval, split->group.cpu, record->time_ns, UINT64_MAX);
            attribution_mark(split, interval, CELL_DOUBT);
        }
        attribution_adjust_timer(split);
    }
}

void attribution_read(struct cpu_attribution *split)
{
    struct member *members = split->group.members.items;
    uint64_t counts[PERF_GROUP_LIMIT];
    uint64_t before_ns = context_now_ns(split->context);
    uint64_t waited_ns = split->read_ns ? before_ns - split->read_ns : 0;
    split->broken = cpu_group_read(&split->group, counts) < 0;
    split->read_ns = context_now_ns(split->context);
    if (split->broken)
        return;
    split->group.anchor = (struct clock_anchor){counts[MEMBER_CLOCK], before_ns, split->read_ns};
    uint64_t counted_ns = u64_excess(counts[MEMBER_CLOCK], members[MEMBER_CLOCK].at_cut);
    split->broken = perf_has_stalled(counted_ns, waited_ns);
    split->cut_pending = true;
    for (size_t i = 0; i < split->group.members.count; i++)
        members[i].at_cut = counts[i];
}

void attribution_review(struct cpu_attribution *split)
{
    const struct member *members = split->group.members.items;
    if (split->governor.engaged)
        govern(split, members[MEMBER_CLOCK].at_cut, members[MEMBER_SWITCHES].at_cut, false);
}

/* If the timer rested and then came late, a task may have run for long without being named. */
static bool hides_a_run(const struct cpu_attribution *split, struct interval *interval,
                        const struct stretch *stretch, uint64_t length_ns)
{
    const struct interval_cpu *ticks = interval_cpu(interval, split->group.cpu);
    if (stretch->gap || stretch->ran == RAN_TASK)
        return false;
    return stretch->ran == RAN_UNKNOWN
               ? length_ns > split->timer_ns
               : ticks->ticks_known &&
                     ticks->busy_ns + length_ns >
                         interval_elapsed_ns(interval) + 3 * split->context->procfs.tick_ns;
}

void attribution_give_up(struct cpu_attribution *split, struct interval *interval, bool overdue)
{
    uint64_t counts[PERF_GROUP_LIMIT] = {0};
    counts_at_cut(split, counts);
    bool lost = split->lost || split->context->stream.channels[CHANNEL_TASKS].overflowed;
    struct stretch stretch = {.ran = RAN_IDLE, .gap = find_gap(split, counts, false, lost)};
    if (stretch.gap != GAP_NONE) {
        allow_for_gap(split, &stretch, counts);
        split->running = RUNNING_UNKNOWN;
    } else if (split->running == RUNNING_SAME_TASK) { /* the timer is late, as on a stolen CPU */
        stretch = stretch_of(split, split->running_pid, split->running_tid, 0, interval->end_ns);
    } else if (split->running == RUNNING_NOT_IDLE) {
        stretch.ran = RAN_UNKNOWN;
    }
    stretch.end_ns = interval->end_ns;
    if (overdue && split->untimed &&
        hides_a_run(split, interval, &stretch, added(split, counts, MEMBER_CLOCK))) {
        stretch.ran = RAN_UNKNOWN;
        interval_report_loss(interval, LOSS_LATE_TIMER);
        interval_note_blind_cpu(interval, split->group.cpu, 0, UINT64_MAX);
    }
    charge_to_cut(split, interval, &stretch);
}
