/* A process is refused descriptors, processes, disk space or ports. */
#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "diagnose/rule.h"
#include "model/cgroup_rows.h"

static const struct refusal {
    const char *errno_name;
    const char *syscalls; /* as text_matches_words takes them; NULL for any */
    const char *resource;
} refusals[] = {
    {"EMFILE", NULL, "descriptors"},
    {"ENFILE", NULL, "descriptors"},
    {"EAGAIN", "fork. vfork. clone. clone3.", "processes"},
    {"ENOSPC", "inotify_add_watch. epoll_ctl.", "watches"},
    {"ENOSPC",
     "write pwrite open creat. mkdir fallocate. ftruncate fsync. fdatasync. sendfile "
     "splice. copy_file_range. link symlink rename close.",
     "disk space"},
    {"EDQUOT", NULL, "disk space"},
    {"EADDRNOTAVAIL", "connect.", "ports"},
};

/* A client that tries IPv6 first on a machine without it gets EADDRNOTAVAIL now and then. */
#define LEAST_PORT_REFUSALS 5

static const char *resource_refused(const char *syscall, const char *errno_name)
{
    for (const struct refusal *row = refusals; row < refusals + ARRAY_COUNT(refusals); row++)
        if (strcmp(errno_name, row->errno_name) == 0 &&
            (!row->syscalls || text_matches_words(syscall, row->syscalls)))
            return row->resource;
    return NULL;
}

static struct finding begin(const struct examination *exam, const struct survey_process *victim,
                            const char *resource)
{
    const struct survey *survey = &exam->survey;
    struct finding finding = rule_begin(exam, CAUSE_LIMIT_REACHED, victim,
                                        hash_text(hash_text(0, resource), victim->party.name));
    finding.harm = HARM_REFUSAL + 50;
    finding_set_text(&finding, EVIDENCE_RESOURCE, resource);
    const struct keyed_row *cgroup = row_cgroup(survey->frame, victim->row, FIELD_PIDS_CGROUP);
    if (strcmp(resource, "descriptors") == 0) {
        finding_set(&finding, EVIDENCE_LIMIT, survey_gauge(survey, victim->row, FIELD_FD_LIMIT));
    } else if (strcmp(resource, "processes") == 0 && cgroup) {
        finding_set_text(&finding, EVIDENCE_CGROUP, cgroup->key.text);
        finding_set(&finding, EVIDENCE_LIMIT,
                    survey_gauge(survey, &cgroup->row, FIELD_CGROUP_PIDS_LIMIT));
    }
    return finding;
}

/* Returns whether there was any. */
static bool examine_errors(struct examination *exam, const struct survey_process *victim)
{
    const struct breakdown_entry *most = NULL;
    const char *resource = NULL;
    double count = 0;
    THREADS_FOREACH (thread, victim) {
        ENTRIES_FOREACH (entry, thread->row, FIELD_ERRORS) {
            const char *refused =
                resource_refused(entry->key.members[0].text, entry->key.members[1].text);
            if (!refused || (resource && strcmp(refused, resource) != 0))
                continue;
            resource = refused;
            count += (double)entry->values[0];
            if (!most || entry->values[0] > most->values[0])
                most = entry;
        }
    }
    if (!most)
        return false;
    struct finding finding = begin(exam, victim, resource);
    finding.harm += fmin(log2(count + 1), 20);
    finding.strength = strcmp(resource, "ports") == 0 ? count / LEAST_PORT_REFUSALS : 1;
    rule_set_count(exam, &finding, FIELD_ERRORS, count);
    finding_set_text(&finding, EVIDENCE_SYSCALL, most->key.members[0].text);
    finding_set_text(&finding, EVIDENCE_ERRNO, most->key.members[1].text);
    rule_report(exam, &finding, victim);
    return true;
}

/* Without the calls, a cgroup's refusals are known, but not whose: take its busiest process. */
static bool is_refused_forks(const struct survey *survey, const struct survey_process *victim)
{
    const struct keyed_row *cgroup = row_cgroup(survey->frame, victim->row, FIELD_PIDS_CGROUP);
    if (!cgroup || survey_count(survey, &cgroup->row, FIELD_CGROUP_FORKS_REFUSED) <= 0)
        return false;
    PROCESSES_FOREACH (other, survey)
        if (!other->ended && other->times.cpu_ns > victim->times.cpu_ns &&
            rule_share_cgroup(survey, other, victim, FIELD_PIDS_CGROUP))
            return false;
    return true;
}

void rule_limit_reached(struct examination *exam)
{
    const struct survey *survey = &exam->survey;
    VICTIMS_FOREACH (victim, exam) {
        if (examine_errors(exam, victim) || victim->ended)
            continue;
        bool saw_all_calls = survey_stretch(survey, FIELD_ERRORS) == 1 &&
                             !isnan(survey_gauge(survey, victim->row, FIELD_ERRORS));
        const char *resource = survey_gauge(survey, victim->row, FIELD_FDS) >=
                                       survey_gauge(survey, victim->row, FIELD_FD_LIMIT)
                                   ? "descriptors"
                               : !saw_all_calls && is_refused_forks(survey, victim) ? "processes"
                                                                                    : NULL;
        /* A sandbox sets a limit of 0 or so, and never asks for more. */
        if (!resource || survey_gauge(survey, victim->row, FIELD_FD_LIMIT) <= 3)
            continue;
        struct finding finding = begin(exam, victim, resource);
        rule_report(exam, &finding, victim);
    }
}
