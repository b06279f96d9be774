#include "diagnose/examiner.h"

#include "base/mem.h"
#include "diagnose/rule.h"
#include "diagnose/wording.h"
#include "model/sum.h"

/* Shorter frames are added up to a step of about a second, and the rules run once for each step. */
#define STEP_NS (900 * NS_PER_MS)
#define STEP_LIMIT 8
/* A finding stays until it is this far below its threshold, and keeps its rank against a near one.
 */
#define HOLD_STRENGTH 0.6
#define HOLD_HARM 8
#define FINDING_LIMIT 8
#define EPISODE_LIMIT 32
/* A trouble that only the first seconds' short window showed is left out of the summary. */
#define EPISODE_WINDOW_NS (3.0 * NS_PER_S)

/* One trouble over the whole run. */
struct episode {
    struct findings *worst_moment; /* retained */
    const struct finding *worst;
    uint64_t since_ns, until_ns;
    /* The start of the first later step that could have shown it, and did not; or 0. */
    uint64_t refuted_ns;
};

struct examiner {
    bool whole_machine;
    struct sum *pending; /* the frames of the step that is not complete */
    uint64_t pending_ns;
    uint64_t examined_ns; /* of the first step, how much the rules last saw */
    uint64_t last_start_ns, last_elapsed_ns;
    struct frame *steps[STEP_LIMIT]; /* oldest first */
    size_t step_count;
    struct growths growths;
    struct findings *suspicions; /* what the last step alone gave, however weak */
    struct findings *current;
    VEC(struct episode) episodes;
};

struct examiner *examiner_create(bool whole_machine)
{
    struct examiner *examiner = mem_zeroed(1, sizeof *examiner);
    examiner->whole_machine = whole_machine;
    examiner->pending = sum_create(SUM_SMALL_PROFILE);
    examiner->current = findings_create();
    return examiner;
}

static void drop_oldest_step(struct examiner *examiner)
{
    frame_release(examiner->steps[0]);
    memmove(examiner->steps, examiner->steps + 1, --examiner->step_count * sizeof(struct frame *));
}

static void forget_window(struct examiner *examiner)
{
    while (examiner->step_count)
        drop_oldest_step(examiner);
    sum_clear(examiner->pending);
    examiner->pending_ns = examiner->examined_ns = 0;
    growths_free(&examiner->growths);
    findings_release(examiner->suspicions);
    findings_release(examiner->current);
    examiner->suspicions = NULL;
    examiner->current = findings_create();
}

void examiner_destroy(struct examiner *examiner)
{
    if (!examiner)
        return;
    forget_window(examiner);
    findings_release(examiner->current);
    VEC_FOREACH (episode, &examiner->episodes)
        findings_release(episode->worst_moment);
    vec_free(&examiner->episodes);
    sum_destroy(examiner->pending);
    free(examiner);
}

/* A probe may run for only some of the window's steps. */
static bool window_has(const struct examiner *examiner, const struct frame *frame, enum field_id id)
{
    bool has = fields_have(frame->fields, id);
    for (size_t i = 0; i < examiner->step_count; i++)
        has |= fields_have(examiner->steps[i]->fields, id);
    return has;
}

static const char *what_is_unknown(const struct examiner *examiner, const struct survey *survey)
{
    const struct frame *frame = survey->frame;
    bool knows_sleeps = survey_knows_sleeps(survey, &frame->total);
    if (fields_have(frame->fields, FIELD_WAIT_LOCK) && !knows_sleeps && frame->tasks.count)
        return "Without BPF, most waits for other tasks, deaths and failing calls cannot be seen. "
               "Root, or CAP_BPF and CAP_PERFMON, would show them.";
    if (!window_has(examiner, frame, FIELD_WAIT_LOCK))
        return "Why tasks sleep was not measured. ratetop --why measures it, best as root.";
    if (!window_has(examiner, frame, FIELD_ERRORS))
        return "Failing and spinning calls were not counted. ratetop --why counts them.";
    return NULL;
}

/* All that the rules report of `frame`, which is the sum of `frames`. */
static struct findings *apply_rules(const struct examiner *examiner, const struct frame *frame,
                                    struct frame *const *frames, size_t frame_count)
{
    struct examination exam = {.frames = frames,
                               .frame_count = frame_count,
                               .growths = &examiner->growths,
                               .previous = examiner->current};
    survey_init(&exam.survey, frame, examiner->whole_machine);
    struct findings *found = rules_apply(&exam);
    found->unknown = what_is_unknown(examiner, &exam.survey);
    survey_free(&exam.survey);
    uint64_t end_ns = frame->clocks[FRAME_CLOCK_WALL].value_ns;
    VEC_FOREACH (finding, &found->list) {
        const struct finding *shown = findings_find(examiner->current, finding->identity);
        const struct finding *earlier =
            shown ? shown : findings_find(examiner->suspicions, finding->identity);
        uint64_t since_ns = earlier ? earlier->since_ns : u64_excess(end_ns, frame->elapsed_ns);
        if (shown || !finding->since_ns)
            finding->since_ns = since_ns;
        finding->until_ns = end_ns;
    }
    return found;
}

static bool target_has_fault(const struct findings *findings)
{
    VEC_FOREACH (finding, &findings->list)
        if (cause_is_fault(finding->cause) && finding->cause != CAUSE_MEMORY_GROWTH &&
            !finding->over)
            return true;
    return false;
}

/* Orders, trims and words them. That a target merely runs or rests is said only if that is all. */
static struct findings *finish(struct findings *findings)
{
    bool has_fault = target_has_fault(findings);
    for (size_t i = findings->list.count; has_fault && i-- > 0;)
        if (!cause_is_fault(findings->list.items[i].cause))
            vec_remove_unordered(&findings->list, i);
    findings_sort(findings);
    findings->list.count = u64_min(findings->list.count, FINDING_LIMIT);
    VEC_FOREACH (finding, &findings->list)
        finding_word(finding, &findings->arena);
    return findings;
}

/* Releases `found`. */
static struct findings *select_strong(struct findings *found, const struct findings *previous)
{
    struct findings *strong = findings_create();
    strong->unknown = found->unknown;
    VEC_FOREACH (finding, &found->list) {
        const struct finding *shown = findings_find(previous, finding->identity);
        if (finding->strength < (shown ? HOLD_STRENGTH : 1))
            continue;
        struct finding *kept = findings_add(strong, finding);
        if (previous && shown && shown == previous->list.items)
            kept->harm += HOLD_HARM;
    }
    findings_release(found);
    return strong;
}

static struct episode *find_episode(const struct examiner *examiner, uint64_t identity)
{
    VEC_FOREACH (episode, &examiner->episodes)
        if (episode->worst->identity == identity)
            return episode;
    return NULL;
}

/* NULL if there is no room for one so mild. */
static struct episode *start_episode(struct examiner *examiner, const struct finding *finding)
{
    struct episode fresh = {.since_ns = finding->since_ns};
    if (examiner->episodes.count < EPISODE_LIMIT)
        return vec_push(&examiner->episodes, fresh);
    struct episode *mildest = examiner->episodes.items;
    VEC_FOREACH (episode, &examiner->episodes)
        mildest = episode->worst->harm < mildest->worst->harm ? episode : mildest;
    if (mildest->worst->harm >= finding->harm)
        return NULL;
    findings_release(mildest->worst_moment);
    *mildest = fresh;
    return mildest;
}

static void note_episodes(struct examiner *examiner)
{
    VEC_FOREACH (finding, &examiner->current->list) {
        if (!cause_is_fault(finding->cause) ||
            finding->evidence[EVIDENCE_SPAN_NS].number < EPISODE_WINDOW_NS)
            continue;
        struct episode *episode = find_episode(examiner, finding->identity);
        if (!episode && !(episode = start_episode(examiner, finding)))
            continue;
        if (!episode->worst || finding->harm >= episode->worst->harm) {
            findings_release(episode->worst_moment);
            episode->worst_moment = findings_retain(examiner->current);
            episode->worst = finding;
        }
        /* The window goes on showing a trouble that the newest step no longer has. */
        if (!episode->until_ns || findings_find(examiner->suspicions, finding->identity))
            episode->until_ns = finding->until_ns;
    }
}

/* A probe that rests says nothing of a trouble that only it can see. */
static void note_refutations(struct examiner *examiner, const struct frame *step)
{
    VEC_FOREACH (episode, &examiner->episodes) {
        enum field_id source = episode->worst->source;
        if (source == FIELD_COUNT || !fields_have(step->fields, source))
            continue;
        const struct finding *seen = findings_find(examiner->suspicions, episode->worst->identity);
        if (seen && seen->strength >= HOLD_STRENGTH)
            episode->refuted_ns = 0;
        else if (!episode->refuted_ns)
            episode->refuted_ns =
                u64_excess(step->clocks[FRAME_CLOCK_WALL].value_ns, step->elapsed_ns);
    }
}

static void show(struct examiner *examiner, struct findings *found)
{
    struct findings *next = finish(select_strong(found, examiner->current));
    findings_release(examiner->current);
    examiner->current = next;
}

/* Takes over the reference to `step`. */
static void add_step(struct examiner *examiner, struct frame *step)
{
    uint64_t window_ns = step->elapsed_ns;
    for (size_t i = 0; i < examiner->step_count; i++)
        window_ns += examiner->steps[i]->elapsed_ns;
    while (examiner->step_count &&
           (examiner->step_count == STEP_LIMIT || window_ns > EXAMINER_WINDOW_NS + STEP_NS / 2)) {
        window_ns -= examiner->steps[0]->elapsed_ns;
        drop_oldest_step(examiner);
    }
    examiner->steps[examiner->step_count++] = step;
    growths_add(&examiner->growths, step);

    /* On a healthy machine the newest step raises no suspicion, and the window is never summed. */
    struct findings *found = apply_rules(examiner, step, NULL, 0);
    findings_release(examiner->suspicions);
    examiner->suspicions = findings_retain(found);
    if (found->list.count || examiner->current->list.count) {
        findings_release(found);
        struct sum *sum = sum_create(SUM_NO_PROFILE);
        sum_keep_idle(sum);
        for (size_t i = 0; i < examiner->step_count; i++)
            sum_add(sum, examiner->steps[i]);
        struct frame *window = sum_take(sum);
        found = apply_rules(examiner, window, examiner->steps, examiner->step_count);
        frame_release(window);
        sum_destroy(sum);
    }
    show(examiner, found);
    note_episodes(examiner);
    note_refutations(examiner, step);
}

/* After a pause, a seek or another run, the past says nothing of the present. */
static bool follows_on(const struct examiner *examiner, const struct frame *frame)
{
    return frame->start_ns >= examiner->last_start_ns &&
           frame->start_ns - examiner->last_start_ns <=
               EXAMINER_WINDOW_NS + examiner->last_elapsed_ns;
}

static void add_part_of_step(struct examiner *examiner, struct frame *frame)
{
    sum_keep_idle(examiner->pending);
    sum_add(examiner->pending, frame);
    examiner->pending_ns += frame->elapsed_ns;
    if (examiner->pending_ns >= STEP_NS) {
        examiner->pending_ns = 0;
        add_step(examiner, sum_take(examiner->pending));
    } else if (!examiner->step_count && examiner->pending_ns >= 2 * examiner->examined_ns) {
        examiner->examined_ns = examiner->pending_ns;
        struct frame *so_far = sum_snapshot(examiner->pending);
        show(examiner, apply_rules(examiner, so_far, &so_far, 1));
        frame_release(so_far);
    }
}

static void note_faults(struct frame *frame, const struct findings *findings)
{
    frame->faults = (struct frame_faults){.known = true,
                                          .count = (uint32_t)findings_fault_count(findings),
                                          .causes = findings_faults(findings)};
}

struct findings *examiner_add(struct examiner *examiner, struct frame *frame)
{
    if (!follows_on(examiner, frame))
        forget_window(examiner);
    examiner->last_start_ns = frame->start_ns;
    examiner->last_elapsed_ns = frame->elapsed_ns;
    if (!examiner->pending_ns && frame->elapsed_ns >= STEP_NS)
        add_step(examiner, frame_retain(frame));
    else if (frame->elapsed_ns)
        add_part_of_step(examiner, frame);
    note_faults(frame, examiner->current);
    return examiner->current;
}

struct findings *examiner_summarize(struct examiner *examiner, struct frame *summary)
{
    struct findings *all = select_strong(apply_rules(examiner, summary, &summary, 1), NULL);
    VEC_FOREACH (episode, &examiner->episodes) {
        uint64_t identity = episode->worst->identity;
        bool over = !findings_find(examiner->current, identity) &&
                    (episode->worst->source == FIELD_COUNT || episode->refuted_ns);
        struct finding *finding = findings_find(all, identity);
        bool fills_run =
            u64_excess(episode->until_ns, episode->since_ns) > summary->elapsed_ns / 4 * 3;
        /* The sum of a long run would understate a short trouble. */
        if (!finding || !fills_run) {
            if (finding)
                vec_remove_unordered(&all->list, (size_t)(finding - all->list.items));
            finding = findings_add(all, episode->worst);
        }
        finding->since_ns = episode->since_ns;
        finding->until_ns = u64_max(episode->until_ns, over ? episode->refuted_ns : 0);
        finding->over = over;
        finding->harm -= over ? 2 * HOLD_HARM : 0;
    }
    finish(all);
    note_faults(summary, all);
    return all;
}

uint32_t examiner_suspected(const struct examiner *examiner)
{
    uint32_t causes = findings_faults(examiner->current);
    if (!examiner->suspicions)
        return causes;
    VEC_FOREACH (finding, &examiner->suspicions->list)
        if (finding->strength >= 1 && cause_is_fault(finding->cause))
            causes |= CAUSE_BIT(finding->cause);
    return causes;
}
