/* The hypervisor gives the machine's CPUs to others while they have work. */
#include <math.h>

#include "diagnose/rule.h"

/* Of the time that the CPUs wanted, and of one CPU. */
#define STOLEN_SHARE 0.25
#define LEAST_STOLEN_NS (500.0 * NS_PER_MS)

void rule_cpu_steal(struct examination *exam)
{
    const struct survey *survey = &exam->survey;
    double stolen_ns = survey_gauge(survey, NULL, FIELD_STEAL_NS);
    /* The time is the whole machine's, so a share of it needs the whole machine's CPU time. */
    if (!survey->sees_machine || !(stolen_ns > 0))
        return;
    const struct survey_process *victim = NULL;
    VICTIMS_FOREACH (process, exam)
        if (!victim || process->times.cpu_ns > victim->times.cpu_ns)
            victim = process;
    if (!victim || victim->times.cpu_ns < survey->span_ns / 10)
        return;
    double share = stolen_ns / (stolen_ns + (double)survey->frame->total.cpu_ns.value);
    struct finding finding = rule_begin(exam, CAUSE_CPU_STEAL, victim, 0);
    finding.lost_pct = 100 * share;
    finding.estimated = true;
    finding.strength =
        fmin(fmin(share, stolen_ns / survey->span_ns) / STOLEN_SHARE, stolen_ns / LEAST_STOLEN_NS);
    finding.harm = finding.lost_pct;
    finding_set(&finding, EVIDENCE_LOST_NS, stolen_ns);
    rule_report(exam, &finding, victim);
}
