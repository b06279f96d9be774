#include "collect/context.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool check_cpus(const struct context *context, const struct target *target,
                       struct error *error)
{
    CPULIST_FOREACH (cpu, &target->cpus) {
        if (cpulist_has(&context->run->topology.online, cpu))
            continue;
        struct strbuf online = {0};
        cpulist_format(&context->run->topology.online, &online);
        error_usage(error, "CPU %d is not online; choose among %s", cpu, strbuf_text(&online));
        strbuf_free(&online);
        return false;
    }
    return true;
}

/* A target whose tasks cannot be seen would read as one that does nothing. */
static bool check_visible(struct context *context, struct run_state *run,
                          const struct target *target, struct error *error)
{
    if (target->kind == TARGET_CGROUP && procfs_in_pid_namespace(&context->procfs) &&
        cgroups_has_outsiders(&context->scope.tree, strbuf_text(&context->scope.cgroup)))
        return error_fail(error, "that cgroup has tasks outside this pid namespace; run in the "
                                 "host's (docker run --pid host)");
    /* A v1 tree does not list such tasks at all, so an empty cgroup may be full of them. */
    if (context->scope.tree.v1 && procfs_in_pid_namespace(&context->procfs) &&
        !context->scope.processes.count)
        return error_fail(error, "that cgroup is empty, or its tasks are outside this pid "
                                 "namespace; run in the host's (docker run --pid host)");
    if (target_is_named(target) ||
        (target->kind == TARGET_USER && target->uids.count == 1 &&
         target_has_user(target, geteuid())) ||
        !procfs_hides_tasks(&context->procfs))
        return true;
    run->hidden_tasks = true;
    notes_set(&context->notes, NOTE_HIDDEN, PROCFS_HIDDEN);
    return target->kind != TARGET_USER || error_fail(error, PROCFS_HIDDEN);
}

static void route_record(void *opaque, const struct record *record, int cpu, enum channel channel)
{
    struct context *context = opaque;
    if (channel == CHANNEL_TASKS) {
        SOURCES_CALL(context, on_record, record, cpu);
    } else {
        SOURCES_CALL(context, on_profile_record, record, cpu);
    }
}

bool context_init(struct context *context, struct run_state *run,
                  const struct collector_config *config, int epoll_fd, struct error *error)
{
    static const struct tracking untracked = {.reach = TRACKING_NONE};
    const struct sampling *sampling = config->sampling;
    *run = (struct run_state){
        .fields = config->fields,
        .interval_ns = config->interval_ns,
        .exact = config->exact,
        .budget = {config->strict_budget, config->exact, config->unasked_sample_hz},
        .spare_counter = sampling && !sampling->off_cpu &&
                         (!sampling->event || sampling->event->kind == EVENT_HARDWARE),
    };
    *context = (struct context){.run = run,
                                .tracking = &untracked,
                                .symbols = config->symbols,
                                .before_seal = config->before_seal};
    perf_port_init(&context->port, config->os, config->clock);
    procfs_init(&context->procfs, config->os);
    context->registry.procfs = &context->procfs;
    labels_init(&context->labels, &context->registry);
    context->labels.shows_secrets = config->show_secrets;
    context->labels.filter = config->filter;
    quotas_init(&context->quotas, config->os);
    context->stream = (struct stream){
        .port = &context->port, .epoll_fd = epoll_fd, .handle = route_record, .context = context};
    context->stream.clock_offset_ns = (uint64_t)procfs_monotonic_offset_ns(&context->procfs);
    event_table_init(&context->events);
    if (!scope_init(&context->scope, config->target, &context->registry, &context->labels,
                    context_now_ns(context), error))
        return false;
    if (config->target->kind == TARGET_USER && procfs_in_pid_namespace(&context->procfs))
        notes_set(&context->notes, NOTE_NAMESPACE,
                  "that user's tasks outside this pid namespace are left out; run in the host's "
                  "namespace to see them");
    context_refresh_cpus(context, run);
    return check_cpus(context, config->target, error) &&
           check_visible(context, run, config->target, error);
}

void context_free(struct context *context)
{
    while (context->sources.count) { /* a later one may use an earlier one */
        struct source *source = context->sources.items[--context->sources.count];
        source->ops->close(source);
    }
    vec_free(&context->sources);
    interval_destroy(context->run->open);
    interval_destroy(context->run->closing);
    notes_free(&context->notes);
    event_table_free(&context->events);
    stream_free(&context->stream);
    quotas_free(&context->quotas);
    scope_free(&context->scope);
    labels_free(&context->labels);
    registry_free(&context->registry);
    procfs_free(&context->procfs);
}

uint64_t context_now_ns(const struct context *context)
{
    return os_now_ns(context->port.os, context->port.clock);
}

struct interval *context_interval_at(const struct context *context, uint64_t time_ns)
{
    struct interval *closing = context->run->closing;
    struct interval *interval = closing && time_ns < closing->end_ns ? closing : context->run->open;
    return interval && time_ns >= interval->start_ns ? interval : NULL;
}

void context_drain(struct context *context)
{
    stream_drain(&context->stream);
    SOURCES_CALL(context, on_drained);
}

bool context_refresh_cpus(const struct context *context, struct run_state *run)
{
    struct cpulist online;
    topology_read_online(context->port.os, &online);
    if (memcmp(&online, &run->topology.online, sizeof online) == 0)
        return false;
    topology_read(context->port.os, &run->topology);
    run->counted_cpus = run->topology.online;
    if (target_names_cpus(context->scope.target))
        cpulist_intersect(&run->counted_cpus, &context->scope.target->cpus);
    CPULIST_FOREACH (cpu, &run->counted_cpus)
        cpulist_add(&run->shown_cpus, cpu);
    return true;
}

/* EACCES comes before ENOENT, so only an open that is permitted shows whether an event exists. */
static int probe_part(struct context *context, struct counted_event *counted,
                      const struct event_part *part, bool cpu_wide)
{
    struct perf_event_attr attr = counted_event_attr(counted, part);
    if (part->slots == SLOTS_FOLLOWER) /* alone it would not open, and its leader answers for it */
        attr = event_slots_attr(&attr);
    attr.disabled = 1;
    int cpu = cpulist_next(&part->cpus, -1);
    if (cpu < 0)
        cpu = cpulist_next(&context->run->topology.online, -1);
    perf_close(&context->port, &counted->probe_fd);
    counted->probe_fd =
        perf_open(&context->port, &attr, cpu_wide ? -1 : 0, cpu_wide ? cpu : -1, -1);
    int status = counted->probe_fd < 0 ? counted->probe_fd : 0;
    if (counted->event.kind != EVENT_TRACEPOINT)
        perf_close(&context->port, &counted->probe_fd);
    return status;
}

int context_probe(struct context *context, struct counted_event *counted, bool cpu_wide)
{
    struct event *event = &counted->event;
    /* A hybrid CPU counts it on the kinds of core that have it. */
    for (size_t i = event->parts.count;
         event->kind == EVENT_HARDWARE && event->parts.count > 1 && i-- > 0;) {
        int status = probe_part(context, counted, &event->parts.items[i], cpu_wide);
        if (status != -ENOENT && status != -EINVAL)
            continue;
        vec_remove_unordered(&event->parts, i);
        event->some_cores = true;
        event->caveat = "one kind of core lacks it, so work done there is missing";
        counted->partial_total = scope_is_machine(&context->scope);
    }
    return probe_part(context, counted, &event->parts.items[0], cpu_wide);
}

bool context_explain(const struct context *context, int status, enum perf_access access,
                     struct error *error)
{
    struct strbuf why = {0};
    if (status == -ENOBUFS)
        refusal_explain_ring(context->port.os, &why);
    else if (status == -ENOMEM)
        refusal_explain_memory(&why);
    else
        refusal_explain(context->port.os, -status, access, &why);
    error_fail(error, "%s", strbuf_text(&why));
    strbuf_free(&why);
    return false;
}

void context_refuse(const struct context *context, struct counted_event *counted, int status,
                    enum perf_access access)
{
    struct error error;
    context_explain(context, status, access, &error);
    counted_event_refuse(counted, perf_is_denial(status) ? QUALITY_DENIED : QUALITY_UNSUPPORTED,
                         error.message);
}

void context_note_unopened(struct context *context, const struct error *cause)
{
    notes_set(&context->notes, NOTE_MULTIPLEXING,
              "some events could not be opened (is a {group} larger than the PMU?): %s",
              cause->message);
}
