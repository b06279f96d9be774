#include "collect/bpf/quality.h"

#include "collect/bpf/ended.h"

/* The kinds of usage that the hooks keep, like the counters. The scheduler keeps the others. */
#define USAGE_OF_HOOKS                                                                             \
    (USAGE_BIT(USAGE_FAULTS) | USAGE_BIT(USAGE_MINOR_FAULTS) | USAGE_BIT(USAGE_MAJOR_FAULTS))

static bool is_machine(const struct rows *rows)
{
    return scope_is_machine(&rows->view->context->scope);
}

/* Each of the next three marks those kinds of usage, and the counters. */

static void mark_row(const struct rows *rows, struct interval *interval, size_t row, unsigned kinds,
                     struct cell mark)
{
    usage_mark(&interval->rows.items[row].usage, mark, kinds);
    hooked_counters_mark(&rows->cpus->counters, interval_row_counts(interval, row), mark);
}

/* Leaves out what the CPUs count for themselves, like the next. */
static void mark_cpus(const struct rows *rows, struct interval *interval, unsigned kinds,
                      struct cell mark)
{
    struct usage marks = {0};
    usage_mark(&marks, mark, kinds);
    CPULIST_FOREACH (cpu, &rows->view->context->run->counted_cpus) {
        hooked_cpus_add_usage(rows->cpus, interval, cpu, &marks);
        if (!is_machine(rows))
            hooked_counters_mark(&rows->cpus->counters, interval_cpu_counts(interval, cpu), mark);
    }
}

static void mark_total_and_cpus(const struct rows *rows, struct interval *interval, unsigned kinds,
                                struct cell mark)
{
    for (enum usage_kind kind = 0; kind < USAGE_KIND_COUNT; kind++)
        if ((kinds & USAGE_BIT(kind)) && !hooked_cpus_count_kind(rows->cpus, kind))
            cell_merge(&interval->total_usage.of[kind], mark);
    if (!is_machine(rows))
        hooked_counters_mark(&rows->cpus->counters, interval->total, mark);
    mark_cpus(rows, interval, kinds, mark);
}

/* Where no event counted, as on a CPU that has just come online, the task's own count is taken. */
static void mark_faults_on_cpu(const struct rows *rows, struct interval *interval,
                               const struct known_task *known, const struct hooked_cpu *cpu)
{
    struct usage added = {0};
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        enum usage_kind of = usage_of_faults(kind);
        struct cell *cell = &interval->rows.items[known->row - 1].usage.of[of];
        if (cpu->fault_marks[kind].quality == QUALITY_EXACT)
            continue;
        added.of[of] = CELL_DOUBT;
        if (!quality_has_value(cpu->fault_marks[kind].quality))
            added.of[of].value =
                u64_excess(own_faults_of_kind(known->own_faults, kind), cell->value);
        cell_merge(cell, added.of[of]);
        if (!hooked_cpus_count_kind(rows->cpus, of))
            cell_merge(&interval->total_usage.of[of], CELL_DOUBT);
    }
    hooked_cpus_add_usage(rows->cpus, interval, cpu->events.cpu, &added);
}

static void mark_counters_on_cpu(const struct rows *rows, struct interval *interval,
                                 const struct known_task *known, const struct hooked_cpu *cpu)
{
    const struct hooked_counters *counters = &rows->cpus->counters;
    for (size_t i = 0; i < counters->count; i++) {
        size_t slot = counters->slots[i];
        struct cell *cell = &interval_row_counts(interval, known->row - 1)[slot];
        if (slot == NO_COUNTER)
            continue;
        /* The count from the task's other CPUs may be any part of the whole: it is no estimate. */
        if (cpu->was_governed)
            *cell = CELL_GAP;
        cell_merge(cell, cpu->counter_marks[i]);
        if (is_machine(rows))
            continue;
        cell_merge(&interval->total[slot], cpu->counter_marks[i]);
        cell_merge(&interval_cpu_counts(interval, cpu->events.cpu)[slot], cpu->counter_marks[i]);
    }
}

/* Passes a CPU's marks on to the tasks that ran there. They are known only once it is read. */
static void mark_tasks_of_cpu(const struct rows *rows, struct interval *interval, int number)
{
    if (!hooked_cpus_has_marks(rows->cpus, number))
        return;
    const struct hooked_cpu *cpu = hooked_cpus_at(rows->cpus, number);
    VEC_FOREACH (known, &rows->listed) {
        if (!((*known)->cpus >> number % 64 & 1))
            continue;
        mark_faults_on_cpu(rows, interval, *known, cpu);
        mark_counters_on_cpu(rows, interval, *known, cpu);
    }
}

static bool was_read(const struct rows *rows, const struct known_task *known)
{
    return known && known->round == rows->tasks->round;
}

/* A task ends in its last frame, so one with work yet to be reported needs a row in the next. */
static void keep_unfinished_task(const struct rows *rows, struct task *task,
                                 const struct known_task *known)
{
    struct interval *next = rows->view->context->run->open;
    bool unfinished = known ? !totals_are_final(&known->last)
                            : task->ended_ns + rows->view->lead_ns >= rows->tasks->round_starts[0];
    if (next && task->ended_ns && unfinished)
        interval_row_index(next, task);
}

static void qualify_row(const struct rows *rows, struct interval *interval, size_t index)
{
    const struct reader *reader = rows->reader;
    const struct known_task *known = rows->by_row.items[index];
    struct interval_row *row = &interval->rows.items[index];
    struct task *task = interval->tasks.items[index];
    /* Samples can come after a task's last work. Any other unknown task is hidden from BPF. */
    row->usage_read |= known || task->ended_ns;
    if (known && row->cpu < 0)
        row->cpu = (int)known->last.cpu;
    if (!row->usage_read || reader->no_baseline || (reader->failed && !was_read(rows, known))) {
        mark_row(rows, interval, index, USAGE_ALL, CELL_GAP);
        if (!is_machine(rows))
            hooked_counters_mark(&rows->cpus->counters, interval->total, CELL_GAP);
    }
    if (reader->failed_before)
        mark_row(rows, interval, index, USAGE_ALL, CELL_DOUBT);
    if (reader->misses & 1U << MISS_COUNTS)
        mark_row(rows, interval, index, USAGE_OF_HOOKS, CELL_DOUBT);
    cell_merge(&row->usage.of[USAGE_SYSTEM_NS], CELL_DOUBT);
    if (!rows->view->facts.knows_io)
        usage_mark(&row->usage, (struct cell){0, QUALITY_UNSUPPORTED}, USAGE_IO);
    keep_unfinished_task(rows, task, known);
}

static void add_up_rows(const struct rows *rows, struct interval *interval)
{
    for (enum usage_kind kind = 0; kind < USAGE_KIND_COUNT; kind++) {
        if (hooked_cpus_count_kind(rows->cpus, kind))
            continue;
        struct cell sum = {0};
        uint64_t estimated = 0;
        VEC_FOREACH (row, &interval->rows) {
            struct cell cell = row->usage.of[kind];
            sum.value += cell.value;
            estimated += cell.quality == QUALITY_EXACT ? 0 : cell.value;
            if (!quality_has_value(cell.quality) && row->usage_read)
                sum.quality = quality_worse(sum.quality, cell.quality);
        }
        if (estimated > sum.value / HARMLESS_ESTIMATED_SHARE || kind == USAGE_SYSTEM_NS)
            cell_merge(&sum, CELL_DOUBT);
        cell_merge(&interval->total_usage.of[kind], sum);
    }
}

/*
 * Only /proc/stat has the time of the tasks that we cannot see, in steps of a tick. It also
 * corrects CPUs that were given each other's work. Returns their sum, marked if it took any of
 * that.
 */
static struct cell correct_cpus(const struct rows *rows, struct interval *interval)
{
    const struct context *context = rows->view->context;
    bool outside = rows->view->facts.pid_level > 0;
    struct cell all = {0};
    CPULIST_FOREACH (cpu, &context->run->counted_cpus) {
        struct cell *busy = &interval_cpu_counts(interval, cpu)[SLOT_CPU];
        const struct interval_cpu *ticks = interval_cpu(interval, cpu);
        uint64_t slack_ns = 2 * context->procfs.tick_ns + busy->value / 100;
        bool overcharged =
            rows->doubts.cpus && ticks->ticks_known && busy->value > ticks->busy_ns + slack_ns;
        if (overcharged)
            busy->value = ticks->busy_ns;
        if (outside || overcharged || ticks->busy_ns > busy->value + slack_ns) {
            cell_merge(busy,
                       (struct cell){u64_excess(ticks->busy_ns, busy->value), QUALITY_ESTIMATED});
            all.quality = QUALITY_ESTIMATED;
        }
        all.value += busy->value;
    }
    if (outside)
        interval_report_loss(interval, LOSS_OUTSIDE_NAMESPACE);
    return all;
}

static void doubt_rows_of(const struct rows *rows, struct interval *interval,
                          const task_list *tasks, unsigned kinds)
{
    VEC_FOREACH (task, tasks)
        if (interval_has_task(interval, *task))
            mark_row(rows, interval, interval_row_index(interval, *task), kinds, CELL_DOUBT);
}

/* Comes after the totals are made, since the kernel's sums give those the work that rows lack. */
static void doubt_short_rows(const struct rows *rows, struct interval *interval)
{
    doubt_rows_of(rows, interval, &rows->doubts.short_rows, USAGE_ALL);
    doubt_rows_of(rows, interval, &rows->doubts.uncounted, USAGE_OF_HOOKS);
    /* The walk has shown every live task, so one that it lacks may have lost its last report. */
    for (size_t i = 0; (rows->reader->misses & MISSES_OF_EXITS) && i < rows->by_row.count; i++) {
        const struct known_task *known = rows->by_row.items[i];
        if (!was_read(rows, known) && !(known && totals_are_final(&known->last)))
            mark_row(rows, interval, i, USAGE_ALL, CELL_DOUBT);
    }
}

void quality_mark_and_sum(const struct rows *rows, struct interval *interval)
{
    const struct context *context = rows->view->context;
    const struct reader *reader = rows->reader;
    bool some_cpus_only = target_names_cpus(context->scope.target);
    bool summed = reader->misses & 1U << MISS_EXIT_REPORT;
    /* A sum does not say on which CPUs its work was done. */
    bool lost = !reader_is_whole(reader) || (reader->misses & 1U << MISS_EXIT) ||
                (summed && some_cpus_only);
    CPULIST_FOREACH (cpu, &context->run->shown_cpus)
        mark_tasks_of_cpu(rows, interval, cpu);
    hooked_cpus_fill_gaps(rows->cpus, interval);
    for (size_t i = 0; i < interval->rows.count; i++)
        qualify_row(rows, interval, i);

    add_up_rows(rows, interval);
    uint64_t rows_cpu_ns = interval->total_usage.of[USAGE_CPU_NS].value;
    if (!some_cpus_only && !reader->no_baseline)
        ended_add_sums(rows->cpus, &reader->sums, interval);
    bool unseen = lost || !rows->view->sees_all;
    if (is_machine(rows) && (unseen || summed || rows->doubts.cpus)) {
        struct cell *total = &interval->total_usage.of[USAGE_CPU_NS];
        struct cell of_cpus = correct_cpus(rows, interval);
        if (unseen) /* /proc/stat has the time of the ended tasks too */
            total->value = of_cpus.quality ? u64_max(rows_cpu_ns, of_cpus.value) : rows_cpu_ns;
        if (of_cpus.quality && (unseen || summed))
            cell_merge(total, CELL_DOUBT);
    }

    doubt_short_rows(rows, interval);
    bool births_unknown = rows->doubts.unenrolled && interval_has_loss(interval, LOSS_RECORDS);
    if (lost || births_unknown || rows->doubts.total)
        mark_total_and_cpus(rows, interval, USAGE_ALL, reader->no_baseline ? CELL_GAP : CELL_DOUBT);
    if (rows->doubts.uncounted.count || (reader->misses & 1U << MISS_COUNTS))
        mark_total_and_cpus(rows, interval, USAGE_OF_HOOKS, CELL_DOUBT);
    if (summed || reader->sums.count || rows->doubts.cpus)
        mark_cpus(rows, interval, USAGE_ALL, CELL_DOUBT);
    if (lost || summed)
        interval_report_loss(interval, LOSS_RECORDS);
    if (rows->doubts.brief_threads)
        interval_report_loss(interval, LOSS_BRIEF_THREADS);
}
