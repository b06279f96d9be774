/* Turns the kernel's tallies for a task into its waits in one interval. */
#include "base/mem.h"
#include "collect/probes/call_names.h"
#include "collect/probes/probe.h"
#include "collect/probes/tallies.h"
#include "collect/probes/wait_causes.h"
#include "collect/probes/waits_records.h"

/* See docs/reference/performance.md. */
#define COST_OF_TIMED_SWITCH_NS 490

/* Most tasks only ever have `progress`. */
struct waits_state {
    struct wait_in_progress progress[2];
    struct waits *waits; /* two, or NULL */
    bool has_new_waits;
    struct wait_causes causes;
};

struct wait_causes *waits_causes_of(void *state)
{
    return &((struct waits_state *)state)->causes;
}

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
    wait_causes_take(&state->causes, report);
    if (report->kind == REPORT_WAIT_IN_PROGRESS)
        state->progress[NOW] = *(const struct wait_in_progress *)report;
    if (report->kind != REPORT_WAITS)
        return;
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

/* The part of its CPU time in which it reclaimed memory. */
static uint64_t reclaim_part(const struct waits_state *state, const struct probed_task *task)
{
    uint64_t ns = state->progress[NOW].reclaim_ns;
    if (state->has_new_waits)
        ns += state->waits[NOW].reclaim_ns - state->waits[BEFORE].reclaim_ns;
    return u64_min(u64_excess(ns, state->progress[BEFORE].reclaim_ns), task->cpu_ns);
}

static void add_sleeps(const struct waits_state *state, const struct probed_task *task,
                       enum quality quality, struct frame *frame, struct row *row)
{
    uint64_t asleep_ns = u64_excess(task->lived_ns, task->cpu_ns + task->runq_ns);
    uint64_t state_ns[FIELD_COUNT] = {0};
    struct tally_list sleeps;
    list_sleeps(state, &sleeps);
    state_ns[FIELD_WAIT_MEMORY] = reclaim_part(state, task);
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
    row_set(frame, row, FIELD_WAIT_RUNNING,
            (struct cell){task->cpu_ns - reclaim_part(state, task), task->times});
    row_set(frame, row, FIELD_WAIT_THROTTLED, throttled);
    row_set(frame, row, FIELD_WAIT_QUEUED,
            (struct cell){queued_ns, throttled.value ? throttled.quality : task->times});
    add_sleeps(state, task, quality, frame, row);
    add_latencies(state, quality, frame, row);
    /* Their entries name other rows, so they come later: see bpf/edges.h. */
    FIELD_FOREACH (id, FIELDS(FIELD_QUEUED_BEHIND, FIELD_WAITS_FOR, FIELD_WAITS_FOR_EARLIER))
        row_set(frame, row, id, (struct cell){0, quality});
}

static void roll(void *opaque)
{
    struct waits_state *state = opaque;
    state->progress[BEFORE] = state->progress[NOW];
    if (state->has_new_waits)
        state->waits[BEFORE] = state->waits[NOW];
    state->has_new_waits = false;
    wait_causes_roll(&state->causes);
}

static void release(void *state)
{
    wait_causes_free(waits_causes_of(state));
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
