/* A thread spins on calls that fail or return nothing. */
#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "diagnose/rule.h"

#define LEAST_PER_S 10000
/* A busy server reads until EAGAIN, which makes up to half of its calls. */
#define FUTILE_SHARE 0.6
#define RUNNABLE_SHARE 0.5
/* These mean "not now". Other errors are answers, as ENOENT is to a search. */
#define NOT_NOW "EAGAIN. EINTR. ETIMEDOUT. EBUSY. EALREADY. EINPROGRESS."
/* A spin reads the time and its signal mask on its way round, and gets nothing done by that. */
#define NEUTRAL_CALLS "clock_gettime gettimeofday. getpid. gettid. rt_sigprocmask. getrusage."

struct futility {
    double calls;
    double most; /* of those, in the commonest kind: */
    const char *syscall, *errno_name;
};

static void add_futile(struct futility *futility, double calls, const char *syscall,
                       const char *errno_name)
{
    futility->calls += calls;
    if (calls > futility->most)
        *futility = (struct futility){futility->calls, calls, syscall, errno_name};
}

static void examine(struct examination *exam, const struct survey_thread *thread)
{
    const struct survey *survey = &exam->survey;
    double runnable_ns =
        thread->times.cpu_ns + thread->times.queued_ns + thread->times.throttled_ns;
    double runnable_strength = runnable_ns / survey->span_ns / RUNNABLE_SHARE;
    if (runnable_strength < LEAST_STRENGTH)
        return;
    double calls = 0;
    ENTRIES_FOREACH (entry, thread->row, FIELD_SYSCALLS)
        calls += text_matches_words(entry->key.text, NEUTRAL_CALLS) ? 0 : (double)entry->values[0];
    struct futility futility = {0};
    ENTRIES_FOREACH (entry, thread->row, FIELD_EMPTY_CALLS)
        add_futile(&futility, (double)entry->values[0], entry->key.text, NULL);
    ENTRIES_FOREACH (entry, thread->row, FIELD_ERRORS) {
        const char *errno_name = entry->key.members[1].text;
        if (text_matches_words(errno_name, NOT_NOW) || (double)entry->values[0] > 0.99 * calls)
            add_futile(&futility, (double)entry->values[0], entry->key.members[0].text, errno_name);
    }
    if (futility.calls <= 0 || calls <= 0)
        return;
    const struct survey_process *spinner = thread->process;
    double per_s = survey_per_second(survey, futility.calls * survey_stretch(survey, FIELD_ERRORS));
    struct finding finding =
        rule_begin(exam, CAUSE_BUSY_POLL, spinner, hash_text(0, spinner->party.name));
    finding.victim = finding.culprit = thread->party;
    finding.source = FIELD_ERRORS;
    finding.strength = fmin(per_s / LEAST_PER_S, runnable_strength);
    if (futility.calls < FUTILE_SHARE * calls)
        return;
    finding.harm = HARM_SPIN + 10 * thread->times.cpu_ns / survey->span_ns;
    finding_set(&finding, EVIDENCE_PER_S, round(per_s));
    finding_set(&finding, EVIDENCE_CPU_PCT, round(100 * thread->times.cpu_ns / survey->span_ns));
    finding_set_text(&finding, EVIDENCE_SYSCALL, futility.syscall);
    finding_set_text(&finding, EVIDENCE_ERRNO, futility.errno_name);
    rule_report(exam, &finding, spinner);
}

void rule_busy_poll(struct examination *exam)
{
    VICTIMS_FOREACH (process, exam)
        THREADS_FOREACH (thread, process)
            if (!thread->folded && row_breakdown(thread->row, FIELD_SYSCALLS))
                examine(exam, thread);
}
