#include "collect/bpf/timing.h"

#include <stdio.h>

#include "base/mem.h"
#include "collect/bpf/call_names.h"
#include "collect/usage.h"

enum {
    BEFORE,
    NOW,
    SLEEP_LIMIT = TALLY_SLOTS + MORE_TALLY_SLOTS + 1,
};

/* Most tasks only ever have `progress`. */
struct task_timing {
    struct progress progress[2];
    struct detail *detail; /* two, like the next, or NULL */
    struct more_tallies *more;
    bool has_new_detail;
    uint64_t cpu_ns, runq_ns;
};

struct tally_list {
    struct tally items[SLEEP_LIMIT];
    size_t count;
};

static struct task_timing *ensure(struct task_timing **timing)
{
    return *timing = *timing ? *timing : mem_zeroed(1, sizeof **timing);
}

void task_timing_take(struct task_timing **place, const struct report *report)
{
    struct task_timing *timing = ensure(place);
    if (report->kind == REPORT_PROGRESS) {
        timing->progress[NOW] = *(const struct progress *)report;
    } else if (report->kind == REPORT_DETAIL) {
        timing->detail = timing->detail ? timing->detail : mem_zeroed(2, sizeof *timing->detail);
        timing->detail[NOW] = *(const struct detail *)report;
        timing->has_new_detail = true;
    } else {
        timing->more = timing->more ? timing->more : mem_zeroed(2, sizeof *timing->more);
        timing->more[NOW] = *(const struct more_tallies *)report;
    }
}

void task_timing_count_usage(struct task_timing **timing, uint64_t cpu_ns, uint64_t runq_ns)
{
    ensure(timing)->cpu_ns += cpu_ns;
    (*timing)->runq_ns += runq_ns;
}

void task_timing_roll(struct task_timing *timing)
{
    if (!timing)
        return;
    timing->progress[BEFORE] = timing->progress[NOW];
    if (timing->has_new_detail)
        timing->detail[BEFORE] = timing->detail[NOW];
    if (timing->has_new_detail && timing->more)
        timing->more[BEFORE] = timing->more[NOW];
    timing->has_new_detail = false;
    timing->cpu_ns = timing->runq_ns = 0;
}

void task_timing_destroy(struct task_timing *timing)
{
    if (timing) {
        free(timing->detail);
        free(timing->more);
    }
    free(timing);
}

static void list_changes(struct tally_list *list, const struct tally *before,
                         const struct tally *now, size_t count, uint32_t kind)
{
    for (size_t i = 0; i < count; i++)
        if (now[i].key & kind)
            list->items[list->count++] =
                (struct tally){now[i].key, now[i].errors - before[i].errors,
                               now[i].calls - before[i].calls, now[i].ns - before[i].ns};
}

static struct tally *find(struct tally_list *list, uint32_t key)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].key == key)
            return &list->items[i];
    return NULL;
}

/*
 * A tally gets a sleep or a call whole, as it ends. So what was in progress when the interval began
 * is taken away, and what is in progress now is added.
 */
static void list_tallies(const struct task_timing *timing, uint32_t kind, struct tally_list *list)
{
    list->count = 0;
    if (timing->has_new_detail)
        list_changes(list, timing->detail[BEFORE].tallies, timing->detail[NOW].tallies, TALLY_SLOTS,
                     kind);
    if (timing->has_new_detail && timing->more)
        list_changes(list, timing->more[BEFORE].tallies, timing->more[NOW].tallies,
                     MORE_TALLY_SLOTS, kind);
    for (int when = NOW; when >= BEFORE; when--) {
        const struct progress *progress = &timing->progress[when];
        uint32_t key = kind == KEY_SLEEP ? progress->sleep_key : progress->call_key;
        uint64_t ns = kind == KEY_SLEEP ? progress->sleep_ns : progress->call_ns;
        struct tally *tally = find(list, key);
        if (!tally && key && when == NOW)
            *(tally = &list->items[list->count++]) = (struct tally){.key = key};
        if (tally)
            tally->ns = when == NOW ? tally->ns + ns : u64_excess(tally->ns, ns);
    }
}

uint64_t task_timing_call_count(const struct task_timing *timing)
{
    if (!timing || !timing->has_new_detail)
        return 0;
    struct tally_list calls;
    list_tallies(timing, KEY_CALL, &calls);
    uint64_t count = 0;
    for (size_t i = 0; i < calls.count; i++)
        count += calls.items[i].calls;
    return count;
}

void task_timing_add_calls(const struct task_timing *timing, enum quality quality,
                           struct frame *frame, struct row *row)
{
    row_set(frame, row, FIELD_SYSCALLS, (struct cell){0, quality});
    if (!timing)
        return;
    struct tally_list calls;
    list_tallies(timing, KEY_CALL, &calls);
    for (const struct tally *call = calls.items; call < calls.items + calls.count; call++) {
        char spare[CALL_NAME_SIZE];
        if (call->calls || call->errors || call->ns)
            row_add_entry(frame, row, FIELD_SYSCALLS, call_name(call->key, spare),
                          (uint64_t[]){call->calls, call->errors, call->ns});
    }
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

static void add_sleeps(const struct task_timing *timing, uint64_t asleep_ns,
                       struct timing_trust trust, struct frame *frame, struct row *row)
{
    enum quality quality = trust.sleeps;
    uint64_t state_ns[FIELD_WAIT_OTHER + 1] = {0};
    struct tally_list sleeps;
    list_tallies(timing, KEY_SLEEP, &sleeps);
    state_ns[FIELD_WAIT_OTHER] = fit_sleeps(&sleeps, asleep_ns, trust.slack_ns);
    row_set(frame, row, FIELD_ASLEEP_IN, (struct cell){0, quality});
    for (const struct tally *sleep = sleeps.items; sleep < sleeps.items + sleeps.count; sleep++) {
        char spare[CALL_NAME_SIZE];
        if (!sleep->ns || (sleep->key & KEY_HELD))
            continue;
        state_ns[sleep_state(sleep->key)] += sleep->ns;
        row_add_entry(frame, row, FIELD_ASLEEP_IN, call_name(sleep->key, spare),
                      (uint64_t[]){sleep->ns});
    }
    for (enum field_id state = FIELD_WAIT_DISK; state <= FIELD_WAIT_OTHER; state++)
        row_set(frame, row, state, (struct cell){state_ns[state], quality});
}

static void add_latencies(const struct task_timing *timing, enum quality quality,
                          struct frame *frame, struct row *row)
{
    row_set(frame, row, FIELD_RUNQ_LATENCY, (struct cell){0, quality});
    uint64_t longest_ns = timing->has_new_detail ? timing->detail[NOW].longest_latency_ns : 0;
    row_set(frame, row, FIELD_RUNQ_LATENCY_MAX_NS, (struct cell){longest_ns, quality});
    if (!timing->has_new_detail)
        return;
    uint32_t buckets[HISTOGRAM_BUCKETS];
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        buckets[i] = timing->detail[NOW].latencies[i] - timing->detail[BEFORE].latencies[i];
    row_add_buckets(frame, row, FIELD_RUNQ_LATENCY, buckets);
}

static bool is_same_rival(const struct rival *a, const struct rival *b)
{
    return a->cpu == b->cpu && strncmp(a->name.text, b->name.text, NAME_BYTES) == 0;
}

/* The hook keeps only a few rivals and a CPU's last few turns, so these are lower bounds. */
static void add_rivals(const struct task_timing *timing, uint64_t queued_ns, enum quality quality,
                       struct frame *frame, struct row *row)
{
    struct rival rivals[RIVAL_SLOTS + 1] = {timing->progress[NOW].rival};
    if (timing->has_new_detail)
        memcpy(rivals + 1, timing->detail[NOW].rivals, sizeof timing->detail[NOW].rivals);
    struct rival told = timing->progress[BEFORE].rival;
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
        char key[NAME_BYTES + 24];
        if (!ns)
            continue;
        snprintf(key, sizeof key, "%llu %.*s", rivals[i].cpu, NAME_BYTES, rivals[i].name.text);
        row_add_entry(frame, row, FIELD_QUEUED_BEHIND, key, &ns);
    }
}

static struct cell throttled_part(const struct task_timing *timing, struct timing_trust trust)
{
    if (trust.throttle_clock == THROTTLE_CLOCK_NONE)
        return (struct cell){0, QUALITY_UNSUPPORTED};
    uint64_t ns = timing->progress[NOW].throttled_ns;
    if (timing->has_new_detail)
        ns += timing->detail[NOW].throttled_ns - timing->detail[BEFORE].throttled_ns;
    ns = u64_min(u64_excess(ns, timing->progress[BEFORE].throttled_ns), timing->runq_ns);
    bool doubtful = ns && trust.throttle_clock == THROTTLE_CLOCK_OF_QUEUE;
    return (struct cell){ns, doubtful ? QUALITY_ESTIMATED : trust.sleeps};
}

void task_timing_add_waits(const struct task_timing *timing, uint64_t lived_ns,
                           struct timing_trust trust, struct frame *frame, struct row *row)
{
    if (!timing)
        return;
    trust.sleeps = quality_worse(trust.sleeps, trust.account);
    struct cell throttled = throttled_part(timing, trust);
    uint64_t queued_ns = timing->runq_ns - throttled.value;
    row_set(frame, row, FIELD_WAIT_RUNNING, (struct cell){timing->cpu_ns, trust.account});
    row_set(frame, row, FIELD_WAIT_THROTTLED, throttled);
    row_set(frame, row, FIELD_WAIT_QUEUED,
            (struct cell){queued_ns, throttled.value ? throttled.quality : trust.account});
    add_sleeps(timing, u64_excess(lived_ns, timing->cpu_ns + timing->runq_ns), trust, frame, row);
    add_latencies(timing, trust.sleeps, frame, row);
    add_rivals(timing, queued_ns, trust.sleeps, frame, row);
}
