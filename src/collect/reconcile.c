#include "collect/reconcile.h"

/* perf's clock misses about this much at each switch, most of it on leaving idle. */
#define MISSED_AT_A_SWITCH_NS (10 * NS_PER_US)
#define MOST_MISSED_AT_A_SWITCH_NS (200 * NS_PER_US)
/* Each switch brings the account up to date, while perf's clock runs on in stolen time. */
#define SWITCHES_THAT_BEAT_PERFS_CLOCK 32

static bool is_exact(struct cell cell)
{
    return cell.quality == QUALITY_EXACT;
}

/* Of two that may each miss something. */
static struct cell larger(struct cell counter, struct cell account)
{
    if (!quality_has_value(counter.quality))
        return account;
    if (!quality_has_value(account.quality))
        return counter;
    return (struct cell){u64_max(counter.value, account.value), QUALITY_ESTIMATED};
}

/* An account that was read early or late still adds up over time; the larger of two would not. */
static struct cell more_exact(struct cell counter, struct cell account)
{
    counter = cell_close(counter);
    if (is_exact(counter))
        return counter;
    return quality_has_value(account.quality) ? account : larger(counter, cell_close(account));
}

/* The account is read after the cut and lags by a tick, so it can misplace a run across the cut. */
static bool is_in_wrong_interval(struct cell counter, const struct usage *usage, bool saw_all)
{
    uint64_t account_ns = usage->of[USAGE_CPU_NS].value;
    uint64_t slack_ns =
        account_ns / 100 + (usage->of[USAGE_SWITCHES].value + 1) * MOST_MISSED_AT_A_SWITCH_NS;
    if (!account_ns)
        return counter.value > 0;
    return saw_all && is_exact(counter) && account_ns > counter.value + slack_ns;
}

/* With `saw_all`, a counter that is in doubt may have too much, but not too little. */
static struct cell choose_cpu_time(struct cell counter, const struct usage *usage, bool saw_all)
{
    struct cell account = cell_close(usage->of[USAGE_CPU_NS]);
    struct cell switches = usage->of[USAGE_SWITCHES];
    if (!quality_has_value(counter.quality) ||
        (is_exact(account) && !is_in_wrong_interval(counter, usage, saw_all)))
        return account;
    /* A running task's account lags by up to a tick. perf's clock does not, so it sets bounds. */
    uint64_t ns = larger(counter, account).value;
    if ((saw_all || is_exact(counter)) && quality_has_value(switches.quality)) {
        uint64_t lag_ns = 2 * account.value / (switches.value + 1);
        ns = u64_min(ns, u64_max(counter.value + switches.value * MISSED_AT_A_SWITCH_NS,
                                 u64_excess(account.value, lag_ns)));
    }
    return (struct cell){ns, QUALITY_ESTIMATED};
}

/*
 * Faults in user mode are the least that perf's event can be. The account also has those inside
 * system calls, and pages that the kernel maps unasked, so it is exact only where the two agree.
 */
static struct cell choose_beside_user_mode(struct cell counter, struct cell account)
{
    if (!is_exact(account))
        return more_exact((struct cell){counter.value, QUALITY_USER_ONLY}, account);
    uint64_t apart = u64_max(account.value, counter.value) - u64_min(account.value, counter.value);
    return (struct cell){account.value,
                         apart <= account.value / 100 ? QUALITY_EXACT : QUALITY_ESTIMATED};
}

static bool misses_switches(const struct interval *interval)
{
    return interval_has_loss(interval, LOSS_RECORDS) ||
           interval_has_loss(interval, LOSS_GOVERNED) ||
           interval_has_loss(interval, LOSS_LATE_TIMER);
}

static struct cell choose(const struct counted_event *counted, const struct interval *interval,
                          struct cell counter, const struct usage *usage)
{
    enum event_role role = counted->event.role;
    counter = cell_close(counter);
    if (role == ROLE_NONE)
        return counter;
    if (role == ROLE_CPU_TIME)
        return choose_cpu_time(counter, usage,
                               counted->rows_from == FROM_CPU_GROUP && !misses_switches(interval));
    struct cell account = usage->of[usage_kind_of(role)];
    return counted->user_only && is_exact(counter) ? choose_beside_user_mode(counter, account)
                                                   : more_exact(counter, account);
}

/* The total and the CPU's figure have perf's time for this row, so they change with the row. */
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
    struct cell counter = counted->rows_from ? *cell : CELL_GAP;
    *cell = choose(counted, interval, counter, &row->usage);
    if (slot != SLOT_CPU || !quality_has_value(cell->quality))
        return;
    struct cell account = cell_close(row->usage.of[USAGE_CPU_NS]);
    if (quality_has_value(account.quality) &&
        row->usage.of[USAGE_SWITCHES].value >= SWITCHES_THAT_BEAT_PERFS_CLOCK)
        *cell = account;
    /* What records missed is in the CPU's figure already, though in no row's counter. */
    if (counted->rows_from == FROM_CPU_GROUP && !misses_switches(interval))
        correct_cpu_time(interval, row->cpu, counter.value, cell->value);
    /* Time that was stolen from this row is in the inherited counter too. */
    else if (counted->total_from == FROM_THREAD_COUNTERS && cell->value < counter.value)
        correct_cpu_time(interval, -1, counter.value, cell->value);
}

/* A stand-in has what /proc missed of its process's threads, of which perf may have seen some. */
static void deduct_from_stand_ins(const struct counted_event *counted, struct interval *interval,
                                  size_t slot, const struct map *stand_ins)
{
    enum usage_kind kind = usage_kind_of(counted->event.role);
    for (size_t i = 0; i < interval->tasks.count; i++) {
        const struct task *task = interval->tasks.items[i];
        const struct map_entry *stand_in = map_find(stand_ins, task->process->id);
        struct cell account = interval->rows.items[i].usage.of[kind];
        uint64_t seen = u64_excess(interval_row_counts(interval, i)[slot].value, account.value);
        if (!stand_in || !task->tid || is_exact(account) || !seen)
            continue;
        struct cell *rest = &interval->rows.items[stand_in->number].usage.of[kind];
        *rest = (struct cell){u64_excess(rest->value, seen),
                              quality_worse(rest->quality, QUALITY_ESTIMATED)};
    }
}

static void choose_rows(const struct counted_event *counted, struct interval *interval, size_t slot)
{
    struct map stand_ins = {0}; /* their rows, by process id */
    for (size_t i = 0; i < interval->tasks.count; i++) {
        if (interval->tasks.items[i]->tid)
            choose_row(counted, interval, i, slot);
        else
            map_insert(&stand_ins, interval->tasks.items[i]->process->id, NULL)->number = i;
    }
    if (stand_ins.count && counted->event.role != ROLE_NONE)
        deduct_from_stand_ins(counted, interval, slot, &stand_ins);
    MAP_FOREACH (entry, &stand_ins)
        choose_row(counted, interval, entry->number, slot);
    map_free(&stand_ins);
}

/*
 * A target's account gains a child only when it is reaped, and in steps of a tick. Where the
 * counter has been ahead of it for that reason, the account's next lead is no news.
 */
static struct cell choose_target_total(struct counted_event *counted, struct interval *interval,
                                       struct cell counter)
{
    struct cell *account = &interval->total_usage.of[usage_kind_of(counted->event.role)];
    struct cell whole = *account;
    if (is_exact(whole))
        counted->advanced = 0;
    uint64_t repaid = u64_min(counted->advanced, u64_excess(whole.value, counter.value));
    account->value -= repaid;
    struct cell chosen = counted->total_from == FROM_ROWS
                             ? more_exact(counter, *account)
                             : choose(counted, interval, counter, &interval->total_usage);
    counted->advanced -= repaid;
    if (!is_exact(whole))
        counted->advanced += u64_excess(chosen.value, account->value);
    *account = whole;
    return chosen;
}

static struct cell choose_total(struct counted_event *counted, struct interval *interval,
                                size_t slot, struct cell rows, uint64_t estimated)
{
    struct cell counter = counted->total_from ? interval->total[slot] : CELL_GAP;
    if (counted->total_from == FROM_ROWS)
        counter = (struct cell){rows.value, quality_worse(rows.quality, counter.quality)};
    if (counted->partial_total)
        cell_merge(&counter, CELL_DOUBT);
    if (counted->event.role == ROLE_NONE)
        return cell_close(counter);
    if (slot != SLOT_CPU || counted->total_from != FROM_CPU_GROUP)
        return choose_target_total(counted, interval, counter);
    /* The rows have put the scheduler's time into this total already. */
    if (estimated > counter.value / HARMLESS_ESTIMATED_SHARE)
        cell_merge(&counter, CELL_DOUBT);
    return cell_close(counter);
}

/*
 * The two are read at different instants, so rows can lead; the next total pays that back. Unless
 * they count alike, a lead may be an error of the rows, and what is not paid at once is let go.
 */
static uint64_t cover_rows(struct counted_event *counted, uint64_t total, uint64_t parts,
                           bool alike)
{
    uint64_t reported = u64_max(parts, u64_excess(total, counted->excess));
    counted->excess = u64_excess(parts + (alike ? counted->excess : 0), total);
    return reported;
}

/* Counts follow CPU time only roughly: rows that miss a quarter of it may miss most of a count. */
static bool rows_miss_most(const struct interval *interval, size_t slot)
{
    uint64_t covered_ns = 0;
    for (size_t i = 0; i < interval->tasks.count; i++) {
        const struct cell *cells = interval_row_counts(interval, i);
        covered_ns += quality_has_value(cells[slot].quality) ? cells[SLOT_CPU].value : 0;
    }
    return covered_ns < interval->total[SLOT_CPU].value / 4 * 3;
}

struct cell reconcile_slot(struct context *context, struct interval *interval, size_t slot)
{
    struct counted_event *counted = &context->events.slots[slot];
    choose_rows(counted, interval, slot);
    struct cell rows = {0};
    uint64_t estimated = 0;
    for (size_t i = 0; i < interval->tasks.count; i++) {
        struct cell cell = interval_row_counts(interval, i)[slot];
        cell_merge(&rows, cell);
        estimated += is_exact(cell) ? 0 : cell.value;
    }

    struct cell *total = &interval->total[slot];
    *total = choose_total(counted, interval, slot, rows, estimated);
    if (counted->total_from == FROM_ROWS && slot != SLOT_CPU && total->value == rows.value &&
        total->quality >= QUALITY_ESTIMATED && rows_miss_most(interval, slot)) {
        counted->excess = 0;
        return *total = CELL_GAP;
    }
    uint64_t parts = u64_sum(rows.value, interval->idle[slot].value);
    bool alike = counted->total_from == FROM_THREAD_COUNTERS && is_exact(*total) && is_exact(rows);
    bool rows_lead = !is_exact(rows) && parts > total->value + total->value / 100;
    uint64_t covered = cover_rows(counted, total->value, parts, alike);
    if (rows_lead || (counted->excess_doubted && covered < total->value - total->value / 100))
        cell_merge(total, CELL_DOUBT);
    counted->excess_doubted = rows_lead;
    total->value = covered;
    *total = cell_close(*total);

    struct cell rest = {total->value - parts, total->quality};
    if (misses_switches(interval))
        cell_merge(&rest, CELL_DOUBT);
    return rest;
}
