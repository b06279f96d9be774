#include "collect/sample/sampling_event.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/mem.h"
#include "collect/sample/trace.h"
#include "event/catalog.h"
#include "model/event_name.h"
#include "os/file.h"

enum {
    USER_STACK_BYTES = 16384,
    USUAL_CHAIN_LIMIT = 127,
    TRACING_FRAMES = 6, /* enough to get from a tracepoint's handlers to the code that hit it */
    SMALL_RING_BYTES =
        256 << 10, /* with the task ring, within an ordinary user's 516 KiB for each CPU */
    LARGE_RING_BYTES = 2 << 20,
    MOST_CPUS_WITH_LARGE_RINGS = 32,
    TICKLESS_PERIOD = 3000017, /* cycles: about the default frequency, and a prime */
};

static bool parse_event(const struct os *os, const char *name, bool needs_pmu, struct event *event)
{
    struct catalog *catalog = catalog_create(os);
    event_list parsed = {0};
    bool found = (!needs_pmu || catalog_has_pmu(catalog)) &&
                 catalog_parse(catalog, name, &parsed, NULL) && parsed.count == 1;
    if (found)
        event_copy(event, &parsed.items[0]);
    event_list_free(&parsed);
    catalog_destroy(catalog);
    return found;
}

static void choose_density(const struct context *context, struct sampling *sampling)
{
    enum event_kind kind = sampling->event->kind;
    if (sampling->off_cpu) {
        sampling->mode = SAMPLE_PERIOD;
        sampling->value = 1;
    } else if (!sampling->value && sampling->event->counts_all_work &&
               cpulist_count(&context->run->topology.tickless)) {
        sampling->mode = SAMPLE_PERIOD; /* a frequency would give those CPUs their tick back */
        sampling->value = TICKLESS_PERIOD;
    } else if (!sampling->value && (kind == EVENT_CLOCK || kind == EVENT_HARDWARE)) {
        sampling->mode = SAMPLE_FREQUENCY;
        sampling->value = SAMPLING_DEFAULT_HZ;
    } else if (!sampling->value) { /* frequency mode misjudges bursts */
        const struct counted_event *counted = event_table_find(&context->events, sampling->event);
        sampling->mode = SAMPLE_PERIOD;
        sampling->value =
            u64_max(counted ? (uint64_t)(counted->per_s / SAMPLING_DEFAULT_HZ) : 0, 1);
    }
}

static bool set_density(struct sampling_event *sampled, struct error *error)
{
    struct perf_event_attr *attr = &sampled->records.attr;
    struct profile_setup *setup = &sampled->setup;
    bool clock = sampled->event.kind == EVENT_CLOCK;
    if (setup->mode == SAMPLE_FREQUENCY) {
        setup->value =
            u64_min(setup->value, perf_max_sample_rate(sampled->records.context->port.os));
        if (clock)
            setup->value = u64_min(setup->value, NS_PER_S / SAMPLING_LEAST_CLOCK_PERIOD_NS);
    } else if (clock && setup->value < SAMPLING_LEAST_CLOCK_PERIOD_NS) {
        return error_usage(error,
                           "a period of %" PRIu64 " ns is shorter than the kernel's timer "
                           "can be; use 10us or more",
                           setup->value);
    } else if (setup->value > INT64_MAX) {
        return error_usage(error, "a period of %" PRIu64 " is too long; use one under 2^63",
                           setup->value);
    }
    if (setup->mode == SAMPLE_FREQUENCY && !clock) {
        attr->freq = 1;
        attr->sample_freq = setup->value;
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    } else { /* with PERF_SAMPLE_PERIOD, a software event would be sampled every time */
        attr->sample_period = setup->mode == SAMPLE_PERIOD ? setup->value : NS_PER_S / setup->value;
        sampled->fixed_weight = attr->sample_period;
    }
    return true;
}

/* A tracepoint's own address is always that of the tracing code, so it needs a short stack. */
static void find_tracepoint_callers(struct sampling_event *sampled, uint32_t chain_limit)
{
    struct perf_event_attr *attr = &sampled->records.attr;
    const char *name = sampled->event.name;
    /* Nothing in the kernel causes a system call. */
    bool of_calls = strncasecmp(name, "syscalls:", strlen("syscalls:")) == 0 ||
                    strncasecmp(name, "raw_syscalls:", strlen("raw_syscalls:")) == 0;
    sampled->setup.tracepoint = true;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_kernel |= of_calls;
    if (!sampled->setup.call_graph)
        attr->sample_max_stack = (uint16_t)u64_min(of_calls ? 1 : TRACING_FRAMES, chain_limit);
}

static bool set_call_graph(struct sampling_event *sampled, struct error *error)
{
    const struct os *os = sampled->records.context->port.os;
    const struct sampling *sampling = &sampled->sampling;
    struct perf_event_attr *attr = &sampled->records.attr;
    int64_t chain_limit = USUAL_CHAIN_LIMIT;
    file_read_number(os, &chain_limit, "%s/sys/kernel/perf_event_max_stack", os->proc_root);
    sampled->setup.call_graph = sampling->call_graph != CALL_GRAPH_NONE || sampling->off_cpu;
    /* Every wait ends in the kernel, which says little unless whole stacks were asked for. */
    sampled->setup.hides_kernel = sampling->off_cpu && sampling->call_graph == CALL_GRAPH_NONE;
    if (sampled->setup.call_graph) {
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        sampled->chain_limit = (uint32_t)chain_limit;
    }
    if (sampled->event.kind == EVENT_TRACEPOINT)
        find_tracepoint_callers(sampled, (uint32_t)chain_limit);
    sampled->at_entry = event_name_is_call(sampled->event.name) && sampled->setup.call_graph &&
                        sampling->call_graph != CALL_GRAPH_DWARF;
    if (sampled->at_entry)
        trace_ask_for_return_address(attr);
    if (sampled->sampling.call_graph != CALL_GRAPH_DWARF)
        return true;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = symbols_register_mask();
    attr->sample_stack_user = USER_STACK_BYTES;
    attr->exclude_callchain_user = 1;
    return attr->sample_regs_user ||
           error_fail(error, "DWARF stacks cannot be unwound on this architecture; use -g");
}

static int probe(const struct sampling_event *sampled)
{
    const struct context *context = sampled->records.context;
    struct perf_event_attr attr;
    CPULIST_FOREACH (cpu, &context->run->counted_cpus) {
        if (!record_event_attr_on(&sampled->records, cpu, &attr))
            continue;
        /* Even for a moment, a CPU-wide uprobe would be set in every process that has its file. */
        bool cpu_wide = context->tracking->reach == TRACKING_MACHINE && !sampled->uprobe;
        int fd = perf_open(&context->port, &attr, cpu_wide ? -1 : 0, cpu, -1);
        int status = fd < 0 ? fd : 0;
        perf_close(&context->port, &fd);
        return status;
    }
    return -ENOENT;
}

/* Gives up what this user may not have, and what this kernel lacks. */
static int negotiate(struct sampling_event *sampled)
{
    struct perf_event_attr *attr = &sampled->records.attr;
    const struct event *event = &sampled->event;
    int status = probe(sampled);
    if (status == -EINVAL) {
        attr->read_format &= ~(uint64_t)PERF_FORMAT_LOST;
        status = probe(sampled);
    }
    if (perf_is_denial(status) && !event->privilege_typed && !event->needs_kernel) {
        attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = 1;
        status = probe(sampled);
    }
    sampled->setup.user_only = attr->exclude_kernel;
    return status;
}

static size_t ring_pages(const struct sampling_event *sampled)
{
    const struct context *context = sampled->records.context;
    bool floods = sampled->sampling.call_graph == CALL_GRAPH_DWARF ||
                  (sampled->setup.mode == SAMPLE_PERIOD && sampled->event.kind != EVENT_CLOCK);
    if (sampled->sampling.ring_pages)
        return sampled->sampling.ring_pages;
    bool large = floods && cpulist_count(&context->run->counted_cpus) <= MOST_CPUS_WITH_LARGE_RINGS;
    return ring_pages_for(context->port.os, large ? LARGE_RING_BYTES : SMALL_RING_BYTES);
}

static bool check_event(const struct event *event, struct error *error)
{
    if (event->unavailable)
        return error_fail(error, "%s", event->unavailable);
    if (event->kind == EVENT_DEVICE || event->kind == EVENT_FREE_RUNNING)
        return error_fail(error, "its PMU can only count; use -e to count it");
    return true;
}

static bool open_event(struct sampling_event *sampled, struct error *error)
{
    struct context *context = sampled->records.context;
    const struct event *event = &sampled->event;
    struct sampling *sampling = &sampled->sampling;
    sampling->event = event;
    choose_density(context, sampling);
    sampled->setup = (struct profile_setup){
        .event = sampling->off_cpu ? "off-cpu" : event->name,
        .unit = sampling->off_cpu            ? WEIGHT_WAIT_NS
                : event->kind == EVENT_CLOCK ? WEIGHT_CPU_NS
                                             : WEIGHT_EVENTS,
        .mode = sampling->mode,
        .value = sampling->value,
        .asked = sampling->value,
    };
    if (!check_event(event, error))
        return false;
    if (event->kind == EVENT_UPROBE &&
        !(sampled->uprobe = uprobe_create_sampled(context, &sampled->event, error)))
        return false;
    bool machine = scope_is_machine(&context->scope);
    if (event->fires == FIRES_IN_INTERRUPTS && !machine)
        return error_fail(error, "it fires in interrupts, which belong to no task; use -a or -C");
    /* The machine's profile is where the stacks of interrupts are looked for. */
    if (event->fires == FIRES_ANYWHERE && machine)
        perf_attr_set_hits(&sampled->event.parts.items[0].attr, PERF_HITS_ALL);
    struct perf_event_attr *attr = &sampled->records.attr;
    *attr = event->parts.items[0].attr;
    attr->exclude_idle = event->kind == EVENT_CLOCK;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    attr->context_switch = sampling->off_cpu;
    attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                        PERF_FORMAT_ID | PERF_FORMAT_LOST;
    if (!set_density(sampled, error) || !set_call_graph(sampled, error))
        return false;

    if (scope_is_named(&context->scope))
        symbols_allow_large_debug_data(context->symbols);
    int status = negotiate(sampled);
    if (!context->stream.channels[CHANNEL_SAMPLES].pages)
        context->stream.channels[CHANNEL_SAMPLES].pages = ring_pages(sampled);
    if (status == 0)
        status = sampled->uprobe
                     ? uprobe_start_sampling(sampled->uprobe, &sampled->records)
                     : record_event_open(&sampled->records, &context->run->counted_cpus);
    return status == 0 || context_explain(context, status, ACCESS_KERNEL, error);
}

/* `fallback` names the event unless the sampling does. */
static struct sampling_event *open_or_explain(struct context *context,
                                              const struct sampling *sampling, const char *fallback,
                                              bool needs_pmu, struct error *error)
{
    struct sampling_event *sampled = mem_zeroed(1, sizeof *sampled);
    *sampled = (struct sampling_event){
        .sampling = *sampling,
        .records = {.context = context,
                    .channel = CHANNEL_SAMPLES,
                    .event = &sampled->event,
                    .enabled = context->run->running},
        .from_ns = UINT64_MAX,
        .until_ns = UINT64_MAX,
    };
    if (!fallback)
        event_copy(&sampled->event, sampling->event);
    if (fallback && !parse_event(context->port.os, fallback, needs_pmu, &sampled->event)) {
        error_fail(error, "cannot sample %s: this machine does not have it", fallback);
    } else if (open_event(sampled, error)) {
        return sampled;
    } else {
        error_prefix(error, "cannot sample %s", sampled->setup.event);
    }
    sampling_event_close(sampled);
    return NULL;
}

struct sampling_event *sampling_event_open(struct context *context, const struct sampling *sampling,
                                           struct error *error)
{
    if (sampling->off_cpu || sampling->event)
        return open_or_explain(context, sampling, sampling->off_cpu ? "context-switches" : NULL,
                               false, error);
    struct sampling_event *cycles = open_or_explain(context, sampling, "cycles", true, NULL);
    if (!cycles)
        return open_or_explain(context, sampling, "cpu-clock", false, error);
    cycles->by_default = true;
    return cycles;
}

struct sampling_event *sampling_event_open_clock(const struct sampling_event *failed,
                                                 struct error *error)
{
    struct sampling sampling = failed->sampling;
    if (sampling.mode == SAMPLE_PERIOD) /* one in cycles means nothing in ns */
        sampling.value = 0;
    return open_or_explain(failed->records.context, &sampling, "cpu-clock", false, error);
}

void sampling_event_close(struct sampling_event *sampled)
{
    if (!sampled)
        return;
    record_event_close(&sampled->records);
    uprobe_destroy(sampled->uprobe);
    event_free(&sampled->event);
    free(sampled);
}

bool sampling_event_counts_losses(const struct sampling_event *sampled)
{
    return sampled->records.attr.read_format & PERF_FORMAT_LOST;
}

struct reading {
    uint64_t count, enabled_ns, running_ns, id, lost;
};

static bool read_event(const struct sampling_event *sampled, int fd, struct reading *reading)
{
    const struct os *os = sampled->records.context->port.os;
    *reading = (struct reading){0};
    return os->perf_read(os->context, fd, reading, sizeof *reading) > 0;
}

uint64_t sampling_event_take_losses(struct sampling_event *sampled)
{
    uint64_t added = 0;
    VEC_FOREACH (event, &sampled->records.events) {
        struct reading reading;
        if (!sampling_event_counts_losses(sampled) || !read_event(sampled, event->fd, &reading))
            continue;
        added += u64_excess(reading.lost, event->lost);
        event->lost = u64_max(reading.lost, event->lost);
    }
    return added;
}

struct sampling_times sampling_event_take_times(struct sampling_event *sampled)
{
    size_t cpu_count = cpulist_count(&sampled->records.context->run->topology.online);
    struct sampling_times before = sampled->times, now = {0};
    VEC_FOREACH (event, &sampled->records.events) {
        struct reading reading;
        if (!read_event(sampled, event->fd, &reading))
            return (struct sampling_times){0};
        now.count += reading.count;
        /* A task's event on each CPU counts as enabled wherever the task runs. */
        now.wanted_ns += event->root ? reading.enabled_ns / cpu_count : reading.enabled_ns;
        now.running_ns += reading.running_ns;
    }
    sampled->times = now;
    if (now.wanted_ns < before.wanted_ns || now.running_ns < before.running_ns ||
        now.count < before.count)
        return (struct sampling_times){0}; /* the events of tasks that ended have been closed */
    return (struct sampling_times){now.count - before.count, now.wanted_ns - before.wanted_ns,
                                   now.running_ns - before.running_ns};
}
