#include "collect/perf/record_event.h"

#include <errno.h>

#include "base/hash.h"

static bool is_cpu_wide(const struct record_event *records)
{
    return records->context->tracking->reach == TRACKING_MACHINE && !records->roots;
}

static const task_list *roots_of(const struct record_event *records)
{
    return records->roots ? records->roots : &records->context->tracking->followed;
}

bool record_event_attr_on(const struct record_event *records, int cpu, struct perf_event_attr *attr)
{
    *attr = records->attr;
    record_set_format(attr);
    attr->disabled = 1; /* until it has a ring */
    if (!records->event)
        return true;
    const struct event_part *part = event_part_on(records->event, cpu);
    if (part) {
        attr->type = part->attr.type;
        attr->config = part->attr.config;
        attr->config1 = part->attr.config1;
        attr->config2 = part->attr.config2;
    }
    return part != NULL;
}

static void remove_event(struct record_event *records, size_t index)
{
    struct record_fd *event = &records->events.items[index];
    perf_close(&records->context->port, &event->fd);
    map_remove(&records->root_ids, event->id);
    task_release(event->root);
    vec_remove_unordered(&records->events, index);
}

static int add_event(struct record_event *records, struct task *root, int cpu)
{
    const struct context *context = records->context;
    const struct perf_port *port = &context->port;
    struct perf_event_attr attr;
    if (!record_event_attr_on(records, cpu, &attr))
        return 0;
    attr.inherit = root != NULL;
    perf_attr_set_inherit_thread(&attr, root && !context->scope.target->follow_children &&
                                            scope_is_named(&context->scope));
    struct record_fd event = {.fd = perf_open(port, &attr, root ? root->tid : -1, cpu, -1)};
    int status = event.fd < 0 ? event.fd : perf_get_id(port, event.fd, &event.id);
    if (status == 0)
        status = stream_connect(&context->stream, records->channel, cpu, event.fd);
    if (status == 0 && records->enabled)
        status = perf_set_enabled(port, event.fd, true);
    if (status < 0) {
        perf_close(port, &event.fd);
        return status == -ENODEV && cpulist_count(&context->run->topology.online) > 1 ? 0 : status;
    }
    event.cpu = cpu;
    event.root = root ? task_retain(root) : NULL;
    event.family = root ? context_family_of(context, root) : 0;
    map_insert(&records->root_ids, event.id, NULL)->number = root ? root->id : 0;
    vec_push(&records->events, event);
    return 0;
}

static int add_on_cpus(struct record_event *records, struct task *root, const struct cpulist *cpus)
{
    size_t count_before = records->events.count;
    int status = 0;
    CPULIST_FOREACH (cpu, cpus)
        status = status < 0 ? status : add_event(records, root, cpu);
    while (status < 0 && records->events.count > count_before)
        remove_event(records, records->events.count - 1);
    return status;
}

static uint64_t claim_key(const struct task *task)
{
    return hash_mix(task->id, task->incarnation);
}

int record_event_add_root(struct record_event *records, struct task *task)
{
    int status = add_on_cpus(records, task, &records->context->run->topology.online);
    if (status == 0)
        map_insert(&records->claims, claim_key(task), NULL)->number = task->id;
    return status;
}

/* A task that has ended or changed hands meanwhile is no reason to give up on the others. */
static int add_followed(struct record_event *records, size_t from)
{
    const task_list *followed = roots_of(records);
    for (size_t i = from; i < followed->count; i++) {
        int status =
            followed->items[i]->ended_ns ? 0 : record_event_add_root(records, followed->items[i]);
        if (status < 0 && status != -ESRCH && !perf_is_denial(status))
            return status;
    }
    return 0;
}

/* Before Linux 6.12, an event that is inherited cannot have its values in its samples. */
static bool may_sample_values(const struct record_event *records, int cpu)
{
    const struct context *context = records->context;
    struct perf_event_attr attr;
    if (context->tracking->reach == TRACKING_MACHINE || !record_event_attr_on(records, cpu, &attr))
        return true;
    attr.inherit = 1;
    attr.sample_type |= PERF_SAMPLE_READ;
    int fd = perf_open(&context->port, &attr, 0, cpu, -1);
    bool allowed = fd != -EINVAL;
    perf_close(&context->port, &fd);
    return allowed;
}

int record_event_open(struct record_event *records, const struct cpulist *cpus)
{
    struct context *context = records->context;
    if (record_shares_samples(&records->attr) && may_sample_values(records, cpulist_next(cpus, -1)))
        records->attr.sample_type |= PERF_SAMPLE_READ;
    int status = stream_cover(&context->stream, records->channel, cpus);
    if (status == 0 && is_cpu_wide(records)) {
        status = add_on_cpus(records, NULL, cpus);
    } else if (status == 0 && (status = add_followed(records, 0)) == 0) {
        /* Those born meanwhile may have come too early to inherit it. */
        size_t known = roots_of(records)->count;
        stream_drain(&context->stream);
        status = add_followed(records, known);
    }
    if (status < 0)
        record_event_close(records);
    record_event_anchor(records);
    return status;
}

void record_event_close(struct record_event *records)
{
    while (records->events.count)
        remove_event(records, records->events.count - 1);
    vec_free(&records->events);
    vec_free(&records->anchors);
    map_free(&records->root_ids);
    map_free(&records->claims);
}

void record_event_drop_family(struct record_event *records, uint64_t family)
{
    for (size_t i = records->events.count; i-- > 0;)
        if (records->events.items[i].family == family)
            remove_event(records, i);
}

void record_event_enable(struct record_event *records, bool enabled)
{
    records->enabled = enabled;
    VEC_FOREACH (event, &records->events)
        perf_set_enabled(&records->context->port, event->fd, enabled);
    if (enabled)
        record_event_anchor(records);
}

void record_event_anchor(struct record_event *records)
{
    const struct context *context = records->context;
    const struct os *os = context->port.os;
    if (!records->enabled || !(records->attr.sample_type & PERF_SAMPLE_READ) ||
        context->tracking->reach != TRACKING_MACHINE) /* a task's clock stops while it sleeps */
        return;
    VEC_FOREACH (event, &records->events) {
        struct {
            uint64_t count, enabled_ns, rest[3];
        } values;
        uint64_t before_ns = context_now_ns(context);
        bool read = os->perf_read(os->context, event->fd, &values, sizeof values) > 0;
        vec_extend_zeroed(&records->anchors, (size_t)event->cpu + 1);
        records->anchors.items[event->cpu] =
            read ? (struct clock_anchor){values.enabled_ns, before_ns, context_now_ns(context)}
                 : (struct clock_anchor){0};
    }
}

void record_event_collect_garbage(struct record_event *records)
{
    for (size_t i = records->events.count; i-- > 0;) {
        const struct record_fd *event = &records->events.items[i];
        if (event->root && event->root->ended_ns && perf_is_orphaned(event->fd))
            remove_event(records, i);
    }
    const task_list *followed = roots_of(records);
    if (records->claims.count <= 2 * followed->count)
        return;
    struct map kept = {0};
    VEC_FOREACH (task, followed) {
        const struct map_entry *claim = map_find(&records->claims, claim_key(*task));
        if (claim)
            map_insert(&kept, claim->key, NULL)->number = claim->number;
    }
    map_free(&records->claims);
    records->claims = kept;
}

bool record_event_restamp(const struct record_event *records, struct record *record, int cpu)
{
    struct sample sample;
    if (!(records->attr.sample_type & PERF_SAMPLE_READ) ||
        !record_parse_sample(record, &records->attr, &sample) ||
        !map_find(&records->root_ids, sample.own_id))
        return false;
    struct clock_anchor anchor = (size_t)cpu < records->anchors.count ? records->anchors.items[cpu]
                                                                      : (struct clock_anchor){0};
    record->writer_id = sample.own_id;
    record->time_ns =
        stream_check_stamp(&records->context->stream, record->time_ns, anchor, sample.enabled_ns);
    return true;
}

bool record_event_wrote(const struct record_event *records, const struct record *record)
{
    return map_find(&records->root_ids, record->writer_id) != NULL;
}

bool record_event_speaks_for(struct record_event *records, const struct record *record,
                             const struct task *task)
{
    const struct map_entry *root = map_find(&records->root_ids, record->writer_id);
    if (is_cpu_wide(records) || !root)
        return true;
    uint64_t root_id = root->number;
    bool first;
    struct map_entry *claim = map_insert(&records->claims, claim_key(task), &first);
    if (first)
        claim->number = root_id;
    return claim->number == root_id;
}
