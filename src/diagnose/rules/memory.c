/* A process waits for reclaim or swap: under its cgroup's limit, or because the machine is short.
 */
#include <math.h>

#include "base/hash.h"
#include "diagnose/rule.h"
#include "model/cgroup_rows.h"

#define LOST_SHARE 0.15
/* Without the hooks, the machine's pressure stands in for the victim's wait. */
#define PRESSURE_SHARE 0.15
#define AT_LIMIT_SHARE 0.95
#define SCARCE_SHARE 0.1

static double held_bytes(const struct survey *survey, const struct survey_process *process)
{
    return process->ended ? 0
                          : fmax(fmax(survey_gauge(survey, process->row, FIELD_RSS_BYTES),
                                      survey_gauge(survey, process->row, FIELD_ANON_BYTES)),
                                 0);
}

static bool is_at_limit(const struct survey *survey, const struct keyed_row *cgroup)
{
    return survey_count(survey, &cgroup->row, FIELD_CGROUP_MEMORY_HITS) > 0 ||
           survey_gauge(survey, &cgroup->row, FIELD_CGROUP_MEMORY_CHARGED_BYTES) >=
               AT_LIMIT_SHARE * survey_gauge(survey, &cgroup->row, FIELD_CGROUP_MEMORY_LIMIT_BYTES);
}

/* `rereads` says that what it reads from the disk was in memory before. */
static bool measure(const struct examination *exam, const struct survey_process *victim,
                    struct finding *finding, bool rereads)
{
    const struct survey *survey = &exam->survey;
    double pressure = survey_gauge(survey, NULL, FIELD_PRESSURE_MEMORY_NS) / survey->span_ns;
    finding_set(finding, EVIDENCE_PRESSURE_PCT, round(100 * pressure));
    if (survey_knows_sleeps(survey, victim->row))
        return rule_set_wait(exam, finding, victim, FIELD_WAIT_MEMORY,
                             victim->times.memory_ns + (rereads ? victim->times.disk_ns : 0),
                             LOST_SHARE);
    bool stalls = survey_gauge(survey, victim->row, FIELD_STATE) == 'D' ||
                  survey_process_count(survey, victim, FIELD_READ_BYTES) > 0;
    /* The kernel counts the reading of pages that were never active as I/O. */
    if (rereads)
        pressure =
            fmax(pressure, survey_gauge(survey, NULL, FIELD_PRESSURE_IO_NS) / survey->span_ns);
    finding->strength = pressure / PRESSURE_SHARE;
    finding->harm = 100 * pressure;
    return stalls && finding->strength >= LEAST_STRENGTH;
}

static void report(struct examination *exam, struct finding *finding,
                   const struct survey_process *victim)
{
    victim->threads->process->lacks_memory = finding->strength >= 1;
    finding->own_fault = finding->culprit.name && finding->culprit.pid == victim->party.pid;
    rule_report(exam, finding, victim);
}

static void examine_limit(struct examination *exam, const struct survey_process *victim,
                          const struct keyed_row *cgroup)
{
    const struct survey *survey = &exam->survey;
    struct finding finding =
        rule_begin(exam, CAUSE_MEMORY_LIMIT, victim, hash_text(0, cgroup->key.text));
    double refaulted_bytes = 4096 * survey_count(survey, &cgroup->row, FIELD_CGROUP_REFAULTS);
    if (!measure(exam, victim, &finding,
                 refaulted_bytes > survey_process_count(survey, victim, FIELD_READ_BYTES) / 2 &&
                     refaulted_bytes > survey_process_count(survey, victim, FIELD_WRITE_BYTES)))
        return;
    finding.harm += HARM_CGROUP_LIMIT;
    finding_set_text(&finding, EVIDENCE_CGROUP, cgroup->key.text);
    finding_set(&finding, EVIDENCE_LIMIT_BYTES,
                survey_gauge(survey, &cgroup->row, FIELD_CGROUP_MEMORY_LIMIT_BYTES));
    finding_set(&finding, EVIDENCE_USED_BYTES,
                survey_gauge(survey, &cgroup->row, FIELD_CGROUP_MEMORY_CHARGED_BYTES));
    struct blame blame = {0};
    PROCESSES_FOREACH (user, survey)
        if (rule_share_cgroup(survey, user, victim, FIELD_MEMORY_CGROUP))
            blame_add(&blame, survey, user, held_bytes(survey, user));
    blame_settle(&blame, exam, &finding, 0);
    report(exam, &finding, victim);
}

/*
 * The kernel takes a read for a wait for memory only if it thought the page active. The victim's
 * other reads are of the same kind if the machine swaps that much in, or many of them are such.
 */
static bool reads_pages_back(const struct survey *survey, const struct survey_process *victim)
{
    double read_bytes = survey_process_count(survey, victim, FIELD_READ_BYTES);
    return read_bytes > 0 &&
           (survey_gauge(survey, NULL, FIELD_SWAP_IN_BYTES) >= read_bytes / 2 ||
            (victim->times.memory_ns >= victim->times.disk_ns / 4 &&
             read_bytes > survey_process_count(survey, victim, FIELD_WRITE_BYTES)));
}

static void examine_shortage(struct examination *exam, const struct survey_process *victim)
{
    const struct survey *survey = &exam->survey;
    struct finding finding = rule_begin(exam, CAUSE_MEMORY_SHORTAGE, victim, 0);
    double total = survey_gauge(survey, NULL, FIELD_MEMORY_TOTAL_BYTES);
    double available = survey_gauge(survey, NULL, FIELD_MEMORY_AVAILABLE_BYTES);
    double swapped = survey_gauge(survey, NULL, FIELD_SWAP_IN_BYTES) +
                     survey_gauge(survey, NULL, FIELD_SWAP_OUT_BYTES);
    /* Pressure alone may be that of some cgroup at its limit. */
    if (!survey_knows_sleeps(survey, victim->row) && !(available < SCARCE_SHARE * total))
        return;
    if (!measure(exam, victim, &finding, reads_pages_back(survey, victim)))
        return;
    finding_set(&finding, EVIDENCE_AVAILABLE_BYTES, available);
    finding_set(&finding, EVIDENCE_BYTES_PER_S,
                swapped > 0 ? round(survey_per_second(survey, swapped)) : NAN);
    struct blame blame = {0};
    PROCESSES_FOREACH (user, survey)
        blame_add(&blame, survey, user, held_bytes(survey, user));
    /* One that sleeps on its memory has no row, and the largest of the rest is not to blame. */
    blame_settle(&blame, exam, &finding, total / 8);
    report(exam, &finding, victim);
}

void rule_memory(struct examination *exam)
{
    const struct survey *survey = &exam->survey;
    bool pressure = survey_gauge(survey, NULL, FIELD_PRESSURE_MEMORY_NS) > 0;
    VICTIMS_FOREACH (victim, exam) {
        if (!pressure && victim->times.memory_ns <= 0 && victim->times.disk_ns <= 0)
            continue;
        const struct keyed_row *cgroup =
            row_cgroup(survey->frame, victim->row, FIELD_MEMORY_CGROUP);
        if (cgroup && is_at_limit(survey, cgroup))
            examine_limit(exam, victim, cgroup);
        else if (victim->party.process_id) /* the limits of tasks outside the target are unknown */
            examine_shortage(exam, victim);
    }
}
