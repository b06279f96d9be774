#include "collect/pipeline.h"

#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "collect/seal.h"
#include "os/clocks.h"

#define FLUSH_STEP_NS (NS_PER_MS / 5)
/* How long a frame waits for its last records, and then for names of users and command lines. */
#define PATIENCE_NS (20 * NS_PER_MS)
/* No later frame will have what the last one misses. */
#define LAST_PATIENCE_NS (200 * NS_PER_MS)
/* A large process can still be on CPU this long after its exit is reported. */
#define ENDED_TASK_GRACE_NS (500 * NS_PER_MS)

static void wake_at(const struct pipeline *pipeline, uint64_t time_ns)
{
    uint64_t wait_ns = u64_max(u64_excess(time_ns, context_now_ns(pipeline->context)), 1);
    struct itimerspec timer = {
        .it_value = {(time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S)}};
    timerfd_settime(pipeline->timer_fd, 0, &timer, NULL);
}

static void set_running(struct pipeline *pipeline, bool running)
{
    pipeline->run->running = running;
    SOURCES_CALL(pipeline->context, set_running);
}

void pipeline_forget_ended(struct context *context, uint64_t now_ns)
{
    pid_list forgotten = {0};
    registry_sweep(&context->registry, u64_excess(now_ns, ENDED_TASK_GRACE_NS), &forgotten);
    VEC_FOREACH (pid, &forgotten)
        if (context->tracking->mappings)
            symbols_forget_process(context->symbols, *pid);
    vec_free(&forgotten);
}

/* Returns when to try again, or SOURCE_SETTLED. */
static uint64_t settle_sources(struct pipeline *pipeline, bool hurry)
{
    struct context *context = pipeline->context;
    uint64_t soonest_ns = SOURCE_SETTLED;
    for (size_t i = 0; i < context->sources.count; i++) {
        struct source *source = context->sources.items[i];
        if (!source->ops->settle || (pipeline->settled & 1U << i))
            continue;
        uint64_t again_ns = source->ops->settle(source, pipeline->run->closing, hurry);
        if (again_ns == SOURCE_SETTLED)
            pipeline->settled |= 1U << i;
        else if (soonest_ns == SOURCE_SETTLED || again_ns < soonest_ns)
            soonest_ns = again_ns;
    }
    return soonest_ns;
}

/* Likewise. */
static uint64_t list_idle_tasks(struct pipeline *pipeline)
{
    struct context *context = pipeline->context;
    uint64_t now_ns = context_now_ns(context), until_ns = now_ns + SOURCE_SLICE_NS;
    if (pipeline->run->list_idle && !pipeline->walked) {
        thread_walk_begin(&pipeline->walk, &context->scope);
        pipeline->sleepers_known = false;
    }
    pipeline->walked = pipeline->run->list_idle;
    while (thread_walk_step(&pipeline->walk, &context->scope, now_ns))
        if ((now_ns = context_now_ns(context)) > until_ns)
            return until_ns;
    if (pipeline->run->list_idle && !pipeline->sleepers_begun) {
        sleepers_begin(&pipeline->sleepers, context, !pipeline->sleepers_known);
        pipeline->sleepers_begun = pipeline->sleepers_known = true;
    }
    while (sleepers_step(&pipeline->sleepers, context, now_ns))
        if ((now_ns = context_now_ns(context)) > until_ns)
            return until_ns;
    return SOURCE_SETTLED;
}

/* Likewise. A lookup that is stuck holds up one frame, and only for a moment. */
static uint64_t await_labels(struct pipeline *pipeline, bool hurry)
{
    struct context *context = pipeline->context;
    uint64_t now_ns = context_now_ns(context);
    if (!pipeline->labels_until_ns) {
        seal_add_last_rows(context, pipeline->run->closing);
        seal_add_idle_rows(context, pipeline->run->closing);
        labels_request(&context->labels, &pipeline->run->closing->tasks, now_ns);
        pipeline->labels_until_ns = now_ns + (pipeline->run->open ? PATIENCE_NS : LAST_PATIENCE_NS);
    }
    if (!hurry && now_ns < pipeline->labels_until_ns && lookups_awaited(context->labels.lookups))
        return pipeline->labels_until_ns;
    lookups_stop_waiting(context->labels.lookups);
    labels_collect(&context->labels);
    return SOURCE_SETTLED;
}

static void finish_interval(struct pipeline *pipeline)
{
    struct context *context = pipeline->context;
    struct interval *interval = pipeline->run->closing;
    struct frame *frame = interval->baseline ? NULL : seal_interval(context, interval);
    pipeline->run->closing = NULL;
    pipeline->sleepers_begun = false;
    pipeline->expected_rows = interval->tasks.count + interval->tasks.count / 16;
    if (!pipeline->run->open)
        set_running(pipeline, false);
    if (frame) {
        frame->seq = ++pipeline->frame_count;
        vec_push(&pipeline->ready, frame);
        SOURCES_CALL(context, tidy, interval, frame);
    }
    pipeline_forget_ended(context, interval->end_ns);
    interval_destroy(interval);
}

uint64_t pipeline_advance(struct pipeline *pipeline, bool hurry)
{
    const struct interval *interval = pipeline->run->closing;
    if (!interval)
        return SOURCE_SETTLED;
    uint64_t again_ns = settle_sources(pipeline, hurry || interval->baseline);
    if (again_ns == SOURCE_SETTLED && !interval->baseline)
        again_ns = list_idle_tasks(pipeline);
    if (again_ns == SOURCE_SETTLED)
        again_ns = stuck_settle(pipeline->stuck, pipeline->run->closing, hurry);
    if (again_ns == SOURCE_SETTLED && !interval->baseline)
        again_ns = await_labels(pipeline, hurry);
    if (again_ns == SOURCE_SETTLED)
        finish_interval(pipeline);
    else
        wake_at(pipeline, again_ns);
    return again_ns;
}

static struct interval *begin_interval(struct pipeline *pipeline, uint64_t start_ns,
                                       uint64_t error_ns)
{
    struct interval *interval = interval_create(pipeline->context->events.width);
    interval->start_ns = start_ns;
    interval->start_error_ns = error_ns;
    interval->unhooked = fields_without(pipeline->run->abilities.hooked, pipeline->run->fields);
    sampler_begin_interval(pipeline->sampler, interval);
    return interval;
}

static void read_clocks(struct pipeline *pipeline, struct interval *interval)
{
    const struct perf_port *port = &pipeline->context->port;
    clocks_read_pairs(port->os, port->clock, interval->clocks);
    interval->suspended_ns = clocks_suspended_ns(pipeline->clocks, interval->clocks);
    memcpy(pipeline->clocks, interval->clocks, sizeof pipeline->clocks);
    uint64_t own_cpu_ns = os_now_ns(port->os, CLOCK_PROCESS_CPUTIME_ID);
    interval->own_cpu_ns = u64_excess(own_cpu_ns, pipeline->own_cpu_ns);
    pipeline->own_cpu_ns = own_cpu_ns;
}

/* A group that is opened again may find fewer hardware counters free, and evict some events. */
static void reopen_evicted(struct pipeline *pipeline, struct interval *interval)
{
    struct context *context = pipeline->context;
    SLOTS_FOREACH (slot, &context->events)
        if (context->events.slots[slot].fresh)
            cell_merge(&interval->total[slot], CELL_GAP);
    planner_update(pipeline->plan, context);
}

/* Reads every counter between two readings of the clock, whose middle ends the open interval. */
static void end_interval(struct pipeline *pipeline, bool begin_next)
{
    struct context *context = pipeline->context;
    struct interval *interval = pipeline->run->open;
    interval_reserve_rows(interval, pipeline->expected_rows);
    context_drain(context);
    interval->unasked = pipeline->run->alertness ? FIELDS_OF_STUCK_WAITS : FIELDS_NONE;
    stuck_begin_round(pipeline->stuck, interval);
    uint64_t before_ns = context_now_ns(context);
    SOURCES_CALL(context, read, interval);
    interval->end_error_ns = (context_now_ns(context) - before_ns + 1) / 2;
    interval->end_ns = before_ns + interval->end_error_ns;
    if (!interval->baseline)
        pipeline->measured_ns += u64_excess(interval->end_ns, interval->start_ns);
    read_clocks(pipeline, interval);
    if (fields_overlap(pipeline->run->fields,
                       fields_union(fields_union(FIELDS_QUOTA, FIELDS_WAITS), FIELDS_MACHINE)))
        quotas_read(&context->quotas, interval->end_ns);
    interval->shown_count = context->events.shown_count;
    memcpy(interval->shown_slots, context->events.shown_slots, sizeof interval->shown_slots);

    pipeline->run->closing = interval;
    pipeline->run->open = NULL;
    pipeline->settled = 0;
    pipeline->labels_until_ns = 0;
    sampler_switch(pipeline->sampler, interval->end_ns);
    if (begin_next)
        pipeline->run->open = begin_interval(pipeline, interval->end_ns, interval->end_error_ns);
    context_drain(context);
    sampler_end_interval(pipeline->sampler, interval);
    sampler_retire(pipeline->sampler);
    pipeline->run->cpus_changed = context_refresh_cpus(context, pipeline->run);
    SOURCES_CALL(context, after_read, interval);
    if (interval_has_loss(interval, LOSS_CPU_REOPENED)) {
        pipeline->run->cpus_changed = true;
        reopen_evicted(pipeline, interval);
    }
    pipeline_advance(pipeline, false);
}

void pipeline_start(struct pipeline *pipeline)
{
    struct context *context = pipeline->context;
    set_running(pipeline, true);
    pipeline->walked = false; /* zombies are forgotten while counting is stopped */
    pipeline->run->open = begin_interval(pipeline, context_now_ns(context), 0);
    pipeline->run->open->baseline = true;
    end_interval(pipeline, true);
}

void pipeline_check_target(struct pipeline *pipeline)
{
    struct context *context = pipeline->context;
    pipeline->target_ended = scope_check_ended(&context->scope, context_now_ns(context));
}

bool pipeline_cut(struct pipeline *pipeline, bool begin_next)
{
    if (!pipeline->run->open || pipeline->run->closing)
        return false;
    end_interval(pipeline, begin_next);
    pipeline_check_target(pipeline);
    return true;
}

void pipeline_flush(struct pipeline *pipeline)
{
    struct context *context = pipeline->context;
    for (uint64_t waited_ns = 0; pipeline->run->closing;) {
        context_drain(context);
        bool awaits_threads = pipeline->labels_until_ns || stuck_is_waiting(pipeline->stuck);
        uint64_t limit_ns =
            awaits_threads && !pipeline->run->open ? LAST_PATIENCE_NS : 2 * PATIENCE_NS;
        if (pipeline_advance(pipeline, waited_ns >= limit_ns) <= context_now_ns(context))
            continue;
        usleep(FLUSH_STEP_NS / NS_PER_US);
        waited_ns += FLUSH_STEP_NS;
    }
}
