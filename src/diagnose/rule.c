#include "diagnose/rule.h"

#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "model/sleep_states.h"

/* A wait must also be this share of the time in which its victim had work to do... */
#define WORK_SHARE 0.3
/* ...and last this long in all, so that no first moment of a run makes a finding. */
#define LEAST_LOST_NS (400.0 * NS_PER_MS)
#define LEAST_LOST_OF_TARGET_NS (20.0 * NS_PER_MS)
/* The victim and the culprit of a second ago are replaced only by clearly worse ones. */
#define STEADY_HARM 10
#define STEADY_WEIGHT 1.3
/* What the target suffers itself comes before the troubles of those that it waits for. */
#define FOLLOWED_HARM 1000
#define MOST_UNSAID_STRETCH 1.05

bool rule_is_victim(const struct survey_process *process)
{
    return (process->chosen || process->followed) && !process->of_kernel && !process->is_ratetop;
}

struct finding rule_begin(const struct examination *exam, enum cause cause,
                          const struct survey_process *victim, uint64_t subject)
{
    struct finding finding = {
        .cause = cause,
        .lost_pct = NAN,
        .identity = hash_mix(hash_mix(cause, subject), !victim || victim->chosen),
        .strength = 1,
        .source = FIELD_COUNT,
    };
    if (victim)
        finding.victim = victim->party;
    finding_set(&finding, EVIDENCE_SPAN_NS, exam->survey.span_ns);
    return finding;
}

bool rule_set_wait(const struct examination *exam, struct finding *finding,
                   const struct survey_process *victim, enum field_id source, double ns,
                   double share)
{
    if (ns <= 0)
        return false;
    double of_whole = fmin(ns / survey_whole_ns(victim), 1);
    double of_work = fmin(ns / work_times_total(&victim->times), 1);
    double least_ns = exam->survey.has_target ? LEAST_LOST_OF_TARGET_NS : LEAST_LOST_NS;
    finding->lost_pct = 100 * of_whole;
    finding->estimated = row_get(exam->survey.frame, victim->row, source).quality > QUALITY_EXACT ||
                         survey_stretch(&exam->survey, source) > 1;
    finding->strength = fmin(fmin(of_whole / share, of_work / WORK_SHARE), ns / least_ns);
    finding->harm = 50 * (of_whole + of_work);
    finding_set(finding, EVIDENCE_LOST_NS, round(ns));
    return finding->strength >= LEAST_STRENGTH;
}

void rule_set_count(const struct examination *exam, struct finding *finding, enum field_id source,
                    double count)
{
    finding->source = source;
    finding_set(finding, EVIDENCE_COUNT, round(count));
    finding_set(finding, EVIDENCE_MEASURED_NS,
                survey_stretch(&exam->survey, source) > MOST_UNSAID_STRETCH
                    ? (double)frame_field_ns(exam->survey.frame, source)
                    : NAN);
}

static bool same_process(const struct party *a, const struct party *b)
{
    return a->name && b->name && a->pid == b->pid && strcmp(a->name, b->name) == 0;
}

static double claim_of(const struct examination *exam, const struct finding *finding)
{
    const struct finding *before = findings_find(exam->previous, finding->identity);
    bool as_before = before && same_process(&before->victim, &finding->victim);
    return finding->harm * fmin(finding->strength, 1) + (as_before ? STEADY_HARM : 0);
}

/* A victim of another's load tells more than the one who makes that load. */
static bool outweighs(const struct examination *exam, const struct finding *finding,
                      const struct finding *known)
{
    if (finding->own_fault != known->own_fault && fmin(finding->strength, known->strength) >= 1)
        return known->own_fault;
    /* However hard it is hit, one that is too weak to be shown must not hide the trouble. */
    if ((finding->strength >= 1) != (known->strength >= 1))
        return finding->strength >= 1;
    return claim_of(exam, finding) > claim_of(exam, known);
}

void rule_report(struct examination *exam, const struct finding *finding,
                 const struct survey_process *victim)
{
    if (!(finding->strength >= LEAST_STRENGTH))
        return;
    struct finding *known = findings_find(exam->found, finding->identity);
    double others = 0;
    if (known) {
        others = known->evidence[EVIDENCE_OTHER_VICTIMS].number +
                 (known->strength >= 1 && finding->strength >= 1 &&
                  !same_process(&known->victim, &finding->victim));
        if (outweighs(exam, finding, known)) {
            vec_remove_unordered(&exam->found->list, (size_t)(known - exam->found->list.items));
            known = NULL;
        }
    }
    if (!known)
        known = findings_add(exam->found, finding);
    known->beyond_target = victim && !victim->chosen;
    if (others > 0)
        finding_set(known, EVIDENCE_OTHER_VICTIMS, others);
}

bool rule_share_cgroup(const struct survey *survey, const struct survey_process *a,
                       const struct survey_process *b, enum field_id link)
{
    uint64_t id = row_get(survey->frame, a->row, link).value;
    return a == b || (id && id == row_get(survey->frame, b->row, link).value);
}

static bool names_call(const struct breakdown_entry *entry)
{
    return *entry->key.text && !key_is_rest(&field_table[FIELD_ASLEEP_IN].key, entry->key);
}

const char *rule_main_call(const struct row *row)
{
    uint64_t half_ns = breakdown_total(row_breakdown(row, FIELD_ASLEEP_IN), 0) / 2;
    ENTRIES_FOREACH (entry, row, FIELD_ASLEEP_IN)
        if (entry->values[0] > half_ns && names_call(entry))
            return entry->key.text;
    return NULL;
}

static enum field_id usual_state(const struct breakdown_entry *entry)
{
    enum field_id state = sleep_state_of_call(entry->key.text, false);
    return state == FIELD_WAIT_OTHER ? sleep_state_of_call(entry->key.text, true) : state;
}

/* How much of the sleep in calls whose usual state is that one was in another. */
static uint64_t unusual_ns(const struct row *row, const struct frame *frame, enum field_id state)
{
    uint64_t ns = 0;
    ENTRIES_FOREACH (entry, row, FIELD_ASLEEP_IN)
        ns += usual_state(entry) == state ? entry->values[0] : 0;
    return u64_excess(ns, row_get(frame, row, state).value);
}

/*
 * A read can wait for input or for a disk. It is named if input cannot explain its time, or else if
 * it is the one call whose time is about that of the state.
 */
const char *rule_call_in_state(const struct row *row, const struct frame *frame,
                               enum field_id state)
{
    uint64_t state_ns = row_get(frame, row, state).value;
    const struct breakdown_entry *fitting = NULL;
    unsigned fitting_count = 0;
    if (!state_ns) /* without the hooks, only the sleep that goes on is known */
        return rule_main_call(row);
    ENTRIES_FOREACH (entry, row, FIELD_ASLEEP_IN) {
        uint64_t ns = entry->values[0];
        enum field_id usual = usual_state(entry);
        if (u64_excess(ns, usual == state ? 0 : row_get(frame, row, usual).value) > state_ns / 2)
            return names_call(entry) ? entry->key.text : NULL;
        if (ns > state_ns / 2 && ns <= state_ns + state_ns / 4 &&
            unusual_ns(row, frame, usual) > state_ns / 2 &&
            !text_matches_words(entry->key.text, "poll ppoll select pselect epoll_ accept")) {
            fitting = entry;
            fitting_count++;
        }
    }
    return fitting_count == 1 && names_call(fitting) ? fitting->key.text : NULL;
}

void blame_add_party(struct blame *blame, struct suspect suspect)
{
    if (suspect.weight <= 0)
        return;
    bool added;
    uint64_t key = hash_text((uint64_t)suspect.party.pid, suspect.party.name);
    struct map_entry *entry = map_insert(&blame->index, key, &added);
    blame->total += suspect.weight;
    if (added) {
        entry->number = blame->suspects.count;
        vec_push(&blame->suspects, suspect);
        return;
    }
    struct suspect *known = &blame->suspects.items[entry->number];
    if (suspect.weight > known->weight)
        known->children = suspect.children;
    known->weight += suspect.weight;
}

void blame_add(struct blame *blame, const struct survey *survey,
               const struct survey_process *process, double weight)
{
    if (weight <= 0)
        return;
    /* One that filled most of the span and then ended answers for itself. */
    bool brief = process->ended && (!process->party.pid || process->lived_ns < survey->span_ns / 2);
    struct party party = brief ? survey_living_ancestor(survey, process) : process->party;
    const char *children = same_process(&party, &process->party) ? NULL : process->party.name;
    blame_add_party(blame, (struct suspect){party, weight, children});
}

void blame_settle(struct blame *blame, const struct examination *exam, struct finding *finding,
                  double least_weight)
{
    const struct finding *before = findings_find(exam->previous, finding->identity);
    map_clear(&blame->index);
    VEC_FOREACH (suspect, &blame->suspects)
        map_insert(&blame->index, hash_text(0, suspect->party.name), NULL)->number +=
            (uint64_t)fmin(suspect->weight, 0x1p52);
    const struct suspect *best = NULL;
    double best_claim = 0, best_weight = 0;
    VEC_FOREACH (suspect, &blame->suspects) {
        /* Workers of one name count together, and the heaviest of them stands for all. */
        double weight = (double)map_find(&blame->index, hash_text(0, suspect->party.name))->number;
        double claim = weight + suspect->weight / 1000;
        if (before && same_process(&before->culprit, &suspect->party))
            claim *= STEADY_WEIGHT;
        if (claim > best_claim) {
            best = suspect;
            best_claim = claim;
            best_weight = weight;
        }
    }
    if (best && best_weight >= least_weight) {
        finding->culprit = best->party;
        finding_set(finding, EVIDENCE_CULPRIT_PCT, round(100 * best_weight / blame->total));
        finding_set_text(finding, EVIDENCE_CHILDREN, best->children);
    }
    blame_free(blame);
}

void blame_free(struct blame *blame)
{
    vec_free(&blame->suspects);
    map_free(&blame->index);
    *blame = (struct blame){0};
}

/* One who waits for a task that the disk, say, holds up is a second victim of that disk. */
static void put_causes_first(struct findings *found)
{
    static const struct {
        const char *state;
        enum cause cause;
    } roots[] = {
        {"disk", CAUSE_DISK}, {"queued", CAUSE_CPU_CONTENTION}, {"memory", CAUSE_MEMORY_SHORTAGE}};
    VEC_FOREACH (blocked, &found->list) {
        const char *state = blocked->evidence[EVIDENCE_CULPRIT_STATE].text;
        /* Whoever holds a lock over a slow step is to blame for that. */
        if (blocked->cause != CAUSE_BLOCKED || !state || !blocked->hop_count ||
            blocked->victim.pid == blocked->culprit.pid ||
            strcmp(blocked->chain[0].via, "file-lock") == 0)
            continue;
        VEC_FOREACH (root, &found->list)
            for (size_t i = 0; i < ARRAY_COUNT(roots); i++)
                if (root->cause == roots[i].cause && strcmp(state, roots[i].state) == 0 &&
                    root->strength >= 1 && !root->beyond_target)
                    blocked->harm = fmin(blocked->harm, root->harm - STEADY_HARM);
    }
}

struct findings *rules_apply(struct examination *exam)
{
    /* The first comes first, since it marks who is followed. */
    static rule *const rules[] = {
        rule_blocked,       rule_turns,           rule_cpu_contention,
        rule_cpu_quota,     rule_cpu_steal,       rule_memory,
        rule_disk,          rule_memory_growth,   rule_deaths,
        rule_limit_reached, rule_listen_overflow, rule_packet_loss,
        rule_busy_poll,     rule_lock_retries,    rule_no_fault,
    };
    exam->found = findings_create();
    for (size_t i = 0; i < ARRAY_COUNT(rules); i++)
        rules[i](exam);
    put_causes_first(exam->found);
    VEC_FOREACH (finding, &exam->found->list)
        finding->harm -= finding->beyond_target ? FOLLOWED_HARM : 0;
    arena_free(&exam->scratch);
    return exam->found;
}
