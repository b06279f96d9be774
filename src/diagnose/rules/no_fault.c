/* What a chosen target does if nothing holds it up: it runs its own code, or has nothing to do. */
#include <math.h>

#include "base/text.h"
#include "diagnose/functions.h"

#define BUSY_SHARE 0.1
/* A launched command sleeps for a moment in ratetop's own code, until it is let go. */
#define LEAST_NAMED_SLEEP_NS (100 * NS_PER_MS)

/* Work comes through input or a timer. A sleep on a lock or in an open may be a hang. */
static double count_threads_if_all_may_hang(const struct survey_process *process)
{
    double count = 0;
    THREADS_FOREACH (thread, process) {
        const char *call = rule_main_call(thread->row);
        if (!call || !text_matches_words(call, "futex semop semtimedop open"))
            return NAN;
        count++;
    }
    return count;
}

static void describe_sleep(const struct survey *survey, struct finding *finding,
                           const struct survey_process *process)
{
    if (breakdown_total(row_breakdown(process->row, FIELD_ASLEEP_IN), 0) >= LEAST_NAMED_SLEEP_NS)
        finding_set_text(finding, EVIDENCE_SYSCALL, rule_main_call(process->row));
    /* Without the hooks, a series of slow replies looks the same. */
    finding->estimated = !survey_knows_sleeps(survey, process->row);
    double shortest_ns = INFINITY;
    THREADS_FOREACH (thread, process)
        shortest_ns = fmin(shortest_ns, survey_gauge(survey, thread->row, FIELD_ASLEEP_FOR_NS));
    finding_set(finding, EVIDENCE_ASLEEP_FOR_NS, shortest_ns >= NS_PER_S ? shortest_ns : NAN);
    if (shortest_ns >= NS_PER_S)
        finding_set(finding, EVIDENCE_THREADS, count_threads_if_all_may_hang(process));
}

void rule_no_fault(struct examination *exam)
{
    const struct survey *survey = &exam->survey;
    if (!survey->has_target)
        return;
    const struct survey_process *busiest = NULL;
    VEC(uint64_t) ids = {0};
    double cpu_ns = 0, lived_ns = 1;
    PROCESSES_FOREACH (process, survey) {
        if (!process->chosen)
            continue;
        vec_push(&ids, process->party.process_id);
        cpu_ns += process->times.cpu_ns;
        lived_ns = fmax(lived_ns, process->lived_ns);
        if (!busiest || process->times.cpu_ns > busiest->times.cpu_ns)
            busiest = process;
    }
    bool busy = cpu_ns >= BUSY_SHARE * lived_ns;
    struct finding finding = rule_begin(exam, busy ? CAUSE_OWN_CODE : CAUSE_IDLE, busiest, 0);
    finding_set(&finding, EVIDENCE_CPU_PCT, round(100 * cpu_ns / lived_ns));
    finding_set(&finding, EVIDENCE_COUNT, (double)ids.count);
    if (busy)
        functions_set_running(exam, &finding, ids.items, ids.count);
    else if (busiest)
        describe_sleep(survey, &finding, busiest);
    if (busy && busiest)
        finding.culprit = busiest->party;
    vec_free(&ids);
    /* Among the machine's rows, one that is missing need not have been idle. */
    if (quality_has_value(survey->frame->total.cpu_ns.quality) &&
        (busiest || !survey->sees_machine))
        rule_report(exam, &finding, busiest);
}
