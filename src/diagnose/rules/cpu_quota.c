/* A process waits for the next period of its cgroup's CPU quota. */
#include <math.h>

#include "base/hash.h"
#include "diagnose/rule.h"
#include "model/cgroup_rows.h"

#define LOST_SHARE 0.15

void rule_cpu_quota(struct examination *exam)
{
    const struct survey *survey = &exam->survey;
    VICTIMS_FOREACH (victim, exam) {
        if (victim->times.throttled_ns <= 0)
            continue;
        const struct keyed_row *cgroup = row_cgroup(survey->frame, victim->row, FIELD_QUOTA_CGROUP);
        const char *path = cgroup ? cgroup->key.text : NULL;
        struct finding finding = rule_begin(exam, CAUSE_CPU_QUOTA, victim, hash_text(0, path));
        bool measured = !isnan(survey_gauge(survey, victim->row, FIELD_WAIT_THROTTLED));
        if (!rule_set_wait(exam, &finding, victim, measured ? FIELD_WAIT_THROTTLED : FIELD_RUNQ_NS,
                           victim->times.throttled_ns, LOST_SHARE))
            continue;
        finding.estimated |= !measured;
        finding.harm += HARM_CGROUP_LIMIT;
        finding_set_text(&finding, EVIDENCE_CGROUP, path);
        finding_set(&finding, EVIDENCE_QUOTA_CPUS,
                    survey_gauge(survey, victim->row, FIELD_QUOTA_MILLICPUS) / 1000);
        finding_set(&finding, EVIDENCE_THROTTLED_PCT,
                    round(100 * survey_gauge(survey, victim->row, FIELD_THROTTLED_PERIODS) /
                          survey_gauge(survey, victim->row, FIELD_QUOTA_PERIODS)));
        struct blame blame = {0};
        PROCESSES_FOREACH (user, survey)
            if (rule_share_cgroup(survey, user, victim, FIELD_QUOTA_CGROUP))
                blame_add(&blame, survey, user, user->times.cpu_ns);
        /* Where only the target is seen, most of the quota may go to a task without a row. */
        double quota_ns = finding.evidence[EVIDENCE_QUOTA_CPUS].number * survey->span_ns;
        blame_settle(&blame, exam, &finding, survey->sees_machine ? 0 : 0.4 * quota_ns);
        rule_report(exam, &finding, victim);
    }
}
