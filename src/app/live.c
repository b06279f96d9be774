/* The live feed: runs the collector on a schedule, and carries out the commands for it. */
#include <string.h>
#include <sys/utsname.h>

#include "app/alarm.h"
#include "app/demand.h"
#include "app/feed.h"
#include "app/focus.h"
#include "app/profiling.h"
#include "app/schedule.h"
#include "app/selection.h"
#include "app/target_code.h"
#include "app/targeting.h"
#include "base/mem.h"
#include "base/version.h"
#include "cli/argument.h"
#include "os/perf.h"
#include "os/procfs.h"
#include "os/signals.h"

/* The metrics of intervals that ended before a change, and whose frames are still to come. */
struct past_metrics {
    uint64_t last_seq;
    struct run_info derived;
};

struct live {
    struct feed feed;
    struct feed_host *host;
    struct target target;
    struct target_code *code;
    struct focus focus;
    struct target machine; /* what is measured in place of the target, if `widened` */
    bool widened;
    VEC(const char *) notes; /* ours, then the collector's */
    size_t own_note_count;
    struct selection selection;
    struct profiling profiling;
    struct collector *collector;
    struct watch collector_watch;
    struct run_info run;
    struct schedule schedule;
    uint64_t delay_end_ns;
    uint64_t taken_seq;
    struct demand demand;
    struct alarm alarm;
    bool alarmed;
    VEC(struct past_metrics) past_metrics; /* oldest first */
};

static field_set wanted_fields(const struct live *live)
{
    field_set fields = demand_fields(&live->demand, live->host->options);
    return live->widened ? fields_union(fields, FIELDS(FIELD_CHOSEN)) : fields;
}

static void add_note(struct live *live, const char *text)
{
    live->notes.count = live->own_note_count;
    vec_push(&live->notes, arena_strdup(&live->run.arena, text));
    live->own_note_count++;
}

static void publish_notes(struct live *live)
{
    size_t count;
    const char *const *notes = collector_notes(live->collector, &count);
    live->notes.count = live->own_note_count;
    for (size_t i = 0; i < count; i++)
        vec_push(&live->notes, notes[i]);
    live->host->state.notes = live->notes.items;
    live->host->state.note_count = live->notes.count;
}

static uint64_t intervals_ended(const struct live *live)
{
    return live->taken_seq + collector_pending(live->collector);
}

/* Follows every call that may have changed the collector, whose text the state only borrows. */
static void publish(struct live *live)
{
    struct session_state *state = &live->host->state;
    state->interval_ns = live->schedule.interval_ns;
    state->events = collector_events(live->collector, &state->event_count);
    state->chosen_events = &live->selection.events;
    publish_notes(live);
    state->metrics = live->selection.derived.metrics.items;
    state->metric_count = live->selection.derived.metrics.count;
    state->preset = live->selection.preset ? live->selection.preset->name : NULL;
    state->sampling = collector_sampling(live->collector);
    state->probes = probes_of_fields(demand_fields(&live->demand, live->host->options));
    state->off_cpu = state->sampling && live->profiling.sampling.off_cpu;
    const struct error *error = state->sampling ? NULL : collector_sampling_error(live->collector);
    state->sampling_error = error && error->kind != ERROR_NONE ? error->message : NULL;

    live->feed.ended_seq = intervals_ended(live);
    schedule_set_measured(&live->schedule, collector_measured_ns(live->collector), poller_now_ns());
    live->feed.deadline_ns = state->phase == PHASE_COUNTING  ? schedule_deadline_ns(&live->schedule)
                             : state->phase == PHASE_WAITING ? live->delay_end_ns
                                                             : POLLER_NEVER;
}

static bool reaches_limit(const struct live *live, uint64_t intervals)
{
    uint64_t limit = live->host->options->interval_limit;
    return limit && intervals >= limit;
}

static void enter(struct live *live, enum session_phase phase)
{
    struct feed_host *host = live->host;
    if (host->state.phase == phase)
        return;
    if (host->state.phase == PHASE_COUNTING) {
        collector_stop(live->collector);
        host->done |= reaches_limit(live, intervals_ended(live));
    } else if (phase == PHASE_COUNTING) {
        collector_start(live->collector);
        schedule_realign(&live->schedule, poller_now_ns());
    }
    host->state.phase = phase;
    host->changed = true;
}

static void cut(struct live *live, bool may_skip)
{
    if (reaches_limit(live, intervals_ended(live) + 1)) {
        collector_flush(live->collector); /* a start that still waits would be undone */
        enter(live, PHASE_STOPPED);
    } else if (may_skip) {
        collector_cut(live->collector);
    } else {
        collector_cut_soon(live->collector);
    }
}

static void want_fields(struct live *live)
{
    uint64_t before = intervals_ended(live);
    collector_want(live->collector, wanted_fields(live));
    if (intervals_ended(live) != before)
        schedule_realign(&live->schedule, poller_now_ns());
}

static void live_begin(struct feed *feed)
{
    struct live *live = (struct live *)feed;
    uint64_t delay_ns = live->host->options->delay_ns;
    live->delay_end_ns = u64_sum(poller_now_ns(), delay_ns);
    if (delay_ns != OPTIONS_START_DISABLED)
        enter(live, delay_ns ? PHASE_WAITING : PHASE_COUNTING);
    publish(live);
}

static void live_flush(struct feed *feed)
{
    struct live *live = (struct live *)feed;
    collector_flush(live->collector);
    publish(live);
}

static void live_end(struct feed *feed)
{
    struct live *live = (struct live *)feed;
    enter(live, PHASE_ENDED);
    collector_flush(live->collector);
    poller_remove(&live->host->poller, &live->collector_watch);
    publish(live);
}

/* Whether the run is a screen or a recorder's folder, which may be left on for good. */
static bool keeps_watch(const struct options *options)
{
    return !options->batch || options->records_folder;
}

/* A first frame is never held up for this. */
static void follow_findings(struct live *live, uint64_t now_ns)
{
    const struct options *options = live->host->options;
    if (!keeps_watch(options) || !live->taken_seq)
        return;
    bool alarmed =
        options->records_folder && alarm_update(&live->alarm, live->host->suspected, now_ns);
    collector_set_alertness(live->collector,
                            alarmed || !options->batch ? ALERTNESS_FULL : ALERTNESS_LOW);
    /* What a user has chosen for the profile, or can choose with a key, is left alone. */
    if (alarmed != live->alarmed && options->batch && !options->control_path &&
        options->call_graph == CALL_GRAPH_NONE && collector_sampling(live->collector))
        profiling_command(&live->profiling, live->collector,
                          &(struct command){COMMAND_CALL_GRAPH, alarmed ? "fp" : "none"}, NULL);
    live->alarmed = alarmed;
}

static void live_advance(struct feed *feed, uint64_t now_ns)
{
    struct live *live = (struct live *)feed;
    struct feed_host *host = live->host;
    if (host->state.phase == PHASE_WAITING && now_ns >= live->delay_end_ns) {
        enter(live, PHASE_COUNTING);
    } else if (host->state.phase == PHASE_COUNTING) {
        follow_findings(live, now_ns);
        schedule_set_measured(&live->schedule, collector_measured_ns(live->collector), now_ns);
        enum schedule_event event = schedule_advance(&live->schedule, now_ns);
        if (event == SCHEDULE_TICK && !host->congested)
            cut(live, true);
        if (event == SCHEDULE_END) {
            enter(live, PHASE_STOPPED);
            host->done = true;
        }
    }
    /* A launch ends with the command itself, which the session watches. */
    if (host->state.phase != PHASE_ENDED && live->target.kind != TARGET_COMMAND &&
        collector_target_ended(live->collector)) {
        host->state.ending = "the target has ended";
        live_end(feed);
    }
    publish(live);
}

static void forget_past_metrics(struct live *live, uint64_t before_seq)
{
    struct past_metrics *oldest = live->past_metrics.items;
    while (live->past_metrics.count && oldest->last_seq < before_seq) {
        run_info_free(&oldest->derived);
        memmove(oldest, oldest + 1, --live->past_metrics.count * sizeof *oldest);
    }
}

static void set_metrics(struct live *live, struct frame *frame)
{
    forget_past_metrics(live, frame->seq);
    const struct run_info *derived =
        live->past_metrics.count ? &live->past_metrics.items->derived : &live->selection.derived;
    frame_set_metrics(frame, derived->metrics.items, derived->metrics.count);
}

static struct frame *live_take(struct feed *feed)
{
    struct live *live = (struct live *)feed;
    struct frame *frame = collector_take(live->collector);
    /* Commands end intervals too, so only the frames tell when -n is reached. */
    uint64_t limit = live->host->options->interval_limit;
    for (; frame && limit && frame->seq > limit; frame = collector_take(live->collector))
        frame_release(frame);
    if (frame) {
        live->taken_seq = frame->seq;
        live->host->done |= frame->seq == limit;
        set_metrics(live, frame);
        for (size_t i = 0; i < live->own_note_count; i++)
            frame_add_note(frame, live->notes.items[i]);
    }
    publish(live);
    return frame;
}

static bool change_interval(struct live *live, const char *text, struct error *error)
{
    uint64_t interval_ns;
    if (!argument_interval(text, NS_PER_S, &interval_ns, error))
        return false;
    collector_set_interval(live->collector, interval_ns);
    live->schedule.interval_ns = interval_ns;
    schedule_realign(&live->schedule, poller_now_ns());
    return true;
}

static bool change_events(struct live *live, const struct command *command, struct error *error)
{
    struct run_info before = {0};
    VEC_FOREACH (metric, &live->selection.derived.metrics)
        vec_push(&before.metrics, run_metric_copy(metric, &before.arena));
    if (!selection_command(&live->selection, command, error)) {
        run_info_free(&before);
        return false;
    }
    collector_set_events(live->collector, &live->selection.events);
    vec_push(&live->past_metrics, (struct past_metrics){intervals_ended(live), before});
    demand_update(&live->demand, live->host->options, &live->selection.derived);
    want_fields(live);
    schedule_realign(&live->schedule, poller_now_ns());
    live->host->state.columns_serial++;
    return true;
}

static bool change_sampling(struct live *live, const struct command *command, struct error *error)
{
    if (!profiling_command(&live->profiling, live->collector, command, error))
        return false;
    if (command->kind == COMMAND_SAMPLE_EVENT || command->kind == COMMAND_OFF_CPU)
        schedule_realign(&live->schedule, poller_now_ns());
    return true;
}

static bool switch_probe(struct live *live, enum probe_id id, const char *text, struct error *error)
{
    bool on;
    if (!argument_boolean(text, &on, error) ||
        (on && !collector_check_probe(live->collector, id, error)))
        return false;
    probe_set others = live->demand.asked_for & ~PROBE_BIT(id);
    live->demand.asked_for = on ? others | PROBE_BIT(id) : others;
    want_fields(live);
    return true;
}

static bool list_idle_tasks(struct live *live, const char *text, struct error *error)
{
    bool wanted;
    if (!argument_boolean(text, &wanted, error))
        return false;
    collector_list_idle_tasks(live->collector, wanted || options_lists_idle(live->host->options));
    return true;
}

/* What was counted before the zeroing must not end up in the first frame after it. */
static void cut_for_zero(struct live *live)
{
    if (live->host->state.phase != PHASE_COUNTING)
        return;
    cut(live, false);
    schedule_realign(&live->schedule, poller_now_ns());
}

static bool carry_out(struct live *live, const struct command *command, struct error *error)
{
    if (command->kind == COMMAND_ZERO) {
        cut_for_zero(live);
        return true;
    }
    if (command->kind == COMMAND_IDLE_TASKS)
        return list_idle_tasks(live, command->argument, error);
    if (live->host->state.phase == PHASE_ENDED || live->host->done)
        return error_fail(error, "the measurement is over");
    if (command->kind >= COMMAND_OF_PROBE)
        return switch_probe(live, command->kind - COMMAND_OF_PROBE, command->argument, error);
    switch (command->kind) {
    case COMMAND_ENABLE:
    case COMMAND_DISABLE:
        enter(live, command->kind == COMMAND_ENABLE ? PHASE_COUNTING : PHASE_STOPPED);
        return true;
    case COMMAND_INTERVAL:
        return change_interval(live, command->argument, error);
    case COMMAND_ADD_EVENT:
    case COMMAND_DROP_EVENT:
    case COMMAND_NEXT_PRESET:
        return change_events(live, command, error);
    case COMMAND_SEEK:
    case COMMAND_SEEK_TIME:
        return error_usage(error, "only a recording can be read ahead");
    default:
        return change_sampling(live, command, error);
    }
}

static bool live_command(struct feed *feed, const struct command *command, struct error *error)
{
    struct live *live = (struct live *)feed;
    bool ok = carry_out(live, command, error);
    publish(live);
    return ok;
}

static void live_close(struct feed *feed)
{
    struct live *live = (struct live *)feed;
    poller_remove(&live->host->poller, &live->collector_watch);
    unsigned grace_s = signals_pause_grace(); /* PREEMPT_RT takes tens of ms to close each event */
    if (live->collector)
        collector_close(live->collector);
    signals_resume_grace(grace_s);
    symbols_destroy(feed->symbols);
    run_info_free(&live->run);
    profiling_free(&live->profiling);
    selection_free(&live->selection);
    target_code_destroy(live->code);
    targeting_free(&live->target);
    focus_free(&live->focus);
    vec_free(&live->notes);
    forget_past_metrics(live, UINT64_MAX);
    vec_free(&live->past_metrics);
    catalog_destroy(feed->catalog);
    free(live);
}

static void on_collector_ready(void *context, bool hung_up)
{
    (void)hung_up;
    struct live *live = context;
    collector_poll(live->collector);
    publish(live);
}

static void describe_run(struct live *live, const char *target)
{
    struct run_info *run = &live->run;
    const struct session_state *state = &live->host->state;
    struct utsname machine = {0};
    uname(&machine);
    run->version = RATETOP_VERSION;
    run->clock = live->host->options->clock == CLOCK_MONOTONIC ? "monotonic" : "monotonic_raw";
    run->source = arena_strdup(&run->arena, collector_source_name(live->collector));
    run->target = arena_strdup(&run->arena, target);
    run->host = arena_strdup(&run->arena, machine.nodename);
    run->whole_machine = live->target.kind == TARGET_MACHINE || live->widened;
    run->launched = live->target.kind == TARGET_COMMAND || live->host->options->repeat;
    run->fields = wanted_fields(live);
    run->has_pmu = catalog_has_pmu(live->feed.catalog);
    for (size_t i = 0; i < state->event_count; i++)
        vec_push(&run->events, frame_event_copy(&state->events[i], &run->arena));
    for (size_t i = 0; i < state->metric_count; i++)
        vec_push(&run->metrics, run_metric_copy(&state->metrics[i], &run->arena));
}

/* A run goes on without its profile, unless that was asked for wrongly or is the whole point. */
static bool check_profile(const struct live *live, struct error *error)
{
    const struct options *options = live->host->options;
    if (!live->host->state.sampling_error)
        return true;
    const struct error *cause = collector_sampling_error(live->collector);
    if (!options->folded_path && !options->flamegraph_path && cause->kind != ERROR_USAGE)
        return true;
    *error = *cause;
    return false;
}

/* A config file is shared among machines, and must not keep one from starting. */
static bool check_probes(struct live *live, struct error *error)
{
    const struct options *options = live->host->options;
    probe_set needed = probes_of_fields(live->demand.needed);
    for (probe_set left = needed | live->demand.asked_for; left;) {
        enum probe_id id = probes_pop(&left);
        if (collector_check_probe(live->collector, id, error))
            continue;
        if ((needed & PROBE_BIT(id)) || options_given(options, probe_table[id].name))
            return false;
        collector_note_refused_probe(live->collector, error);
        live->demand.asked_for &= ~PROBE_BIT(id);
        want_fields(live);
    }
    return true;
}

static bool open_collector(struct live *live, struct error *error)
{
    const struct options *options = live->host->options;
    bool samples = options->profile_asked || (keeps_watch(options) && !options->no_profile);
    const struct sampling *sampling = &live->profiling.sampling;
    /* Whoever chooses a process or a command has come for its profile. */
    bool unasked = samples && !options->profile_asked && !target_is_named(&live->target) &&
                   !sampling->event && !sampling->off_cpu && sampling->mode == SAMPLE_FREQUENCY;
    uint64_t unasked_hz = options->records_folder ? sampling->value
                          : sampling->value       ? 0
                                                  : SAMPLING_UNASKED_HZ;
    struct collector_config config = {
        .os = os_real(),
        .symbols = live->feed.symbols,
        .target = live->widened ? &live->machine : &live->target,
        .source = options->source,
        .events = &live->selection.events,
        .sampling = samples ? sampling : NULL,
        .fields = wanted_fields(live),
        .clock = options->clock,
        .interval_ns = options->interval_ns,
        .exact = options->exact,
        .strict_budget = keeps_watch(options) && !target_is_named(&live->target),
        .unasked_sample_hz = unasked ? (unsigned)unasked_hz : 0,
        .show_secrets = options->show_secrets,
        .filter = options->view.filter,
        .before_seal = {focus_mark, &live->focus},
    };
    live->collector = collector_open(&config, error);
    /* Only BPF sees a command's short-lived children among the machine's tasks. */
    if (live->collector && live->widened && live->target.kind == TARGET_COMMAND &&
        strcmp(collector_source_name(live->collector), "bpf") != 0) {
        collector_close(live->collector);
        live->widened = false;
        config.target = &live->target;
        config.fields = wanted_fields(live);
        live->collector = collector_open(&config, error);
    }
    if (!live->collector || !check_probes(live, error))
        return false;
    collector_list_idle_tasks(live->collector, options_lists_idle(options) || options->why);
    publish(live);
    live->collector_watch = (struct watch){
        .fd = collector_fd(live->collector), .context = live, .on_ready = on_collector_ready};
    int status = poller_add(&live->host->poller, &live->collector_watch);
    if (status != 0)
        return error_fail(error, "cannot wait for the counters: %s", strerror(-status));
    const struct session_state *state = &live->host->state;
    return selection_check_counted(&live->selection, state->events, state->event_count, error) &&
           check_profile(live, error);
}

bool live_renew(struct feed *feed, pid_t command_pid, struct error *error)
{
    struct live *live = (struct live *)feed;
    live->host->state.phase = PHASE_STOPPED;
    if (poller_add(&live->host->poller, &live->collector_watch) != 0)
        return error_fail(error, "cannot wait for the counters");
    return live->target.kind != TARGET_COMMAND ||
           collector_set_command(live->collector, command_pid, error);
}

bool live_takes_command_time(const struct feed *feed)
{
    return collector_takes_command_time(((const struct live *)feed)->collector);
}

void live_set_command_time(struct feed *feed, uint64_t cpu_ns)
{
    collector_set_command_time(((struct live *)feed)->collector, cpu_ns);
}

struct feed *live_open(struct feed_host *host, pid_t command_pid, struct error *error)
{
    static const struct feed_calls calls = {
        .begin = live_begin,
        .advance = live_advance,
        .take = live_take,
        .command = live_command,
        .flush = live_flush,
        .end = live_end,
        .close = live_close,
    };
    const struct options *options = host->options;
    struct live *live = mem_zeroed(1, sizeof *live);
    live->host = host;
    live->feed = (struct feed){
        .calls = &calls,
        .catalog = catalog_create(os_real()),
        .symbols =
            symbols_create(os_real(), &(struct symbols_config){.debuginfod = options->debuginfod,
                                                               .clock = options->clock}),
    };
    live->schedule = (struct schedule){.interval_ns = options->interval_ns,
                                       .duration_ns = options->duration_ns,
                                       .quick_start = !options->batch};
    host->state =
        (struct session_state){.origin = ORIGIN_LIVE, .phase = PHASE_STOPPED, .run = &live->run};

    live->code = target_code_create(&live->target, options->command, live->feed.catalog);
    struct strbuf description = {0};
    bool ok =
        perf_check_spare_descriptors(os_real(), error) && procfs_check(os_real(), error) &&
        targeting_resolve(os_real(), options, command_pid, &live->target, &description, error) &&
        selection_init(&live->selection, options, live->feed.catalog, error) &&
        profiling_init(&live->profiling, live->feed.catalog, options, error);
    /* What was printed before the screen opened is hidden behind it. */
    for (size_t i = 0; !options->batch && i < options->warnings.count; i++)
        add_note(live, options->warnings.items[i]);
    demand_init(&live->demand, options, &live->selection.derived);
    live->widened = ok && options->why && target_is_named(&live->target);
    live->machine = (struct target){.kind = TARGET_MACHINE, .follow_children = true};
    if (live->widened)
        focus_init(&live->focus, &live->target);
    ok = ok && open_collector(live, error);
    if (ok)
        describe_run(live, strbuf_text(&description));
    else
        live_close(&live->feed);
    strbuf_free(&description);
    return ok ? &live->feed : NULL;
}
