/* A process waits for a device, or for its cgroup's limit on one. */
#include <math.h>

#include "base/hash.h"
#include "diagnose/rule.h"
#include "model/cgroup_rows.h"
#include "model/wait_edges.h"

#define LOST_SHARE 0.25
/* A limit that is used this far is what holds its tasks back. */
#define LIMIT_USED_SHARE 0.7
/* Without the hooks, the machine must be stalled on I/O this long, and the victim seen in D. */
#define PRESSURE_SHARE 0.3

static const struct keyed_row *find_device(const struct survey *survey, const char *name)
{
    const struct keyed_row *busiest = NULL;
    VEC_FOREACH (disk, &survey->frame->keyed[ROWS_OF_DISKS]) {
        if (name ? strcmp(disk->key.text, name) == 0
                 : !busiest || survey_count(survey, &disk->row, FIELD_DISK_QUEUE_NS) >
                                   survey_count(survey, &busiest->row, FIELD_DISK_QUEUE_NS))
            busiest = disk;
    }
    return busiest;
}

/* The device that its longest edge names, or NULL. */
static const char *awaited_device(const struct survey_process *victim)
{
    struct wait_edge longest = {0};
    ENTRIES_FOREACH (entry, victim->row, FIELD_WAITS_FOR) {
        struct wait_edge edge = wait_edge_of(entry);
        if (edge.via == VIA_DISK && *edge.what && edge.ns > longest.ns)
            longest = edge;
    }
    return longest.what;
}

static double bytes_moved(const struct survey *survey, const struct survey_process *process,
                          const char *device)
{
    if (device && !isnan(survey_gauge(survey, process->row, FIELD_DISK_IO))) {
        double bytes = 0;
        THREADS_FOREACH (thread, process)
            ENTRIES_FOREACH (entry, thread->row, FIELD_DISK_IO)
                if (strcmp(entry->key.text, device) == 0)
                    bytes += (double)entry->values[IO_READ_BYTES] +
                             (double)entry->values[IO_WRITE_BYTES];
        return bytes * survey_stretch(survey, FIELD_DISK_IO);
    }
    return survey_process_count(survey, process, FIELD_READ_BYTES) +
           survey_process_count(survey, process, FIELD_WRITE_BYTES) +
           survey_process_count(survey, process, FIELD_CANCELLED_WRITE_BYTES);
}

static bool measure(const struct examination *exam, const struct survey_process *victim,
                    struct finding *finding, double share)
{
    const struct survey *survey = &exam->survey;
    if (survey_knows_sleeps(survey, victim->row))
        return rule_set_wait(exam, finding, victim, FIELD_WAIT_DISK, victim->times.disk_ns, share);
    double pressure = survey_gauge(survey, NULL, FIELD_PRESSURE_IO_NS) / survey->span_ns;
    finding_set(finding, EVIDENCE_PRESSURE_PCT, round(100 * pressure));
    finding->strength = pressure / PRESSURE_SHARE;
    finding->harm = 100 * pressure;
    return finding->strength >= LEAST_STRENGTH;
}

/* The victim's most used I/O limit, if it is used up. */
static const struct breakdown_entry *used_up_limit(const struct keyed_row *cgroup)
{
    const struct breakdown_entry *tightest = NULL;
    double most = LIMIT_USED_SHARE;
    ENTRIES_FOREACH (entry, &cgroup->row, FIELD_CGROUP_IO_LIMITS) {
        double used = entry->values[0] ? (double)entry->values[1] / (double)entry->values[0] : 0;
        if (used >= most) {
            tightest = entry;
            most = used;
        }
    }
    return tightest;
}

static bool examine_limit(struct examination *exam, const struct survey_process *victim)
{
    const struct survey *survey = &exam->survey;
    const struct keyed_row *cgroup = row_cgroup(survey->frame, victim->row, FIELD_IO_CGROUP);
    const struct breakdown_entry *limit = cgroup ? used_up_limit(cgroup) : NULL;
    if (!limit)
        return false;
    struct finding finding =
        rule_begin(exam, CAUSE_DISK_LIMIT, victim, hash_text(0, cgroup->key.text));
    if (!measure(exam, victim, &finding, LOST_SHARE))
        return false;
    finding.harm += HARM_CGROUP_LIMIT;
    finding_set_text(&finding, EVIDENCE_CGROUP, cgroup->key.text);
    finding_set_text(&finding, EVIDENCE_DEVICE, limit->key.members[0].text);
    finding_set_text(&finding, EVIDENCE_LIMIT, limit->key.members[1].text);
    struct blame blame = {0};
    PROCESSES_FOREACH (user, survey)
        if (rule_share_cgroup(survey, user, victim, FIELD_IO_CGROUP))
            blame_add(&blame, survey, user, bytes_moved(survey, user, limit->key.members[0].text));
    blame_settle(&blame, exam, &finding, 0);
    rule_report(exam, &finding, victim);
    return true;
}

static void examine_device(struct examination *exam, const struct survey_process *victim)
{
    const struct survey *survey = &exam->survey;
    const char *name = awaited_device(victim);
    const struct keyed_row *disk = find_device(survey, name);
    if (disk && !name && survey_count(survey, &disk->row, FIELD_DISK_REQUESTS) > 0)
        name = disk->key.text;
    struct finding finding = rule_begin(exam, CAUSE_DISK, victim, hash_text(0, name));
    if (!measure(exam, victim, &finding, LOST_SHARE))
        return;
    finding_set_text(&finding, EVIDENCE_DEVICE, name);
    finding_set_text(&finding, EVIDENCE_SYSCALL,
                     rule_call_in_state(victim->row, survey->frame, FIELD_WAIT_DISK));
    double device_bytes = 0;
    if (disk) {
        device_bytes = survey_count(survey, &disk->row, FIELD_DISK_READ_BYTES) +
                       survey_count(survey, &disk->row, FIELD_DISK_WRITE_BYTES);
        finding_set(&finding, EVIDENCE_BYTES_PER_S, round(survey_per_second(survey, device_bytes)));
        finding_set(
            &finding, EVIDENCE_BUSY_PCT,
            round(100 * survey_count(survey, &disk->row, FIELD_DISK_BUSY_NS) / survey->span_ns));
        finding_set(&finding, EVIDENCE_MEAN_WAIT_NS,
                    round(survey_count(survey, &disk->row, FIELD_DISK_WAIT_NS) /
                          survey_count(survey, &disk->row, FIELD_DISK_REQUESTS)));
    }
    struct blame blame = {0};
    PROCESSES_FOREACH (user, survey)
        if (!user->of_kernel)
            blame_add(&blame, survey, user, bytes_moved(survey, user, name));
    /* A journal multiplies small writes, but not without bound: beyond that, someone is unseen. */
    bool sees_all = survey->sees_machine && survey_knows_sleeps(survey, victim->row);
    blame_settle(&blame, exam, &finding, device_bytes / (sees_all ? 100 : 8));
    finding.own_fault =
        finding.culprit.name && (finding.culprit.pid == victim->party.pid ||
                                 finding.culprit.pid == survey_living_ancestor(survey, victim).pid);
    rule_report(exam, &finding, victim);
}

/* Without the hooks, a victim is caught in its wait only now and then. */
static bool is_seen_waiting(const struct examination *exam, const struct survey_process *victim)
{
    if (survey_gauge(&exam->survey, victim->row, FIELD_STATE) == 'D')
        return true;
    for (size_t i = 0; exam->previous && i < exam->previous->list.count; i++) {
        const struct finding *shown = &exam->previous->list.items[i];
        if (shown->cause == CAUSE_DISK && victim->party.pid &&
            shown->victim.pid == victim->party.pid)
            return bytes_moved(&exam->survey, victim, NULL) > 0;
    }
    return false;
}

void rule_disk(struct examination *exam)
{
    const struct survey *survey = &exam->survey;
    VICTIMS_FOREACH (victim, exam) {
        bool waits = survey_knows_sleeps(survey, victim->row)
                         ? victim->times.disk_ns > LEAST_STRENGTH * LOST_SHARE * victim->lived_ns
                         : is_seen_waiting(exam, victim);
        if (waits && !victim->lacks_memory && !examine_limit(exam, victim))
            examine_device(exam, victim);
    }
}
