/*
 * A thread asks for a file lock, is refused, naps and asks again, as SQLite's busy handler does.
 * The kernel sees no wait for the lock, so nothing leads to its holder.
 */
#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "diagnose/rule.h"
#include "model/wait_edges.h"

#define LOST_SHARE 0.8
/* A standby that looks once a second is in no hurry. */
#define LEAST_PER_S 4
/* A screen may count calls for only a moment. */
#define LEAST_COUNT 3
#define WORK_CALLS "open close. write pwrite send"

static const struct breakdown_entry *find_refusals(const struct row *row)
{
    ENTRIES_FOREACH (entry, row, FIELD_ERRORS)
        if (text_matches_words(entry->key.members[0].text, "fcntl flock.") &&
            strcmp(entry->key.members[1].text, "EAGAIN") == 0)
            return entry;
    return NULL;
}

static double calls_of(const struct row *row, const char *words)
{
    double calls = 0;
    ENTRIES_FOREACH (entry, row, FIELD_SYSCALLS)
        calls += words && text_matches_words(entry->key.text, words) ? (double)entry->values[0] : 0;
    return calls;
}

static void examine(struct examination *exam, const struct survey_thread *thread,
                    const struct breakdown_entry *refusals)
{
    const struct survey *survey = &exam->survey;
    double count = (double)refusals->values[0];
    double naps =
        calls_of(thread->row, rule_call_in_state(thread->row, survey->frame, FIELD_WAIT_TIMER));
    /* One that has other work may do without the lock, as SQLite does when it closes a file. */
    if (!naps || count < 0.8 * naps || calls_of(thread->row, WORK_CALLS) > naps / 4)
        return;
    double napped_ns = survey_time_in(survey, thread, FIELD_WAIT_TIMER);
    double share = fmin(napped_ns / fmax(thread->lived_ns, 1), 1);
    double per_s =
        survey_per_second(survey, fmin(count, naps) * survey_stretch(survey, FIELD_ERRORS));
    const struct survey_process *victim = thread->process;
    struct finding finding =
        rule_begin(exam, CAUSE_BLOCKED, victim, hash_text(VIA_FILE_LOCK, victim->party.name));
    finding.victim = thread->party;
    finding.source = FIELD_ERRORS;
    finding.lost_pct = 100 * share;
    finding.strength = fmin(fmin(share / LOST_SHARE, per_s / LEAST_PER_S), count / LEAST_COUNT);
    finding.harm = finding.lost_pct;
    finding.chain[finding.hop_count++] = (struct hop){
        .via = wait_via_word(VIA_FILE_LOCK),
        .what = "",
        .share_pct = finding.lost_pct,
        .ns = (uint64_t)fmin(napped_ns, 0x1p62),
    };
    finding_set(&finding, EVIDENCE_LOST_NS, round(napped_ns));
    finding_set(&finding, EVIDENCE_PER_S, round(per_s));
    finding_set_text(&finding, EVIDENCE_SYSCALL, refusals->key.members[0].text);
    finding_set_text(&finding, EVIDENCE_ERRNO, refusals->key.members[1].text);
    if (finding.strength >= LEAST_STRENGTH)
        rule_report(exam, &finding, victim);
}

void rule_lock_retries(struct examination *exam)
{
    VICTIMS_FOREACH (process, exam) {
        THREADS_FOREACH (thread, process) {
            const struct breakdown_entry *refusals = find_refusals(thread->row);
            if (refusals && !thread->folded)
                examine(exam, thread, refusals);
        }
    }
}
