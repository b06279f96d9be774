#include "collect/choose.h"

#include "base/mem.h"

/* Beyond this, reading every thread's counters costs more than watching the CPUs. */
#define MOST_THREADS_FOR_TASK_SOURCE 512

struct attempt {
    const struct collector_config *config;
    int epoll_fd;
    bool target_missing;
    struct error error; /* of the last one that failed */
};

void rig_destroy(struct rig *rig)
{
    if (rig)
        rig_close(rig);
    free(rig);
}

static struct rig *create(struct attempt *attempt)
{
    struct rig *rig = mem_zeroed(1, sizeof *rig);
    if (rig_init(rig, attempt->config, attempt->epoll_fd, &attempt->error))
        return rig;
    attempt->target_missing = true;
    rig_destroy(rig);
    return NULL;
}

static struct rig *try_source(struct attempt *attempt, enum source_kind kind)
{
    struct rig *rig = attempt->target_missing ? NULL : create(attempt);
    if (!rig)
        return NULL;
    bool stepped_down = attempt->config->source == SOURCE_AUTO;
    rig->no_perf_state = stepped_down ? QUALITY_DENIED : QUALITY_UNSUPPORTED;
    error_fail(&rig->no_perf, "%s",
               stepped_down ? attempt->error.message
                            : "/proc has only CPU time, switches, migrations and faults; use "
                              "--source auto");
    if (kind == SOURCE_PROC && stepped_down)
        notes_set(&rig->collection.notes, NOTE_SOURCE,
                  "reading /proc (no profile or short-lived tasks): %s", attempt->error.message);
    if (rig_open(rig, attempt->config, kind, &attempt->error))
        return rig;
    rig_destroy(rig);
    return NULL;
}

static bool has_too_many_threads(struct attempt *attempt)
{
    const struct collector_config *config = attempt->config;
    struct rig *rig = create(attempt);
    if (!rig)
        return false;
    size_t capacity = follower_capacity(&rig->collection, config->events->count, config->sampling);
    size_t thread_count = scope_named_thread_count(&rig->collection.scope);
    rig_destroy(rig);
    return thread_count > u64_min(capacity, MOST_THREADS_FOR_TASK_SOURCE);
}

static struct rig *choose_for_named(struct attempt *attempt)
{
    bool cpu_first =
        attempt->config->target->kind == TARGET_COMMAND || has_too_many_threads(attempt);
    struct rig *rig = cpu_first ? try_source(attempt, SOURCE_CPU) : NULL;
    if (rig && !rig->collection.notes.by_topic[NOTE_MULTIPLEXING])
        return rig;
    rig_destroy(rig); /* per-task counters can be multiplexed and still have rows */
    rig = try_source(attempt, SOURCE_TASK);
    struct error refusal = attempt->error;
    if (!rig) /* CAP_PERFMON allows this even for a task that may not be traced */
        rig = try_source(attempt, SOURCE_CPU);
    if (!attempt->target_missing)
        attempt->error = refusal;
    return rig;
}

static struct rig *choose_for_many(struct attempt *attempt)
{
    struct rig *rig = try_source(attempt, SOURCE_CPU);
    if (rig)
        return rig;
    struct error refusal = attempt->error;
    rig = try_source(attempt, SOURCE_TASK);
    if (rig)
        notes_set(&rig->collection.notes, NOTE_SOURCE, "others' tasks are read from /proc: %s",
                  refusal.message);
    else if (!attempt->target_missing)
        attempt->error = refusal;
    return rig;
}

struct rig *choose_rig(const struct collector_config *config, int epoll_fd, struct error *error)
{
    struct attempt attempt = {.config = config, .epoll_fd = epoll_fd};
    const struct target *target = config->target;
    struct rig *rig = NULL;
    if (config->source == SOURCE_TASK && target_names_cpus(target)) {
        error_usage(error, "the task source cannot tell CPUs apart; leave out -C or --source task");
        return NULL;
    }
    if (config->source != SOURCE_AUTO) {
        rig = try_source(&attempt, config->source);
        if (!rig && !attempt.target_missing)
            error_prefix(&attempt.error, "cannot use that --source");
    } else {
        if (target_names_cpus(target))
            rig = try_source(&attempt, SOURCE_CPU);
        else if (target_is_named(target))
            rig = choose_for_named(&attempt);
        else
            rig = choose_for_many(&attempt);
        if (!rig)
            rig = try_source(&attempt, SOURCE_PROC);
    }
    if (!rig && error)
        *error = attempt.error;
    return rig;
}
