#include "collect/collector.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "collect/perf/tracker.h"
#include "collect/planner.h"
#include "collect/sample/sampler.h"
#include "collect/seal.h"
#include "os/clocks.h"

#define FLUSH_STEP_NS (NS_PER_MS / 5)
/* How long a frame waits for its last records, and then for names of users and command lines. */
#define PATIENCE_NS (20 * NS_PER_MS)
/* No later frame will have what the last one misses. */
#define LAST_PATIENCE_NS (200 * NS_PER_MS)
/* A large process can still be on CPU this long after its exit is reported. */
#define ENDED_TASK_GRACE_NS (500 * NS_PER_MS)

enum wake_reason {
    WAKE_WORK, /* what the stream's rings are added with */
    WAKE_TARGET_EXIT,
};

struct collector {
    struct context context;
    struct plan plan;
    struct sampler *sampler; /* the last of the context's sources */
    int epoll_fd;
    int timer_fd; /* for the next step with the closing interval */
    VEC(int) pidfds;
    VEC(struct frame *) ready;
    unsigned settled;         /* a bit for each source that is done with the closing interval */
    uint64_t labels_until_ns; /* when it stops waiting for lookups; 0 before they are asked for */
    uint64_t frame_count;
    uint64_t own_cpu_ns;
    struct clock_pair clocks[FRAME_CLOCK_COUNT];
    struct error sampling_error;
    bool started_once;
    bool target_ended;
};

static void wake_on(const struct collector *collector, int fd, enum wake_reason reason)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u32 = reason};
    epoll_ctl(collector->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static void wake_at(const struct collector *collector, uint64_t time_ns)
{
    uint64_t wait_ns = u64_max(u64_excess(time_ns, context_now_ns(&collector->context)), 1);
    struct itimerspec timer = {
        .it_value = {(time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S)}};
    timerfd_settime(collector->timer_fd, 0, &timer, NULL);
}

static void set_running(struct context *context, bool running)
{
    context->running = running;
    SOURCES_CALL(context, set_running);
}

static void forget_ended(struct context *context, uint64_t now_ns)
{
    pid_list forgotten = {0};
    registry_sweep(&context->registry, u64_excess(now_ns, ENDED_TASK_GRACE_NS), &forgotten);
    VEC_FOREACH (pid, &forgotten)
        if (context->tracks_mappings)
            symbols_forget_process(context->symbols, *pid);
    vec_free(&forgotten);
}

/* Returns when to try again, or SOURCE_SETTLED. */
static uint64_t settle_sources(struct collector *collector, bool hurry)
{
    struct context *context = &collector->context;
    uint64_t soonest_ns = SOURCE_SETTLED;
    for (size_t i = 0; i < context->sources.count; i++) {
        struct source *source = context->sources.items[i];
        if (!source->ops->settle || (collector->settled & 1U << i))
            continue;
        uint64_t again_ns = source->ops->settle(source, context->closing, hurry);
        if (again_ns == SOURCE_SETTLED)
            collector->settled |= 1U << i;
        else if (soonest_ns == SOURCE_SETTLED || again_ns < soonest_ns)
            soonest_ns = again_ns;
    }
    return soonest_ns;
}

/* Likewise. A lookup that is stuck holds up one frame, and only for a moment. */
static uint64_t await_labels(struct collector *collector, bool hurry)
{
    struct context *context = &collector->context;
    uint64_t now_ns = context_now_ns(context);
    if (!collector->labels_until_ns) {
        seal_add_idle_rows(context, context->closing);
        labels_request(&context->labels, &context->closing->tasks, now_ns);
        collector->labels_until_ns = now_ns + (context->open ? PATIENCE_NS : LAST_PATIENCE_NS);
    }
    if (!hurry && now_ns < collector->labels_until_ns && lookups_awaited(context->labels.lookups))
        return collector->labels_until_ns;
    lookups_stop_waiting(context->labels.lookups);
    labels_collect(&context->labels);
    return SOURCE_SETTLED;
}

static void finish_interval(struct collector *collector)
{
    struct context *context = &collector->context;
    struct interval *interval = context->closing;
    struct frame *frame = interval->baseline ? NULL : seal_interval(context, interval);
    context->closing = NULL;
    if (!context->open)
        set_running(context, false);
    if (frame) {
        frame->seq = ++collector->frame_count;
        vec_push(&collector->ready, frame);
        SOURCES_CALL(context, tidy, interval, frame);
    }
    forget_ended(context, interval->end_ns);
    interval_destroy(interval);
}

/* Takes the closing interval a step further. Returns when to do so again, or SOURCE_SETTLED. */
static uint64_t advance(struct collector *collector, bool hurry)
{
    const struct interval *interval = collector->context.closing;
    if (!interval)
        return SOURCE_SETTLED;
    uint64_t again_ns = settle_sources(collector, hurry || interval->baseline);
    if (again_ns == SOURCE_SETTLED && !interval->baseline)
        again_ns = await_labels(collector, hurry);
    if (again_ns == SOURCE_SETTLED)
        finish_interval(collector);
    else
        wake_at(collector, again_ns);
    return again_ns;
}

static void check_target(struct collector *collector)
{
    struct context *context = &collector->context;
    collector->target_ended = scope_check_ended(&context->scope, context_now_ns(context));
}

static struct interval *begin_interval(struct collector *collector, uint64_t start_ns,
                                       uint64_t error_ns)
{
    struct interval *interval = interval_create(collector->context.events.width);
    interval->start_ns = start_ns;
    interval->start_error_ns = error_ns;
    interval->unhooked = collector->context.hooked & ~collector->context.fields;
    sampler_begin_interval(collector->sampler, interval);
    return interval;
}

static void read_clocks(struct collector *collector, struct interval *interval)
{
    const struct perf_port *port = &collector->context.port;
    clocks_read_pairs(port->os, port->clock, interval->clocks);
    interval->suspended_ns = clocks_suspended_ns(collector->clocks, interval->clocks);
    memcpy(collector->clocks, interval->clocks, sizeof collector->clocks);
    uint64_t own_cpu_ns = os_now_ns(port->os, CLOCK_PROCESS_CPUTIME_ID);
    interval->own_cpu_ns = u64_excess(own_cpu_ns, collector->own_cpu_ns);
    collector->own_cpu_ns = own_cpu_ns;
}

/* A group that is opened again may find fewer hardware counters free, and evict some events. */
static void reopen_evicted(struct collector *collector, struct interval *interval)
{
    struct context *context = &collector->context;
    SLOTS_FOREACH (slot, &context->events)
        if (context->events.slots[slot].fresh)
            cell_merge(&interval->total[slot], CELL_GAP);
    planner_update(&collector->plan, context);
}

/* Reads every counter between two readings of the clock, whose middle ends the open interval. */
static void end_interval(struct collector *collector, bool begin_next)
{
    struct context *context = &collector->context;
    struct interval *interval = context->open;
    context_drain(context);
    uint64_t before_ns = context_now_ns(context);
    SOURCES_CALL(context, read, interval);
    interval->end_error_ns = (context_now_ns(context) - before_ns + 1) / 2;
    interval->end_ns = before_ns + interval->end_error_ns;
    read_clocks(collector, interval);
    if (context->fields & (FIELDS_QUOTA | FIELDS_WAITS | FIELDS_MACHINE))
        quotas_read(&context->quotas, interval->end_ns);
    interval->shown_count = context->events.shown_count;
    memcpy(interval->shown_slots, context->events.shown_slots, sizeof interval->shown_slots);

    context->closing = interval;
    context->open = NULL;
    collector->settled = 0;
    collector->labels_until_ns = 0;
    sampler_switch(collector->sampler, interval->end_ns);
    if (begin_next)
        context->open = begin_interval(collector, interval->end_ns, interval->end_error_ns);
    context_drain(context);
    sampler_end_interval(collector->sampler, interval);
    sampler_retire(collector->sampler);
    context->cpus_changed = context_refresh_cpus(context);
    SOURCES_CALL(context, after_read, interval);
    if (interval_has_loss(interval, LOSS_CPU_REOPENED)) {
        context->cpus_changed = true;
        reopen_evicted(collector, interval);
    }
    advance(collector, false);
}

static bool cut(struct collector *collector, bool begin_next)
{
    if (!collector->context.open || collector->context.closing)
        return false;
    end_interval(collector, begin_next);
    check_target(collector);
    return true;
}

static bool holds_command(struct context *context)
{
    struct proc_stat stat;
    return context->scope.target->kind == TARGET_COMMAND && context->scope.named.count &&
           procfs_read_stat(&context->procfs, context->scope.named.items[0]->tid, 0, &stat) &&
           stat.forked_only;
}

uint64_t collector_start(struct collector *collector)
{
    struct context *context = &collector->context;
    if (context->open)
        return context->open->start_ns;
    collector_flush(collector);
    context_drain(context);
    context->command_held = holds_command(context);
    set_running(context, true);
    context->open = begin_interval(collector, context_now_ns(context), 0);
    context->open->baseline = true;
    end_interval(collector, true);
    /* A command must not run ahead of its baselines. */
    if (!collector->started_once || context->scope.target->kind == TARGET_COMMAND)
        collector_flush(collector);
    if (context->command_held) /* it did nothing while the baselines were read */
        context->open->start_ns = context_now_ns(context);
    collector->started_once = true;
    SLOTS_FOREACH (slot, &context->events)
        context->events.slots[slot].excess = context->events.slots[slot].advanced = 0;
    return context->open->start_ns;
}

bool collector_cut(struct collector *collector)
{
    if (collector->context.closing) {
        context_drain(&collector->context);
        advance(collector, true);
    }
    return cut(collector, true);
}

void collector_stop(struct collector *collector)
{
    collector_flush(collector);
    cut(collector, false);
}

void collector_flush(struct collector *collector)
{
    struct context *context = &collector->context;
    for (uint64_t waited_ns = 0; context->closing;) {
        context_drain(context);
        uint64_t limit_ns =
            collector->labels_until_ns && !context->open ? LAST_PATIENCE_NS : 2 * PATIENCE_NS;
        if (advance(collector, waited_ns >= limit_ns) <= context_now_ns(context))
            continue;
        usleep(FLUSH_STEP_NS / NS_PER_US);
        waited_ns += FLUSH_STEP_NS;
    }
}

void collector_poll(struct collector *collector)
{
    struct context *context = &collector->context;
    struct epoll_event events[64];
    int count = epoll_wait(collector->epoll_fd, events, ARRAY_COUNT(events), 0);
    for (int i = 0; i < count; i++)
        context->scope.member_exited |= events[i].data.u32 == WAKE_TARGET_EXIT;
    context_drain(context);
    advance(collector, false);
    if (context->scope.member_exited)
        check_target(collector);
    if (!context->running) { /* no interval is sealed, but tasks still come and go */
        labels_collect(&context->labels);
        forget_ended(context, context_now_ns(context));
    }
}

size_t collector_pending(const struct collector *collector)
{
    const struct interval *closing = collector->context.closing;
    return collector->ready.count + (closing && !closing->baseline);
}

struct frame *collector_take(struct collector *collector)
{
    if (!collector->ready.count)
        return NULL;
    struct frame *oldest = collector->ready.items[0];
    memmove(collector->ready.items, collector->ready.items + 1,
            --collector->ready.count * vec_item_size(&collector->ready));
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
    vec_push(&collector->pidfds, collector->timer_fd);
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
    collector->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    collector->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    bool opened =
        collector->epoll_fd >= 0 && collector->timer_fd >= 0
            ? planner_open(&collector->plan, context, config, collector->epoll_fd, error)
            : error_fail(error, "cannot set up a wait: %s; raise ulimit -n", strerror(errno));
    if (!opened) {
        close_descriptors(collector);
        free(collector);
        return NULL;
    }
    collector->sampler = sampler_open(context);
    vec_push(&context->sources, &collector->sampler->base);
    wake_on(collector, collector->timer_fd, WAKE_WORK);
    wake_on(collector, lookups_fd(context->labels.lookups), WAKE_WORK);
    watch_for_exits(collector);
    collector_want(collector, config->fields, NULL);
    if (config->sampling &&
        !collector_set_sampling(collector, config->sampling, &collector->sampling_error) &&
        collector->plan.tracker)
        notes_set(&context->notes, NOTE_PROFILE, "%s", collector->sampling_error.message);
    note_small_rings(context);
    return collector;
}

void collector_close(struct collector *collector)
{
    if (!collector)
        return;
    context_free(&collector->context);
    VEC_FOREACH (frame, &collector->ready)
        frame_release(*frame);
    vec_free(&collector->ready);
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
    return collector->target_ended;
}

bool collector_set_command(struct collector *collector, pid_t pid, struct error *error)
{
    struct context *context = &collector->context;
    collector_flush(collector);
    context_drain(context);
    if (!scope_set_command(&context->scope, pid, context_now_ns(context), error))
        return false;
    collector->target_ended = false;
    while (collector->pidfds.count)
        close(collector->pidfds.items[--collector->pidfds.count]);
    watch_for_exits(collector);
    SOURCES_CALL(context, on_new_command);
    return !collector->plan.tracker || tracker_follow_command(collector->plan.tracker, error);
}

void collector_set_interval(struct collector *collector, uint64_t interval_ns)
{
    collector->context.interval_ns = interval_ns;
}

void collector_list_idle_tasks(struct collector *collector, bool wanted)
{
    struct context *context = &collector->context;
    if (wanted && !context->list_idle)
        scope_add_threads(&context->scope, context_now_ns(context));
    context->list_idle = wanted;
}

bool collector_want(struct collector *collector, field_set fields, struct error *error)
{
    struct context *context = &collector->context;
    const char *why = collector->plan.no_hooks.message;
    field_set missing = fields & (FIELDS_WAITS | FIELDS_SYSCALLS) & ~context->hooked;
    if (missing & FIELDS_SYSCALLS)
        notes_set(&context->notes, NOTE_HOOKS, "system calls are not counted: %s", why);
    else if (missing)
        notes_set(&context->notes, NOTE_HOOKS, "why tasks sleep is not known: %s", why);
    else
        notes_clear(&context->notes, NOTE_HOOKS);
    context->labels.commands = fields & FIELD_BIT(FIELD_COMMAND);
    if (fields & (FIELDS_QUOTA | FIELDS_WAITS))
        quotas_discover(&context->quotas);
    bool attaches = fields & ~context->fields & context->hooked;
    if (attaches)
        collector_flush(collector);
    if (fields != context->fields) {
        context->fields = fields;
        SOURCES_CALL(context, update);
    }
    if (attaches) /* its reads are the new hooks' baselines */
        cut(collector, true);
    return !(missing & FIELDS_SYSCALLS) || error_fail(error, "cannot count system calls: %s", why);
}

/* The new events and those that go, in groups that stay apart. It borrows them all. */
static event_list join_events(const struct event_table *table, const event_list *events)
{
    event_list both = {0};
    uint32_t last_group = 0;
    VEC_FOREACH (event, events)
        last_group = (uint32_t)u64_max(last_group, event->group);
    for (size_t i = 0; i < table->shown_count; i++) {
        struct event *old = vec_push(&both, table->slots[table->shown_slots[i]].event);
        old->group += old->group ? last_group : 0;
    }
    VEC_FOREACH (event, events) {
        size_t i = 0;
        while (i < table->shown_count && strcmp(both.items[i].name, event->name) != 0)
            i++;
        *(i < table->shown_count ? &both.items[i] : vec_push(&both, *event)) = *event;
    }
    return both;
}

/* One read ends the events that go, and is the baseline of those that come. */
bool collector_set_events(struct collector *collector, const event_list *events)
{
    struct context *context = &collector->context;
    collector_flush(collector);
    event_list both = join_events(&context->events, events);
    bool overlap = context->open && both.count > events->count && both.count <= FRAME_EVENT_LIMIT;
    planner_set_events(&collector->plan, context, overlap ? &both : events);
    vec_free(&both);
    bool ended = cut(collector, true);
    if (overlap) {
        collector_flush(collector);
        planner_set_events(&collector->plan, context, events);
    }
    event_table_show(&context->events, events);
    return ended;
}

const struct profile_setup *collector_sampling(const struct collector *collector)
{
    const struct sampling_event *current = collector->sampler->current;
    return current ? &current->setup : NULL;
}

const struct error *collector_sampling_error(const struct collector *collector)
{
    return collector->sampling_error.kind ? &collector->sampling_error : NULL;
}

bool collector_set_sampling(struct collector *collector, const struct sampling *sampling,
                            struct error *error)
{
    struct context *context = &collector->context;
    if (!collector->plan.tracker)
        return error_fail(error, "no profile: %s", collector->plan.no_perf.message);
    collector_flush(collector);
    if (!tracker_add_mappings(collector->plan.tracker, error) ||
        !sampler_prepare(collector->sampler, sampling, error))
        return false;
    collector->sampling_error = (struct error){0};
    notes_clear(&context->notes, NOTE_PROFILE);
    /* A profile has one event, so another one starts with an interval. */
    if (sampler_next_is_alike(collector->sampler) || !cut(collector, true))
        sampler_switch_now(collector->sampler);
    return true;
}

static bool has_density(const struct collector *collector, struct error *error)
{
    const struct sampling_event *current = collector->sampler->current;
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
    const struct sampling_event *current = collector->sampler->current;
    struct sampling sampling = current ? current->sampling : (struct sampling){0};
    sampling.mode = mode;
    sampling.value = value;
    return (!current || has_density(collector, error)) &&
           collector_set_sampling(collector, &sampling, error);
}

bool collector_toggle_sampling(struct collector *collector, struct error *error)
{
    if (!has_density(collector, error))
        return false;
    struct sampling sampling = sampler_toggled(collector->sampler);
    return collector_set_sampling(collector, &sampling, error);
}
