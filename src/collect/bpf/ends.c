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
        if (known && known->task && known->task->process->exited &&
            known->last.born_ns == totals->born_ns)
            take_end(rows, known->task->process, &totals->end);
    }
}

/*
 * perf's record of an exit can come before the report, or after the read. The frame that shows a
 * process as ended may fold it, so its end cannot wait for the next. A task that can no longer be
 * fetched has left its report in the ring, where it stays for the next interval too.
 */
static void look_ahead(const struct rows *rows, const struct frame *frame)
{
    report_list fetched = {0};
    bool any = false;
    for (size_t i = 0; i < rows->by_row.count; i++) {
        const struct known_task *known = rows->by_row.items[i];
        if (!known || !frame->tasks.items[i].info.process_exited ||
            known->task->process->end.known || known->task->process->end.shown)
            continue;
        any = true;
        program_fetch_task(rows->view->program, known->last.report.task, false, &fetched);
    }
    if (!any)
        return;
    program_drain(rows->view->program, &rows->reader->hooked);
    take_reported(rows, &fetched);
    take_reported(rows, &rows->reader->hooked);
    vec_free(&fetched);
}

void ends_take(const struct rows *rows, struct interval *interval, const struct frame *frame)
{
    VEC_FOREACH (row, &rows->by_row) {
        const struct known_task *known = *row;
        if (!known || !known->last.end.ended)
            continue;
        take_end(rows, known->task->process, &known->last.end);
        /* A zombie that ended before counting began is no news. */
        known->task->process->end.shown |= known->ended_round < rows->tasks->round;
    }
    look_ahead(rows, frame);
    interval->ends_lost = rows->reader->misses & MISSES_OF_EXITS;
}
