#include "collect/plan.h"

#include <errno.h>
#include <string.h>

/* EACCES comes before ENOENT, so only an open that is permitted shows whether an event exists. */
static int probe(struct collection *collection, struct measure *measure)
{
    const struct event_part *part = &measure->event.parts.items[0];
    struct perf_event_attr attr = measure_attr(measure, part);
    attr.disabled = 1;
    bool cpu_wide = collection->kind == SOURCE_CPU || measure->event.kind == EVENT_DEVICE;
    int cpu = cpulist_next(&part->cpus, -1);
    if (cpu < 0)
        cpu = cpulist_next(&collection->topology.online, -1);
    measure->probe_fd =
        perf_open(&collection->port, &attr, cpu_wide ? -1 : 0, cpu_wide ? cpu : -1, -1);
    int status = measure->probe_fd < 0 ? measure->probe_fd : 0;
    if (measure->event.kind != EVENT_TRACEPOINT)
        perf_close(&collection->port, &measure->probe_fd);
    return status;
}

/* /proc keeps switches and migrations for each thread alone, and nothing for each CPU. */
static enum provider proc_total(const struct collection *collection, enum event_role role)
{
    const struct target *target = collection->scope.target;
    if (scope_is_machine(&collection->scope)) {
        bool known =
            role == ROLE_CPU_TIME || (role != ROLE_MIGRATIONS && !target_names_cpus(target));
        return known ? FROM_PROC : FROM_ROWS;
    }
    bool known = role != ROLE_SWITCHES && role != ROLE_MIGRATIONS && !target->tids.count &&
                 !target_names_cpus(target);
    return known ? FROM_PROC : FROM_ROWS;
}

static void plan_from_proc(const struct collection *collection, struct measure *measure)
{
    measure->rows_from |= FROM_PROC;
    measure->total_from = proc_total(collection, measure->event.role);
    /* Processes that come and go between two scans leave no trace of these. */
    measure->partial_total =
        measure->total_from == FROM_ROWS && scope_is_machine(&collection->scope);
    if (collection->notes.by_topic[NOTE_HIDDEN] && !scope_is_machine(&collection->scope))
        measure->partial_total = true;
}

static void plan_device(struct collection *collection, struct measure *measure)
{
    int status = probe(collection, measure);
    if (status < 0) {
        collection_refuse(collection, measure, status, ACCESS_CPU_WIDE);
        return;
    }
    measure->total_from = FROM_CPUS;
    measure->partial_total =
        !scope_is_machine(&collection->scope) || target_names_cpus(collection->scope.target);
    measure_set_why(measure, measure->partial_total
                                 ? "it counts a whole device, not only the target's use of it"
                                 : "it counts a device, which cannot tell tasks apart");
}

static void plan_for_cpu_source(struct collection *collection, struct measure *measure)
{
    int status = probe(collection, measure);
    if (status < 0)
        collection_refuse(collection, measure, status, ACCESS_CPU_WIDE);
    else
        measure->rows_from = measure->total_from = FROM_GROUP;
}

static void explain_user_only(const struct collection *collection, struct measure *measure)
{
    struct error error;
    collection_explain(collection, -EACCES, ACCESS_KERNEL, &error);
    error_prefix(&error, "counted in user mode only");
    measure_set_why(measure, error.message);
    if (!(measure->rows_from & FROM_PROC))
        measure->state = QUALITY_USER_ONLY;
}

/* Two sets of hardware counters on one thread would multiplex, so these get only one. */
static void plan_threads_total(const struct collection *collection, struct measure *measure)
{
    bool hardware = measure->event.kind == EVENT_HARDWARE;
    if (collection->unfollowed_threads && measure->event.role != ROLE_NONE) {
        plan_from_proc(collection, measure);
    } else if (collection->unfollowed_threads) {
        measure->total_from = FROM_ROWS;
        measure->partial_total = true;
        measure_set_why(measure, "counted only for the tasks that perf is attached to");
    } else {
        measure->total_from = hardware ? FROM_ROWS : FROM_THREADS;
    }
}

static void plan_for_task_source(struct collection *collection, struct measure *measure)
{
    const struct event *event = &measure->event;
    int status = probe(collection, measure);
    if (perf_is_denial(status) && !event->privilege_typed && !event->needs_kernel) {
        measure->user_only = true;
        int narrowed = probe(collection, measure);
        /* A PMU that cannot leave the kernel out says EINVAL, but permission is the cause. */
        status = narrowed == -EINVAL ? status : narrowed;
    }
    if (status == 0) {
        measure->rows_from = FROM_THREADS;
        plan_threads_total(collection, measure);
        if (measure->user_only && event->kind != EVENT_CLOCK) /* a clock ignores the limit */
            explain_user_only(collection, measure);
    } else if (event->role != ROLE_NONE) {
        plan_from_proc(collection, measure);
    } else {
        collection_refuse(collection, measure, status, ACCESS_KERNEL);
    }
}

static void plan_clock_alias(struct measure *measure)
{
    if (measure->event.role == ROLE_CPU_TIME)
        return;
    measure->state = QUALITY_ESTIMATED;
    measure_set_why(measure, "a clock cannot tell user from kernel time: this is all CPU time");
}

void plan_measures(struct collection *collection, const char *no_perf, enum quality no_perf_state)
{
    MEASURES_FOREACH (slot, &collection->measures) {
        struct measure *measure = &collection->measures.slots[slot];
        const struct event *event = &measure->event;
        if (!measure->fresh)
            continue;
        if (event->unavailable)
            measure_refuse(measure, event->denied ? QUALITY_DENIED : QUALITY_UNSUPPORTED,
                           event->unavailable);
        else if (measures_values_slot(&collection->measures, slot) != slot)
            plan_clock_alias(measure);
        else if (collection->kind == SOURCE_PROC && event->role != ROLE_NONE)
            plan_from_proc(collection, measure);
        else if (collection->kind == SOURCE_PROC)
            measure_refuse(measure, no_perf_state, no_perf);
        else if (event->kind == EVENT_DEVICE)
            plan_device(collection, measure);
        else if (collection->kind == SOURCE_TASK)
            plan_for_task_source(collection, measure);
        else if (slot == SLOT_CPU)
            measure->rows_from = measure->total_from = FROM_GROUP;
        else
            plan_for_cpu_source(collection, measure);
    }
}

/* One line, for the events that share the first reason. */
static void note_events(struct collection *collection, enum note_topic topic,
                        bool (*is_affected)(enum quality state), const char *verdict)
{
    struct strbuf names = {0};
    const char *why = NULL;
    MEASURES_FOREACH (slot, &collection->measures) {
        const struct measure *measure = &collection->measures.slots[slot];
        if (!is_affected(measure->state) || (why && strcmp(why, measure->why) != 0))
            continue;
        if (names.length < 60)
            strbuf_printf(&names, "%s%s", why ? ", " : "", measure->event.name);
        else if (names.bytes[names.length - 1] != '.')
            strbuf_puts(&names, ", ...");
        why = measure->why;
    }
    if (why)
        notes_set(&collection->notes, topic, "%s%s: %s", names.bytes, verdict, why);
    strbuf_free(&names);
}

static bool is_uncounted(enum quality state)
{
    return !quality_has_value(state);
}

static bool is_user_only(enum quality state)
{
    return state == QUALITY_USER_ONLY;
}

void plan_finish(struct collection *collection)
{
    MEASURES_FOREACH (slot, &collection->measures) {
        perf_close(&collection->port, &collection->measures.slots[slot].probe_fd);
        collection->measures.slots[slot].fresh = false;
    }
    notes_clear(&collection->notes, NOTE_USER_ONLY);
    notes_clear(&collection->notes, NOTE_EVENTS);
    note_events(collection, NOTE_USER_ONLY, is_user_only, "");
    /* Under the proc source, its own note has already said why. */
    if (collection->kind != SOURCE_PROC || !collection->notes.by_topic[NOTE_SOURCE])
        note_events(collection, NOTE_EVENTS, is_uncounted, " not counted");
    measures_describe(&collection->measures);
}
