#include "collect/cpu/source.h"

#include <errno.h>

#include "base/mem.h"
#include "collect/cost.h"
#include "collect/cpu/members.h"
#include "collect/cpu/turns.h"
#include "os/processor.h"

/* How much later than its period a timer's record may arrive. */
#define TIMER_SLACK_NS (2 * NS_PER_MS)
/* How long to wait before asking again for counters that others hold. */
#define FIRST_RETRY_NS NS_PER_S
#define LONGEST_RETRY_NS (16 * NS_PER_S)

struct cpu_source {
    struct source base;
    attribution_list cpus;
    bool in_pid_namespace;
    uint64_t woken_ns; /* when the timers were last started for a read */

    slot_set hardware;           /* what the groups were laid out for, */
    uint32_t groups[SLOT_LIMIT]; /* and each one's {group} */
    uint64_t counter_read_ns;
    struct turns turns;
    struct exposure_pair exposures;
    uint64_t retry_at_ns, retry_after_ns; /* 0 unless others hold counters that we want */
};

static int open_cpu(struct cpu_source *source, int cpu)
{
    struct context *context = source->base.context;
    vec_extend_zeroed(&source->cpus, (size_t)cpu + 1);
    struct cpu_attribution *split = &source->cpus.items[cpu];
    *split = (struct cpu_attribution){
        .context = context, .group.cpu = cpu, .timer_ns = attribution_timer_ns(context, false)};
    return cpu_members_open(split);
}

static void offer(struct source *base, struct counted_event *counted)
{
    struct context *context = base->context;
    if (counted->event.kind == EVENT_DEVICE)
        return;
    int status = counted->event.role == ROLE_CPU_TIME ? 0 : context_probe(context, counted, true);
    if (status < 0) {
        context_refuse(context, counted, status, ACCESS_CPU_WIDE);
        return;
    }
    counted->rows_from = FROM_CPU_GROUP;
    counted->total_from = scope_is_machine(&context->scope) ? FROM_CPU_GROUP : FROM_ROWS;
}

/* A counter is read in tens of ns, unless a hypervisor traps it. Arm cannot tell us that. */
static uint64_t time_counter_read(const struct os *os)
{
    struct processor processor = processor_identify(os);
    bool bare =
        !processor.guest && (processor.vendor == VENDOR_INTEL || processor.vendor == VENDOR_AMD);
    return bare ? COST_OF_HARDWARE_READ_NS
                : u64_max(perf_probe_counter(os).read_ns, COST_OF_HARDWARE_READ_NS);
}

/* Brings all that depends on the groups' layouts in line with them. */
static void follow_layouts(struct cpu_source *source)
{
    struct context *context = source->base.context;
    if (source->hardware && !source->counter_read_ns)
        source->counter_read_ns = time_counter_read(context->port.os);
    bool partial = false;
    OPEN_CPUS_FOREACH (split, &source->cpus) {
        const struct layout *layout = &split->group.layout;
        partial |= layout->turn_count || layout->crowded || layout->too_many || split->exposures;
        split->governor.budget = context->run->budget;
        split->governor.extra_ns =
            source->counter_read_ns * cpu_group_counters_in_use(&split->group);
    }
    VEC_FOREACH (split, &source->cpus)
        split->exposures = partial ? &source->exposures : NULL;
    turns_update(&source->turns, context, &source->cpus);
    bool crowded = cpu_members_explain(context, &source->cpus);
    uint64_t wait_ns =
        u64_min(u64_max(2 * source->retry_after_ns, FIRST_RETRY_NS), LONGEST_RETRY_NS);
    source->retry_after_ns = crowded ? wait_ns : 0;
    source->retry_at_ns = crowded ? context_now_ns(context) + wait_ns : 0;
}

static void replan(struct cpu_source *source)
{
    source->turns.next_ns = UINT64_MAX; /* a turn would restart a group that is being replaced */
    cpu_members_update(source->base.context, &source->cpus, true);
    follow_layouts(source);
}

static void update(struct source *base)
{
    struct cpu_source *source = (struct cpu_source *)base;
    const struct event_table *events = &base->context->events;
    slot_set hardware = layout_hardware_slots(events);
    bool changed = hardware != source->hardware;
    SLOT_SET_FOREACH (slot, hardware) {
        changed |= source->groups[slot] != events->slots[slot].event.group;
        source->groups[slot] = events->slots[slot].event.group;
    }
    source->hardware = hardware;
    if (changed)
        replan(source);
    else
        cpu_members_update(base->context, &source->cpus, false);
}

static void tidy(struct source *base, const struct interval *interval, const struct frame *frame)
{
    struct cpu_source *source = (struct cpu_source *)base;
    (void)interval, (void)frame;
    if (source->retry_at_ns && context_now_ns(base->context) >= source->retry_at_ns)
        replan(source);
}

static void on_drained(struct source *base)
{
    struct cpu_source *source = (struct cpu_source *)base;
    turns_take_if_due(&source->turns, base->context, &source->cpus);
}

static void set_running(struct source *base)
{
    OPEN_CPUS_FOREACH (split, &((struct cpu_source *)base)->cpus) {
        cpu_group_set_enabled(&split->group, base->context->run->running);
        split->read_ns = 0;
        split->running = RUNNING_UNKNOWN;
    }
    turns_update(&((struct cpu_source *)base)->turns, base->context,
                 &((struct cpu_source *)base)->cpus);
}

static void read_cpus(struct source *base, struct interval *interval)
{
    (void)interval;
    OPEN_CPUS_FOREACH (split, &((struct cpu_source *)base)->cpus)
        attribution_read(split);
}

static void close_broken_cpus(struct cpu_source *source, struct interval *interval)
{
    OPEN_CPUS_FOREACH (split, &source->cpus) {
        if (!split->broken)
            continue;
        if (split->cut_pending)
            attribution_give_up(split, interval, false);
        cpu_group_close(&split->group);
    }
}

static void open_missing_cpus(struct cpu_source *source, struct interval *interval)
{
    struct context *context = source->base.context;
    bool opened = false;
    CPULIST_FOREACH (cpu, &context->run->counted_cpus) {
        if ((size_t)cpu < source->cpus.count && source->cpus.items[cpu].group.members.count)
            continue;
        bool is_open =
            stream_cover(&context->stream, CHANNEL_TASKS, &context->run->topology.online) == 0 &&
            open_cpu(source, cpu) == 0;
        struct cpu_attribution absent = {.context = context, .group.cpu = cpu};
        attribution_mark(&absent, interval, CELL_GAP);
        interval_report_loss(interval, LOSS_CPU_REOPENED);
        interval_note_blind_cpu(interval, cpu, 0, UINT64_MAX);
        if (is_open)
            cpu_group_set_enabled(&source->cpus.items[cpu].group, true);
        opened |= is_open;
    }
    if (opened)
        follow_layouts(source);
}

static void after_read(struct source *base, struct interval *interval)
{
    struct cpu_source *source = (struct cpu_source *)base;
    OPEN_CPUS_FOREACH (split, &source->cpus) {
        if (split->broken)
            continue;
        attribution_review(split);
        if (split->cut_pending)
            attribution_wake_timer(split);
        uint64_t longest_ns = base->context->run->interval_ns / 2;
        if (split->timer_ns > longest_ns)
            attribution_adjust_timer(split);
    }
    source->woken_ns = context_now_ns(base->context);
    close_broken_cpus(source, interval);
    open_missing_cpus(source, interval);
}

static uint64_t patience_ns(const struct cpu_source *source)
{
    uint64_t longest_ns = 0;
    OPEN_CPUS_FOREACH (split, &source->cpus)
        longest_ns = u64_max(longest_ns, split->timer_ns);
    return longest_ns + TIMER_SLACK_NS;
}

/*
 * Tasks outside our pid namespace look like the idle task, and those that the kernel protects leave
 * no records. Only /proc/stat can tell their time from idle time, give or take its steps.
 */
static void add_unseen_time(const struct cpu_source *source, struct interval *interval)
{
    const struct context *context = source->base.context;
    CPULIST_FOREACH (cpu, &context->run->counted_cpus) {
        struct cell *busy = &interval_cpu_counts(interval, cpu)[SLOT_CPU];
        const struct interval_cpu *ticks = interval_cpu(interval, cpu);
        uint64_t unseen_ns = u64_excess(ticks->busy_ns, busy->value + ticks->unrecorded_ns);
        if (source->in_pid_namespace ||
            (ticks->hides_tasks && unseen_ns > 2 * context->procfs.tick_ns))
            cell_merge(busy, (struct cell){unseen_ns, QUALITY_ESTIMATED});
    }
    if (!source->in_pid_namespace)
        return;
    for (size_t slot = SLOT_FIRST_EVENT; slot < SLOT_LIMIT; slot++)
        interval->idle[slot] = CELL_GAP;
    interval_report_loss(interval, LOSS_OUTSIDE_NAMESPACE);
}

static void add_up_cpus(const struct context *context, struct interval *interval)
{
    CPULIST_FOREACH (cpu, &context->run->shown_cpus) {
        struct cell *cells = interval_cpu_counts(interval, cpu);
        SLOTS_FOREACH (slot, &context->events) {
            const struct counted_event *counted = &context->events.slots[slot];
            if (counted->rows_from != FROM_CPU_GROUP)
                continue;
            if (!event_part_on(&counted->event, cpu))
                cells[slot] = (struct cell){0, QUALITY_UNSUPPORTED};
            else if (counted->total_from == FROM_CPU_GROUP)
                cell_merge(&interval->total[slot], cells[slot]);
            else /* what the CPU missed of the target is missing from the sum of the rows */
                cell_merge(&interval->total[slot], (struct cell){0, cells[slot].quality});
        }
    }
}

static uint64_t settle(struct source *base, struct interval *interval, bool hurry)
{
    struct cpu_source *source = (struct cpu_source *)base;
    struct context *context = base->context;
    uint64_t until_ns = source->woken_ns + patience_ns(source);
    /* With none of the target left, it does not matter who ran across the read. */
    bool waits = !hurry && context_now_ns(context) < until_ns && !scope_has_ended(&context->scope);
    OPEN_CPUS_FOREACH (split, &source->cpus) {
        if (split->cut_pending && waits)
            return until_ns;
        if (split->cut_pending)
            attribution_give_up(split, interval,
                                !interval->baseline && !scope_has_ended(&context->scope));
    }
    OPEN_CPUS_FOREACH (split, &source->cpus)
        attribution_rest_timer(split);
    context->stream.channels[CHANNEL_TASKS].overflowed = false;
    exposure_apply(&source->exposures, interval);
    return SOURCE_SETTLED;
}

static bool may_have_run_unseen(const struct interval *interval, const struct interval_row *row,
                                const struct task *task)
{
    struct cell migrations = row->usage.of[USAGE_MIGRATIONS];
    bool stayed = row->cpu >= 0 && row->usage_read && migrations.quality == QUALITY_EXACT &&
                  !migrations.value;
    for (size_t i = 0; i < interval->cpus.count; i++) {
        const struct interval_cpu *cpu = &interval->cpus.items[i];
        if (cpu->blind && (!stayed || (size_t)row->cpu == i) &&
            task->born_ns < cpu->blind_until_ns &&
            (!task->ended_ns || task->ended_ns > cpu->blind_from_ns))
            return true;
    }
    return false;
}

/* How far the row's counters can be trusted, judged by the share of its CPU time that they saw. */
static struct cell coverage_of(const struct context *context, struct interval *interval,
                               size_t index)
{
    const struct interval_row *row = &interval->rows.items[index];
    const struct task *task = interval->tasks.items[index];
    struct cell account = row->usage.of[USAGE_CPU_NS];
    uint64_t seen_ns = interval_row_counts(interval, index)[SLOT_CPU].value;
    if (may_have_run_unseen(interval, row, task))
        return row->usage_read && seen_ns >= account.value / 2 ? CELL_DOUBT : CELL_GAP;
    if (row->cpu < 0)
        return (struct cell){0};
    struct interval_cpu *cpu = interval_cpu(interval, row->cpu);
    cpu->unrecorded_ns += u64_excess(account.value, seen_ns);
    /* One that first ran between the read and the /proc scan is in the next interval's records. */
    bool withheld = cpu->hides_tasks && account.value && !seen_ns &&
                    !(context->run->open && interval_has_task(context->run->open, task));
    return withheld ? CELL_GAP : (struct cell){0};
}

static void qualify(struct source *base, struct interval *interval)
{
    const struct context *context = base->context;
    for (size_t i = 0; i < interval->tasks.count; i++) {
        struct cell mark = coverage_of(context, interval, i);
        struct cell *cells = interval_row_counts(interval, i);
        SLOTS_FOREACH (slot, &context->events) {
            if (context->events.slots[slot].rows_from != FROM_CPU_GROUP)
                continue;
            if (!quality_has_value(mark.quality)) /* a small part would be a false estimate */
                cells[slot].value = 0;
            cell_merge(&cells[slot], mark);
        }
    }
    if (scope_is_machine(&context->scope)) {
        add_unseen_time((struct cpu_source *)base, interval);
        usage_mark(&interval->total_usage, CELL_GAP, USAGE_ALL);
    }
    add_up_cpus(context, interval);
}

/* Under -u. Root can become any user, and a brief process is gone before /proc can tell which. */
static void doubt_user(struct context *context, const struct record *exit)
{
    const struct task *task = registry_find(&context->registry, exit->tid);
    struct interval *interval = context_interval_at(context, exit->time_ns);
    if (!interval || !task || !task_is_leader(task) || task->process->uid != 0 ||
        task->born_ns < interval->start_ns)
        return;
    interval_mark_totals(interval, &context->events, FROM_ROWS, CELL_DOUBT);
    usage_mark(&interval->total_usage, CELL_GAP, USAGE_OF_PROCESS);
}

static void on_record(struct source *base, const struct record *record, int cpu)
{
    struct cpu_source *source = (struct cpu_source *)base;
    if (record->kind == RECORD_EXIT && base->context->scope.target->kind == TARGET_USER)
        doubt_user(base->context, record);
    if ((size_t)cpu < source->cpus.count && source->cpus.items[cpu].group.members.count)
        attribution_on_record(&source->cpus.items[cpu], record);
}

static void restamp(void *opaque, struct record *record, int cpu)
{
    const struct cpu_source *source = opaque;
    if ((size_t)cpu < source->cpus.count && source->cpus.items[cpu].group.members.count)
        cpu_group_restamp(&source->cpus.items[cpu].group, record);
}

static void close_source(struct source *base)
{
    struct cpu_source *source = (struct cpu_source *)base;
    base->context->stream.channels[CHANNEL_TASKS].restamp = NULL;
    VEC_FOREACH (split, &source->cpus)
        cpu_group_close(&split->group);
    vec_free(&source->cpus);
    turns_free(&source->turns);
    exposure_free(&source->exposures);
    free(source);
}

struct source *cpu_source_open(struct context *context, struct error *error)
{
    static const struct source_ops ops = {
        .close = close_source,
        .offer = offer,
        .update = update,
        .set_running = set_running,
        .read = read_cpus,
        .after_read = after_read,
        .settle = settle,
        .qualify = qualify,
        .tidy = tidy,
        .on_record = on_record,
        .on_drained = on_drained,
    };
    struct cpu_source *source = mem_zeroed(1, sizeof *source);
    source->base = (struct source){.ops = &ops, .context = context};
    source->turns = TURNS_NONE;
    source->in_pid_namespace = procfs_in_pid_namespace(&context->procfs);
    CPULIST_FOREACH (cpu, &context->run->counted_cpus) {
        int status = open_cpu(source, cpu);
        if (status < 0 && status != -ENODEV) {
            context_explain(context, status, ACCESS_CPU_WIDE, error);
            close_source(&source->base);
            return NULL;
        }
    }
    context->stream.channels[CHANNEL_TASKS].restamp = restamp;
    context->stream.channels[CHANNEL_TASKS].restamp_context = source;
    source->base.abilities.splits_cpus = true;
    return &source->base;
}
