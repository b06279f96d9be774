/*
 * The proc source. It asks each process's CPU clock, and reads the files only of those that have
 * run. A target's total is that of its processes, whose figures outlast their threads, and of the
 * children that they reaped before we saw them.
 */
#include "base/mem.h"
#include "collect/proc_threads.h"
#include "collect/sources.h"

struct polled_process {
    struct task *leader;
    uint64_t clock_ns;
    bool listed;
    bool newborn;   /* since the last scan */
    bool baselined; /* it was in the target when it was last read */
    bool ending;
    struct usage own, reaped; /* baselines */
    struct usage newly_reaped;
    struct usage counted_children; /* the part of what it will reap that is already in totals */
    bool reaps_strangers;          /* a child from outside the target has just gone */
    struct proc_threads threads;
};

struct proc_source {
    struct source base;
    struct map processes; /* by pid */
    pid_list pids;
    bool listed_once; /* so a process not met before is new */
    bool failed;      /* the last scan could not read some of what is there */
    bool scanned;     /* since counting started, so there are baselines */
};

static void free_process(struct polled_process *process)
{
    proc_threads_free(&process->threads);
    task_release(process->leader);
    free(process);
}

static bool is_candidate(const struct collection *collection, const struct polled_process *process)
{
    if (!scope_is_named(&collection->scope) || process->leader->process->chosen)
        return true;
    VEC_FOREACH (member, &collection->scope.members)
        if ((*member)->process == process->leader->process)
            return true;
    return false;
}

static void add_process(struct proc_source *source, pid_t pid, struct ledger *ledger)
{
    struct collection *collection = source->base.collection;
    struct registry *registry = &collection->registry;
    uint64_t now_ns = collection_now_ns(collection);
    struct task *leader = registry_find(registry, pid);
    struct proc_stat stat;
    if (!leader || !leader->followed || !task_is_leader(leader)) {
        if (!procfs_read_stat(&collection->procfs, pid, pid, &stat)) {
            if (!perf_is_denial(collection->procfs.status)) /* hidepid denies others' for good */
                proc_threads_note_failure(collection, ledger);
            return;
        }
        leader = registry_observe(registry, pid, pid, &stat, now_ns);
    }
    struct polled_process *process = mem_zeroed(1, sizeof *process);
    *process = (struct polled_process){
        .leader = task_retain(leader), .listed = true, .newborn = source->listed_once};
    map_insert(&source->processes, (uint64_t)pid, NULL)->pointer = process;
}

static void list_processes(struct proc_source *source, struct ledger *ledger)
{
    struct collection *collection = source->base.collection;
    source->pids.count = 0;
    if (collection_sees_births(collection)) {
        MAP_FOREACH (entry, &source->processes)
            vec_push(&source->pids, (pid_t)entry->key);
        VEC_FOREACH (member, &collection->scope.members)
            vec_push(&source->pids, (*member)->process->pid);
    } else if (!procfs_list_processes(&collection->procfs, &source->pids)) {
        proc_threads_note_failure(collection, ledger);
    }
    VEC_FOREACH (pid, &source->pids) {
        struct polled_process *process = map_pointer(&source->processes, (uint64_t)*pid);
        if (process)
            process->listed = true;
        else
            add_process(source, *pid, ledger);
    }
}

/* Pids wrap, so a child can be listed before its parent. */
static void follow_new_children(struct proc_source *source)
{
    struct collection *collection = source->base.collection;
    for (size_t known = SIZE_MAX; known != collection->scope.members.count;) {
        known = collection->scope.members.count;
        MAP_FOREACH (entry, &source->processes) {
            const struct polled_process *process = entry->pointer;
            const struct task *parent =
                process->newborn
                    ? registry_find(&collection->registry, process->leader->process->ppid)
                    : NULL;
            if (parent)
                scope_note_birth(&collection->scope, parent, process->leader);
        }
    }
}

static bool sums_processes(const struct collection *collection)
{
    return !scope_is_machine(&collection->scope);
}

static void add_gap_to_total(const struct collection *collection, struct ledger *ledger)
{
    struct usage unknown = usage_unknown();
    usage_add_to_total(&unknown, &collection->measures, ledger);
}

/* A process that has run may have changed its user or cgroup, at a moment that nobody knows. */
static void check_membership(const struct proc_source *source, struct polled_process *process,
                             struct ledger *ledger)
{
    struct collection *collection = source->base.collection;
    bool was_member = process->baselined;
    process->baselined =
        scope_is_named(&collection->scope) ||
        scope_contains_now(&collection->scope, process->leader, collection_now_ns(collection));
    if (process->baselined == was_member || !source->scanned || process->newborn ||
        !sums_processes(collection) || scope_is_named(&collection->scope))
        return;
    add_gap_to_total(collection, ledger);
    ledger->missed_by |= FROM_PROC;
}

static void poll_process(struct proc_source *source, struct polled_process *process,
                         struct ledger *ledger)
{
    struct collection *collection = source->base.collection;
    struct task *leader = process->leader;
    uint64_t clock_ns;
    struct proc_stat stat;
    process->listed = procfs_read_process_cpu(&collection->procfs, leader->tid, &clock_ns);
    if (!process->listed || (source->scanned && !process->newborn && clock_ns == process->clock_ns))
        return;
    process->listed = procfs_read_stat(&collection->procfs, leader->tid, 0, &stat) &&
                      (!leader->start_ticks || leader->start_ticks == stat.start_ticks);
    if (!process->listed) {
        proc_threads_note_failure(collection, ledger);
        return;
    }
    bool measured = source->scanned && (process->baselined || process->newborn);
    process->clock_ns = clock_ns;
    process->ending = stat.ending && stat.thread_count <= 1;
    check_membership(source, process, ledger);
    if (!process->baselined)
        return;

    struct usage own = usage_of_stat(&stat.own);
    own.of[USAGE_CPU_NS] = (struct cell){clock_ns, QUALITY_EXACT};
    struct usage reaped = usage_of_stat(&stat.reaped);
    struct usage added = usage_advance(&process->own, &own);
    struct usage newly_reaped = usage_advance(&process->reaped, &reaped);
    if (measured && sums_processes(collection)) {
        usage_add_to_total(&added, &collection->measures, ledger);
        process->newly_reaped = newly_reaped;
        ledger->spawns.value += process->newborn && !collection_sees_births(collection);
    }
    proc_threads_poll(&process->threads, collection, leader->tid, clock_ns, measured, ledger);
}

static void note_departure(struct proc_source *source, const struct polled_process *gone,
                           struct ledger *ledger)
{
    struct collection *collection = source->base.collection;
    struct polled_process *parent =
        map_pointer(&source->processes, (uint64_t)gone->leader->process->ppid);
    if (parent && !gone->baselined)
        parent->reaps_strangers = true;
    for (size_t kind = 0; parent && gone->baselined && kind < USAGE_KIND_COUNT; kind++)
        parent->counted_children.of[kind].value +=
            gone->own.of[kind].value + gone->reaped.of[kind].value;
    if (gone->baselined && !gone->ending && sums_processes(collection))
        add_gap_to_total(collection, ledger);
}

/* What a parent has reaped beyond what we saw of its children was done unseen. */
static void add_unseen_children(const struct collection *collection, struct polled_process *parent,
                                struct ledger *ledger)
{
    struct usage unseen = parent->newly_reaped;
    for (size_t kind = 0; kind < USAGE_KIND_COUNT; kind++) {
        uint64_t *counted = &parent->counted_children.of[kind].value;
        uint64_t overlap = parent->reaps_strangers ? unseen.of[kind].value
                                                   : u64_min(unseen.of[kind].value, *counted);
        *counted = u64_excess(*counted, overlap);
        unseen.of[kind].value -= overlap;
    }
    bool followed =
        collection->scope.target->follow_children || !scope_is_named(&collection->scope);
    /* What was put down to a stranger may have been a child's of ours. */
    bool in_doubt = parent->reaps_strangers && !usage_is_zero(&parent->newly_reaped);
    if (followed && (in_doubt || !usage_is_zero(&unseen))) {
        usage_limit_quality(&unseen, QUALITY_ESTIMATED);
        usage_add_to_total(&unseen, &collection->measures, ledger);
        ledger->missed_by |= FROM_PROC;
        if (!collection_sees_births(collection))
            ledger_add(&ledger->spawns, CELL_GAP);
    }
    parent->newly_reaped = (struct usage){0};
    parent->reaps_strangers = false;
}

/* A child from outside the target may have been reaped between the listing and its parent's read.
 */
static void recheck_strangers(struct proc_source *source)
{
    MAP_FOREACH (entry, &source->processes) {
        struct polled_process *process = entry->pointer;
        if (!process->listed || process->baselined)
            continue;
        const struct polled_process *parent =
            map_pointer(&source->processes, (uint64_t)process->leader->process->ppid);
        uint64_t clock_ns;
        if (parent && !usage_is_zero(&parent->newly_reaped))
            process->listed = procfs_read_process_cpu(&source->base.collection->procfs,
                                                      process->leader->tid, &clock_ns);
    }
}

static void remove_departed(struct proc_source *source, struct ledger *ledger)
{
    struct collection *collection = source->base.collection;
    source->pids.count = 0;
    MAP_FOREACH (entry, &source->processes)
        if (!((struct polled_process *)entry->pointer)->listed)
            vec_push(&source->pids, (pid_t)entry->key);
    VEC_FOREACH (pid, &source->pids) {
        struct polled_process *gone = map_pointer(&source->processes, (uint64_t)*pid);
        note_departure(source, gone, ledger);
        proc_threads_end(&gone->threads, collection, ledger);
        if (!gone->leader->followed)
            registry_end(&collection->registry, gone->leader, collection_now_ns(collection));
        map_remove(&source->processes, (uint64_t)*pid);
        free_process(gone);
    }
}

/* What a scan could not read looks newborn to the next one, which therefore only takes baselines.
 */
static void end_scan(struct proc_source *source, struct ledger *ledger)
{
    bool had_failed = source->failed;
    source->failed = ledger->remarks & REMARK_PROC_UNREADABLE;
    source->scanned = !source->failed;
    if (!had_failed && !source->failed)
        return;
    struct usage unknown = usage_unknown();
    ledger->remarks |= REMARK_PROC_UNREADABLE;
    ledger->missed_by |= FROM_PROC;
    if (sums_processes(source->base.collection))
        usage_add_to_total(&unknown, &source->base.collection->measures, ledger);
}

static void scan(struct source *base, struct ledger *ledger)
{
    struct proc_source *source = (struct proc_source *)base;
    struct collection *collection = base->collection;
    if (!measures_need(&collection->measures, FROM_PROC)) {
        source->scanned = false;
        return;
    }
    list_processes(source, ledger);
    if (scope_is_named(&collection->scope))
        follow_new_children(source);
    MAP_FOREACH (entry, &source->processes) {
        struct polled_process *process = entry->pointer;
        if (process->listed && is_candidate(collection, process))
            poll_process(source, process, ledger);
    }
    recheck_strangers(source);
    remove_departed(source, ledger);
    MAP_FOREACH (entry, &source->processes) {
        struct polled_process *process = entry->pointer;
        add_unseen_children(collection, process, ledger);
        process->listed = process->newborn = false;
    }
    if (ledger->spawns.value && !collection_sees_births(collection))
        ledger_add(&ledger->spawns, CELL_DOUBT);
    end_scan(source, ledger);
}

/* Reading every thread is slow, so it is done before measured time starts. */
static void take_baselines(struct source *base)
{
    struct proc_source *source = (struct proc_source *)base;
    if (!base->collection->running)
        return;
    struct ledger *unused = ledger_create(0, SLOT_LIMIT);
    source->scanned = false;
    scan(base, unused);
    ledger_destroy(unused);
}

static void close_source(struct source *base)
{
    struct proc_source *source = (struct proc_source *)base;
    MAP_FOREACH (entry, &source->processes)
        free_process(entry->pointer);
    map_free(&source->processes);
    vec_free(&source->pids);
    free(source);
}

struct source *source_proc_open(struct collection *collection)
{
    static const struct source_ops ops = {
        .close = close_source,
        .set_running = take_baselines,
        .read = scan,
    };
    struct proc_source *source = mem_zeroed(1, sizeof *source);
    source->base = (struct source){&ops, collection};
    /* Children that are born from now on are followed, also during a delay. */
    if (scope_is_named(&collection->scope) && !collection_sees_births(collection))
        list_processes(source, &(struct ledger){0});
    MAP_FOREACH (entry, &source->processes)
        ((struct polled_process *)entry->pointer)->listed = false;
    source->listed_once = true;
    return &source->base;
}
