#include "collect/rig.h"

#include <errno.h>

#include "collect/plan.h"
#include "collect/route.h"
#include "collect/sources.h"

enum {
    FORK_RING_PAGES = 16,
    SWITCH_RING_PAGES = 128,
    MOST_CPUS_WITH_FULL_RINGS = 32,
};

/* A large process can still be on CPU this long after its exit is reported. */
#define ENDED_TASK_GRACE_NS (500 * NS_PER_MS)
#define VERIFY_AT_MOST_EVERY_NS (5 * NS_PER_S)

bool rig_init(struct rig *rig, const struct collector_config *config, int epoll_fd,
              struct error *error)
{
    struct collection *collection = &rig->collection;
    sampler_init(&rig->sampler, collection, config->symbols);
    collection->stream.epoll_fd = epoll_fd;
    collection->stream.handle = route_record;
    collection->stream.context = rig;
    return collection_init(collection, config, error);
}

/* So that a process that ends before its first record is read still has a name. */
static void enter_all_processes(struct collection *collection)
{
    pid_list pids = {0};
    procfs_list_processes(&collection->procfs, &pids);
    VEC_FOREACH (pid, &pids)
        registry_get(&collection->registry, *pid, *pid, collection_now_ns(collection));
    vec_free(&pids);
}

static bool open_sources(struct rig *rig, struct error *error)
{
    struct collection *collection = &rig->collection;
    if (collection->kind == SOURCE_CPU) {
        int status = 0;
        struct source *source = source_cpu_open(collection, &status);
        if (!source)
            return collection_explain(collection, status, ACCESS_CPU_WIDE, error);
        vec_push(&rig->sources, source);
        if (!scope_is_named(&collection->scope))
            enter_all_processes(collection);
    }
    if (collection->kind != SOURCE_PROC)
        vec_push(&rig->sources, source_cpu_wide_open(collection));
    if (collection->kind == SOURCE_TASK)
        vec_push(&rig->sources, source_task_open(collection));
    if (collection->kind != SOURCE_CPU)
        vec_push(&rig->sources, source_proc_open(collection));
    if (scope_is_machine(&collection->scope))
        vec_push(&rig->sources, source_machine_open(collection));
    return true;
}

bool rig_open(struct rig *rig, const struct collector_config *config, enum source_kind kind,
              struct error *error)
{
    struct collection *collection = &rig->collection;
    const struct sampling *sampling = config->sampling;
    collection->kind = kind;
    collection->spare_counter = sampling && !sampling->off_cpu &&
                                (!sampling->event || sampling->event->kind == EVENT_HARDWARE);
    bool many_cpus = cpulist_count(&collection->topology.online) > MOST_CPUS_WITH_FULL_RINGS;
    collection->stream.cpu_wide = kind == SOURCE_CPU;
    collection->stream.channels[CHANNEL_TASKS].prompt = kind == SOURCE_TASK;
    collection->stream.channels[CHANNEL_TASKS].pages =
        kind == SOURCE_TASK ? FORK_RING_PAGES : SWITCH_RING_PAGES >> many_cpus;
    if (kind != SOURCE_PROC &&
        !follower_open(&rig->follower, collection, config->events->count, sampling != NULL, error))
        return false;
    if (!open_sources(rig, error))
        return false;
    rig_change_events(rig, config->events);
    measures_show(&collection->measures, config->events);
    return true;
}

void rig_close(struct rig *rig)
{
    sampler_free(&rig->sampler);
    RIG_CALL(rig, close);
    vec_free(&rig->sources);
    follower_close(&rig->follower);
    collection_free(&rig->collection);
}

void rig_change_events(struct rig *rig, const event_list *events)
{
    struct collection *collection = &rig->collection;
    struct measures *measures = &collection->measures;
    if (!measures->slots[SLOT_CPU].fresh) {
        /* Dropped first, to free their counters and before their slots are used again. */
        measures_keep_only(measures, events);
        measures_show(measures, events);
        RIG_CALL(rig, update);
    }
    measures_add(measures, events);
    if (collection->open) {
        ledger_widen(collection->open, measures->width);
        MEASURES_FOREACH (slot, measures)
            if (measures->slots[slot].fresh)
                ledger_clear_tasks(collection->open, slot);
    }
    plan_measures(collection, rig->no_perf.message, rig->no_perf_state);
    RIG_CALL(rig, update);
    plan_finish(collection);
}

bool rig_prepare_sampler(struct rig *rig, const struct sampling *sampling, struct error *error)
{
    if (rig->collection.kind == SOURCE_PROC)
        return error_fail(error, "no profile: %s", rig->no_perf.message);
    int status =
        follower_tracks_mappings(&rig->follower) ? 0 : follower_reopen(&rig->follower, true);
    if (status < 0)
        return collection_explain(&rig->collection, status, ACCESS_OWN_TASKS, error);
    return sampler_prepare(&rig->sampler, sampling, error);
}

static void catch_up(struct rig *rig)
{
    if (!rig->follower.changed)
        return;
    RIG_CALL(rig, on_followed_change);
    follower_prune(&rig->follower);
}

void rig_drain(struct rig *rig)
{
    stream_drain(&rig->collection.stream);
    catch_up(rig);
}

static bool adopt(struct rig *rig, struct task *task)
{
    bool adopted = follower_adopt(&rig->follower, task);
    if (adopted)
        sampler_add_root(&rig->sampler, task);
    return adopted;
}

/* `closing` is NULL while counting is stopped. */
static void recover_detached(struct rig *rig, struct ledger *closing)
{
    task_list survivors = {0};
    follower_find_survivors(&rig->follower, &survivors);
    VEC_FOREACH (task, &survivors)
        if (!adopt(rig, *task) && !rig->collection.unfollowed_threads)
            follower_note_detached(&rig->follower, *task);
    const struct measures *measures = &rig->collection.measures;
    if ((follower_has_detached(&rig->follower) || survivors.count) && closing) {
        closing->missed_by |= FROM_THREADS;
        MEASURES_FOREACH (slot, measures)
            if (measures->slots[slot].total_from == FROM_THREADS)
                ledger_add(&closing->total[slot], CELL_GAP);
    }
    VEC_FOREACH (task, &survivors) {
        if (rig->collection.unfollowed_threads || !(*task)->followed)
            (*task)->counted_ns = 0;
    }
    task_list_free(&survivors);
}

/* CPU-wide events die with their CPU, and a new CPU has no events at all. */
static void reopen_taps(struct rig *rig)
{
    rig->taps_stale = follower_reopen(&rig->follower, follower_tracks_mappings(&rig->follower)) < 0;
    rig->records_lost = true;
    if (follower_tracks_mappings(&rig->follower))
        symbols_note_loss(rig->sampler.symbols);
    if (!rig->sampler.current)
        return;
    struct sampling sampling = rig->sampler.current->sampling;
    struct error error;
    if (!sampler_prepare(&rig->sampler, &sampling, &error)) {
        rig->taps_stale = true;
        notes_set(&rig->collection.notes, NOTE_PROFILE,
                  "the profile misses a CPU that came online: %s", error.message);
        return;
    }
    notes_clear(&rig->collection.notes, NOTE_PROFILE);
    sampler_switch(&rig->sampler, collection_now_ns(&rig->collection));
    rig_drain(rig);
    sampler_retire(&rig->sampler);
}

/* A group that is opened again may find fewer hardware counters free, and evict some events. */
static void open_evicted(struct rig *rig, struct ledger *closing)
{
    MEASURES_FOREACH (slot, &rig->collection.measures)
        if (rig->collection.measures.slots[slot].fresh)
            ledger_add(&closing->total[slot], CELL_GAP);
    RIG_CALL(rig, update);
    plan_finish(&rig->collection);
}

/* Until /proc has been consulted, the target may have tasks that we know nothing of. */
static void recover_from_loss(struct rig *rig, struct ledger *closing)
{
    struct collection *collection = &rig->collection;
    closing->missed_by |= FROM_THREADS | FROM_PROC;
    MEASURES_FOREACH (slot, &collection->measures)
        if (scope_is_named(&collection->scope) &&
            (collection->measures.slots[slot].total_from & (FROM_GROUP | FROM_PROC)))
            ledger_add(&closing->total[slot], CELL_DOUBT);
    uint64_t now_ns = collection_now_ns(collection);
    if (now_ns - rig->verified_ns < VERIFY_AT_MOST_EVERY_NS)
        return;
    registry_verify(&collection->registry, now_ns);
    scope_find_children(&collection->scope, now_ns);
    if (collection->kind == SOURCE_TASK)
        follower_recover(&rig->follower);
    rig->records_lost = false;
    rig->verified_ns = now_ns;
}

void rig_maintain(struct rig *rig, struct ledger *closing)
{
    struct collection *collection = &rig->collection;
    bool cpus_changed = collection_refresh_cpus(collection);
    RIG_CALL(rig, after_read, closing);
    if (collection->kind == SOURCE_PROC)
        return;
    if (closing->remarks & REMARK_CPU_REOPENED)
        open_evicted(rig, closing);
    if (cpus_changed || rig->taps_stale || (closing->remarks & REMARK_CPU_REOPENED))
        reopen_taps(rig);
    /* A loss is reported with the next record, which a quiet target may never write. */
    if (collection->kind == SOURCE_TASK && collection->stream.channels[CHANNEL_TASKS].overflowed) {
        collection->stream.channels[CHANNEL_TASKS].overflowed = false;
        rig->records_lost = true;
        ledger_add(&closing->spawns, CELL_DOUBT);
    }
    if (rig->records_lost)
        recover_from_loss(rig, closing);
    recover_detached(rig, closing);
    catch_up(rig);
}

static void forget_ended(struct rig *rig, uint64_t now_ns)
{
    pid_list forgotten = {0};
    registry_sweep(&rig->collection.registry, u64_excess(now_ns, ENDED_TASK_GRACE_NS), &forgotten);
    VEC_FOREACH (pid, &forgotten)
        if (follower_tracks_mappings(&rig->follower))
            symbols_forget_process(rig->sampler.symbols, *pid);
    vec_free(&forgotten);
}

void rig_tidy(struct rig *rig, const struct ledger *sealed)
{
    struct collection *collection = &rig->collection;
    if (collection->kind == SOURCE_TASK && collection->unfollowed_threads) {
        rig_drain(rig); /* one that has inherited our events must not get them again */
        VEC_FOREACH (task, &sealed->tasks)
            adopt(rig, *task);
        catch_up(rig);
        tap_collect_garbage(&rig->follower.tracker);
    }
    forget_ended(rig, sealed->end_ns);
}

void rig_tidy_stopped(struct rig *rig)
{
    if (rig->collection.kind == SOURCE_PROC)
        return;
    recover_detached(rig, NULL);
    catch_up(rig);
    forget_ended(rig, collection_now_ns(&rig->collection));
}

void rig_note_rings(struct rig *rig)
{
    struct collection *collection = &rig->collection;
    for (size_t channel = 0; channel < CHANNEL_COUNT; channel++) {
        struct error error;
        if (!collection->stream.channels[channel].shrunk)
            continue;
        collection_explain(collection, -ENOBUFS, ACCESS_OWN_TASKS, &error);
        notes_set(&collection->notes, NOTE_RINGS, "rings were cut to %zu pages: %s",
                  collection->stream.channels[channel].pages, error.message);
    }
}
