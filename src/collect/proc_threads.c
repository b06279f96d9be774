#include "collect/proc_threads.h"

/* A running thread's CPU time lags by up to a tick, which is over 1% of anything shorter. */
#define SHORTEST_EXACT_INTERVAL_NS (400 * NS_PER_MS)

static int compare_tids(const void *a, const void *b)
{
    pid_t first = ((const struct polled_thread *)a)->task->tid;
    pid_t second = ((const struct polled_thread *)b)->task->tid;
    return (first > second) - (first < second);
}

static struct polled_thread *find(const struct proc_threads *known, size_t sorted_count, pid_t tid)
{
    struct task wanted = {.tid = tid};
    return sorted_count ? bsearch(&(struct polled_thread){.task = &wanted}, known->threads.items,
                                  sorted_count, sizeof *known->threads.items, compare_tids)
                        : NULL;
}

void proc_threads_note_failure(const struct collection *collection, struct ledger *ledger)
{
    if (procfs_was_unreadable(&collection->procfs))
        ledger->remarks |= REMARK_PROC_UNREADABLE;
}

static void read_scheduling(struct procfs *procfs, pid_t pid, pid_t tid, struct usage *usage)
{
    struct proc_sched sched;
    struct proc_status status;
    if (procfs_read_sched(procfs, pid, tid, &sched)) {
        usage->of[USAGE_SWITCHES] = (struct cell){sched.switches, QUALITY_EXACT};
        usage->of[USAGE_MIGRATIONS] = (struct cell){sched.migrations, QUALITY_EXACT};
    } else if (procfs_read_status(procfs, tid, &status)) { /* not every kernel has `sched` */
        usage->of[USAGE_SWITCHES] = (struct cell){status.switches, QUALITY_EXACT};
    }
}

static void forget(struct collection *collection, struct polled_thread *thread,
                   struct ledger *ledger)
{
    uint64_t now_ns = collection_now_ns(collection);
    if (!thread->task->polled_to_end && scope_contains(&collection->scope, thread->task, now_ns))
        ledger->missed_by |= FROM_PROC;
    if (thread->has_worked && !thread->task->polled_to_end && !thread->task->followed) {
        struct usage unknown = usage_unknown(); /* a last row, to say that it has ended unread */
        usage_add_to_task(&unknown, &collection->measures, ledger, thread->task);
    }
    if (!thread->task->followed)
        registry_end(&collection->registry, thread->task, now_ns);
    task_release(thread->task);
}

static bool charge(struct collection *collection, struct task *task, const struct proc_stat *stat,
                   struct usage *added, struct ledger *ledger)
{
    uint64_t now_ns = collection_now_ns(collection);
    if (usage_is_zero(added) || !scope_contains(&collection->scope, task, now_ns))
        return false;
    if (target_names_cpus(collection->scope.target)) {
        if (!cpulist_has(&collection->counted_cpus, stat->last_cpu))
            return false;
        usage_limit_quality(added, QUALITY_ESTIMATED); /* /proc knows only where it ran last */
    }
    if (stat->running && now_ns - ledger->start_ns < SHORTEST_EXACT_INTERVAL_NS)
        ledger_add(&added->of[USAGE_CPU_NS], CELL_DOUBT);
    usage_add_to_task(added, &collection->measures, ledger, task);
    return true;
}

/* Where records end a followed task, /proc must not: they are still to be handled. */
static struct task *task_of(struct collection *collection, pid_t pid, pid_t tid,
                            const struct proc_stat *stat)
{
    struct task *task = registry_find(&collection->registry, tid);
    if (task && task->followed && task->process->pid == pid)
        return task;
    return registry_observe(&collection->registry, pid, tid, stat, collection_now_ns(collection));
}

/*
 * A thread that execs takes the leader's id and brings its own counts along. That shows where the
 * leader's CPU time falls, or grows by more than the whole process's.
 */
static void follow_exec(const struct proc_threads *known, struct polled_thread *leader,
                        struct procfs *procfs, const struct usage *now)
{
    struct cell before = leader->baseline.of[USAGE_CPU_NS], after = now->of[USAGE_CPU_NS];
    uint64_t clock_ns;
    if (known->threads.count < 2 || before.quality != QUALITY_EXACT ||
        after.quality != QUALITY_EXACT ||
        !procfs_read_process_cpu(procfs, leader->task->tid, &clock_ns) ||
        (after.value >= before.value && after.value - before.value <= clock_ns - known->clock_ns))
        return;
    const struct usage *likeliest = NULL;
    VEC_FOREACH (thread, &known->threads) {
        uint64_t cpu_ns = thread->baseline.of[USAGE_CPU_NS].value;
        if (thread != leader && !thread->listed && cpu_ns <= after.value &&
            (!likeliest || cpu_ns > likeliest->of[USAGE_CPU_NS].value))
            likeliest = &thread->baseline;
    }
    leader->baseline = likeliest ? *likeliest : *now;
    usage_limit_quality(&leader->baseline, QUALITY_ESTIMATED);
}

static void poll_thread(struct proc_threads *known, struct polled_thread *thread,
                        struct collection *collection, pid_t pid, pid_t tid, bool measured,
                        struct ledger *ledger)
{
    struct procfs *procfs = &collection->procfs;
    uint64_t cpu_ns = 0;
    bool has_clock = procfs_read_thread_cpu(procfs, pid, tid, &cpu_ns);
    if (thread && has_clock && cpu_ns && cpu_ns == thread->baseline.of[USAGE_CPU_NS].value) {
        thread->listed = true;
        return;
    }
    struct proc_stat stat;
    if (!procfs_read_stat(procfs, pid, tid, &stat)) {
        proc_threads_note_failure(collection, ledger);
        return;
    }
    struct usage now = usage_of_stat(&stat.own);
    if (has_clock && cpu_ns >= now.of[USAGE_CPU_NS].value / 2) /* some kernels print zeroes */
        now.of[USAGE_CPU_NS] = (struct cell){cpu_ns, QUALITY_EXACT};
    read_scheduling(procfs, pid, tid, &now);

    struct task *task = task_of(collection, pid, tid, &stat);
    if (!thread || thread->task != task)
        thread = vec_push(&known->threads, (struct polled_thread){.task = task_retain(task)});
    else if (tid == pid)
        follow_exec(known, thread, procfs, &now);
    thread->listed = true;
    task->polled_to_end = stat.ending;
    struct usage added = usage_advance(&thread->baseline, &now);
    if (measured)
        thread->has_worked |= charge(collection, task, &stat, &added, ledger);
}

static void forget_unlisted(struct proc_threads *known, struct collection *collection,
                            struct ledger *ledger)
{
    size_t kept = 0;
    VEC_FOREACH (thread, &known->threads) {
        if (thread->listed) {
            thread->listed = false;
            known->threads.items[kept++] = *thread;
        } else {
            forget(collection, thread, ledger);
        }
    }
    known->threads.count = kept;
}

/* The process's clock includes threads that came and went between two polls. */
static bool has_lost_threads(struct proc_threads *known, struct procfs *procfs, pid_t pid)
{
    uint64_t listed_ns = 0, clock_ns = known->clock_ns;
    VEC_FOREACH (thread, &known->threads) {
        if (thread->baseline.of[USAGE_CPU_NS].quality != QUALITY_EXACT)
            return false;
        listed_ns += thread->baseline.of[USAGE_CPU_NS].value;
    }
    bool lost = u64_excess(known->clock_ns, listed_ns) > known->ended_at_most_ns;
    procfs_read_process_cpu(procfs, pid, &clock_ns);
    known->ended_at_most_ns = u64_excess(clock_ns, listed_ns);
    return lost;
}

void proc_threads_poll(struct proc_threads *known, struct collection *collection, pid_t pid,
                       uint64_t clock_ns, bool measured, struct ledger *ledger)
{
    pid_list tids = {0};
    if (!procfs_list_threads(&collection->procfs, pid, &tids))
        proc_threads_note_failure(collection, ledger);
    size_t sorted_count = known->threads.count;
    VEC_FOREACH (tid, &tids)
        if (*tid != pid)
            poll_thread(known, find(known, sorted_count, *tid), collection, pid, *tid, measured,
                        ledger);
    /* The leader comes last, when it is known which of the others have gone. */
    poll_thread(known, find(known, sorted_count, pid), collection, pid, pid, measured, ledger);
    known->clock_ns = clock_ns;
    bool grew = known->threads.count > sorted_count;
    forget_unlisted(known, collection, ledger);
    if (grew)
        vec_sort(&known->threads, compare_tids);
    vec_free(&tids);
    bool sums_threads =
        !scope_is_machine(&collection->scope) && !collection->scope.target->tids.count;
    if (sums_threads && has_lost_threads(known, &collection->procfs, pid) && measured)
        ledger->missed_by |= FROM_PROC;
}

void proc_threads_end(struct proc_threads *known, struct collection *collection,
                      struct ledger *ledger)
{
    forget_unlisted(known, collection, ledger);
    vec_free(&known->threads);
}

void proc_threads_free(struct proc_threads *known)
{
    VEC_FOREACH (thread, &known->threads)
        task_release(thread->task);
    vec_free(&known->threads);
}
