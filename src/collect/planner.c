#include "collect/planner.h"

#include <string.h>
#include <unistd.h>

#include "collect/bpf/records.h"
#include "collect/bpf/source.h"
#include "collect/calls/source.h"
#include "collect/counters/sources.h"
#include "collect/cpu/source.h"
#include "collect/exits.h"
#include "collect/fallback/sources.h"
#include "collect/limits.h"
#include "collect/perf/following.h"
#include "collect/perf/tracker.h"
#include "collect/proc/sources.h"

enum {
    FORK_RING_BYTES = 64 << 10,
    SWITCH_RING_BYTES = 512 << 10,
    MOST_CPUS_WITH_FULL_RINGS = 32,
    /* Beyond this, reading every thread's counters costs more than watching the CPUs. */
    MOST_THREADS_TO_FOLLOW = 512,
    NOTED_NAMES_LENGTH = 60,
};

struct attempt {
    struct plan *plan;
    struct context *context;
    struct run_state *run;
    const struct collector_config *config;
    int epoll_fd;
    bool target_missing;
    struct error error; /* of the last one that failed */
};

static void offer(const struct plan *plan, struct context *context, size_t slot)
{
    struct counted_event *counted = &context->events.slots[slot];
    const struct event *event = &counted->event;
    if (event->unavailable) {
        counted_event_refuse(counted, event->denied ? QUALITY_DENIED : QUALITY_UNSUPPORTED,
                             event->unavailable);
    } else if (event->kind == EVENT_UPROBE && plan->tracker) {
        uprobes_offer(context, counted);
    } else if (event->fires == FIRES_IN_INTERRUPTS && plan->tracker) {
        interrupts_offer(context, counted);
    } else if (event_table_values_slot(&context->events, slot) == slot) {
        VEC_FOREACH (source, &context->sources)
            if ((*source)->ops->offer && quality_has_value(counted->state))
                (*source)->ops->offer(*source, counted);
        if (quality_has_value(counted->state) && !counted->total_from && event->role == ROLE_NONE)
            counted_event_refuse(counted, plan->stepped_down ? QUALITY_DENIED : QUALITY_UNSUPPORTED,
                                 plan->no_perf.message);
    } else if (event->role != ROLE_CPU_TIME) {
        counted->state = QUALITY_ESTIMATED;
        counted_event_set_why(counted,
                              "a clock cannot tell user from kernel time: this is all CPU time");
    }
}

/* One line, for the events that share the first reason. */
static void note_events(struct context *context, enum note_topic topic,
                        bool (*is_affected)(enum quality state), const char *verdict)
{
    struct strbuf names = {0};
    const char *why = NULL;
    SLOTS_FOREACH (slot, &context->events) {
        const struct counted_event *counted = &context->events.slots[slot];
        if (!is_affected(counted->state) || (why && strcmp(why, counted->why) != 0))
            continue;
        if (names.length < NOTED_NAMES_LENGTH)
            strbuf_printf(&names, "%s%s", why ? ", " : "", counted->event.name);
        else if (names.bytes[names.length - 1] != '.')
            strbuf_puts(&names, ", ...");
        why = counted->why;
    }
    if (why)
        notes_set(&context->notes, topic, "%s%s: %s", names.bytes, verdict, why);
    else
        notes_clear(&context->notes, topic);
    strbuf_free(&names);
}

static bool is_uncounted(enum quality state)
{
    return !quality_has_value(state);
}

static bool is_user_only(enum quality state)
{
    return state == QUALITY_USER_ONLY;
}

void planner_update(const struct plan *plan, struct context *context)
{
    SOURCES_CALL(context, update);
    SLOTS_FOREACH (slot, &context->events) {
        perf_close(&context->port, &context->events.slots[slot].probe_fd);
        context->events.slots[slot].fresh = false;
    }
    note_events(context, NOTE_USER_ONLY, is_user_only, "");
    if (!plan->stepped_down) /* or the note on the source has said why */
        note_events(context, NOTE_EVENTS, is_uncounted, " not counted");
    event_table_describe(&context->events);
}

static void add_events(const struct plan *plan, struct context *context, const event_list *list)
{
    event_table_add(&context->events, list);
    if (context->run->open)
        interval_adopt_events(context->run->open, &context->events);
    SLOTS_FOREACH (slot, &context->events)
        if (context->events.slots[slot].fresh)
            offer(plan, context, slot);
    planner_update(plan, context);
}

void planner_set_events(const struct plan *plan, struct context *context, const event_list *events)
{
    /* Dropped first, to free their counters and before their slots are used again. */
    event_table_keep_only(&context->events, events);
    event_table_show(&context->events, events);
    SOURCES_CALL(context, update);
    add_events(plan, context, events);
}

static bool add_source(struct attempt *attempt, struct source *source)
{
    if (!source)
        return false;
    vec_push(&attempt->context->sources, source);
    attempt->run->abilities.takes_command_time |= source->abilities.takes_command_time;
    attempt->run->abilities.splits_cpus |= source->abilities.splits_cpus;
    attempt->run->abilities.hooked =
        fields_union(attempt->run->abilities.hooked, source->abilities.hooked);
    return true;
}

static bool add_tracker(struct attempt *attempt, bool cpu_wide, uint64_t ring_bytes)
{
    stream_size_task_rings(&attempt->context->stream, ring_bytes,
                           cpulist_count(&attempt->run->topology.online));
    struct source *tracker = tracker_open(attempt->context, cpu_wide);
    attempt->context->tracking = tracker_tracking(tracker);
    add_source(attempt, tracker);
    if (!tracker_start(tracker, attempt->config, &attempt->error))
        return false;
    attempt->plan->tracker = tracker;
    return true;
}

static bool is_whole_command(const struct target *target)
{
    return target->kind == TARGET_COMMAND && target->follow_children && !target_names_cpus(target);
}

static bool open_proc(struct attempt *attempt)
{
    struct context *context = attempt->context;
    return add_source(attempt, proc_scan_open(context)) &&
           add_source(attempt, proc_machine_open(context)) &&
           add_source(attempt, choice_open(context)) &&
           (!is_whole_command(context->scope.target) ||
            add_source(attempt, command_time_open(context)));
}

static bool track_machine(struct attempt *attempt)
{
    bool many_cpus = cpulist_count(&attempt->run->topology.online) > MOST_CPUS_WITH_FULL_RINGS;
    return add_tracker(attempt, true, SWITCH_RING_BYTES >> many_cpus);
}

static bool open_cpu(struct attempt *attempt)
{
    struct context *context = attempt->context;
    return track_machine(attempt) &&
           add_source(attempt, cpu_source_open(context, &attempt->error)) &&
           add_source(attempt, per_cpu_open(context)) && open_proc(attempt);
}

static bool open_task(struct attempt *attempt)
{
    struct context *context = attempt->context;
    return add_tracker(attempt, false, FORK_RING_BYTES) &&
           add_source(attempt, per_thread_open(context)) &&
           add_source(attempt, per_cpu_open(context)) && open_proc(attempt);
}

static bool open_bpf(struct attempt *attempt)
{
    struct context *context = attempt->context;
    if (!bpf_source_may_open(context->port.os, &attempt->error) || !track_machine(attempt))
        return false;
    tracker_rely_on_source(attempt->plan->tracker);
    /* The machine's figures are read first, since attaching a hook can take tens of ms. */
    return add_source(attempt, proc_machine_open(context)) &&
           add_source(attempt,
                      bpf_source_open(context, attempt->config->events, &attempt->error)) &&
           add_source(attempt, per_cpu_open(context));
}

static const struct {
    const char *name;
    bool (*open)(struct attempt *attempt);
} recipes[] = {
    [SOURCE_CPU] = {"cpu", open_cpu},
    [SOURCE_TASK] = {"task", open_task},
    [SOURCE_PROC] = {"proc", open_proc},
    [SOURCE_BPF] = {"bpf", open_bpf},
};
_Static_assert(ARRAY_COUNT(recipes) == SOURCE_COUNT, "a source has no recipe");

static bool begin(struct attempt *attempt)
{
    if (attempt->target_missing)
        return false;
    attempt->target_missing = !context_init(attempt->context, attempt->run, attempt->config,
                                            attempt->epoll_fd, &attempt->error);
    if (attempt->target_missing)
        context_free(attempt->context);
    return !attempt->target_missing;
}

static bool try_source(struct attempt *attempt, enum source_kind kind)
{
    if (!begin(attempt))
        return false;
    attempt->plan->name = recipes[kind].name;
    attempt->plan->tracker = NULL;
    if (!recipes[kind].open(attempt)) {
        context_free(attempt->context);
        return false;
    }
    if (attempt->plan->tracker && scope_is_machine(&attempt->context->scope))
        add_source(attempt, interrupts_open(attempt->context));
    if (attempt->plan->tracker)
        add_source(attempt, uprobes_open(attempt->context));
    add_source(attempt, traffic_open(attempt->context));
    add_source(attempt, review_open(attempt->context));
    add_source(attempt, exits_open(attempt->context, kind == SOURCE_BPF));
    add_source(attempt, limits_open(attempt->context));
    add_events(attempt->plan, attempt->context, attempt->config->events);
    event_table_show(&attempt->context->events, attempt->config->events);
    return true;
}

static bool has_too_many_threads(struct attempt *attempt)
{
    if (!begin(attempt))
        return false;
    size_t thread_count = scope_named_thread_count(&attempt->context->scope);
    bool cheap = following_is_cheap(attempt->context, attempt->config, thread_count);
    context_free(attempt->context);
    return !cheap || thread_count > MOST_THREADS_TO_FOLLOW;
}

static bool choose_for_named(struct attempt *attempt)
{
    if ((attempt->config->target->kind == TARGET_COMMAND || has_too_many_threads(attempt)) &&
        try_source(attempt, SOURCE_CPU))
        return true;
    if (try_source(attempt, SOURCE_TASK))
        return true;
    struct error refusal = attempt->error;
    /* CAP_PERFMON allows this even for a task that may not be traced. */
    bool opened = try_source(attempt, SOURCE_CPU);
    if (!attempt->target_missing)
        attempt->error = refusal;
    return opened;
}

static bool choose_for_many(struct attempt *attempt)
{
    if (try_source(attempt, SOURCE_CPU))
        return true;
    struct error refusal = attempt->error;
    bool opened = !target_names_cpus(attempt->config->target) && try_source(attempt, SOURCE_TASK);
    if (opened)
        notes_set(&attempt->context->notes, NOTE_SOURCE, "others' tasks are read from /proc: %s",
                  refusal.message);
    else if (!attempt->target_missing)
        attempt->error = refusal;
    return opened;
}

static bool step_down_to_proc(struct attempt *attempt)
{
    struct plan *plan = attempt->plan;
    plan->stepped_down = true;
    plan->no_perf = attempt->error;
    if (!try_source(attempt, SOURCE_PROC))
        return false;
    notes_set(&attempt->context->notes, NOTE_SOURCE,
              "reading /proc (no profile or short-lived tasks): %s", plan->no_perf.message);
    return true;
}

static bool choose_bpf(struct attempt *attempt)
{
    struct error *why_not = &attempt->plan->no_hooks;
    if (attempt->config->events->count > COUNTER_LIMIT)
        return error_fail(why_not, "the bpf source has room for %d events; count fewer",
                          COUNTER_LIMIT);
    if (!bpf_source_may_open(attempt->config->os, why_not))
        return false;
    if (try_source(attempt, SOURCE_BPF))
        return true;
    *why_not = attempt->error;
    return false;
}

/* For those who can expect the bpf source, unless another note gives the cause or a graver one. */
static void note_no_bpf(const struct attempt *attempt)
{
    const struct collector_config *config = attempt->config;
    struct notes *notes = &attempt->context->notes;
    bool expected =
        config->os == os_real() && (geteuid() == 0 || bpf_source_may_open(config->os, NULL));
    if (expected && !notes->by_topic[NOTE_SOURCE] && !probes_of_fields(config->fields))
        notes_set(notes, NOTE_SOURCE, "using the %s source, not bpf: %s", attempt->plan->name,
                  attempt->plan->no_hooks.message);
}

static bool choose(struct attempt *attempt)
{
    const struct target *target = attempt->config->target;
    enum source_kind forced = attempt->config->source;
    if (forced == SOURCE_TASK && target_names_cpus(target))
        return error_usage(&attempt->error,
                           "the task source cannot tell CPUs apart; leave out -C or --source task");
    if (forced != SOURCE_AUTO) {
        if (try_source(attempt, forced))
            return true;
        if (!attempt->target_missing)
            error_prefix(&attempt->error, "cannot use that --source");
        return false;
    }
    bool follows = target_is_named(target) && !target_names_cpus(target);
    if (choose_bpf(attempt))
        return true;
    if (!(follows ? choose_for_named(attempt) : choose_for_many(attempt)))
        return step_down_to_proc(attempt);
    note_no_bpf(attempt);
    return true;
}

bool planner_open(struct plan *plan, struct context *context, struct run_state *run,
                  const struct collector_config *config, int epoll_fd, struct error *error)
{
    struct attempt attempt = {plan, context, run, config, .epoll_fd = epoll_fd};
    *plan = (struct plan){0};
    error_fail(&plan->no_perf,
               "/proc has only CPU time, switches, migrations and faults; use --source auto");
    error_fail(&plan->no_hooks, "only the bpf source has that; use --source auto");
    bool opened = choose(&attempt);
    if (!opened && error)
        *error = attempt.error;
    return opened;
}
