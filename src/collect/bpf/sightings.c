#include "collect/bpf/sightings.h"

#include "collect/bpf/known_tasks.h"
#include "collect/probes/waits_records.h"

/*
 * On the scheduler's clock. A task is last billed as it leaves its CPU, but on a clock that skips
 * interrupts and stolen time, and differs among CPUs. The start of its last turn is exact.
 */
static uint64_t left_cpu_ns(const struct totals *totals)
{
    if (!totals->arrived_ns)
        return totals->billed_until_ns;
    return u64_min(u64_max(totals->billed_until_ns, totals->arrived_ns),
                   totals->arrived_ns + totals->cpu_ns);
}

static void note_task(const struct kernel_view *view, const struct totals *totals)
{
    uint64_t age_ns =
        u64_excess(totals->report.time_ns + view->facts.scheduler_lead_ns, left_cpu_ns(totals));
    age_ns = u64_min(age_ns, u64_excess(totals->report.time_ns, totals->born_ns));
    bool running = (totals->flags & TOTALS_ON_CPU) || (totals->state & STATE_WAKING);
    census_note(&view->context->census,
                &(struct sighting){
                    .pid = (pid_t)totals->pid,
                    .tid = (pid_t)totals->tid,
                    .cpu = (int)totals->cpu,
                    .state = running ? 'R' : totals_state_letter(totals),
                    .kernel_thread = totals->flags & TOTALS_KERNEL_THREAD,
                    .in_iowait = totals->flags & TOTALS_IN_IOWAIT,
                    .switches = totals->switches,
                    .since_ns = kernel_view_run_ns(view, totals->report.time_ns) - age_ns,
                    .registers = {totals->frame_pointer, totals->return_address},
                });
}

static void note_wait(const struct census *census, pid_t tid, const struct wait_in_progress *wait)
{
    struct sleeper *sleeper = census_find(census, tid);
    if (sleeper)
        sleeper->seen.quiet_socket = wait->quiet_socket;
}

void sightings_note(const struct kernel_view *view, const struct reader *reader)
{
    struct census *census = &view->context->census;
    census->reported = true;
    if (!census->wanted)
        return;
    const struct totals *last = NULL;
    REPORTS_FOREACH (report, &reader->read) {
        if (report_totals(report) && report_totals(report)->tid) {
            last = report_totals(report);
            note_task(view, last);
        } else if (report->kind == REPORT_WAIT_IN_PROGRESS && last &&
                   report->task == last->report.task) {
            note_wait(census, (pid_t)last->tid, (const struct wait_in_progress *)report);
        }
    }
    if (reader->walked && !reader->failed)
        census_sweep(census);
}
