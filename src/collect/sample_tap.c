#include "collect/sample_tap.h"

#include <errno.h>
#include <inttypes.h>

#include "base/mem.h"
#include "event/catalog.h"

enum {
    USER_STACK_BYTES = 16384,
    SMALL_RING_PAGES = 64, /* with the task ring, within an ordinary user's 516 KiB for each CPU */
    LARGE_RING_PAGES = 512,
    MOST_CPUS_WITH_LARGE_RINGS = 32,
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

static void choose_density(const struct collection *collection, struct sampling *sampling)
{
    enum event_kind kind = sampling->event->kind;
    if (sampling->off_cpu) {
        sampling->mode = SAMPLE_PERIOD;
        sampling->value = 1;
    } else if (!sampling->value && (kind == EVENT_CLOCK || kind == EVENT_HARDWARE)) {
        sampling->mode = SAMPLE_FREQUENCY;
        sampling->value = SAMPLING_DEFAULT_HZ;
    } else if (!sampling->value) { /* frequency mode misjudges bursts */
        const struct measure *counted = measures_find(&collection->measures, sampling->event);
        sampling->mode = SAMPLE_PERIOD;
        sampling->value =
            u64_max(counted ? (uint64_t)(counted->per_s / SAMPLING_DEFAULT_HZ) : 0, 1);
    }
}

static bool set_density(struct sample_tap *sample_tap, struct error *error)
{
    struct perf_event_attr *attr = &sample_tap->tap.attr;
    struct profile_setup *setup = &sample_tap->setup;
    bool clock = sample_tap->event.kind == EVENT_CLOCK;
    if (setup->mode == SAMPLE_FREQUENCY) {
        setup->value =
            u64_min(setup->value, perf_max_sample_rate(sample_tap->tap.collection->port.os));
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
        sample_tap->fixed_weight = attr->sample_period;
    }
    return true;
}

static bool set_call_graph(struct sample_tap *sample_tap, struct error *error)
{
    struct perf_event_attr *attr = &sample_tap->tap.attr;
    sample_tap->setup.call_graph =
        sample_tap->sampling.call_graph != CALL_GRAPH_NONE || sample_tap->sampling.off_cpu;
    if (sample_tap->setup.call_graph)
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (sample_tap->sampling.call_graph != CALL_GRAPH_DWARF)
        return true;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = symbols_register_mask();
    attr->sample_stack_user = USER_STACK_BYTES;
    attr->exclude_callchain_user = 1;
    return attr->sample_regs_user ||
           error_fail(error, "DWARF stacks cannot be unwound on this architecture; use -g");
}

static int probe(const struct sample_tap *sample_tap)
{
    const struct collection *collection = sample_tap->tap.collection;
    struct perf_event_attr attr;
    CPULIST_FOREACH (cpu, &collection->counted_cpus) {
        if (!tap_attr_on(&sample_tap->tap, cpu, &attr))
            continue;
        int fd =
            perf_open(&collection->port, &attr, collection->kind == SOURCE_CPU ? -1 : 0, cpu, -1);
        int status = fd < 0 ? fd : 0;
        perf_close(&collection->port, &fd);
        return status;
    }
    return -ENOENT;
}

/* Gives up what this user may not have, and what this kernel lacks. */
static int negotiate(struct sample_tap *sample_tap)
{
    struct perf_event_attr *attr = &sample_tap->tap.attr;
    const struct event *event = &sample_tap->event;
    int status = probe(sample_tap);
    if (status == -EINVAL) {
        attr->read_format = 0;
        status = probe(sample_tap);
    }
    if (perf_is_denial(status) && !event->privilege_typed && !event->needs_kernel) {
        attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = 1;
        status = probe(sample_tap);
    }
    sample_tap->setup.user_only = attr->exclude_kernel;
    return status;
}

static size_t ring_pages(const struct sample_tap *sample_tap)
{
    const struct collection *collection = sample_tap->tap.collection;
    bool floods =
        sample_tap->sampling.call_graph == CALL_GRAPH_DWARF ||
        (sample_tap->setup.mode == SAMPLE_PERIOD && sample_tap->event.kind != EVENT_CLOCK);
    if (sample_tap->sampling.ring_pages)
        return sample_tap->sampling.ring_pages;
    return floods && cpulist_count(&collection->counted_cpus) <= MOST_CPUS_WITH_LARGE_RINGS
               ? LARGE_RING_PAGES
               : SMALL_RING_PAGES;
}

static bool check_event(const struct event *event, struct error *error)
{
    if (event->unavailable)
        return error_fail(error, "%s", event->unavailable);
    if (event->kind == EVENT_DEVICE || event->kind == EVENT_FREE_RUNNING)
        return error_fail(error, "its PMU can only count; use -e to count it");
    return true;
}

static bool open_event(struct sample_tap *sample_tap, struct error *error)
{
    struct collection *collection = sample_tap->tap.collection;
    const struct event *event = &sample_tap->event;
    struct sampling *sampling = &sample_tap->sampling;
    sampling->event = event;
    choose_density(collection, sampling);
    sample_tap->setup = (struct profile_setup){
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
    struct perf_event_attr *attr = &sample_tap->tap.attr;
    *attr = event->parts.items[0].attr;
    attr->exclude_idle = event->kind == EVENT_CLOCK;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    attr->context_switch = sampling->off_cpu;
    attr->read_format = PERF_FORMAT_LOST;
    if (!set_density(sample_tap, error) || !set_call_graph(sample_tap, error))
        return false;

    int status = negotiate(sample_tap);
    if (!collection->stream.channels[CHANNEL_SAMPLES].pages)
        collection->stream.channels[CHANNEL_SAMPLES].pages = ring_pages(sample_tap);
    if (status == 0)
        status = tap_open(&sample_tap->tap, &collection->counted_cpus);
    return status == 0 || collection_explain(collection, status, ACCESS_KERNEL, error);
}

/* `fallback` names the event unless the sampling does. */
static struct sample_tap *open_or_explain(struct collection *collection,
                                          const struct sampling *sampling, const char *fallback,
                                          bool needs_pmu, uint64_t serial, struct error *error)
{
    struct sample_tap *sample_tap = mem_zeroed(1, sizeof *sample_tap);
    *sample_tap = (struct sample_tap){
        .sampling = *sampling,
        .tap = {.collection = collection,
                .channel = CHANNEL_SAMPLES,
                .event = &sample_tap->event,
                .serial = serial,
                .enabled = collection->running},
        .from_ns = UINT64_MAX,
        .until_ns = UINT64_MAX,
    };
    if (!fallback)
        event_copy(&sample_tap->event, sampling->event);
    if (fallback && !parse_event(collection->port.os, fallback, needs_pmu, &sample_tap->event)) {
        error_fail(error, "cannot sample %s: this machine does not have it", fallback);
    } else if (open_event(sample_tap, error)) {
        return sample_tap;
    } else {
        error_prefix(error, "cannot sample %s", sample_tap->setup.event);
    }
    sample_tap_close(sample_tap);
    return NULL;
}

struct sample_tap *sample_tap_open(struct collection *collection, const struct sampling *sampling,
                                   uint64_t serial, struct error *error)
{
    if (sampling->off_cpu || sampling->event)
        return open_or_explain(collection, sampling, sampling->off_cpu ? "context-switches" : NULL,
                               false, serial, error);
    struct sample_tap *cycles = open_or_explain(collection, sampling, "cycles", true, serial, NULL);
    return cycles ? cycles
                  : open_or_explain(collection, sampling, "cpu-clock", false, serial, error);
}

void sample_tap_close(struct sample_tap *sample_tap)
{
    if (!sample_tap)
        return;
    tap_close(&sample_tap->tap);
    event_free(&sample_tap->event);
    free(sample_tap);
}

bool sample_tap_counts_losses(const struct sample_tap *sample_tap)
{
    return sample_tap->tap.attr.read_format & PERF_FORMAT_LOST;
}

uint64_t sample_tap_take_losses(struct sample_tap *sample_tap)
{
    uint64_t added = 0;
    VEC_FOREACH (event, &sample_tap->tap.events) {
        uint64_t lost;
        if (!sample_tap_counts_losses(sample_tap) ||
            perf_read_lost(&sample_tap->tap.collection->port, event->fd, &lost) < 0)
            continue;
        added += u64_excess(lost, event->lost);
        event->lost = u64_max(lost, event->lost);
    }
    return added;
}
