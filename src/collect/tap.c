#include "collect/tap.h"

#include <errno.h>

bool tap_attr_on(const struct tap *tap, int cpu, struct perf_event_attr *attr)
{
    *attr = tap->attr;
    attr->sample_type |= RECORD_SAMPLE_BASE;
    attr->sample_id_all = 1;
    attr->disabled = 1; /* until it has a ring */
    if (!tap->event)
        return true;
    const struct event_part *part = event_part_on(tap->event, cpu);
    if (part) {
        attr->type = part->attr.type;
        attr->config = part->attr.config;
        attr->config1 = part->attr.config1;
        attr->config2 = part->attr.config2;
    }
    return part != NULL;
}

static void remove_event(struct tap *tap, size_t index)
{
    struct tap_event *event = &tap->events.items[index];
    perf_close(&tap->collection->port, &event->fd);
    map_remove(&tap->root_ids, event->id);
    task_release(event->root);
    vec_remove_unordered(&tap->events, index);
}

static int add_event(struct tap *tap, struct task *root, int cpu)
{
    const struct collection *collection = tap->collection;
    const struct perf_port *port = &collection->port;
    struct perf_event_attr attr;
    if (!tap_attr_on(tap, cpu, &attr))
        return 0;
    attr.inherit = root != NULL;
    perf_attr_set_inherit_thread(&attr, root && !collection->scope.target->follow_children &&
                                            scope_is_named(&collection->scope));
    struct tap_event event = {.fd = perf_open(port, &attr, root ? root->tid : -1, cpu, -1)};
    int status = event.fd < 0 ? event.fd : perf_get_id(port, event.fd, &event.id);
    if (status == 0)
        status = stream_connect(&collection->stream, tap->channel, cpu, event.fd);
    if (status == 0 && tap->enabled)
        status = perf_set_enabled(port, event.fd, true);
    if (status < 0) {
        perf_close(port, &event.fd);
        return status == -ENODEV && cpulist_count(&collection->topology.online) > 1 ? 0 : status;
    }
    event.root = root ? task_retain(root) : NULL;
    map_insert(&tap->root_ids, event.id, NULL)->number = root ? root->id : 0;
    vec_push(&tap->events, event);
    return 0;
}

static int add_on_cpus(struct tap *tap, struct task *root, const struct cpulist *cpus)
{
    size_t count_before = tap->events.count;
    int status = 0;
    CPULIST_FOREACH (cpu, cpus)
        status = status < 0 ? status : add_event(tap, root, cpu);
    while (status < 0 && tap->events.count > count_before)
        remove_event(tap, tap->events.count - 1);
    return status;
}

int tap_add_root(struct tap *tap, struct task *task)
{
    int status = add_on_cpus(tap, task, &tap->collection->topology.online);
    if (status == 0 && tap->serial)
        task->tap_claims[tap->serial & 1] = (struct tap_claim){tap->serial, task->id};
    return status;
}

/* A task that has ended or changed hands meanwhile is no reason to give up on the others. */
static int add_followed(struct tap *tap, size_t from)
{
    const task_list *followed = &tap->collection->followed;
    for (size_t i = from; i < followed->count; i++) {
        int status = followed->items[i]->ended_ns ? 0 : tap_add_root(tap, followed->items[i]);
        if (status < 0 && status != -ESRCH && !perf_is_denial(status))
            return status;
    }
    return 0;
}

int tap_open(struct tap *tap, const struct cpulist *cpus)
{
    struct collection *collection = tap->collection;
    int status = stream_cover(&collection->stream, tap->channel, cpus);
    if (status == 0 && collection->kind == SOURCE_CPU) {
        status = add_on_cpus(tap, NULL, cpus);
    } else if (status == 0 && (status = add_followed(tap, 0)) == 0) {
        /* Those born meanwhile may have come too early to inherit it. */
        size_t known = collection->followed.count;
        stream_drain(&collection->stream);
        status = add_followed(tap, known);
    }
    if (status < 0)
        tap_close(tap);
    return status;
}

void tap_close(struct tap *tap)
{
    while (tap->events.count)
        remove_event(tap, tap->events.count - 1);
    vec_free(&tap->events);
    map_free(&tap->root_ids);
}

void tap_enable(struct tap *tap, bool enabled)
{
    tap->enabled = enabled;
    VEC_FOREACH (event, &tap->events)
        perf_set_enabled(&tap->collection->port, event->fd, enabled);
}

void tap_collect_garbage(struct tap *tap)
{
    for (size_t i = tap->events.count; i-- > 0;) {
        const struct tap_event *event = &tap->events.items[i];
        if (event->root && event->root->ended_ns && perf_is_orphaned(event->fd))
            remove_event(tap, i);
    }
}

bool tap_wrote(const struct tap *tap, const struct record *record)
{
    return map_find(&tap->root_ids, record->writer_id) != NULL;
}

bool tap_speaks_for(const struct tap *tap, const struct record *record, struct task *task)
{
    if (tap->collection->kind == SOURCE_CPU)
        return true;
    uint64_t root_id = map_find(&tap->root_ids, record->writer_id)->number;
    struct tap_claim *claim = &task->tap_claims[tap->serial & 1];
    if (claim->tap_serial != tap->serial)
        *claim = (struct tap_claim){tap->serial, root_id};
    return claim->root_id == root_id;
}
