/*
 * Threads of one kind take turns with a lock that lets only one of them run, as an interpreter's
 * does. They sleep on a condition variable or a semaphore, like an idle pool, so only the pattern
 * gives them away.
 */
#include <ctype.h>
#include <math.h>

#include "base/hash.h"
#include "diagnose/functions.h"
#include "model/wait_edges.h"

#define LOST_SHARE 0.35
/* Each has the lock for a part of its time, and waits for it for a part. */
#define LEAST_TURN_SHARE 0.02
#define LEAST_WAIT_SHARE 0.1
/* For about all of the time, one of them has its turn. */
#define LEAST_HOLDERS 0.75
#define MOST_HOLDERS 1.25
#define LONGEST_TURN_NS (50.0 * NS_PER_MS)
/* Each takes a pass over the process's threads. */
#define KIND_LIMIT 8

/* One way to read a process's threads. */
struct group {
    const struct survey *survey;
    uint64_t kind;
    /* They pause on futexes. Other programs' timeouts there are a part of the wait for the lock. */
    bool like_java;
};

/* "worker-1" and "worker-12" are of one kind. */
static uint64_t kind_of(const struct survey_thread *thread)
{
    uint64_t kind = 0;
    for (const char *at = thread->thread_name; *at && !isdigit((unsigned char)*at); at++)
        kind = hash_mix(kind, (uint64_t)*at);
    return kind;
}

/* Sleeps that end have edges only while the hooks run, but a screen always has that field. */
static double stretch_of_edges(const struct survey *survey)
{
    return survey_stretch(survey, FIELD_WAIT_LOCK);
}

static double futex_pause_ns(const struct group *group, const struct survey_thread *thread)
{
    double ns = 0;
    if (!group->like_java)
        return 0;
    ENTRIES_FOREACH (entry, thread->row, FIELD_WAITS_FOR) {
        struct wait_edge edge = wait_edge_of(entry);
        if (edge.via == VIA_TIMER && strcmp(edge.what, WAIT_WHAT_PAUSE) == 0)
            ns += (double)edge.ns;
    }
    return ns * stretch_of_edges(group->survey);
}

/* The sleeps that a holder may take. The leader of an idle pool waits for input, or on a futex. */
static double pause_ns(const struct group *group, const struct survey_thread *thread)
{
    return survey_count(group->survey, thread->row, FIELD_WAIT_TIMER) +
           survey_count(group->survey, thread->row, FIELD_WAIT_OUTPUT) + thread->times.disk_ns +
           futex_pause_ns(group, thread);
}

static double lock_wait_ns(const struct group *group, const struct survey_thread *thread)
{
    return survey_count(group->survey, thread->row, FIELD_WAIT_LOCK) -
           futex_pause_ns(group, thread);
}

/* On a screen, a thread that sleeps all through an interval has no row, and no state, for that. */
static double told_ns(const struct group *group, const struct survey_thread *thread)
{
    double ns = 0;
    FIELD_FOREACH (state, FIELDS_WAIT_STATES)
        ns += survey_count(group->survey, thread->row, state);
    return fmax(fmin(ns, thread->lived_ns), thread->lived_ns / 2);
}

static bool takes_turns(const struct group *group, const struct survey_thread *thread)
{
    double lock_ns = lock_wait_ns(group, thread);
    double turn_ns = thread->times.cpu_ns + pause_ns(group, thread);
    return !thread->folded && turn_ns >= LEAST_TURN_SHARE * thread->lived_ns &&
           lock_ns >= LEAST_WAIT_SHARE * thread->lived_ns &&
           thread->times.blocked_ns < lock_ns / 2 && kind_of(thread) == group->kind &&
           lock_ns + turn_ns + thread->times.queued_ns >= 0.8 * told_ns(group, thread);
}

static const char *pausing_call(const struct survey_thread *thread)
{
    const struct breakdown_entry *longest = NULL;
    ENTRIES_FOREACH (entry, thread->row, FIELD_ASLEEP_IN)
        if (!strstr(entry->key.text, "futex") &&
            !key_is_rest(&field_table[FIELD_ASLEEP_IN].key, entry->key) &&
            (!longest || entry->values[0] > longest->values[0]))
            longest = entry;
    return longest ? longest->key.text : NULL;
}

/* Returns whether they take turns. */
static bool examine(struct examination *exam, const struct survey_process *process,
                    const struct group *group)
{
    const struct survey *survey = &exam->survey;
    const struct survey_thread *busiest = NULL;
    double stretch = stretch_of_edges(survey);
    double threads = 0, cpu_ns = 0, queued_ns = 0, lock_ns = 0, sleeps = 0, lived_ns = 0;
    double paused_ns = 0, on_futex_ns = 0, for_rivals_ns = 0, for_others_ns = 0;
    THREADS_FOREACH (thread, process) {
        if (!takes_turns(group, thread))
            continue;
        threads++;
        cpu_ns += thread->times.cpu_ns;
        queued_ns += thread->times.queued_ns;
        paused_ns += pause_ns(group, thread);
        on_futex_ns += futex_pause_ns(group, thread);
        lived_ns += thread->lived_ns;
        lock_ns += lock_wait_ns(group, thread);
        busiest = !busiest || thread->times.cpu_ns > busiest->times.cpu_ns ? thread : busiest;
        ENTRIES_FOREACH (entry, thread->row, FIELD_WAITS_FOR) {
            struct wait_edge edge = wait_edge_of(entry);
            const struct survey_thread *waker =
                edge.task ? survey_find_thread(survey, edge.task) : NULL;
            bool rival = waker && waker->process == process && takes_turns(group, waker);
            sleeps += (double)edge.count * stretch;
            for_rivals_ns += rival ? (double)edge.ns * stretch : 0;
            for_others_ns += waker && !rival ? (double)edge.ns * stretch : 0;
        }
    }
    /* The workers of a pool are woken by whoever has the jobs, and not by each other. */
    if (threads < 2 || !busiest || for_rivals_ns <= for_others_ns ||
        cpu_ns + paused_ns > MOST_HOLDERS * process->lived_ns ||
        cpu_ns + paused_ns + queued_ns < LEAST_HOLDERS * process->lived_ns)
        return false;
    bool holders_pause = paused_ns > cpu_ns;
    if (holders_pause ? for_rivals_ns < lock_ns / 2 : lock_ns > LONGEST_TURN_NS * sleeps)
        return false;
    struct finding finding = rule_begin(exam, CAUSE_BLOCKED, process, process->party.process_id);
    finding.lost_pct = 100 * lock_ns / lived_ns;
    finding.strength = fmin(lock_ns / lived_ns / LOST_SHARE, lock_ns / (double)NS_PER_S * 2.5);
    finding.harm = finding.lost_pct + 10; /* their waits for a CPU are mostly the lock's doing */
    finding.culprit = busiest->party;
    finding.source = FIELD_WAIT_LOCK;
    finding.chain[finding.hop_count++] = (struct hop){
        .task = busiest->party,
        .via = wait_via_word(VIA_FUTEX),
        .what = "",
        .share_pct = finding.lost_pct,
        .ns = (uint64_t)fmin(lock_ns, 0x1p62),
        .count = (uint64_t)fmin(sleeps, 0x1p62),
    };
    finding_set(&finding, EVIDENCE_LOST_NS, round(lock_ns));
    finding_set(&finding, EVIDENCE_THREADS, threads);
    finding_set(&finding, EVIDENCE_CPU_PCT, round(100 * cpu_ns / process->lived_ns));
    if (holders_pause)
        finding_set_text(&finding, EVIDENCE_SYSCALL,
                         on_futex_ns > paused_ns / 2 ? "futex" : pausing_call(busiest));
    else
        functions_set_running(exam, &finding, &process->party.process_id, 1);
    rule_report(exam, &finding, process);
    return true;
}

static bool examine_kinds(struct examination *exam, const struct survey_process *process,
                          bool like_java)
{
    struct map tried = {0};
    bool found = false;
    THREADS_FOREACH (thread, process) {
        struct group group = {&exam->survey, kind_of(thread), like_java};
        bool is_new = false;
        if (takes_turns(&group, thread))
            map_insert(&tried, group.kind, &is_new);
        found = is_new && examine(exam, process, &group);
        if (found || tried.count == KIND_LIMIT)
            break;
    }
    map_free(&tried);
    return found;
}

void rule_turns(struct examination *exam)
{
    VICTIMS_FOREACH (process, exam)
        if (process->threads->next && !examine_kinds(exam, process, false))
            examine_kinds(exam, process, true);
}
