/* A listener's accept queue is full, and connections to it are dropped. */
#include <math.h>

#include "diagnose/rule.h"

#define LEAST_DROPS 2

static struct finding begin(const struct examination *exam, int32_t port, double count)
{
    struct finding finding = rule_begin(exam, CAUSE_LISTEN_OVERFLOW, NULL, (uint64_t)port);
    finding.strength = count / LEAST_DROPS;
    finding.harm = HARM_REFUSAL + fmin(log2(count + 1), 20);
    rule_set_count(exam, &finding, port >= 0 ? FIELD_NET_OVERFLOWS : FIELD_MACHINE_LISTEN_OVERFLOWS,
                   count);
    finding_set(&finding, EVIDENCE_PORT, port >= 0 ? port : NAN);
    return finding;
}

/*
 * A listener also drops the stray segments of handshakes that a lossy path has upset. It then sends
 * its own again too, and the machine counts no overflow.
 */
static bool drops_strays(const struct survey *survey, const struct survey_process *listener,
                         double drops)
{
    return !(survey_gauge(survey, NULL, FIELD_MACHINE_LISTEN_OVERFLOWS) >= drops / 2) &&
           survey_process_count(survey, listener, FIELD_NET_RETRANSMITS) >= drops;
}

void rule_listen_overflow(struct examination *exam)
{
    const struct survey *survey = &exam->survey;
    bool named = false;
    PROCESSES_FOREACH (listener, survey) {
        THREADS_FOREACH (thread, listener) {
            ENTRIES_FOREACH (entry, thread->row, FIELD_NET_OVERFLOWS) {
                named = true;
                struct finding finding = begin(exam, entry->key.number, (double)entry->values[0]);
                finding.victim = finding.culprit = listener->party;
                if (rule_is_victim(listener) &&
                    !drops_strays(survey, listener, (double)entry->values[0]))
                    rule_report(exam, &finding, listener);
            }
        }
    }
    double count = survey_gauge(survey, NULL, FIELD_MACHINE_LISTEN_OVERFLOWS);
    if (!named && !survey->has_target && count > 0) {
        struct finding finding = begin(exam, -1, count);
        rule_report(exam, &finding, NULL);
    }
}
