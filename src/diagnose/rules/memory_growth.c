/* A process's anonymous memory grows steadily, and will reach a limit within the hour. */
#include <math.h>

#include "diagnose/rule.h"
#include "model/cgroup_rows.h"

#define HORIZON_S 3600.0
/*
 * A busy process may be building its working set, as a compiler does. Against the whole machine's
 * memory, its growth is extended to at most this many times as long as it was seen.
 */
#define BUSY_EXTENSION 10

void rule_memory_growth(struct examination *exam)
{
    const struct survey *survey = &exam->survey;
    VICTIMS_FOREACH (victim, exam) {
        const struct growth *growth = growths_find_steady(exam->growths, victim->party.process_id);
        if (!growth || victim->ended)
            continue;
        double seen_s = growth->elapsed_ns / (double)NS_PER_S;
        double rate = fmin(growth->grown_bytes / seen_s, 1.5 * growth->recent_bytes_per_s);
        struct finding finding =
            rule_begin(exam, CAUSE_MEMORY_GROWTH, victim, victim->party.process_id);
        double room = survey_gauge(survey, NULL, FIELD_MEMORY_AVAILABLE_BYTES);
        double horizon_s = victim->times.cpu_ns > victim->lived_ns / 2
                               ? fmin(HORIZON_S, BUSY_EXTENSION * seen_s)
                               : HORIZON_S;
        const struct keyed_row *cgroup =
            row_cgroup(survey->frame, victim->row, FIELD_MEMORY_CGROUP);
        if (cgroup) {
            /* The page cache gives way, so only anonymous memory takes up the room. */
            double limit = survey_gauge(survey, &cgroup->row, FIELD_CGROUP_MEMORY_LIMIT_BYTES);
            double left = limit - survey_gauge(survey, &cgroup->row, FIELD_CGROUP_ANON_BYTES);
            if (left < room || (isnan(room) && !isnan(left))) {
                room = fmax(left, 0);
                horizon_s = HORIZON_S;
                finding_set_text(&finding, EVIDENCE_CGROUP, cgroup->key.text);
                finding_set(&finding, EVIDENCE_LIMIT_BYTES, limit);
            }
        }
        if (!(rate > 0) || isnan(room))
            continue;
        double left_s = room / rate;
        finding.culprit = victim->party;
        finding.since_ns = growth->began_wall_ns;
        finding.strength = fmin(horizon_s / left_s, 2);
        finding.harm = 10 + 80 * exp(-left_s / 300);
        finding_set(&finding, EVIDENCE_AVAILABLE_BYTES, room);
        finding_set(&finding, EVIDENCE_USED_BYTES,
                    survey_gauge(survey, victim->row, FIELD_ANON_BYTES));
        finding_set(&finding, EVIDENCE_BYTES_PER_S, round(rate));
        finding_set(&finding, EVIDENCE_SECONDS_LEFT, round(left_s));
        rule_report(exam, &finding, victim);
    }
}
