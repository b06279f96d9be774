/* A process's TCP segments are lost, and sent again. */
#include <math.h>

#include "diagnose/rule.h"

/* A healthy path loses far less. A few retransmits are probes, or a peer that has gone. */
#define RESENT_SHARE 0.02
#define LEAST_RETRANSMITS 6
#define LEAST_PER_S 1

/* A connection that a full accept queue dropped tries again too. */
static bool queue_overflows(const struct examination *exam)
{
    VEC_FOREACH (finding, &exam->found->list)
        if (finding->cause == CAUSE_LISTEN_OVERFLOW)
            return true;
    return survey_gauge(&exam->survey, NULL, FIELD_MACHINE_LISTEN_OVERFLOWS) > 0;
}

/* A peer that waits for a CPU acknowledges late, and the sender takes that for a loss. */
static bool cpus_are_short(const struct examination *exam)
{
    VEC_FOREACH (finding, &exam->found->list)
        if ((finding->cause == CAUSE_CPU_CONTENTION || finding->cause == CAUSE_CPU_STEAL) &&
            finding->strength >= 1)
            return true;
    return false;
}

void rule_packet_loss(struct examination *exam)
{
    const struct survey *survey = &exam->survey;
    if (queue_overflows(exam))
        return;
    VICTIMS_FOREACH (victim, exam) {
        double resent = survey_process_count(survey, victim, FIELD_NET_RETRANSMITS);
        if (resent <= 0)
            continue;
        double sent = fmax(survey_process_count(survey, victim, FIELD_NET_SEGMENTS), resent);
        struct finding finding = rule_begin(exam, CAUSE_PACKET_LOSS, victim, 0);
        double seen = resent / survey_stretch(survey, FIELD_NET_RETRANSMITS);
        finding.strength = fmin(fmin(resent / sent / RESENT_SHARE, seen / LEAST_RETRANSMITS),
                                survey_per_second(survey, resent) / LEAST_PER_S);
        /* The peers' waits for each other follow from the loss, so it ranks above them. */
        finding.harm = HARM_WAIT + (cpus_are_short(exam) ? 0 : 115) + 20 * resent / sent;
        rule_set_count(exam, &finding, FIELD_NET_RETRANSMITS, seen);
        finding_set(&finding, EVIDENCE_SHARE_PCT, round(100 * resent / sent));
        rule_report(exam, &finding, victim);
    }
}
