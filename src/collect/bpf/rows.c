/* Turns the kernel's reports into an interval's rows and its CPUs' cells. */
#include "base/mem.h"
#include "collect/bpf/probe_states.h"
#include "collect/bpf/state.h"

static void list_account(struct bpf_source *source, struct account *account)
{
    if (account->listed_round != source->round)
        vec_push(&source->listed, account);
    account->listed_round = source->round;
}

static struct interval_row *row_of(struct interval *interval, struct account *account)
{
    /* An exec can give it another task in the middle of an interval. */
    if (!account->row || interval->tasks.items[account->row - 1] != account->task)
        account->row = interval_row_index(interval, account->task) + 1;
    struct interval_row *row = &interval->rows.items[account->row - 1];
    row->accounted = true;
    return row;
}

bool bpf_cpus_count(const struct context *context, enum usage_kind kind)
{
    return scope_is_machine(&context->scope) && kind >= USAGE_FAULTS && kind <= USAGE_SWITCHES;
}

void bpf_add_to_cpu(const struct context *context, struct interval *interval, int cpu,
                    const struct usage *usage)
{
    struct cell *cells = interval_cpu_counts(interval, cpu);
    SLOTS_FOREACH (slot, &context->events) {
        const struct counted_event *counted = &context->events.slots[slot];
        enum event_role role = counted->event.role;
        if (role != ROLE_NONE && !counted->total_from &&
            !bpf_cpus_count(context, usage_kind_of(role)))
            cell_merge(&cells[slot], usage->of[usage_kind_of(role)]);
    }
}

static void add_counters(struct bpf_source *source, struct interval *interval,
                         struct account *account, const struct change *change, struct cell mark)
{
    const struct hooked_cpus *cpus = &source->cpus;
    if (change->counter_count && !account->unscaled)
        account->unscaled = mem_zeroed(COUNTER_LIMIT, sizeof *account->unscaled);
    for (size_t lane = 0; lane < change->counter_count; lane++) {
        size_t slot = cpus->lanes[lane];
        struct counter_value added = change->counters[lane];
        if (slot == SLOT_CPU)
            continue;
        account->unscaled[lane].count += added.count;
        account->unscaled[lane].enabled_ns += added.enabled_ns;
        account->unscaled[lane].running_ns += added.running_ns;
        cell_merge(&interval_row_counts(interval, account->row - 1)[slot], mark);
        if (!scope_is_machine(&source->base.context->scope))
            cell_merge(&interval_cpu_counts(interval, (int)account->last.cpu)[slot],
                       hooked_cpus_scale(cpus, lane, added));
    }
}

static void add_change(struct bpf_source *source, struct interval *interval,
                       struct account *account, struct change *change)
{
    struct context *context = source->base.context;
    const struct target *target = context->scope.target;
    int cpu = (int)account->last.cpu;
    struct task *task = bpf_task_in_scope(source, account);
    bool by_label = target->kind == TARGET_USER || target->kind == TARGET_CGROUP;
    /* When in that stretch it joined or left the target is not known. */
    bool crossed = by_label && change->relabelled && (task || account->in_scope);
    bool misplaced = change->strayed && source->some_cpus_only;
    struct cell mark = crossed || misplaced ? CELL_DOUBT : (struct cell){0};
    if (crossed || (misplaced && task)) {
        usage_mark(&interval->total_usage, mark, USAGE_ALL);
        interval_mark_totals(interval, &context->events, FROM_SWITCH_HOOK, mark);
    }
    if (account->in_scope && !task)
        bpf_forget_memory(source, account->task->process);
    account->in_scope = task;
    if (!task)
        return;
    source->strayed |= change->strayed;
    list_account(source, account);
    if (source->probed) {
        struct probe_states *states = probe_states_ensure(&account->probes);
        states->cpu_ns += change->usage.of[USAGE_CPU_NS].value;
        states->runq_ns += change->usage.of[USAGE_RUNQ_NS].value;
    }
    if (source->some_cpus_only && !cpulist_has(&target->cpus, cpu))
        return;

    usage_mark(&change->usage, mark, USAGE_ALL);
    struct interval_row *row = row_of(interval, account);
    usage_merge(&row->usage, &change->usage, USAGE_ALL);
    row->cpu = cpu;
    bpf_add_to_cpu(context, interval, cpu, &change->usage);
    hooked_cpus_note_change(&source->cpus, cpu, change);
    account->own_faults[0] += change->own_faults[0];
    account->own_faults[1] += change->own_faults[1];
    add_counters(source, interval, account, change, mark);
    if (change->lacks_counts)
        bpf_doubt_counts(source, interval, account->row - 1);
    if (change->usage.of[USAGE_CPU_NS].value)
        account->cpus |= UINT64_C(1) << cpu % 64;
}

/* The task's last work is only in the total, so its row is short of it. */
static void note_summed(struct bpf_source *source, struct interval *interval, struct task *task)
{
    if (!task)
        return;
    interval_row(interval, task)->accounted = true;
    vec_push(&source->summed, task_retain(task));
}

static void add_idle_row(struct bpf_source *source, struct interval *interval,
                         struct account *account)
{
    const struct target *target = source->base.context->scope.target;
    if (source->some_cpus_only && !cpulist_has(&target->cpus, (int)account->last.cpu))
        return;
    if (!bpf_task_in_scope(source, account))
        return;
    row_of(interval, account);
    list_account(source, account);
}

static int64_t lateness_ns(const struct bpf_source *source, const struct interval *interval,
                           const struct totals *totals)
{
    return (int64_t)(totals->report.time_ns - source->kernel_lead_ns - interval->end_ns);
}

/* A long walk reads a task at another point each time. That can put its rates 1% off. */
static void note_lateness(struct bpf_source *source, struct interval *interval,
                          struct account *account, bool worked)
{
    int64_t late_ns = lateness_ns(source, interval, &account->last);
    int64_t skew_ns = late_ns - (account->round + 1 == source->round ? account->lateness_ns : 0);
    uint64_t elapsed_ns = interval_elapsed_ns(interval);
    account->lateness_ns = late_ns;
    if (worked && account->row && !account->exited_ns)
        interval_fit_usage(interval, &row_of(interval, account)->usage,
                           elapsed_ns + (uint64_t)llabs(skew_ns), false);
}

/* It is asleep and has never had a row, so nothing else points to its account or needs it. */
static bool is_dormant(const struct bpf_source *source, const struct account *account)
{
    return !account->task && !account->probes && account->listed_round != source->round &&
           !account->exited_ns && !totals_are_awake(&account->last) &&
           !(account->last.flags & TOTALS_IN_IOWAIT);
}

/* `interval` is NULL where nobody will see the work. */
static void take_totals(struct bpf_source *source, struct interval *interval,
                        const struct totals *totals)
{
    enum report_kind kind = totals->report.kind;
    struct interval *closing = source->base.context->closing;
    bpf_match_target(source, totals);
    if (kind == REPORT_WALKED &&
        account_table_renew_packed(&source->accounts.table, totals, source->round,
                                   lateness_ns(source, closing, totals)))
        return;
    struct account *account = accounts_match(&source->accounts, totals);
    if (!account)
        return;
    bool read = kind == REPORT_WALKED || kind == REPORT_FETCHED;
    struct change change;
    bool worked = accounts_advance(&source->accounts, account, totals, &change);
    source->workload.working_tasks += read && worked;
    if (interval && worked && (totals->flags & TOTALS_SUMMED))
        note_summed(source, interval, bpf_task_in_scope(source, account));
    else if (interval && worked)
        add_change(source, interval, account, &change);
    else if (interval && read && (totals->flags & TOTALS_IN_IOWAIT))
        add_idle_row(source, interval, account);
    if (interval && kind == REPORT_MIGRATION)
        interval->induced_cpu_ns += COST_OF_MIGRATION_REPORT_NS;
    if (read && closing)
        note_lateness(source, closing, account, interval && worked);
    account->round = read ? source->round : account->round;
    if (!account->exited_ns && (kind == REPORT_EXIT || totals_are_final(totals)))
        account->exited_ns = totals->report.time_ns;
    reader_note(&source->reader, account);
    if (kind == REPORT_FREED)
        account_table_close(&source->accounts.table, account);
    else if (kind == REPORT_WALKED && !worked && is_dormant(source, account))
        account_table_pack(&source->accounts.table, account, totals);
}

static void take_report(struct bpf_source *source, struct interval *interval,
                        const struct report *report)
{
    if (report_totals(report)) {
        take_totals(source, interval, report_totals(report));
        return;
    }
    struct account *account = account_table_find(&source->accounts.table, report->task);
    if (!account || (account->exited_ns && report->time_ns > account->exited_ns))
        return;
    probe_states_take(&account->probes, report);
    list_account(source, account);
}

void bpf_take_hooked(struct bpf_source *source)
{
    REPORTS_FOREACH (report, &source->reader.hooked)
        take_report(source, source->base.context->open, report);
    source->reader.hooked.count = 0;
}

static bool is_after_its_reading(struct bpf_source *source, const struct report *report)
{
    const struct account *account = account_table_find(&source->accounts.table, report->task);
    return account && account->round == source->round &&
           report->time_ns > account->last.report.time_ns;
}

static bool is_lost(const struct account *account, const void *subject)
{
    const struct bpf_source *source = subject;
    return account->round != source->round && account->last.born_ns < source->round_starts[1] &&
           account->last.report.time_ns < source->round_starts[0];
}

/* Only a walk after a loss may conclude that a task is gone: an exec can hide one from it. */
static void close_lost_accounts(struct bpf_source *source, struct interval *interval)
{
    account_list lost = {0};
    account_table_list(&source->accounts.table,
                       &(struct account_filter){is_lost, source, .limit = SIZE_MAX}, &lost);
    VEC_FOREACH (account, &lost) {
        if (interval && (*account)->in_scope && !(*account)->exited_ns)
            note_summed(source, interval, (*account)->task);
        account_table_close(&source->accounts.table, *account);
    }
    vec_free(&lost);
}

/* A process's waits are those of all its threads, and most of them may never run. */
static void add_sleeping_threads(struct bpf_source *source, struct interval *interval)
{
    const struct context *context = source->base.context;
    struct account_filter filter = bpf_candidates(source);
    account_list threads = scope_is_named(&context->scope) || context->list_idle
                               ? bpf_list_in_target(source, &filter)
                               : bpf_list_in_processes(source, &interval->tasks, &filter);
    VEC_FOREACH (account, &threads)
        add_idle_row(source, interval, *account);
    vec_free(&threads);
}

/* The search for idle tasks would read two files in /proc for each that it does not know. */
static void enter_all_tasks(struct bpf_source *source)
{
    struct account_filter filter = bpf_candidates(source);
    account_list threads = bpf_list_in_target(source, &filter);
    VEC_FOREACH (account, &threads)
        bpf_task_in_scope(source, *account);
    vec_free(&threads);
}

void bpf_take_round(struct bpf_source *source, struct interval *interval)
{
    struct reader *reader = &source->reader;
    struct interval *seen = interval->baseline ? NULL : interval;
    report_list later = {0};
    const struct report *hooked = reports_at(&reader->hooked, 0);
    const struct report *read = reports_at(&reader->read, 0);
    source->workload.working_tasks = 0;
    while (hooked || read) {
        if (read && (!hooked || read->time_ns <= hooked->time_ns)) {
            take_report(source, seen, read);
            read = reports_next(&reader->read, read);
            continue;
        }
        if (is_after_its_reading(source, hooked))
            reports_add(&later, hooked);
        else
            take_report(source, seen, hooked);
        hooked = reports_next(&reader->hooked, hooked);
    }
    vec_free(&reader->hooked);
    reader->hooked = later;
    if (seen && (reader->misses & 1U << MISS_EXIT_REPORT))
        VEC_FOREACH (account, &source->listed)
            if ((*account)->row && (*account)->round != source->round &&
                !totals_are_final(&(*account)->last))
                note_summed(source, seen, (*account)->task);
    if (source->sweeps_due && reader->walked && !reader->failed) {
        source->sweeps_due--;
        close_lost_accounts(source, seen);
    }
    if (seen && bpf_probes_time_sleeps(source->probed))
        add_sleeping_threads(source, seen);
    bool lists_idle = seen && source->base.context->list_idle;
    if (lists_idle && !source->listed_idle)
        enter_all_tasks(source);
    source->listed_idle = lists_idle;
}
