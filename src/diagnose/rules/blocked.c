/* A process waits for another task, or is in a ring of such waits. */
#include <math.h>

#include "base/hash.h"
#include "diagnose/chain.h"
#include "diagnose/functions.h"
#include "model/sleep_stack.h"
#include "model/wait_edges.h"

#define LOST_SHARE 0.4
/* A client of a healthy server waits for replies too. They must be slow on average... */
#define SLOW_REPLY_NS (20.0 * NS_PER_MS)
/* ...or come from a thread that is busy all the time, and still not be quick. */
#define QUEUED_REPLY_NS (1.0 * NS_PER_MS)
#define SATURATED_SHARE 0.8
/* Each chain takes a pass over its tasks' edges, so only so many are followed. */
#define VICTIM_LIMIT 256

static bool has_work(struct activity activity)
{
    return activity.state != FIELD_COUNT && field_table[activity.state].has_work;
}

static bool passes_lock(const struct chain *chain)
{
    for (const struct hop *hop = chain->hops; hop < chain->hops + chain->count; hop++)
        if (hop_is_via(hop, VIA_FILE_LOCK) || hop_is_via(hop, VIA_FUTEX))
            return true;
    return false;
}

/* The last task has work in hand, and what it waits for is not known. */
static bool ends_in_unknown(const struct chain *chain)
{
    return hop_is_via(&chain->hops[chain->count - 1], VIA_UNKNOWN) &&
           chain->links[chain->count - 1].blocked_ns > 0;
}

/* From 1 on, the wait for replies is plainly harm. */
static double reply_strength(const struct chain *chain, struct activity end)
{
    const struct hop *first = chain->hops;
    double mean_ns = (double)first->ns / fmax((double)first->count, 1);
    if (end.state == FIELD_WAIT_STOPPED)
        return 1;
    /* A request that an idle server leaves unanswered may be a subscription, or a long poll. */
    if (!first->count && !has_work(end) && end.state != FIELD_WAIT_TIMER && !passes_lock(chain) &&
        !ends_in_unknown(chain))
        return 0;
    bool saturated = has_work(end) && end.share >= SATURATED_SHARE;
    return mean_ns / (saturated ? QUEUED_REPLY_NS : SLOW_REPLY_NS);
}

/* From 1 on, this kind of wait is worth a finding. */
static double harm_strength(const struct survey *survey, const struct chain *chain,
                            enum chain_start start, struct activity end)
{
    const struct hop *first = chain->hops;
    const struct survey_thread *last =
        chain->end_threads.count ? chain->end_threads.items[0] : NULL;
    if (start == CHAIN_FROM_BLOCKED) {
        bool for_reply = hop_is_via(first, VIA_SOCKET) || hop_is_via(first, VIA_NETWORK);
        if (!for_reply || (survey->has_target && !first->count))
            return 1;
        if (survey->has_target)
            return (double)first->ns / (double)first->count / QUEUED_REPLY_NS * 10;
        return hop_is_via(first, VIA_SOCKET) ? reply_strength(chain, end) : 0;
    }
    if (end.state == FIELD_WAIT_STOPPED)
        return 1;
    if (!survey->has_target || !last)
        return 0;
    /* A script whose commands run is simply running, and a master of idle workers is idle. */
    if (has_work(end))
        return !last->process->chosen;
    const char *call = rule_main_call(last->row);
    bool awaits_clients =
        call && (strstr(call, "accept") || strstr(call, "poll") || strstr(call, "select"));
    return !awaits_clients && (end.asleep_for_ns >= survey->span_ns / 4 || passes_lock(chain));
}

static void describe_sleep(struct finding *finding, const struct row *row, const char *syscall)
{
    finding_set_text(finding, EVIDENCE_SYSCALL, syscall);
    finding_set_text(finding, EVIDENCE_FUNCTION, row_sleep_stack(row).function);
}

static void describe_end(struct examination *exam, struct finding *finding,
                         const struct chain *chain, struct activity end)
{
    if (end.state == FIELD_COUNT)
        return;
    finding_set_text(finding, EVIDENCE_CULPRIT_STATE, strchr(field_table[end.state].name, '.') + 1);
    finding_set(finding, EVIDENCE_CULPRIT_STATE_PCT, round(100 * end.share));
    if (end.state == FIELD_WAIT_RUNNING) {
        functions_set_running(exam, finding, &chain->end_threads.items[0]->party.process_id, 1);
        return;
    }
    finding_set(finding, EVIDENCE_CULPRIT_ASLEEP_FOR_NS,
                end.asleep_for_ns >= NS_PER_S ? end.asleep_for_ns : NAN);
    if (end.state != FIELD_WAIT_STOPPED && end.state != FIELD_WAIT_QUEUED &&
        end.state != FIELD_WAIT_THROTTLED)
        describe_sleep(finding, chain->end_threads.items[0]->row, end.syscall);
}

/* A wait that began before the span, and in which nothing has ended, dates the finding. */
static void set_age(const struct survey *survey, struct finding *finding,
                    const thread_list *waiters)
{
    double longest_ns = 0;
    VEC_FOREACH (waiter, waiters)
        longest_ns = fmax(longest_ns, survey_gauge(survey, (*waiter)->row, FIELD_ASLEEP_FOR_NS));
    if (finding->chain[0].count || longest_ns < NS_PER_S)
        return;
    finding_set(finding, EVIDENCE_ASLEEP_FOR_NS, longest_ns);
    finding->since_ns = u64_excess(survey->frame->clocks[FRAME_CLOCK_WALL].value_ns,
                                   (uint64_t)fmin(longest_ns, 0x1p62));
}

/* The same from whichever thread the ring was entered. */
static uint64_t ring_key(const struct chain *chain)
{
    uint64_t key = 0;
    for (size_t i = chain->ring_start; i < chain->count; i++)
        key += hash_mix(0, (uint64_t)chain->hops[i].task.tid);
    return key;
}

static struct finding begin(const struct examination *exam, const struct survey_process *victim,
                            const struct chain *chain)
{
    struct party culprit = chain->end >= 0 ? chain->hops[chain->end].task : (struct party){0};
    uint64_t subject = chain->deadlock ? ring_key(chain)
                       : culprit.name  ? hash_text(0, culprit.name)
                       : ends_in_unknown(chain)
                           ? hash_text(0, victim->party.name)
                           : hash_text(victim->party.process_id, chain->hops[0].what);
    struct finding finding =
        rule_begin(exam, chain->deadlock ? CAUSE_DEADLOCK : CAUSE_BLOCKED, victim, subject);
    finding.culprit = culprit;
    finding.hop_count = chain->count;
    memcpy(finding.chain, chain->hops, sizeof finding.chain);
    return finding;
}

static void report_deadlock(struct examination *exam, const struct survey_process *victim,
                            const struct chain *chain, const thread_list *waiters)
{
    struct finding finding = begin(exam, victim, chain);
    /* One who merely waits for the ring is counted among its other victims. */
    finding.harm = HARM_DEATH + (chain->ring_start ? 0 : 20);
    finding.lost_pct = chain->hops[0].share_pct;
    if (!chain->ring_start)
        finding.victim = chain->hops[chain->count - 1].task;
    finding_set(&finding, EVIDENCE_THREADS, (double)(chain->count - chain->ring_start));
    set_age(&exam->survey, &finding, waiters);
    rule_report(exam, &finding, victim);
}

/* Returns whether that is a finding. */
static bool report_wait(struct examination *exam, const struct survey_process *victim,
                        const struct chain *chain, enum chain_start start,
                        const thread_list *waiters)
{
    const struct survey *survey = &exam->survey;
    const struct hop *first = chain->hops;
    struct finding finding = begin(exam, victim, chain);
    struct activity end = chain_end_activity(chain, survey);
    /* The stages of a brief pipeline wait for the busiest one, and that is how it works. */
    bool brief = victim->ended && (victim->folded || victim->lived_ns < survey->span_ns / 2);
    if (brief && hop_is_via(first, VIA_PIPE) && has_work(end))
        return false;
    /* The holder of a lock sleeps or works meanwhile, so only its waiters' time counts. */
    struct survey_process waiting = {.row = waiters->items[0]->row, .lived_ns = victim->lived_ns};
    VEC_FOREACH (waiter, waiters)
        waiting.times.cpu_ns += work_times_total(&(*waiter)->times);
    waiting.times.blocked_ns = start == CHAIN_FROM_BLOCKED ? 0 : (double)first->ns;
    if (!rule_set_wait(exam, &finding, &waiting, FIELD_WAITS_FOR, (double)first->ns, LOST_SHARE))
        return false;
    finding.strength = fmin(finding.strength, harm_strength(survey, chain, start, end));
    if (finding.strength < LEAST_STRENGTH)
        return false;
    /* Of several in one chain, the one at its head tells the whole story. */
    finding.harm += (double)chain->end - (start == CHAIN_FROM_BLOCKED ? 0 : 5);
    if (first->count) { /* only the hooks see sleeps that end */
        finding.source = FIELD_WAIT_LOCK;
        finding_set(&finding, EVIDENCE_MEAN_WAIT_NS,
                    round((double)first->ns / (double)first->count));
    }
    if (waiters->count == 1 && victim->threads->next)
        finding.victim = waiters->items[0]->party;
    describe_end(exam, &finding, chain, end);
    if (hop_is_via(first, VIA_UNKNOWN))
        describe_sleep(&finding, waiters->items[0]->row, rule_main_call(waiters->items[0]->row));
    set_age(survey, &finding, waiters);
    rule_report(exam, &finding, victim);
    if (finding.strength >= 1 && chain->end_threads.count)
        chain->end_threads.items[0]->process->followed = true;
    return finding.strength >= 1;
}

/* Returns whether it followed a chain. */
static bool examine(struct examination *exam, const struct survey_process *victim)
{
    static const enum chain_start starts[] = {CHAIN_FROM_BLOCKED, CHAIN_FROM_CHILD,
                                              CHAIN_FROM_PIPE};
    bool followed = false, found = false;
    thread_list waiters = {0};
    for (size_t i = 0; i < ARRAY_COUNT(starts) && !found; i++) {
        waiters.count = 0;
        THREADS_FOREACH (thread, victim)
            if (chain_can_start(&exam->survey, thread, starts[i]))
                vec_push(&waiters, thread);
        if (!waiters.count)
            continue;
        struct chain chain;
        chain_follow(&chain, &exam->survey, &waiters, starts[i]);
        followed |= starts[i] == CHAIN_FROM_BLOCKED;
        if (chain.deadlock)
            report_deadlock(exam, victim, &chain, &waiters);
        found = chain.deadlock ||
                (chain.count && report_wait(exam, victim, &chain, starts[i], &waiters));
        chain_free(&chain);
    }
    vec_free(&waiters);
    return followed;
}

/* A target that is stopped itself is not idle, though nobody can say who stopped it. */
static void examine_stop(struct examination *exam, const struct survey_process *victim)
{
    const struct survey *survey = &exam->survey;
    if (victim->ended ||
        survey_time_in(survey, victim->threads, FIELD_WAIT_STOPPED) <= victim->lived_ns / 2)
        return;
    struct finding finding =
        rule_begin(exam, CAUSE_BLOCKED, victim, hash_text(0, victim->party.name));
    double asleep_ns = survey_gauge(survey, victim->row, FIELD_ASLEEP_FOR_NS);
    finding.culprit = victim->party;
    finding.harm = 50;
    finding_set_text(&finding, EVIDENCE_CULPRIT_STATE, "stopped");
    finding_set(&finding, EVIDENCE_CULPRIT_ASLEEP_FOR_NS, asleep_ns >= NS_PER_S ? asleep_ns : NAN);
    rule_report(exam, &finding, victim);
}

void rule_blocked(struct examination *exam)
{
    size_t followed = 0;
    PROCESSES_FOREACH (victim, &exam->survey) {
        if (!victim->chosen || !rule_is_victim(victim))
            continue;
        if (exam->survey.has_target)
            examine_stop(exam, victim);
        if (followed < VICTIM_LIMIT)
            followed += examine(exam, victim);
    }
}
