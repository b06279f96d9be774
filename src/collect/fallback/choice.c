/*
 * Without BPF, CPU time, switches, migrations and faults are measured twice: by perf's counters,
 * which can miss tasks, and in the scheduler's account, which /proc gives a little late.
 *
 * For a count, the counter is preferred. For CPU time the account is, since perf's clock stops
 * during a switch and runs on while a hypervisor has the CPU.
 */
#include <string.h>

#include "base/mem.h"
#include "collect/fallback/sources.h"

/* perf's clock misses about this much at each switch, most of it on leaving idle. */
#define MISSED_AT_A_SWITCH_NS (10 * NS_PER_US)
#define MOST_MISSED_AT_A_SWITCH_NS (200 * NS_PER_US)
/* Each switch brings the account up to date, so after this many its lag no longer matters. */
#define SWITCHES_THAT_BEAT_PERFS_CLOCK 32

struct choice {
    struct source base;
    uint64_t counter_leads[SLOT_LIMIT]; /* what inexact totals have shown beyond the account */
};

/* An exact counter, or else the account: even one that was read late adds up over time. */
static struct cell choose_count(struct cell counter, struct cell account, bool user_only)
{
    if (!cell_is_exact(counter)) {
        if (quality_has_value(account.quality) || !quality_has_value(counter.quality))
            return cell_close(account);
        /* Each may miss some of the work, so the larger is nearer. */
        return account.value
                   ? (struct cell){u64_max(counter.value, account.value), QUALITY_ESTIMATED}
                   : counter;
    }
    if (!user_only)
        return counter;
    if (!cell_is_exact(account))
        return choose_count((struct cell){counter.value, QUALITY_USER_ONLY}, account, false);
    /*
     * Faults in user mode are the least that perf's event can be. The account also has the faults
     * in system calls, and pages that the kernel maps unasked, so it is exact only if the two
     * agree.
     */
    uint64_t apart = u64_max(account.value, counter.value) - u64_min(account.value, counter.value);
    return (struct cell){account.value,
                         apart <= account.value / 100 ? QUALITY_EXACT : QUALITY_ESTIMATED};
}

/* The account is read after the cut and lags by a tick, so it can misplace a run across the cut. */
static bool is_in_wrong_interval(struct cell counter, const struct usage *usage, bool saw_all)
{
    uint64_t account_ns = usage->of[USAGE_CPU_NS].value;
    uint64_t slack_ns =
        account_ns / 100 + (usage->of[USAGE_SWITCHES].value + 1) * MOST_MISSED_AT_A_SWITCH_NS;
    if (!account_ns)
        return counter.value > 0;
    return saw_all && cell_is_exact(counter) && account_ns > counter.value + slack_ns;
}

/* With `saw_all`, every switch was recorded: an inexact counter may be too high, but not too low.
 */
static struct cell choose_cpu_time(struct cell counter, const struct usage *usage, bool saw_all)
{
    struct cell account = cell_close(usage->of[USAGE_CPU_NS]);
    struct cell switches = usage->of[USAGE_SWITCHES];
    if (!quality_has_value(counter.quality) ||
        (cell_is_exact(account) && !is_in_wrong_interval(counter, usage, saw_all)))
        return account;
    /* A running task's account lags by up to a tick. perf's clock does not, so it sets bounds. */
    uint64_t ns = u64_max(counter.value, account.value);
    if ((saw_all || cell_is_exact(counter)) && quality_has_value(switches.quality)) {
        uint64_t lag_ns = 2 * account.value / (switches.value + 1);
        ns = u64_min(ns, u64_max(counter.value + switches.value * MISSED_AT_A_SWITCH_NS,
                                 u64_excess(account.value, lag_ns)));
    }
    return (struct cell){ns, QUALITY_ESTIMATED};
}

/* The total and the CPU's cell hold perf's time for this row, so they change with the row. */
static void correct_cpu_time(struct interval *interval, int cpu, uint64_t counted_ns,
                             uint64_t chosen_ns)
{
    struct cell *total = &interval->total[SLOT_CPU];
    total->value = u64_excess(total->value + chosen_ns, counted_ns);
    if (cpu < 0)
        return;
    struct cell *busy = &interval_cpu_counts(interval, cpu)[SLOT_CPU];
    /* The account can bring a tick from the interval before, which a busy CPU has no room for. */
    uint64_t most_ns = u64_max(busy->value, interval_elapsed_ns(interval));
    busy->value = u64_min(u64_excess(busy->value + chosen_ns, counted_ns), most_ns);
}

static void choose_row(const struct counted_event *counted, struct interval *interval, size_t index,
                       size_t slot)
{
    const struct interval_row *row = &interval->rows.items[index];
    struct cell *cell = &interval_row_counts(interval, index)[slot];
    struct cell counter = *cell;
    struct cell account = row->usage.of[usage_kind_of(counted->event.role)];
    if (slot != SLOT_CPU) {
        *cell = choose_count(counter, account, counted->user_only);
        return;
    }
    bool saw_all = counted->rows_from == FROM_CPU_GROUP && !interval_misses_switches(interval);
    bool up_to_date = quality_has_value(cell_close(account).quality) &&
                      row->usage.of[USAGE_SWITCHES].value >= SWITCHES_THAT_BEAT_PERFS_CLOCK;
    *cell = up_to_date ? cell_close(account) : choose_cpu_time(counter, &row->usage, saw_all);
    if (!quality_has_value(cell->quality))
        return;
    /* Where records are missing, the CPU's cell has the row's time and the row's counter has not.
     */
    if (saw_all)
        correct_cpu_time(interval, row->cpu, counter.value, cell->value);
    /* Time that was stolen from this row is in the inherited counter too. */
    else if (counted->total_from == FROM_THREAD_COUNTERS && cell->value < counter.value)
        correct_cpu_time(interval, -1, counter.value, cell->value);
}

/*
 * A process's row for ended threads has the work that /proc missed of them. Part of that work may
 * be in the threads' own rows, from perf's counters.
 */
static void deduct_from_ended_threads(struct interval *interval, size_t slot, enum usage_kind kind,
                                      const struct map *ended_rows)
{
    for (size_t i = 0; i < interval->tasks.count; i++) {
        const struct task *task = interval->tasks.items[i];
        const struct map_entry *ended = map_find(ended_rows, task->process->id);
        struct cell account = interval->rows.items[i].usage.of[kind];
        uint64_t seen = u64_excess(interval_row_counts(interval, i)[slot].value, account.value);
        if (!ended || !task->tid || cell_is_exact(account) || !seen)
            continue;
        struct cell *rest = &interval->rows.items[ended->number].usage.of[kind];
        *rest = (struct cell){u64_excess(rest->value, seen),
                              quality_worse(rest->quality, QUALITY_ESTIMATED)};
    }
}

static void choose_rows(const struct counted_event *counted, struct interval *interval, size_t slot)
{
    struct map ended_rows = {0}; /* by process id */
    for (size_t i = 0; i < interval->tasks.count; i++) {
        if (interval->tasks.items[i]->tid)
            choose_row(counted, interval, i, slot);
        else
            map_insert(&ended_rows, interval->tasks.items[i]->process->id, NULL)->number = i;
    }
    if (ended_rows.count)
        deduct_from_ended_threads(interval, slot, usage_kind_of(counted->event.role), &ended_rows);
    MAP_FOREACH (entry, &ended_rows)
        choose_row(counted, interval, entry->number, slot);
    map_free(&ended_rows);
}

/*
 * A target's account gains a child's work only when the child is reaped, and in steps of a tick.
 * Earlier totals may have shown that work already, from the counter. `lead` is the amount, and is
 * taken off the account when the account catches up.
 */
static struct cell choose_total(const struct counted_event *counted, struct cell counter,
                                struct usage usage, uint64_t *lead)
{
    struct cell *account = &usage.of[usage_kind_of(counted->event.role)];
    bool exact = cell_is_exact(*account);
    uint64_t shown = exact ? 0 : u64_min(*lead, u64_excess(account->value, counter.value));
    account->value -= shown;
    bool of_rows = counted->total_from == FROM_ROWS; /* each row has been chosen already */
    struct cell chosen = counted->event.role == ROLE_CPU_TIME && !of_rows
                             ? choose_cpu_time(counter, &usage, false)
                             : choose_count(counter, *account, counted->user_only && !of_rows);
    *lead = exact ? 0 : *lead - shown + u64_excess(chosen.value, account->value);
    return chosen;
}

/* The machine's CPU time, which correct_cpu_time has kept in step with the rows. */
static void mark_if_rows_are_estimated(struct interval *interval)
{
    uint64_t estimated_ns = 0;
    for (size_t i = 0; i < interval->tasks.count; i++) {
        struct cell cell = interval_row_counts(interval, i)[SLOT_CPU];
        estimated_ns += cell_is_exact(cell) ? 0 : cell.value;
    }
    if (estimated_ns > interval->total[SLOT_CPU].value / HARMLESS_ESTIMATED_SHARE)
        cell_merge(&interval->total[SLOT_CPU], CELL_DOUBT);
}

static void hand_over(struct source *base, struct interval *interval, size_t slot)
{
    const struct counted_event *counted = &base->context->events.slots[slot];
    bool in_account = counted->event.role != ROLE_NONE;
    struct cell *total = &interval->total[slot];
    if (in_account)
        choose_rows(counted, interval, slot);
    if (counted->total_from == FROM_ROWS) {
        total->value = 0;
        cell_merge(total, interval_sum_rows(interval, slot));
    }
    if (slot == SLOT_CPU && counted->total_from == FROM_CPU_GROUP)
        mark_if_rows_are_estimated(interval);
    else if (in_account)
        *total = choose_total(counted, cell_close(*total), interval->total_usage,
                              &((struct choice *)base)->counter_leads[slot]);
}

static void update(struct source *base)
{
    SLOTS_FOREACH (slot, &base->context->events)
        if (base->context->events.slots[slot].fresh)
            ((struct choice *)base)->counter_leads[slot] = 0;
}

static void set_running(struct source *base)
{
    struct choice *choice = (struct choice *)base;
    memset(choice->counter_leads, 0, sizeof choice->counter_leads);
}

static void close_source(struct source *base)
{
    free(base);
}

struct source *choice_open(struct context *context)
{
    static const struct source_ops ops = {
        .close = close_source,
        .update = update,
        .set_running = set_running,
        .hand_over = hand_over,
    };
    struct choice *choice = mem_zeroed(1, sizeof *choice);
    choice->base = (struct source){.ops = &ops, .context = context};
    return &choice->base;
}
