/* Marks what an interval misses, and adds up its rows. */
#include "collect/bpf/state.h"

static void match_row(struct bpf_source *source, struct account *account, size_t row)
{
    /* After an exec, the leader that it ended and the thread that replaced it share a row. */
    if (!source->by_row.items[row] || !account->exited_ns)
        source->by_row.items[row] = account;
}

static bool has_one_of_tids(const struct account *account, const void *tids)
{
    return map_find(tids, account->last.tid);
}

static bool is_live_with_one_of_tids(const struct account *account, const void *tids)
{
    return !account->exited_ns && has_one_of_tids(account, tids);
}

/* It stops when each has a live account, which for the leader of 5,000 threads is at once. */
static account_list list_accounts_of(struct bpf_source *source, const task_list *tasks)
{
    struct map tids = {0};
    VEC_FOREACH (task, tasks)
        map_insert(&tids, (uint64_t)(*task)->tid, NULL);
    account_list found = bpf_list_in_processes(
        source, tasks,
        &(struct account_filter){is_live_with_one_of_tids, &tids, .limit = tids.count});
    if (found.count < tids.count) {
        vec_free(&found);
        found = bpf_list_in_processes(
            source, tasks, &(struct account_filter){has_one_of_tids, &tids, .limit = SIZE_MAX});
    }
    map_free(&tids);
    return found;
}

/* Others add rows too: for idle tasks, and for samples. */
static void find_accounts_of_rows(struct bpf_source *source, struct interval *interval)
{
    source->by_row.count = 0;
    for (size_t i = 0; i < interval->tasks.count; i++)
        vec_push(&source->by_row, NULL);
    VEC_FOREACH (account, &source->listed)
        if ((*account)->row)
            match_row(source, *account, (*account)->row - 1);
    task_list missing = {0};
    for (size_t i = 0; i < interval->tasks.count; i++)
        if (!source->by_row.items[i])
            vec_push(&missing, interval->tasks.items[i]);
    account_list found = list_accounts_of(source, &missing);
    VEC_FOREACH (account, &found)
        if (bpf_task_in_scope(source, *account) && interval_has_task(interval, (*account)->task))
            match_row(source, *account, interval_row_index(interval, (*account)->task));
    vec_free(&found);
    vec_free(&missing);
}

/* A multiplexed counter is scaled once for all of a task's reports: it may miss a short one. */
static void add_counters(struct bpf_source *source, struct interval *interval,
                         struct account *account)
{
    const struct hooked_cpus *cpus = &source->cpus;
    for (size_t lane = 0; account->unscaled && account->row && lane < cpus->lane_count; lane++) {
        size_t slot = cpus->lanes[lane];
        struct cell cell = hooked_cpus_scale(cpus, lane, account->unscaled[lane]);
        account->unscaled[lane] = (struct counter_value){0};
        if (slot == SLOT_CPU)
            continue;
        cell_merge(&interval_row_counts(interval, account->row - 1)[slot], cell);
        if (!scope_is_machine(&source->base.context->scope))
            cell_merge(&interval->total[slot], cell);
    }
}

static void mark_lanes(struct bpf_source *source, struct interval *interval, size_t row,
                       const struct cell *marks, struct cell mark)
{
    const struct hooked_cpus *cpus = &source->cpus;
    for (size_t lane = 0; lane < cpus->lane_count; lane++) {
        size_t slot = cpus->lanes[lane];
        if (slot == SLOT_CPU)
            continue;
        cell_merge(&interval_row_counts(interval, row)[slot], marks ? marks[lane] : mark);
        if (!scope_is_machine(&source->base.context->scope))
            cell_merge(&interval->total[slot], marks ? marks[lane] : mark);
    }
}

void bpf_doubt_counts(struct bpf_source *source, struct interval *interval, size_t row)
{
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        cell_merge(&interval->rows.items[row].usage.of[usage_of_faults(kind)], CELL_DOUBT);
        if (!bpf_cpus_count(source->base.context, usage_of_faults(kind)))
            cell_merge(&interval->total_usage.of[usage_of_faults(kind)], CELL_DOUBT);
    }
    mark_lanes(source, interval, row, NULL, CELL_DOUBT);
}

/* A CPU's faults and counters are known to be whole only once it has been read. */
static void mark_by_cpu(struct bpf_source *source, struct interval *interval, int number)
{
    const struct hooked_cpu *cpu = hooked_cpus_at(&source->cpus, number);
    if (!hooked_cpu_has_marks(&source->cpus, cpu))
        return;
    VEC_FOREACH (account, &source->listed) {
        if (!((*account)->cpus >> number % 64 & 1))
            continue;
        size_t row = (*account)->row - 1;
        for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
            struct cell *cell = &interval->rows.items[row].usage.of[usage_of_faults(kind)];
            if (quality_has_value(cpu->fault_marks[kind].quality))
                cell_merge(cell, cpu->fault_marks[kind]);
            else /* no event counted there, as on a CPU that has just come online */
                *cell = (struct cell){
                    u64_max(cell->value, own_faults_of_kind((*account)->own_faults, kind)),
                    QUALITY_ESTIMATED};
        }
        mark_lanes(source, interval, row, cpu->lane_marks, CELL_GAP);
        /* What it counted on other CPUs may be any part of the whole, so that is no estimate. */
        for (size_t lane = 0; cpu->was_governed && lane < source->cpus.lane_count; lane++)
            if (source->cpus.lanes[lane] != SLOT_CPU)
                interval_row_counts(interval, row)[source->cpus.lanes[lane]] = CELL_GAP;
    }
}

static void qualify_row(struct bpf_source *source, struct interval *interval, size_t index)
{
    struct interval_row *row = &interval->rows.items[index];
    const struct account *account = source->by_row.items[index];
    /* Samples can come after the last of a task's work. Any other with no account is hidden. */
    bool known = account || row->accounted || interval->tasks.items[index]->ended_ns;
    row->accounted = known;
    if (account && row->cpu < 0)
        row->cpu = (int)account->last.cpu;
    if (!known || (source->reader.failed && !(account && account->round == source->round))) {
        usage_mark(&row->usage, CELL_GAP, USAGE_ALL);
        mark_lanes(source, interval, index, NULL, CELL_GAP);
    }
    if (source->reader.misses & (1U << MISS_COUNTS))
        bpf_doubt_counts(source, interval, index);
    /* A task ends in its last frame, and some of this one's work is yet to be reported. */
    struct interval *next = source->base.context->open;
    struct task *task = interval->tasks.items[index];
    bool unfinished = account ? !totals_are_final(&account->last)
                              : task->ended_ns + source->kernel_lead_ns >= source->round_starts[0];
    if (next && task->ended_ns && unfinished)
        interval_row_index(next, task);
    cell_merge(&row->usage.of[USAGE_SYSTEM_NS], CELL_DOUBT);
    if (!source->findings.knows_io)
        usage_mark(&row->usage, (struct cell){0, QUALITY_UNSUPPORTED}, USAGE_IO);
}

static void add_up_rows(const struct bpf_source *source, struct interval *interval, bool lost)
{
    for (enum usage_kind kind = 0; kind < USAGE_KIND_COUNT; kind++) {
        if (bpf_cpus_count(source->base.context, kind))
            continue;
        struct cell sum = {0};
        uint64_t estimated = 0;
        VEC_FOREACH (row, &interval->rows) {
            struct cell cell = row->usage.of[kind];
            sum.value += cell.value;
            estimated += cell.quality == QUALITY_EXACT ? 0 : cell.value;
            if (!quality_has_value(cell.quality) && row->accounted)
                sum.quality = quality_worse(sum.quality, cell.quality);
        }
        if (lost || estimated > sum.value / HARMLESS_ESTIMATED_SHARE || kind == USAGE_SYSTEM_NS)
            cell_merge(&sum, CELL_DOUBT);
        cell_merge(&interval->total_usage.of[kind], sum);
    }
}

/* Only /proc/stat has the time of the tasks that we cannot see, in steps of a tick. */
static void add_unseen_time(const struct bpf_source *source, struct interval *interval,
                            bool to_total)
{
    const struct context *context = source->base.context;
    bool outside = source->findings.pid_level > 0;
    CPULIST_FOREACH (cpu, &context->counted_cpus) {
        struct cell *busy = &interval_cpu_counts(interval, cpu)[SLOT_CPU];
        struct cell unseen = {u64_excess(interval_cpu(interval, cpu)->busy_ns, busy->value),
                              QUALITY_ESTIMATED};
        if (outside || unseen.value > 2 * context->procfs.tick_ns + busy->value / 100) {
            cell_merge(busy, unseen);
            cell_merge(&interval->total_usage.of[USAGE_CPU_NS], to_total ? unseen : CELL_DOUBT);
        }
    }
    if (outside)
        interval_report_loss(interval, LOSS_OUTSIDE_NAMESPACE);
}

static void mark_cpus(const struct context *context, struct interval *interval)
{
    struct usage marks = {0};
    usage_mark(&marks, CELL_DOUBT, USAGE_ALL);
    CPULIST_FOREACH (cpu, &context->counted_cpus)
        bpf_add_to_cpu(context, interval, cpu, &marks);
}

/* After the totals are made, since those have the work that these rows lack. */
static void mark_summed_rows(struct bpf_source *source, struct interval *interval)
{
    VEC_FOREACH (task, &source->summed) {
        size_t row = interval_row_index(interval, *task);
        usage_mark(&interval->rows.items[row].usage, CELL_DOUBT, USAGE_ALL);
        for (size_t lane = 0; lane < source->cpus.lane_count; lane++)
            if (source->cpus.lanes[lane] != SLOT_CPU)
                cell_merge(&interval_row_counts(interval, row)[source->cpus.lanes[lane]],
                           CELL_DOUBT);
    }
}

void bpf_qualify(struct source *base, struct interval *interval)
{
    struct bpf_source *source = (struct bpf_source *)base;
    struct context *context = base->context;
    bool machine = scope_is_machine(&context->scope);
    bool unreported = source->reader.misses & (1U << MISS_EXIT_REPORT);
    /* A sum does not say on which CPUs its work was done. */
    bool lost = source->reader.failed || (source->reader.misses & (1U << MISS_EXIT)) ||
                (unreported && source->some_cpus_only);
    find_accounts_of_rows(source, interval);
    VEC_FOREACH (account, &source->listed)
        add_counters(source, interval, *account);
    CPULIST_FOREACH (cpu, &context->shown_cpus)
        mark_by_cpu(source, interval, cpu);
    hooked_cpus_fill_gaps(&source->cpus, interval);
    for (size_t i = 0; i < interval->rows.count; i++)
        qualify_row(source, interval, i);
    add_up_rows(source, interval, lost);
    uint64_t rows_cpu_ns = interval->total_usage.of[USAGE_CPU_NS].value;
    if (!source->some_cpus_only)
        bpf_add_ended_work(source, interval);
    mark_summed_rows(source, interval);
    bool unseen = lost || !source->sees_all;
    if (machine && unseen) /* /proc/stat has the time of the ended tasks too */
        interval->total_usage.of[USAGE_CPU_NS].value = rows_cpu_ns;
    if (machine && (unseen || unreported))
        add_unseen_time(source, interval, unseen);
    if (lost || unreported || source->strayed)
        mark_cpus(context, interval);
    if (lost && !machine)
        interval_mark_totals(interval, &context->events, FROM_SWITCH_HOOK, CELL_DOUBT);
    if (lost || unreported)
        interval_report_loss(interval, LOSS_RECORDS);
}
