/* A process is ready to run, and others have its CPUs. */
#include <math.h>

#include "diagnose/rule.h"

#define LOST_SHARE 0.2
/* Shorter waits are the cost of waking up, or of taking turns with a peer, and nobody's fault. */
#define LEAST_MEAN_WAIT_NS 200e3
/* One who is mostly in its own way, or takes more than its culprit, is less of a victim. */
#define LESSER_HARM 15
#define LONGEST_JOB_NS (2.5 * NS_PER_S)
#define SAMPLE_SHARE 0.1
/* Who has the CPUs is worked out for the worst victims only, since each takes a pass over all. */
#define VICTIM_LIMIT 32

static double mean_wait_ns(const struct survey *survey, const struct survey_process *process)
{
    int switches = frame_find_event(survey->frame, "context-switches");
    double count = 0;
    THREADS_FOREACH (thread, process)
        count += switches >= 0 && thread->row->counts[switches].value
                     ? (double)thread->row->counts[switches].value
                     : (double)histogram_total(row_histogram(thread->row, FIELD_RUNQ_LATENCY)) *
                           survey_stretch(survey, FIELD_RUNQ_LATENCY);
    return count > 0 ? process->times.queued_ns / count : NAN;
}

/* Returns the CPU that nearly all of the wait was for, or -1. */
static int blame_by_hook(struct blame *blame, const struct survey *survey,
                         const struct survey_process *victim)
{
    struct map by_cpu = {0};
    double stretch = survey_stretch(survey, FIELD_QUEUED_BEHIND);
    THREADS_FOREACH (thread, victim) {
        ENTRIES_FOREACH (entry, thread->row, FIELD_QUEUED_BEHIND) {
            int cpu = entry->key.members[0].number;
            const struct task_key *task = entry->key.members[1].task;
            if (cpu < 0 || (!task->id && strncmp(task->name, "swapper", 7) == 0))
                continue;
            const struct survey_thread *ahead = survey_find_thread(survey, task);
            double ns = (double)entry->values[0] * stretch;
            map_insert(&by_cpu, (uint64_t)cpu, NULL)->number += entry->values[0];
            if (ahead)
                blame_add(blame, survey, ahead->process, ns);
            else
                blame_add_party(blame, (struct suspect){{task->name, task->pid, 0, 0}, ns, NULL});
        }
    }
    int main_cpu = -1;
    MAP_FOREACH (entry, &by_cpu)
        if ((double)entry->number * stretch >= 0.9 * blame->total)
            main_cpu = (int)entry->key;
    map_free(&by_cpu);
    return main_cpu;
}

/* Whoever else last ran on the CPU that the victim last ran on. */
static int blame_by_place(struct blame *blame, const struct survey *survey,
                          const struct survey_process *victim)
{
    double cpu = survey_gauge(survey, victim->row, FIELD_LAST_CPU);
    if (!(cpu < INT32_MAX))
        return -1;
    for (size_t i = 0; i < survey->thread_count; i++) {
        const struct survey_thread *other = &survey->threads[i];
        double place = survey_gauge(survey, other->row, FIELD_LAST_CPU);
        if (other != victim->threads && (place == cpu || (other->folded && isnan(place))))
            blame_add(blame, survey, other->process, other->times.cpu_ns);
    }
    return (int)cpu;
}

static double count_idle_cpus(const struct survey *survey)
{
    double count = 0;
    VEC_FOREACH (cpu, &survey->frame->cpus)
        count += !cpu->offline && quality_has_value(cpu->row.cpu_ns.quality) &&
                 (double)cpu->row.cpu_ns.value < survey->span_ns / 4;
    return survey->sees_machine && count > 0 ? count : NAN;
}

/* Without BPF a job's ancestors may have no rows, and its rival may not be known at all. */
static bool may_be_among_jobs(const struct survey *survey, const struct finding *finding,
                              const struct survey_process *victim)
{
    const char *culprit = finding->culprit.name;
    const char *children = finding->evidence[EVIDENCE_CHILDREN].text;
    if (culprit && victim->ended &&
        survey_living_ancestor(survey, victim).pid == finding->culprit.pid)
        return true;
    bool brief = victim->lived_ns < survey->span_ns / 2 ||
                 (victim->ended && victim->lived_ns < LONGEST_JOB_NS);
    return brief && !survey->has_target &&
           (!culprit || strcmp(children ? children : culprit, victim->party.name) == 0);
}

static void weigh_against_culprit(const struct survey *survey, struct finding *finding,
                                  const struct survey_process *victim)
{
    const struct survey_process *culprit = survey_find_pid(survey, finding->culprit.pid);
    /* The jobs of a build meet on one CPU now and then, even with a CPU for each. */
    if (may_be_among_jobs(survey, finding, victim))
        finding->strength /= 2;
    if (!finding->culprit.name)
        return;
    if (finding->evidence[EVIDENCE_CHILDREN].known)
        finding->harm -= victim->ended || victim == culprit ? 2 * LESSER_HARM : 0;
    else if (strcmp(finding->culprit.name, victim->party.name) == 0 ||
             (culprit && victim->times.cpu_ns > 1.15 * culprit->times.cpu_ns))
        finding->harm -= LESSER_HARM;
    else if (victim->party.pid > finding->culprit.pid)
        finding->harm -= LESSER_HARM / 5.0; /* of two equals, the newcomer is blamed */
    finding->harm = fmax(finding->harm - (victim->ended ? LESSER_HARM : 0), 1);
}

/* ratetop's start takes a CPU for a moment. That is on its top line, and no trouble of the machine.
 */
static void discount_ratetop(struct blame *blame, const struct survey *survey,
                             struct finding *finding)
{
    double all = blame->total;
    VEC_FOREACH (suspect, &blame->suspects) {
        const struct survey_process *process = survey_find_pid(survey, suspect->party.pid);
        if (!process || !process->is_ratetop)
            continue;
        blame->total -= suspect->weight;
        suspect->weight = 0;
    }
    if (blame->total < all)
        finding->strength *= blame->total / all;
}

static void examine(struct examination *exam, const struct survey_process *victim,
                    struct finding *finding)
{
    const struct survey *survey = &exam->survey;
    struct blame blame = {0};
    int cpu = blame_by_hook(&blame, survey, victim);
    /* Those who were seen must account for the wait, or the real culprit is out of sight. */
    bool explained = blame.total >= victim->times.queued_ns / 2;
    if (!explained) {
        /* The hook sees only the end of a long wait. That is a sample, and the second choice. */
        struct blame placed = {0};
        int place = blame_by_place(&placed, survey, victim);
        /* Where only the target is seen, its own tasks must leave no room for another. */
        explained =
            placed.total >= (survey->sees_machine ? 0.5 : 0.9) * victim->threads->times.queued_ns;
        if (explained || blame.total <= 0) {
            blame_free(&blame);
            blame = placed;
            cpu = place;
        } else {
            blame_free(&placed);
            explained = blame.total >= SAMPLE_SHARE * victim->times.queued_ns;
        }
    }
    discount_ratetop(&blame, survey, finding);
    blame_settle(&blame, exam, finding, explained ? 0 : INFINITY);
    finding_set(finding, EVIDENCE_CPU, cpu >= 0 ? cpu : NAN);
    finding_set(finding, EVIDENCE_IDLE_CPUS, count_idle_cpus(survey));
    weigh_against_culprit(survey, finding, victim);
    rule_report(exam, finding, victim);
}

struct candidate {
    const struct survey_process *victim;
    double harm;
};

static int by_harm(const void *untyped_a, const void *untyped_b)
{
    const struct candidate *a = untyped_a, *b = untyped_b;
    return a->harm != b->harm ? (a->harm < b->harm ? 1 : -1)
                              : (a->victim > b->victim) - (a->victim < b->victim);
}

static bool measure(const struct examination *exam, const struct survey_process *victim,
                    struct finding *finding)
{
    if (victim->times.queued_ns < LEAST_STRENGTH * LOST_SHARE * victim->lived_ns)
        return false;
    *finding = rule_begin(exam, CAUSE_CPU_CONTENTION, victim, 0);
    if (!rule_set_wait(exam, finding, victim, FIELD_RUNQ_NS, victim->times.queued_ns, LOST_SHARE))
        return false;
    double mean_ns = mean_wait_ns(&exam->survey, victim);
    finding_set(finding, EVIDENCE_MEAN_WAIT_NS, round(mean_ns));
    finding->strength = fmin(finding->strength, mean_ns / LEAST_MEAN_WAIT_NS);
    return finding->strength >= LEAST_STRENGTH;
}

void rule_cpu_contention(struct examination *exam)
{
    VEC(struct candidate) candidates = {0};
    struct finding finding;
    VICTIMS_FOREACH (victim, exam)
        if (measure(exam, victim, &finding))
            vec_push(&candidates,
                     (struct candidate){victim, finding.harm * fmin(finding.strength, 1)});
    vec_sort(&candidates, by_harm);
    VEC_FOREACH (candidate, &candidates) {
        measure(exam, candidate->victim, &finding);
        if (candidate < candidates.items + VICTIM_LIMIT) {
            examine(exam, candidate->victim, &finding);
        } else if (candidate->victim->chosen) {
            finding.harm = 0; /* it only counts among the other victims */
            rule_report(exam, &finding, candidate->victim);
        }
    }
    vec_free(&candidates);
}
