#include "collect/collector.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "collect/changes.h"
#include "collect/perf/tracker.h"

enum wake_reason {
    WAKE_WORK, /* what the stream's rings are added with */
    WAKE_TARGET_EXIT,
};

struct collector {
    struct run_state run;
    struct context context;
    struct plan plan;
    struct pipeline pipeline;
    struct changes changes;
    int epoll_fd;
    VEC(int) pidfds;
    struct error sampling_error;
    bool started_once;
};

static void wake_on(const struct collector *collector, int fd, enum wake_reason reason)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u32 = reason};
    epoll_ctl(collector->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

void collector_start(struct collector *collector)
{
    /* A command must not run ahead of its baselines. */
    bool waits =
        !collector->started_once || collector->context.scope.target->kind == TARGET_COMMAND;
    if (collector->changes.counting)
        return;
    changes_ask(&collector->changes, CHANGE_START, NULL);
    collector->started_once = true;
    if (waits)
        collector_flush(collector);
    if (collector->run.command_held) /* it did nothing while the baselines were read */
        collector->run.open->start_ns = context_now_ns(&collector->context);
}

bool collector_cut(struct collector *collector)
{
    if (collector->run.closing) {
        context_drain(&collector->context);
        pipeline_advance(&collector->pipeline, true);
        changes_make(&collector->changes);
    }
    return pipeline_cut(&collector->pipeline, true);
}

void collector_cut_soon(struct collector *collector)
{
    changes_ask(&collector->changes, CHANGE_CUT, NULL);
}

bool collector_takes_command_time(const struct collector *collector)
{
    return collector->run.abilities.takes_command_time;
}

void collector_set_command_time(struct collector *collector, uint64_t cpu_ns)
{
    collector->run.command_cpu_ns = cpu_ns;
}

void collector_stop(struct collector *collector)
{
    changes_ask(&collector->changes, CHANGE_STOP, NULL);
}

void collector_flush(struct collector *collector)
{
    changes_flush(&collector->changes);
}

uint64_t collector_measured_ns(const struct collector *collector)
{
    const struct context *context = &collector->context;
    return collector->pipeline.measured_ns +
           (collector->run.open ? u64_excess(context_now_ns(context), collector->run.open->start_ns)
                                : 0);
}

void collector_poll(struct collector *collector)
{
    struct context *context = &collector->context;
    struct epoll_event events[64];
    int count = epoll_wait(collector->epoll_fd, events, ARRAY_COUNT(events), 0);
    for (int i = 0; i < count; i++)
        context->scope.member_exited |= events[i].data.u32 == WAKE_TARGET_EXIT;
    context_drain(context);
    pipeline_advance(&collector->pipeline, false);
    changes_make(&collector->changes);
    if (context->scope.member_exited)
        pipeline_check_target(&collector->pipeline);
    if (!collector->run.running) { /* no interval is sealed, but tasks still come and go */
        labels_collect(&context->labels);
        pipeline_forget_ended(context, context_now_ns(context));
    }
}

size_t collector_pending(const struct collector *collector)
{
    const struct interval *closing = collector->run.closing;
    return collector->pipeline.ready.count + (closing && !closing->baseline) +
           changes_count_cuts(&collector->changes);
}

struct frame *collector_take(struct collector *collector)
{
    if (!collector->pipeline.ready.count)
        return NULL;
    struct frame *oldest = collector->pipeline.ready.items[0];
    memmove(collector->pipeline.ready.items, collector->pipeline.ready.items + 1,
            --collector->pipeline.ready.count * vec_item_size(&collector->pipeline.ready));
    return oldest;
}

static void watch_for_exits(struct collector *collector)
{
    VEC_FOREACH (task, &collector->context.scope.named) {
        int fd = (int)syscall(SYS_pidfd_open, (*task)->process->pid, 0);
        if (collector->pidfds.count && fd >= collector->context.port.descriptor_limit) {
            close(fd); /* the spare descriptors are for reading /proc */
            break;
        }
        if (fd >= 0) /* without one, an exit is noticed at the next cut */
            wake_on(collector, *vec_push(&collector->pidfds, fd), WAKE_TARGET_EXIT);
    }
}

static void note_small_rings(struct context *context)
{
    for (size_t channel = 0; channel < CHANNEL_COUNT; channel++) {
        struct error error;
        if (!context->stream.channels[channel].shortage)
            continue;
        context_explain(context, context->stream.channels[channel].shortage, ACCESS_OWN_TASKS,
                        &error);
        notes_set(&context->notes, NOTE_RINGS, "rings were cut to %zu pages: %s",
                  context->stream.channels[channel].pages, error.message);
    }
}

static void close_descriptors(struct collector *collector)
{
    vec_push(&collector->pidfds, collector->pipeline.timer_fd);
    vec_push(&collector->pidfds, collector->epoll_fd);
    VEC_FOREACH (fd, &collector->pidfds)
        if (*fd >= 0)
            close(*fd);
    vec_free(&collector->pidfds);
}

struct collector *collector_open(const struct collector_config *config, struct error *error)
{
    struct collector *collector = mem_zeroed(1, sizeof *collector);
    struct context *context = &collector->context;
    collector->pipeline =
        (struct pipeline){.context = context, .run = &collector->run, .plan = &collector->plan};
    collector->changes.pipeline = &collector->pipeline;
    collector->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    collector->pipeline.timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    bool opened =
        collector->epoll_fd >= 0 && collector->pipeline.timer_fd >= 0
            ? planner_open(&collector->plan, context, &collector->run, config, collector->epoll_fd,
                           error)
            : error_fail(error, "cannot set up a wait: %s; raise ulimit -n", strerror(errno));
    if (!opened) {
        close_descriptors(collector);
        free(collector);
        return NULL;
    }
    collector->pipeline.sampler = sampler_open(context);
    vec_push(&context->sources, &collector->pipeline.sampler->base);
    collector->pipeline.stuck = stuck_open(context);
    wake_on(collector, collector->pipeline.timer_fd, WAKE_WORK);
    wake_on(collector, stuck_fd(collector->pipeline.stuck), WAKE_WORK);
    wake_on(collector, lookups_fd(context->labels.lookups), WAKE_WORK);
    watch_for_exits(collector);
    collector_want(collector, config->fields);
    struct sampling sampling = config->sampling ? *config->sampling : (struct sampling){0};
    /* With a tickless CPU the default is a period, and must stay one. */
    if (!sampling.value && !cpulist_count(&collector->run.topology.tickless))
        sampling.value = config->unasked_sample_hz;
    if (config->sampling &&
        !collector_set_sampling(collector, &sampling, &collector->sampling_error) &&
        collector->plan.tracker)
        notes_set(&context->notes, NOTE_PROFILE, "%s", collector->sampling_error.message);
    note_small_rings(context);
    return collector;
}

void collector_close(struct collector *collector)
{
    if (!collector)
        return;
    changes_free(&collector->changes);
    thread_walk_free(&collector->pipeline.walk);
    sleepers_free(&collector->pipeline.sleepers);
    context_free(&collector->context);
    VEC_FOREACH (frame, &collector->pipeline.ready)
        frame_release(*frame);
    vec_free(&collector->pipeline.ready);
    close_descriptors(collector);
    free(collector);
}

const char *collector_source_name(const struct collector *collector)
{
    return collector->plan.name;
}

const struct frame_event *collector_events(const struct collector *collector, size_t *count)
{
    *count = collector->context.events.shown_count;
    return collector->context.events.shown;
}

const char *const *collector_notes(const struct collector *collector, size_t *count)
{
    *count = collector->context.notes.count;
    return collector->context.notes.lines;
}

int collector_fd(const struct collector *collector)
{
    return collector->epoll_fd;
}

bool collector_target_ended(const struct collector *collector)
{
    return collector->pipeline.target_ended;
}

bool collector_set_command(struct collector *collector, pid_t pid, struct error *error)
{
    struct context *context = &collector->context;
    collector_flush(collector);
    context_drain(context);
    if (!scope_set_command(&context->scope, pid, context_now_ns(context), error))
        return false;
    collector->pipeline.target_ended = false;
    collector->run.command_cpu_ns = 0;
    while (collector->pidfds.count)
        close(collector->pidfds.items[--collector->pidfds.count]);
    watch_for_exits(collector);
    SOURCES_CALL(context, on_new_command);
    return !collector->plan.tracker || tracker_follow_command(collector->plan.tracker, error);
}

void collector_set_interval(struct collector *collector, uint64_t interval_ns)
{
    collector->run.interval_ns = interval_ns;
}

void collector_list_idle_tasks(struct collector *collector, bool wanted)
{
    collector->run.list_idle = wanted;
}

bool collector_check_probe(const struct collector *collector, enum probe_id id, struct error *error)
{
    return !probe_table[id].refusal ||
           (probes_of_fields(collector->run.abilities.hooked) & PROBE_BIT(id)) ||
           error_fail(error, "%s: %s", probe_table[id].refusal, collector->plan.no_hooks.message);
}

void collector_note_refused_probe(struct collector *collector, const struct error *refusal)
{
    notes_set(&collector->context.notes, NOTE_REFUSED_PROBE, "%s", refusal->message);
}

/* Says what those probes miss, and why, unless another note gives that cause already. */
static void note_probes_without_hooks(struct collector *collector, probe_set probes)
{
    struct notes *notes = &collector->context.notes;
    const char *cause = collector->plan.no_hooks.message;
    struct strbuf missed = {0};
    for (probe_set left = probes; left;)
        strbuf_printf(&missed, "%s%s", missed.length ? " and " : "",
                      probe_table[probes_pop(&left)].without_hooks);
    notes_clear(notes, NOTE_HOOKS);
    if (probes && notes_mention(notes, cause))
        notes_set(notes, NOTE_HOOKS, "%s without the bpf source", strbuf_text(&missed));
    else if (probes)
        notes_set(notes, NOTE_HOOKS, "%s: %s", strbuf_text(&missed), cause);
    strbuf_free(&missed);
}

void collector_want(struct collector *collector, field_set fields)
{
    struct context *context = &collector->context;
    note_probes_without_hooks(collector, probes_of_fields(fields) &
                                             ~probes_of_fields(collector->run.abilities.hooked));
    context->labels.commands = fields_have(fields, FIELD_COMMAND);
    if (fields_overlap(fields, fields_union(FIELDS_QUOTA, FIELDS_WAITS)))
        quotas_discover(&context->quotas);
    bool attaches = fields_any(fields_without(
        fields_common(fields, collector->run.abilities.hooked), collector->run.fields));
    if (attaches)
        collector_flush(collector);
    if (!fields_equal(fields, collector->run.fields)) {
        collector->run.fields = fields;
        SOURCES_CALL(context, update);
    }
    if (attaches) /* its reads are the new hooks' baselines */
        collector_cut_soon(collector);
}

void collector_set_alertness(struct collector *collector, enum alertness alertness)
{
    if (alertness == collector->run.alertness)
        return;
    collector->run.alertness = alertness;
    SOURCES_CALL(&collector->context, on_alertness);
}

void collector_set_events(struct collector *collector, const event_list *events)
{
    changes_ask(&collector->changes, CHANGE_EVENTS, events);
}

const struct profile_setup *collector_sampling(const struct collector *collector)
{
    const struct sampler *sampler = collector->pipeline.sampler;
    const struct sampling_event *latest = sampler->next ? sampler->next : sampler->current;
    return latest ? &latest->setup : NULL;
}

const struct error *collector_sampling_error(const struct collector *collector)
{
    return collector->sampling_error.kind ? &collector->sampling_error : NULL;
}

/* One change of the sampler can wait for its cut, but not two. */
static void await_sampler(struct collector *collector)
{
    if (collector->pipeline.sampler->next)
        collector_flush(collector);
}

bool collector_set_sampling(struct collector *collector, const struct sampling *sampling,
                            struct error *error)
{
    struct context *context = &collector->context;
    if (!collector->plan.tracker)
        return error_fail(error, "no profile: %s", collector->plan.no_perf.message);
    await_sampler(collector);
    if (!tracker_add_mappings(collector->plan.tracker, error) ||
        !sampler_prepare(collector->pipeline.sampler, sampling, error))
        return false;
    collector->sampling_error = (struct error){0};
    notes_clear(&context->notes, NOTE_PROFILE);
    /* A profile has one event, so another one starts with an interval. */
    if (sampler_next_is_alike(collector->pipeline.sampler) || !collector->run.open)
        sampler_switch_now(collector->pipeline.sampler);
    else
        collector_cut_soon(collector);
    return true;
}

static bool has_density(const struct collector *collector, struct error *error)
{
    const struct sampling_event *current = collector->pipeline.sampler->current;
    if (!current && collector->sampling_error.kind)
        return error_fail(error, "%s", collector->sampling_error.message);
    if (!current)
        return error_fail(error, "the profile is off; start it with a frequency or a period");
    return !current->sampling.off_cpu ||
           error_fail(error, "off-cpu records every switch; sample another event to set a density");
}

bool collector_set_density(struct collector *collector, enum sample_mode mode, uint64_t value,
                           struct error *error)
{
    await_sampler(collector);
    const struct sampling_event *current = collector->pipeline.sampler->current;
    struct sampling sampling = current ? current->sampling : (struct sampling){0};
    sampling.mode = mode;
    sampling.value = value;
    return (!current || has_density(collector, error)) &&
           collector_set_sampling(collector, &sampling, error);
}

bool collector_toggle_sampling(struct collector *collector, struct error *error)
{
    await_sampler(collector);
    if (!has_density(collector, error))
        return false;
    struct sampling sampling = sampler_toggled(collector->pipeline.sampler);
    return collector_set_sampling(collector, &sampling, error);
}
