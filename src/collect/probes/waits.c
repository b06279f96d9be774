/* Turns the kernel's tallies for a task into its waits in one interval. */
#include "collect/probes/waits.h"

#include <string.h>

#include "base/mem.h"
#include "collect/probes/call_names.h"
#include "collect/probes/probe.h"
#include "collect/probes/tallies.h"

/* See docs/reference/performance.md. */
#define COST_OF_TIMED_SWITCH_NS 280

/* Most tasks only ever have `progress`. */
struct waits_state {
    struct wait_in_progress progress[2];
    struct waits *waits; /* two, or NULL */
    bool has_new_waits;
};

static void configure(void *opaque)
{
    struct waits_settings *settings = opaque;
    for (uint32_t number = 0; number < CALL_NUMBER_LIMIT; number++) {
        settings->call_kinds[0][number] = (__u8)call_kind_of(number);
        settings->call_kinds[1][number] = (__u8)call_kind_of(number | KEY_32_BIT);
    }
}

static void take(void *opaque, const struct report *report)
{
    struct waits_state *state = opaque;
    if (report->kind == REPORT_WAIT_IN_PROGRESS) {
        state->progress[NOW] = *(const struct wait_in_progress *)report;
        return;
    }
    state->waits = state->waits ? state->waits : mem_zeroed(2, sizeof *state->waits);
    state->waits[NOW] = *(const struct waits *)report;
    state->has_new_waits = true;
}

static struct tally in_progress(const struct wait_in_progress *progress)
{
    return (struct tally){.key = (uint32_t)progress->sleep_key, .ns = progress->sleep_ns};
}

static void list_sleeps(const struct waits_state *state, struct tally_list *list)
{
    list->count = 0;
    if (state->has_new_waits)
        tallies_list_changes(list, state->waits[BEFORE].sleeps, state->waits[NOW].sleeps,
                             SLEEP_SLOTS);
    tallies_add_progress(list, in_progress(&state->progress[BEFORE]),
                         in_progress(&state->progress[NOW]));
}

/*
 * A task is not read at the very ends of the interval, so its sleeps are a little more or less than
 * the time that is left for them, and the longest takes that up. Returns what it cannot.
 */
static uint64_t fit_sleeps(struct tally_list *sleeps, uint64_t asleep_ns, uint64_t slack_ns)
{
    for (;;) {
        uint64_t sum_ns = 0;
        struct tally *longest = NULL;
        for (struct tally *sleep = sleeps->items; sleep < sleeps->items + sleeps->count; sleep++) {
            sum_ns += sleep->ns;
            longest = longest && longest->ns >= sleep->ns ? longest : sleep;
        }
        if (!longest || sum_ns + longest->ns / 100 + slack_ns < asleep_ns)
            return asleep_ns - sum_ns;
        longest->ns = u64_excess(longest->ns + asleep_ns, sum_ns);
        if (longest->ns || sum_ns == asleep_ns)
            return 0;
    }
}

static void add_sleeps(const struct waits_state *state, const struct probed_task *task,
                       enum quality quality, struct frame *frame, struct row *row)
{
    uint64_t asleep_ns = u64_excess(task->lived_ns, task->cpu_ns + task->runq_ns);
    uint64_t state_ns[FIELD_COUNT] = {0};
    struct tally_list sleeps;
    list_sleeps(state, &sleeps);
    state_ns[FIELD_WAIT_OTHER] = fit_sleeps(&sleeps, asleep_ns, task->slack_ns);
    row_set(frame, row, FIELD_ASLEEP_IN, (struct cell){0, quality});
    for (const struct tally *sleep = sleeps.items; sleep < sleeps.items + sleeps.count; sleep++) {
        char spare[CALL_NAME_SIZE];
        if (!sleep->ns || (sleep->key & KEY_HELD))
            continue;
        state_ns[sleep_state(sleep->key)] += sleep->ns;
        row_add_entry(frame, row, FIELD_ASLEEP_IN, KEY_TEXT(call_name(sleep->key, spare)),
                      (uint64_t[]){sleep->ns});
    }
    field_set awake = FIELDS(FIELD_WAIT_RUNNING, FIELD_WAIT_QUEUED, FIELD_WAIT_THROTTLED);
    FIELD_FOREACH (field, fields_without(FIELDS_WAIT_STATES, awake))
        row_set(frame, row, field, (struct cell){state_ns[field], quality});
}

static void add_latencies(const struct waits_state *state, enum quality quality,
                          struct frame *frame, struct row *row)
{
    row_set(frame, row, FIELD_RUNQ_LATENCY, (struct cell){0, quality});
    uint64_t longest_ns = state->has_new_waits ? state->waits[NOW].longest_latency_ns : 0;
    row_set(frame, row, FIELD_RUNQ_LATENCY_MAX_NS, (struct cell){longest_ns, quality});
    if (!state->has_new_waits)
        return;
    uint32_t buckets[HISTOGRAM_BUCKETS];
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        buckets[i] = state->waits[NOW].latencies[i] - state->waits[BEFORE].latencies[i];
    row_add_buckets(frame, row, FIELD_RUNQ_LATENCY, buckets);
}

static bool is_same_rival(const struct rival *a, const struct rival *b)
{
    return a->cpu == b->cpu && strncmp(a->name.text, b->name.text, NAME_BYTES) == 0;
}

/* The hook keeps only a few rivals and a CPU's last few turns, so these are lower bounds. */
static void add_rivals(const struct waits_state *state, uint64_t queued_ns, enum quality quality,
                       struct frame *frame, struct row *row)
{
    struct rival rivals[RIVAL_SLOTS + 1] = {state->progress[NOW].rival};
    if (state->has_new_waits)
        memcpy(rivals + 1, state->waits[NOW].rivals, sizeof state->waits[NOW].rivals);
    struct rival told = state->progress[BEFORE].rival;
    uint64_t sum_ns = 0;
    for (size_t i = ARRAY_COUNT(rivals); i-- > 0;) {
        uint64_t told_ns = is_same_rival(&rivals[i], &told) ? u64_min(told.ns, rivals[i].ns) : 0;
        told.ns -= told_ns;
        rivals[i].ns = rivals[i].name.text[0] ? rivals[i].ns - told_ns : 0;
        sum_ns += rivals[i].ns;
    }
    row_set(frame, row, FIELD_QUEUED_BEHIND, (struct cell){0, quality});
    double scale = sum_ns > queued_ns ? (double)queued_ns / (double)sum_ns : 1;
    for (size_t i = 0; i < ARRAY_COUNT(rivals); i++) {
        uint64_t ns = (uint64_t)((double)rivals[i].ns * scale);
        if (!ns)
            continue;
        char name[NAME_BYTES + 1] = "";
        memcpy(name, rivals[i].name.text, NAME_BYTES);
        struct task_key task = {.name = name};
        row_add_entry(frame, row, FIELD_QUEUED_BEHIND,
                      KEY_OF({.number = (int32_t)rivals[i].cpu}, {.task = &task}), &ns);
    }
}

static struct cell throttled_part(const struct waits_state *state, const struct probed_task *task,
                                  enum quality quality)
{
    if (task->kernel->throttle_clock == THROTTLE_CLOCK_NONE)
        return (struct cell){0, QUALITY_UNSUPPORTED};
    uint64_t ns = state->progress[NOW].throttled_ns;
    if (state->has_new_waits)
        ns += state->waits[NOW].throttled_ns - state->waits[BEFORE].throttled_ns;
    ns = u64_min(u64_excess(ns, state->progress[BEFORE].throttled_ns), task->runq_ns);
    bool doubtful = ns && task->kernel->throttle_clock == THROTTLE_CLOCK_OF_QUEUE;
    return (struct cell){ns, doubtful ? QUALITY_ESTIMATED : quality};
}

/* The states add up to the time that it lived, unless running and queued alone are more. */
static void add_fields(const void *opaque, const struct probed_task *task, struct frame *frame,
                       struct row *row)
{
    const struct waits_state *state = opaque ? opaque : &(struct waits_state){0};
    bool overflowed =
        state->has_new_waits && state->waits[NOW].untallied_ns != state->waits[BEFORE].untallied_ns;
    enum quality quality = quality_worse(task->reports, task->times);
    if (overflowed || !task->kernel->knows_calls)
        quality = quality_worse(quality, QUALITY_ESTIMATED);
    struct cell throttled = throttled_part(state, task, quality);
    uint64_t queued_ns = task->runq_ns - throttled.value;
    row_set(frame, row, FIELD_WAIT_RUNNING, (struct cell){task->cpu_ns, task->times});
    row_set(frame, row, FIELD_WAIT_THROTTLED, throttled);
    row_set(frame, row, FIELD_WAIT_QUEUED,
            (struct cell){queued_ns, throttled.value ? throttled.quality : task->times});
    add_sleeps(state, task, quality, frame, row);
    add_latencies(state, quality, frame, row);
    add_rivals(state, queued_ns, quality, frame, row);
}

static void roll(void *opaque)
{
    struct waits_state *state = opaque;
    state->progress[BEFORE] = state->progress[NOW];
    if (state->has_new_waits)
        state->waits[BEFORE] = state->waits[NOW];
    state->has_new_waits = false;
}

static void release(void *state)
{
    free(((struct waits_state *)state)->waits);
}

const struct bpf_probe waits_bpf_probe = {
    .times_sleeps = true,
    .switch_cost_ns = COST_OF_TIMED_SWITCH_NS,
    .state_size = sizeof(struct waits_state),
    .settings_name = "waits_settings",
    .configure = configure,
    .take = take,
    .add_fields = add_fields,
    .roll = roll,
    .release = release,
};
