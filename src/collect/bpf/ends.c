#include "collect/bpf/ends.h"

#include <signal.h>
#include <sys/wait.h>

static void take_end(const struct rows *rows, struct process *process,
                     const struct process_end *end)
{
    /* The kernel also marks a task that runs out of memory while it exits for another reason. */
    bool killed = WIFSIGNALED(end->wait_status) && WTERMSIG(end->wait_status) == SIGKILL;
    process->end.known = true;
    process->end.wait_status = end->wait_status;
    if (killed && end->oom_victim)
        process->end.oom = OOM_YES;
    identities_label_limits(rows->identities, process, &end->cgroups);
}

static void take_reported(const struct rows *rows, const report_list *reports)
{
    REPORTS_FOREACH (report, reports) {
        const struct totals *totals = report_totals(report);
        const struct known_task *known =
            totals && totals->end.ended ? task_index_find(&rows->tasks->index, report->task) : NULL;
        /* The address may be another task's by now. One that has been reaped has no pid. */
        if (known && known->task && known->task->process->exited &&
            (known->pid == totals->pid || known->last.born_ns == totals->born_ns))
            take_end(rows, known->task->process, &totals->end);
    }
}

/*
 * perf's record of an exit can come before the report, or after the read. The frame that shows a
 * process as ended may fold it, so its end cannot wait for the next. A task that can no longer be
 * fetched has left its report in the ring, where it stays for the next interval too.
 */
static void look_ahead(const struct rows *rows, const known_list *threads)
{
    report_list fetched = {0};
    bool any = false;
    VEC_FOREACH (known, threads) {
        const struct process *process = (*known)->task->process;
        if (!process->exited || process->end.known || process->end.shown)
            continue;
        any = true;
        program_fetch_task(rows->view->program, (*known)->last.report.task, false, &fetched);
    }
    if (!any)
        return;
    program_drain(rows->view->program, &rows->reader->hooked);
    take_reported(rows, &fetched);
    take_reported(rows, &rows->reader->hooked);
    vec_free(&fetched);
}

static void add_if_ending(known_list *list, struct known_task *known)
{
    if (known && (known->last.end.ended || known->task->process->exited))
        vec_push(list, known);
}

void ends_take(const struct rows *rows, struct interval *interval, const struct frame *frame)
{
    known_list ending = {0};
    VEC_FOREACH (known, &rows->by_row)
        add_if_ending(&ending, *known);
    /* A thread that has called exec shares its row with the leader that it replaced. */
    VEC_FOREACH (known, &rows->listed)
        if ((*known)->row && rows->by_row.items[(*known)->row - 1] != *known)
            add_if_ending(&ending, *known);
    VEC_FOREACH (each, &ending) {
        const struct known_task *known = *each;
        if (!known->last.end.ended)
            continue;
        take_end(rows, known->task->process, &known->last.end);
        /* A zombie that ended before counting began is no news. */
        known->task->process->end.shown |= known->ended_round < rows->tasks->round;
    }
    if (fields_have(frame->fields, FIELD_EXITS))
        look_ahead(rows, &ending);
    vec_free(&ending);
    interval->ends_lost = rows->reader->misses & MISSES_OF_EXITS;
}
