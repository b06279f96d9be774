/* A process was killed for memory, keeps dying of a fault, or keeps failing and being restarted. */
#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "diagnose/rule.h"
#include "model/cgroup_rows.h"
#include "model/exits.h"
#include "model/wait_edges.h"

#define FAULT_SIGNALS "SIGSEGV. SIGBUS. SIGILL. SIGFPE. SIGABRT. SIGSYS. SIGTRAP."
#define LAST_SIGNAL 64
#define LEAST_CRASHES 2
#define LEAST_FAILURES 3
/* A command that answers "no" with status 1 or 2 does so sooner than a service fails. */
#define LEAST_SERVICE_LIFE_NS (80.0 * NS_PER_MS)

/* The ends of the processes that share a name and their parent's name. */
struct ends {
    const struct survey_process *last; /* of those that ended badly */
    double oom_kills, crashes, failures, all;
    double lived_ns;
    const char *signal;
    int32_t status;
    bool statuses_differ;
};

typedef VEC(struct ends) ends_list;

static uint64_t family_key(const struct survey_process *process)
{
    return hash_text(hash_text(0, process->party.name), process->parent_name);
}

/* A shell exits with 128 plus the signal that ended its command. */
static bool is_passed_on_signal(int32_t status)
{
    return status > 128 && status <= 128 + LAST_SIGNAL;
}

static void add_exit(struct ends *ends, const struct survey_process *process,
                     struct exit_entry exit)
{
    double count = (double)exit.count;
    ends->all += count;
    if (exit.oom == OOM_YES) {
        ends->oom_kills += count;
    } else if (text_matches_words(exit.signal, FAULT_SIGNALS)) {
        ends->crashes += count;
        ends->signal = exit.signal;
    } else if (exit.status > 0 && !is_passed_on_signal(exit.status)) {
        ends->statuses_differ |= ends->failures > 0 && ends->status != exit.status;
        ends->failures += count;
        ends->status = exit.status;
    } else {
        return;
    }
    ends->last = process;
}

/* Without its waits for a CPU. Folded processes have no birth and end, but their states add up. */
static double total_life_ns(const struct survey *survey, const struct survey_process *process)
{
    if (!process->folded)
        return process->lived_ns - process->times.queued_ns - process->times.throttled_ns;
    double ns = 0;
    FIELD_FOREACH (state, FIELDS_WAIT_STATES)
        if (state != FIELD_WAIT_QUEUED && state != FIELD_WAIT_THROTTLED)
            ns += survey_count(survey, process->row, state);
    return fmax(ns, process->times.cpu_ns);
}

/* A filter lives as long as whatever feeds it. */
static double piped_ns(const struct survey *survey, const struct survey_process *process)
{
    double ns = 0;
    ENTRIES_FOREACH (entry, process->row, FIELD_WAITS_FOR) {
        struct wait_edge edge = wait_edge_of(entry);
        ns += edge.via == VIA_PIPE ? (double)edge.ns : 0;
    }
    return ns * survey_stretch(survey, FIELD_WAITS_FOR);
}

static void gather(ends_list *list, struct map *index, const struct survey *survey,
                   const struct survey_process *process)
{
    bool added;
    struct map_entry *entry = map_insert(index, family_key(process), &added);
    if (added)
        entry->number = list->count;
    if (entry->number >= list->count)
        vec_push(list, (struct ends){0});
    struct ends *ends = &list->items[entry->number];
    ends->lived_ns += total_life_ns(survey, process) - piped_ns(survey, process);
    THREADS_FOREACH (thread, process)
        ENTRIES_FOREACH (exit, thread->row, FIELD_EXITS)
            add_exit(ends, process, exit_entry_of(exit));
}

/* A supervisor starts its service and perhaps a pause. A script starts many kinds of command. */
static bool is_supervised(const struct survey *survey, const struct ends *ends)
{
    double others = 0;
    PROCESSES_FOREACH (sibling, survey)
        if (sibling->ended && sibling->ppid == ends->last->ppid &&
            family_key(sibling) != family_key(ends->last))
            others += sibling->folded ? sibling->folded : 1;
    return ends->last->ppid > 0 && others <= ends->all + 1;
}

/* Whether it is what the user chose, and not one of its descendants. */
static bool heads_target(const struct survey *survey, const struct survey_process *process)
{
    const struct survey_process *parent = survey_find_pid(survey, process->ppid);
    return fields_have(survey->frame->fields, FIELD_CHOSEN) && process->chosen &&
           !process->folded && parent && !parent->chosen;
}

static struct finding begin(struct examination *exam, enum cause cause, const struct ends *ends,
                            double count, double least)
{
    struct finding finding = rule_begin(exam, cause, ends->last, family_key(ends->last));
    finding.strength = count / least;
    finding.harm = HARM_DEATH + fmin(count, 20);
    finding_set(&finding, EVIDENCE_COUNT, count);
    finding_set_text(&finding, EVIDENCE_PARENT, ends->last->parent_name);
    return finding;
}

static void judge(struct examination *exam, const struct ends *ends)
{
    const struct survey *survey = &exam->survey;
    struct finding finding;
    if (ends->oom_kills > 0) {
        finding = begin(exam, CAUSE_OOM_KILL, ends, ends->oom_kills, 1);
        finding.harm += 25;
        const struct keyed_row *cgroup =
            row_cgroup(survey->frame, ends->last->row, FIELD_MEMORY_CGROUP);
        if (cgroup) {
            finding_set_text(&finding, EVIDENCE_CGROUP, cgroup->key.text);
            finding_set(&finding, EVIDENCE_LIMIT_BYTES,
                        survey_gauge(survey, &cgroup->row, FIELD_CGROUP_MEMORY_LIMIT_BYTES));
        }
    } else if (ends->crashes > 0) {
        finding = begin(exam, CAUSE_CRASH_LOOP, ends, ends->crashes,
                        heads_target(survey, ends->last) ? 1 : LEAST_CRASHES);
        finding_set_text(&finding, EVIDENCE_SIGNAL, ends->signal);
    } else {
        bool like_service = ends->status > 2 || ends->lived_ns / ends->all >= LEAST_SERVICE_LIFE_NS;
        if (ends->failures < ends->all || ends->statuses_differ || !like_service ||
            !is_supervised(survey, ends))
            return;
        finding = begin(exam, CAUSE_CRASH_LOOP, ends, ends->failures, LEAST_FAILURES);
        finding.harm -= 25;
        finding_set(&finding, EVIDENCE_STATUS, ends->status);
    }
    rule_report(exam, &finding, ends->last);
}

void rule_deaths(struct examination *exam)
{
    const struct survey *survey = &exam->survey;
    ends_list list = {0};
    struct map index = {0};
    VICTIMS_FOREACH (process, exam)
        if (process->ended)
            gather(&list, &index, survey, process);
    double named_kills = 0;
    VEC_FOREACH (ends, &list) {
        named_kills += ends->oom_kills;
        if (ends->last)
            judge(exam, ends);
    }
    vec_free(&list);
    map_free(&index);

    double kills = survey_gauge(survey, NULL, FIELD_OOM_KILLS);
    if (survey->has_target || named_kills > 0 || !(kills > 0))
        return;
    struct finding finding = rule_begin(exam, CAUSE_OOM_KILL, NULL, 0);
    finding.harm = HARM_DEATH;
    finding_set(&finding, EVIDENCE_COUNT, kills);
    rule_report(exam, &finding, NULL);
}
