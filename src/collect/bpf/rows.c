#include "collect/bpf/rows.h"

#include "base/mem.h"
#include "collect/bpf/probe_states.h"

static void clear_doubts(struct doubts *doubts)
{
    task_list_free(&doubts->short_rows);
    task_list_free(&doubts->uncounted);
    *doubts = (struct doubts){0};
}

void rows_free(struct rows *rows)
{
    clear_doubts(&rows->doubts);
    brief_threads_free(&rows->brief_threads);
    vec_free(&rows->listed);
    vec_free(&rows->by_row);
}

void rows_begin_interval(struct rows *rows)
{
    VEC_FOREACH (known, &rows->listed) {
        probe_states_roll((*known)->probes);
        (*known)->row = 0;
        (*known)->cpus = (*known)->own_faults[0] = (*known)->own_faults[1] = 0;
    }
    rows->listed.count = rows->by_row.count = 0;
    clear_doubts(&rows->doubts);
}

/* Whether -C leaves out the CPU that the task was last on. */
static bool is_on_other_cpu(const struct rows *rows, const struct known_task *known)
{
    const struct target *target = rows->view->context->scope.target;
    return target_names_cpus(target) && !cpulist_has(&target->cpus, (int)known->last.cpu);
}

static void list_task(struct rows *rows, struct known_task *known)
{
    if (known->listed_round != rows->tasks->round)
        vec_push(&rows->listed, known);
    known->listed_round = rows->tasks->round;
}

static struct interval_row *row_of(struct interval *interval, struct known_task *known)
{
    /* An exec can give it another task of the registry in the middle of an interval. */
    if (!known->row || interval->tasks.items[known->row - 1] != known->task)
        known->row = interval_row_index(interval, known->task) + 1;
    struct interval_row *row = &interval->rows.items[known->row - 1];
    row->usage_read = true;
    return row;
}

/* `task` is NULL if the known task is not in the target now. */
static void note_doubts(struct rows *rows, const struct known_task *known, struct task *task,
                        const struct change *change)
{
    const struct target *target = rows->view->context->scope.target;
    struct doubts *doubts = &rows->doubts;
    bool by_label = target->kind == TARGET_USER || target->kind == TARGET_CGROUP;
    /* The reports do not say when, between them, the task joined or left the target. */
    bool crossed = by_label && change->relabelled;
    bool misplaced = change->strayed && target_names_cpus(target);
    /* An ending task with no records cannot be fetched, so its last work comes late. */
    bool late = change->lacks_counts && (known->last.flags & TOTALS_EXITING);
    if (!task) {
        doubts->total |= crossed && known->in_scope;
        doubts->unenrolled |= change->lacks_counts && target_is_named(target);
        return;
    }
    doubts->cpus |= change->strayed;
    if (crossed || misplaced || late) {
        doubts->total = true;
        vec_push(&doubts->short_rows, task_retain(task));
    }
    if (change->lacks_counts)
        vec_push(&doubts->uncounted, task_retain(task));
}

static void add_unscaled(struct known_task *known, const struct change *change)
{
    if (change->counter_count && !known->unscaled)
        known->unscaled = mem_zeroed(COUNTER_LIMIT, sizeof *known->unscaled);
    for (size_t i = 0; i < change->counter_count; i++) {
        known->unscaled[i].count += change->counters[i].count;
        known->unscaled[i].enabled_ns += change->counters[i].enabled_ns;
        known->unscaled[i].running_ns += change->counters[i].running_ns;
    }
}

static void add_change(struct rows *rows, struct interval *interval, struct known_task *known,
                       const struct change *change)
{
    const struct cell *usage = change->usage.of;
    struct task *task = identities_task_in_scope(rows->identities, known);
    note_doubts(rows, known, task, change);
    if (known->in_scope && !task)
        residents_forget(rows->residents, known->task->process);
    known->in_scope = task;
    if (task || rows->hooks->probed)
        list_task(rows, known);
    if (rows->hooks->probed) { /* outside the target too, since a wait may lead there */
        struct probe_states *states = probe_states_ensure(&known->probes);
        states->cpu_ns += usage[USAGE_CPU_NS].value;
        states->runq_ns += usage[USAGE_RUNQ_NS].value;
    }
    if (!task || is_on_other_cpu(rows, known))
        return;

    struct interval_row *row = row_of(interval, known);
    usage_merge(&row->usage, &change->usage, USAGE_ALL);
    row->cpu = (int)known->last.cpu;
    hooked_cpus_add_change(rows->cpus, interval, row->cpu, change);
    known->own_faults[0] += change->own_faults[0];
    known->own_faults[1] += change->own_faults[1];
    add_unscaled(known, change);
    if (change->strayed)
        known->cpus = UINT64_MAX;
    else if (usage[USAGE_CPU_NS].value || usage[USAGE_SWITCHES].value || change->own_faults[0])
        known->cpus |= UINT64_C(1) << row->cpu % 64;
}

/* The task's last work is only in the total, so its row is short of it. */
static void note_summed(struct rows *rows, struct interval *interval, struct task *task)
{
    if (!task)
        return;
    interval_row(interval, task)->usage_read = true;
    vec_push(&rows->doubts.short_rows, task_retain(task));
}

static void add_idle_row(struct rows *rows, struct interval *interval, struct known_task *known)
{
    if (is_on_other_cpu(rows, known) || !identities_task_in_scope(rows->identities, known))
        return;
    row_of(interval, known);
    list_task(rows, known);
}

static int64_t lateness_ns(const struct rows *rows, const struct interval *interval,
                           const struct totals *totals)
{
    return (int64_t)(kernel_view_run_ns(rows->view, totals->report.time_ns) - interval->end_ns);
}

/* A long walk reaches a task at another moment each time, which can put its rates 1% off. */
static void note_lateness(struct rows *rows, struct interval *interval, struct known_task *known,
                          bool worked)
{
    int64_t late_ns = lateness_ns(rows, interval, &known->last);
    int64_t skew_ns = late_ns - (known->round + 1 == rows->tasks->round ? known->lateness_ns : 0);
    uint64_t elapsed_ns = interval_elapsed_ns(interval);
    known->lateness_ns = late_ns;
    if (worked && known->row && !known->exited_ns)
        interval_fit_usage(interval, &row_of(interval, known)->usage,
                           elapsed_ns + (uint64_t)llabs(skew_ns), false);
}

/* The task is asleep and has never had a row, so nothing points to it and it can be packed. */
static bool is_dormant(const struct rows *rows, const struct known_task *known)
{
    return !known->task && !known->probes && known->listed_round != rows->tasks->round &&
           !known->exited_ns && !totals_are_awake(&known->last) &&
           !(known->last.flags & TOTALS_IN_IOWAIT);
}

/* `interval` is NULL where nobody will see the work. */
static void take_totals(struct rows *rows, struct interval *interval, const struct totals *totals)
{
    enum report_kind kind = totals->report.kind;
    struct interval *closing = rows->view->context->run->closing;
    enrolment_match(rows->enrolment, totals);
    if (kind == REPORT_WALKED &&
        task_index_renew_packed(&rows->tasks->index, totals, rows->tasks->round,
                                lateness_ns(rows, closing, totals)))
        return;
    struct known_task *known = known_tasks_match(rows->tasks, totals);
    if (!known)
        return;
    bool read = kind == REPORT_WALKED || kind == REPORT_FETCHED;
    struct change change;
    bool worked = known_tasks_advance(rows->tasks, known, totals, &change);
    rows->working_tasks += read && worked;
    if (interval && worked && (totals->flags & TOTALS_SUMMED))
        note_summed(rows, interval, identities_task_in_scope(rows->identities, known));
    else if (interval && worked)
        add_change(rows, interval, known, &change);
    else if (interval && read && (totals->flags & TOTALS_IN_IOWAIT))
        add_idle_row(rows, interval, known);
    if (interval && (kind == REPORT_MIGRATION || kind == REPORT_EXIT))
        hooked_cpus_charge(rows->cpus, interval, (int)totals->cpu,
                           kind == REPORT_EXIT ? COST_OF_HOOKED_LIFE_NS
                                               : COST_OF_MIGRATION_REPORT_NS);
    if (read && closing)
        note_lateness(rows, closing, known, interval && worked);
    known->round = read ? rows->tasks->round : known->round;
    if (!known->exited_ns && (kind == REPORT_EXIT || totals_are_final(totals)))
        known->exited_ns = totals->report.time_ns;
    reader_note(rows->reader, known);
    if (kind == REPORT_FREED)
        task_index_close(&rows->tasks->index, known);
    else if (kind == REPORT_WALKED && !worked && is_dormant(rows, known))
        task_index_pack(&rows->tasks->index, known, totals);
}

static void take_report(struct rows *rows, struct interval *interval, const struct report *report)
{
    if (report_totals(report)) {
        take_totals(rows, interval, report_totals(report));
        return;
    }
    struct known_task *known = task_index_find(&rows->tasks->index, report->task);
    if (!known || (known->exited_ns && report->time_ns > known->exited_ns))
        return;
    if (probe_states_take(&known->probes, report) && interval)
        add_idle_row(rows, interval, known);
    list_task(rows, known);
}

void rows_take_hooked(struct rows *rows)
{
    struct interval *interval = rows->reader->no_baseline ? NULL : rows->view->context->run->open;
    REPORTS_FOREACH (report, &rows->reader->hooked)
        take_report(rows, interval, report);
    rows->reader->hooked.count = 0;
}

static bool is_after_its_reading(struct rows *rows, const struct report *report)
{
    const struct known_task *known = task_index_find(&rows->tasks->index, report->task);
    return known && known->round == rows->tasks->round &&
           report->time_ns > known->last.report.time_ns;
}

static bool is_lost(const struct known_task *known, const void *subject)
{
    const struct rows *rows = subject;
    return known->round != rows->tasks->round &&
           known->last.born_ns < rows->tasks->round_starts[1] &&
           known->last.report.time_ns < rows->tasks->round_starts[0];
}

/* Only a walk after a loss may conclude that a task is gone: an exec can hide one from it. */
static void close_lost_tasks(struct rows *rows, struct interval *interval)
{
    known_list lost = {0};
    task_index_list(&rows->tasks->index, &(struct task_filter){is_lost, rows, .limit = SIZE_MAX},
                    &lost);
    VEC_FOREACH (known, &lost) {
        if (interval && (*known)->in_scope && !(*known)->exited_ns)
            note_summed(rows, interval, (*known)->task);
        task_index_close(&rows->tasks->index, *known);
    }
    vec_free(&lost);
}

/* A process's waits are those of all its threads, and most of them may never run. */
static void add_sleeping_threads(struct rows *rows, struct interval *interval)
{
    const struct context *context = rows->view->context;
    struct task_filter filter = identities_candidates(rows->identities);
    known_list threads =
        scope_is_named(&context->scope) || context->run->list_idle
            ? identities_list_in_target(rows->identities, &filter)
            : identities_list_in_processes(rows->identities, &interval->tasks, &filter);
    VEC_FOREACH (known, &threads)
        add_idle_row(rows, interval, *known);
    vec_free(&threads);
}

/* The search for idle tasks would read two files in /proc for each task that the registry lacks. */
static void enter_all_tasks(struct rows *rows)
{
    struct task_filter filter = identities_candidates(rows->identities);
    known_list threads = identities_list_in_target(rows->identities, &filter);
    VEC_FOREACH (known, &threads)
        identities_task_in_scope(rows->identities, *known);
    vec_free(&threads);
}

void rows_take_read(struct rows *rows, struct interval *interval)
{
    struct reader *reader = rows->reader;
    struct interval *seen = interval->baseline || reader->no_baseline ? NULL : interval;
    report_list later = {0};
    const struct report *hooked = reports_at(&reader->hooked, 0);
    const struct report *read = reports_at(&reader->read, 0);
    rows->working_tasks = 0;
    while (hooked || read) {
        if (read && (!hooked || read->time_ns <= hooked->time_ns)) {
            take_report(rows, seen, read);
            read = reports_next(&reader->read, read);
            continue;
        }
        if (is_after_its_reading(rows, hooked))
            reports_add(&later, hooked);
        else
            take_report(rows, seen, hooked);
        hooked = reports_next(&reader->hooked, hooked);
    }
    vec_free(&reader->hooked);
    reader->hooked = later;
    if (reader_take_sweep(reader))
        close_lost_tasks(rows, seen);
    rows->doubts.brief_threads =
        seen && brief_threads_add_rows(&rows->brief_threads, reader, &rows->view->context->registry,
                                       &rows->cpus->counters, seen);
    rows->doubts.cpus |= rows->doubts.brief_threads;
    if (seen && probes_time_sleeps(rows->hooks->probed & ~rows->hooks->automatic))
        add_sleeping_threads(rows, seen);
    bool lists_idle = seen && rows->view->context->run->list_idle;
    if (lists_idle && !rows->listed_idle)
        enter_all_tasks(rows);
    rows->listed_idle = lists_idle;
}

static void match_row(struct rows *rows, struct known_task *known, size_t row)
{
    /* After an exec, the leader that it ended and the thread that replaced it share a row. */
    if (!rows->by_row.items[row] || !known->exited_ns)
        rows->by_row.items[row] = known;
}

static bool has_one_of_tids(const struct known_task *known, const void *tids)
{
    return map_find(tids, known->last.tid);
}

static bool is_live_with_one_of_tids(const struct known_task *known, const void *tids)
{
    return !known->exited_ns && has_one_of_tids(known, tids);
}

/* The search stops once each tid has a live task: at once for the leader of 5,000 threads. */
static known_list list_known_tasks_of(struct rows *rows, const task_list *tasks)
{
    struct map tids = {0};
    VEC_FOREACH (task, tasks)
        map_insert(&tids, (uint64_t)(*task)->tid, NULL);
    known_list found = identities_list_in_processes(
        rows->identities, tasks,
        &(struct task_filter){is_live_with_one_of_tids, &tids, .limit = tids.count});
    if (found.count < tids.count) {
        vec_free(&found);
        found = identities_list_in_processes(
            rows->identities, tasks,
            &(struct task_filter){has_one_of_tids, &tids, .limit = SIZE_MAX});
    }
    map_free(&tids);
    return found;
}

/* Other sources add rows too: for idle tasks, and for samples. */
static void match_rows(struct rows *rows, struct interval *interval)
{
    rows->by_row.count = 0;
    for (size_t i = 0; i < interval->tasks.count; i++)
        vec_push(&rows->by_row, NULL);
    VEC_FOREACH (known, &rows->listed)
        if ((*known)->row)
            match_row(rows, *known, (*known)->row - 1);
    task_list missing = {0};
    for (size_t i = 0; i < interval->tasks.count; i++)
        if (!rows->by_row.items[i])
            vec_push(&missing, interval->tasks.items[i]);
    known_list found = list_known_tasks_of(rows, &missing);
    VEC_FOREACH (known, &found)
        if (identities_task_in_scope(rows->identities, *known) &&
            interval_has_task(interval, (*known)->task))
            match_row(rows, *known, interval_row_index(interval, (*known)->task));
    vec_free(&found);
    vec_free(&missing);
}

/* A multiplexed counter is scaled once for all of a task's reports: it may miss a short one. */
static void add_scaled_counters(const struct rows *rows, struct interval *interval,
                                struct known_task *known)
{
    const struct hooked_counters *counters = &rows->cpus->counters;
    for (size_t i = 0; i < counters->count; i++) {
        size_t slot = counters->slots[i];
        struct counter_value added = known->unscaled[i];
        known->unscaled[i] = (struct counter_value){0};
        if (slot == NO_COUNTER || (!added.count && !known->cpus))
            continue;
        struct cell cell = hooked_counters_scale(counters, i, added);
        cell_merge(&interval_row_counts(interval, known->row - 1)[slot], cell);
        if (!scope_is_machine(&rows->view->context->scope))
            cell_merge(&interval->total[slot], cell);
    }
}

void rows_finish(struct rows *rows, struct interval *interval)
{
    match_rows(rows, interval);
    VEC_FOREACH (known, &rows->listed)
        if ((*known)->unscaled && (*known)->row)
            add_scaled_counters(rows, interval, *known);
}

struct probed_task rows_describe_probed(const struct rows *rows, const struct interval *interval,
                                        const struct known_task *known, enum probe_id probe,
                                        enum quality times)
{
    uint64_t start_ns = interval->start_ns + rows->view->lead_ns;
    uint64_t end_ns = interval->end_ns + rows->view->lead_ns;
    if (known->exited_ns)
        end_ns = u64_min(end_ns, known->exited_ns);
    unsigned harmful = 1U << (MISS_OF_PROBE + probe) | MISSES_OF_EXITS;
    bool missed = !reader_is_whole(rows->reader) || (rows->reader->misses & harmful) ||
                  rows->doubts.brief_threads;
    return (struct probed_task){
        .lived_ns = u64_excess(end_ns, u64_max(start_ns, known->last.born_ns)),
        .cpu_ns = known->probes ? known->probes->cpu_ns : 0,
        .runq_ns = known->probes ? known->probes->runq_ns : 0,
        .times = times,
        .reports = missed ? QUALITY_ESTIMATED : QUALITY_EXACT,
        .slack_ns = interval->start_error_ns + interval->end_error_ns,
        .kernel = &rows->view->facts,
    };
}
