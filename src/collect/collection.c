#include "collect/collection.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool check_cpus(const struct collection *collection, const struct target *target,
                       struct error *error)
{
    CPULIST_FOREACH (cpu, &target->cpus) {
        if (cpulist_has(&collection->topology.online, cpu))
            continue;
        struct strbuf online = {0};
        cpulist_format(&collection->topology.online, &online);
        error_usage(error, "CPU %d is not online; choose among %s", cpu, strbuf_text(&online));
        strbuf_free(&online);
        return false;
    }
    return true;
}

/* A target whose tasks cannot be seen would read as one that does nothing. */
static bool check_visible(struct collection *collection, const struct target *target,
                          struct error *error)
{
    if (target->kind == TARGET_CGROUP && procfs_in_pid_namespace(&collection->procfs) &&
        cgroups_has_outsiders(&collection->identity.cgroups,
                              strbuf_text(&collection->scope.cgroup)))
        return error_fail(error, "that cgroup has tasks outside this pid namespace; run in the "
                                 "host's (docker run --pid host)");
    if (target_is_named(target) || (target->kind == TARGET_USER && target->uid == geteuid()) ||
        !procfs_hides_tasks(&collection->procfs))
        return true;
    notes_set(&collection->notes, NOTE_HIDDEN, PROCFS_HIDDEN);
    return target->kind != TARGET_USER || error_fail(error, PROCFS_HIDDEN);
}

bool collection_init(struct collection *collection, const struct collector_config *config,
                     struct error *error)
{
    collection->interval_ns = config->interval_ns;
    collection->exact = config->exact;
    perf_port_init(&collection->port, config->os, config->clock);
    procfs_init(&collection->procfs, config->os);
    collection->registry.procfs = &collection->procfs;
    identity_init(&collection->identity, &collection->procfs);
    collection->stream.port = &collection->port;
    collection->stream.clock_offset_ns = (uint64_t)procfs_monotonic_offset_ns(&collection->procfs);
    measures_init(&collection->measures);
    if (!scope_init(&collection->scope, config->target, &collection->registry,
                    &collection->identity, collection_now_ns(collection), error))
        return false;
    if (config->target->kind == TARGET_USER && procfs_in_pid_namespace(&collection->procfs))
        notes_set(&collection->notes, NOTE_NAMESPACE,
                  "that user's tasks outside this pid namespace are left out; run in the host's "
                  "namespace to see them");
    collection_refresh_cpus(collection);
    return check_cpus(collection, config->target, error) &&
           check_visible(collection, config->target, error);
}

void collection_free(struct collection *collection)
{
    ledger_destroy(collection->open);
    ledger_destroy(collection->closing);
    task_list_free(&collection->followed);
    notes_free(&collection->notes);
    measures_free(&collection->measures);
    stream_free(&collection->stream);
    scope_free(&collection->scope);
    identity_free(&collection->identity);
    registry_free(&collection->registry);
    procfs_free(&collection->procfs);
}

uint64_t collection_now_ns(const struct collection *collection)
{
    return os_now_ns(collection->port.os, collection->port.clock);
}

struct ledger *collection_ledger_at(const struct collection *collection, uint64_t time_ns)
{
    struct ledger *closing = collection->closing;
    struct ledger *ledger = closing && time_ns < closing->end_ns ? closing : collection->open;
    return ledger && time_ns >= ledger->start_ns ? ledger : NULL;
}

bool collection_refresh_cpus(struct collection *collection)
{
    struct cpulist online;
    topology_read_online(collection->port.os, &online);
    if (memcmp(&online, &collection->topology.online, sizeof online) == 0)
        return false;
    topology_read(collection->port.os, &collection->topology);
    collection->counted_cpus = collection->topology.online;
    if (target_names_cpus(collection->scope.target))
        cpulist_intersect(&collection->counted_cpus, &collection->scope.target->cpus);
    CPULIST_FOREACH (cpu, &collection->counted_cpus)
        cpulist_add(&collection->shown_cpus, cpu);
    return true;
}

bool collection_sees_births(const struct collection *collection)
{
    return collection->kind == SOURCE_CPU ||
           (collection->kind == SOURCE_TASK && !collection->unfollowed_threads);
}

bool collection_has_cpu_rows(const struct collection *collection)
{
    return collection->kind == SOURCE_CPU || scope_is_machine(&collection->scope);
}

bool collection_explain(const struct collection *collection, int status, enum perf_access access,
                        struct error *error)
{
    struct strbuf why = {0};
    if (status == -ENOBUFS)
        refusal_explain_ring(collection->port.os, &why);
    else
        refusal_explain(collection->port.os, -status, access, &why);
    error_fail(error, "%s", strbuf_text(&why));
    strbuf_free(&why);
    return false;
}

void collection_refuse(const struct collection *collection, struct measure *measure, int status,
                       enum perf_access access)
{
    struct error error;
    collection_explain(collection, status, access, &error);
    measure_refuse(measure, perf_is_denial(status) ? QUALITY_DENIED : QUALITY_UNSUPPORTED,
                   error.message);
}

void collection_note_unopened(struct collection *collection, const struct error *cause)
{
    notes_set(&collection->notes, NOTE_MULTIPLEXING,
              "some events could not be opened (is a {group} larger than the PMU?): %s",
              cause->message);
}
