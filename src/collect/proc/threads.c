#include "collect/proc/threads.h"

#include <unistd.h>

#include "collect/proc/runq.h"
#include "collect/proc/tickless.h"

/* A running thread's CPU time lags by up to a tick, which is over 1% of anything shorter. */
#define SHORTEST_EXACT_INTERVAL_NS (100 * SCHEDULER_TICK_NS)
/* In a crowd, a thread under one part in this many of a CPU is light. */
#define LIGHT_SHARE 1000
#define LIGHT_LABEL_AGE_NS (10 * NS_PER_S)

static int compare_tids(const void *a, const void *b)
{
    return ORDER(((const struct polled_thread *)a)->task->tid,
                 ((const struct polled_thread *)b)->task->tid);
}

static struct polled_thread *find(const struct proc_threads *known, size_t sorted_count, pid_t tid)
{
    struct task wanted = {.tid = tid};
    return sorted_count ? bsearch(&(struct polled_thread){.task = &wanted}, known->threads.items,
                                  sorted_count, sizeof *known->threads.items, compare_tids)
                        : NULL;
}

const struct polled_thread *proc_threads_find(const struct proc_threads *known,
                                              const struct task *task)
{
    const struct polled_thread *thread = find(known, known->threads.count, task->tid);
    return thread && thread->task == task ? thread : NULL;
}

void proc_note_failure(const struct context *context, struct interval *interval)
{
    if (procfs_was_unreadable(&context->procfs))
        interval_report_loss(interval, LOSS_PROC_UNREADABLE);
}

struct usage proc_usage_of(const struct proc_usage *stat)
{
    struct usage usage = {{
        [USAGE_CPU_NS] = {stat->user_ns + stat->system_ns, QUALITY_ESTIMATED},
        [USAGE_SYSTEM_NS] = {stat->system_ns, QUALITY_ESTIMATED},
        [USAGE_FAULTS] = {stat->minor_faults + stat->major_faults, QUALITY_EXACT},
        [USAGE_MINOR_FAULTS] = {stat->minor_faults, QUALITY_EXACT},
        [USAGE_MAJOR_FAULTS] = {stat->major_faults, QUALITY_EXACT},
    }};
    usage_mark(&usage, CELL_GAP, USAGE_ALL & ~USAGE_OF_PROCESS);
    return usage;
}

/* Returns how often it has gone to sleep, or else a count that grows at least as fast. */
static uint64_t read_switches(const struct thread_poll *poll, pid_t tid, struct usage *usage)
{
    struct procfs *procfs = &poll->context->procfs;
    struct proc_sched sched;
    struct proc_status status;
    if (procfs_read_sched(procfs, poll->pid, tid, &sched)) {
        usage->of[USAGE_SWITCHES] = (struct cell){sched.switches, QUALITY_EXACT};
        usage->of[USAGE_MIGRATIONS] = (struct cell){sched.migrations, QUALITY_EXACT};
        return sched.sleeps;
    }
    if (procfs_read_status(procfs, tid, &status)) /* not every kernel has `sched` */
        usage->of[USAGE_SWITCHES] = (struct cell){status.switches, QUALITY_EXACT};
    return usage->of[USAGE_SWITCHES].value;
}

static void read_io(const struct thread_poll *poll, const struct polled_thread *thread,
                    struct usage *usage)
{
    struct procfs *procfs = &poll->context->procfs;
    struct proc_io io = {0};
    bool denied = thread->baseline.of[USAGE_READ_BYTES].quality == QUALITY_DENIED;
    if (!denied && !fields_overlap(poll->context->run->fields, FIELDS_IO))
        return;
    bool read = !denied && procfs_read_io(procfs, poll->pid, thread->task->tid, &io);
    /* A zombie's files are root's, which says nothing of what we may read of others. */
    denied |= !read && perf_is_denial(procfs->status) && !thread->ending && geteuid();
    enum quality quality = read ? QUALITY_EXACT : denied ? QUALITY_DENIED : QUALITY_NOT_COUNTED;
    usage->of[USAGE_READ_BYTES] = (struct cell){io.read_bytes, quality};
    usage->of[USAGE_WRITE_BYTES] = (struct cell){io.write_bytes, quality};
    usage->of[USAGE_CANCELLED_BYTES] = (struct cell){io.cancelled_bytes, quality};
}

static void forget(struct thread_poll *poll, struct polled_thread *thread)
{
    struct context *context = poll->context;
    uint64_t now_ns = context_now_ns(context);
    bool tracked = context_tracks(context, thread->task);
    poll->missed |= !thread->ending && scope_contains(&context->scope, thread->task, now_ns);
    if (thread->has_worked && !thread->ending &&
        !tracked) /* a last row, to say that it has ended */
        interval_row(poll->interval, thread->task);
    if (!tracked)
        registry_end(&context->registry, thread->task, now_ns);
    task_release(thread->task);
}

/* With -C. /proc knows only where a thread ran last, and whether it has moved. */
static bool limit_to_cpus(struct thread_poll *poll, struct polled_thread *thread,
                          struct usage *added)
{
    const struct context *context = poll->context;
    struct cell migrations = added->of[USAGE_MIGRATIONS];
    bool there = cpulist_has(&context->run->counted_cpus, thread->last_cpu);
    bool moved = migrations.value || migrations.quality != QUALITY_EXACT;
    if (context->run->abilities.splits_cpus && (moved || !there)) { /* the records know better */
        thread->strayed_ns = poll->interval->end_ns;
        *added = (struct usage){0};
        usage_mark(added, CELL_GAP, USAGE_ALL);
        return interval_has_task(poll->interval, thread->task);
    }
    if (moved)
        usage_mark(added, CELL_DOUBT, USAGE_ALL);
    poll->missed |= moved && !there; /* it may have run on a counted CPU first */
    return there;
}

static bool lags(const struct polled_thread *thread, const struct interval *interval)
{
    return (thread->state == 'R' || thread->was_ready) &&
           interval_elapsed_ns(interval) < SHORTEST_EXACT_INTERVAL_NS;
}

bool proc_thread_read_as_idle(const struct polled_thread *thread, const struct interval *interval,
                              struct usage *usage)
{
    if (thread->strayed_ns == interval->end_ns)
        return false;
    for (size_t kind = 0; kind < USAGE_KIND_COUNT; kind++)
        usage->of[kind].quality = thread->baseline.of[kind].quality;
    if (thread->behind || (thread->state == 'R' && lags(thread, interval)))
        cell_merge(&usage->of[USAGE_CPU_NS], CELL_DOUBT);
    /* The account shows nothing of a thread that has been woken and has had no CPU since. */
    if (thread->state_ns < interval->end_ns)
        cell_merge(&usage->of[USAGE_RUNQ_NS], CELL_DOUBT);
    else if (thread->state == 'R' && !thread->was_ready)
        cell_merge(&usage->of[USAGE_RUNQ_NS], CELL_GAP);
    return true;
}

static bool charge(struct thread_poll *poll, struct polled_thread *thread, struct usage *added,
                   bool light)
{
    struct context *context = poll->context;
    struct task *task = thread->task;
    if ((usage_is_zero(added) && thread->state != 'D') ||
        !scope_contains(&context->scope, task, thread->read_ns) ||
        (target_names_cpus(context->scope.target) && !limit_to_cpus(poll, thread, added)))
        return false;
    if (lags(thread, poll->interval)) {
        cell_merge(&added->of[USAGE_CPU_NS], CELL_DOUBT);
        poll->lagging = true;
    }
    struct interval_row *row = interval_row(poll->interval, task);
    usage_merge(&row->usage, added, USAGE_ALL);
    row->usage_read = true;
    row->cpu = row->cpu < 0 ? thread->last_cpu : row->cpu;
    /* Ages differ, so that a crowd's labels do not all fall due in one scan. */
    uint64_t age_ns =
        light ? LIGHT_LABEL_AGE_NS / 16 * (8 + task->id % 9) : context->run->interval_ns / 2;
    labels_refresh_user(&context->labels, task->process, thread->read_ns, age_ns);
    labels_refresh_cgroup(&context->labels, task, thread->read_ns, age_ns);
    return true;
}

/* Where records end a task, /proc must not: they are still to be handled. */
static struct task *task_of(struct context *context, pid_t pid, pid_t tid,
                            const struct proc_stat *stat)
{
    struct task *task = registry_find(&context->registry, tid);
    if (!task || !context_tracks(context, task) || task->process->pid != pid)
        return registry_observe(&context->registry, pid, tid, stat, context_now_ns(context));
    task->process->ppid = stat->ppid; /* no record tells of a new parent */
    return task;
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
    usage_mark(&leader->baseline, CELL_DOUBT, USAGE_ALL);
}

static bool is_waiting(const struct polled_thread *thread)
{
    return thread->state == 'R' || thread->state == 'D';
}

static bool is_light(const struct thread_poll *poll, const struct polled_thread *thread,
                     const struct proc_stat *stat, const struct usage *now)
{
    uint64_t cpu_ns =
        u64_excess(now->of[USAGE_CPU_NS].value, thread->baseline.of[USAGE_CPU_NS].value);
    return poll->crowded && poll->measured && thread->runs_are_switches && stat->state == 'S' &&
           thread->state == 'S' && cpu_ns < interval_elapsed_ns(poll->interval) / LIGHT_SHARE;
}

/* Adds what takes further files to read. Returns how often the thread has slept, or more. */
static uint64_t read_rest(struct thread_poll *poll, struct polled_thread *thread, struct usage *now,
                          uint64_t runs, bool light)
{
    struct cell *switches = &now->of[USAGE_SWITCHES];
    uint64_t new_runs = u64_excess(runs, thread->runs);
    thread->runs = runs;
    if (light) {
        *switches = thread->baseline.of[USAGE_SWITCHES];
        switches->value += new_runs;
        interval_report_loss(poll->interval, LOSS_CROWDED);
        return thread->sleeps + new_runs;
    }
    uint64_t sleeps = read_switches(poll, thread->task->tid, now);
    thread->runs_are_switches = runs && switches->value <= runs + runs / 100;
    read_io(poll, thread, now);
    return sleeps;
}

/* A move makes a wait of one sleep at most, and that sleep may end in a later span. */
static uint64_t count_moved_sleeps(const struct thread_poll *poll, struct polled_thread *thread,
                                   const struct usage *added, uint64_t sleeps)
{
    struct cell migrations = added->of[USAGE_MIGRATIONS];
    uint64_t moves = quality_has_value(migrations.quality) ? migrations.value : sleeps;
    uint64_t moved_sleeps = u64_min(moves, sleeps + !thread->was_ready) + thread->moved_lately;
    bool ran = added->of[USAGE_CPU_NS].value;
    /* Only a thread that is asleep, or has not run since it was, has such a sleep yet to end. */
    thread->moved_lately = (moves || (thread->moved_lately && !ran)) && (sleeps || !ran);
    return runq_may_hold_sleeps(poll->context->procfs.kernel_version) ? moved_sleeps : 0;
}

/* A thread may have been moved into or out of a cgroup of threads, at a moment that nobody knows.
 */
static void check_cgroup(struct thread_poll *poll, struct polled_thread *thread, bool is_new)
{
    bool was_in = thread->in_cgroup;
    thread->in_cgroup = scope_contains_now(&poll->context->scope, thread->task, thread->read_ns);
    poll->missed |= !is_new && was_in != thread->in_cgroup;
}

static void advance(struct thread_poll *poll, struct polled_thread *thread,
                    const struct proc_stat *stat, struct usage *now, uint64_t runs, uint64_t now_ns)
{
    struct interval *interval = poll->interval;
    bool light = is_light(poll, thread, stat, now);
    thread->ending = stat->ending;
    uint64_t sleeps = read_rest(poll, thread, now, runs, light);
    bool is_new = thread->newborn = !thread->read_ns;
    struct runq_span span = {
        .span_ns =
            now_ns - (is_new ? interval->start_ns : u64_max(thread->read_ns, poll->checked_ns)),
        .stolen_ns = cpulist_has(&poll->context->run->topology.online, stat->last_cpu)
                         ? interval_cpu(interval, stat->last_cpu)->stolen_ns
                         : 0,
        .ready_at_start = thread->state == 'R',
        .ready_at_end = stat->state == 'R',
        .sleeps = u64_excess(sleeps, thread->sleeps),
    };
    bool changed_cpu = !is_new && thread->last_cpu != stat->last_cpu;
    thread->read_ns = thread->state_ns = now_ns;
    if (poll->context->scope.splits_processes)
        check_cgroup(poll, thread, is_new);
    thread->sleeps = sleeps;
    thread->was_ready = span.ready_at_start;
    thread->state = stat->state;
    thread->last_cpu = stat->last_cpu;

    struct usage added = usage_advance(&thread->baseline, now);
    thread->was_active = added.of[USAGE_CPU_NS].value && (poll->measured || !is_new);
    usage_merge(&poll->added, &added, USAGE_ALL);
    span.moved_sleeps = count_moved_sleeps(poll, thread, &added, span.sleeps);
    bool timely = tickless_correct(poll, thread, &span, changed_cpu, &added);
    if (!poll->measured) {
        thread->runq_credit_ns = 0;
        return;
    }
    if (!timely) /* time that it has not been billed for is no wait */
        span.ready_at_end = false;
    runq_spread(&added, &span, &thread->runq_credit_ns);
    /* Only the machine's total does not come from these same reads. */
    if (!is_new && !stat->ending && thread->was_active)
        interval_fit_usage(interval, &added, span.span_ns, scope_is_machine(&poll->context->scope));
    /* What a newborn has done since the cut can be much of all that it has done. */
    bool ended_before_cut = thread->task->ended_ns && thread->task->ended_ns <= interval->end_ns;
    if (is_new && !ended_before_cut &&
        u64_excess(now_ns, interval->end_ns) >
            u64_excess(interval->end_ns, u64_max(thread->task->born_ns, interval->start_ns)) / 100)
        usage_mark(&added, CELL_DOUBT, USAGE_ALL);
    thread->has_worked |= charge(poll, thread, &added, light);
}

/* `thread` is NULL for one that was not there before. */
static void poll_thread(struct proc_threads *known, struct thread_poll *poll,
                        struct polled_thread *thread, pid_t tid)
{
    struct procfs *procfs = &poll->context->procfs;
    struct proc_schedstat times = {0};
    bool has_times = procfs_read_schedstat(procfs, poll->pid, tid, &times);
    uint64_t now_ns = context_now_ns(poll->context);
    if (thread && times.cpu_ns && times.cpu_ns == thread->baseline.of[USAGE_CPU_NS].value &&
        !is_waiting(thread) && !poll->thorough) {
        thread->listed = true;
        thread->was_active = false;
        thread->read_ns = now_ns;
        return;
    }
    /* Where a process has only ever had one thread, its stat file is that thread's too. */
    struct proc_stat stat = poll->stat;
    bool alone = stat.thread_count == 1 && has_times && times.cpu_ns == poll->clock_ns;
    if (!alone && !procfs_read_stat(procfs, poll->pid, tid, &stat)) {
        proc_note_failure(poll->context, poll->interval);
        return;
    }
    if (tickless_refresh_late(poll, thread, tid, &stat))
        has_times = procfs_read_schedstat(procfs, poll->pid, tid, &times);
    struct usage now = proc_usage_of(&stat.own);
    if (has_times &&
        times.cpu_ns >= now.of[USAGE_CPU_NS].value / 2) { /* some kernels print zeroes */
        now.of[USAGE_CPU_NS] = (struct cell){times.cpu_ns, QUALITY_EXACT};
        now.of[USAGE_RUNQ_NS] = (struct cell){times.runq_ns, QUALITY_EXACT};
    }
    struct task *task = task_of(poll->context, poll->pid, tid, &stat);
    if (!thread || thread->task != task)
        thread = vec_push(&known->threads, (struct polled_thread){.task = task_retain(task)});
    else if (tid == poll->pid)
        follow_exec(known, thread, procfs, &now);
    thread->listed = true;
    advance(poll, thread, &stat, &now, times.runs, now_ns);
}

static uint64_t listed_cpu_ns(const struct proc_threads *known)
{
    uint64_t sum_ns = 0;
    VEC_FOREACH (thread, &known->threads)
        sum_ns += thread->baseline.of[USAGE_CPU_NS].value;
    return sum_ns;
}

/* The leader comes last, when it is known which of the others have gone. */
static void list_threads(struct thread_poll *poll)
{
    pid_list *tids = &poll->tids;
    if (poll->stat.thread_count > 1 &&
        !procfs_list_threads(&poll->context->procfs, poll->pid, tids))
        proc_note_failure(poll->context, poll->interval);
    for (size_t i = tids->count; i-- > 0;)
        if (tids->items[i] == poll->pid)
            vec_remove_unordered(tids, i);
    vec_push(tids, poll->pid);
    poll->stage = POLL_LISTED;
    poll->next = 0;
}

/* These two take one step, and return whether that was the last. */
static bool poll_next_likely(struct proc_threads *known, struct thread_poll *poll)
{
    while (poll->next < poll->known_count) {
        size_t index = poll->next++;
        struct polled_thread *thread = &known->threads.items[index];
        if (!thread->was_active && !is_waiting(thread) &&
            !interval_has_task(poll->interval, thread->task))
            continue;
        poll_thread(known, poll, thread, thread->task->tid);
        if (!known->threads.items[index].listed)
            list_threads(poll);
        return false;
    }
    uint64_t clock_ns;
    if (!procfs_read_process_cpu(&poll->context->procfs, poll->pid, &clock_ns) ||
        clock_ns > listed_cpu_ns(known) + known->ended_ns) {
        list_threads(poll);
        return false;
    }
    VEC_FOREACH (thread, &known->threads)
        thread->listed = true;
    return true;
}

static bool poll_next_listed(struct proc_threads *known, struct thread_poll *poll)
{
    pid_t tid = poll->tids.items[poll->next++];
    struct polled_thread *thread = find(known, poll->known_count, tid);
    bool done = thread && thread->listed;
    for (size_t i = poll->known_count; thread && i < known->threads.count; i++)
        done |= known->threads.items[i].task->tid == tid; /* its tid has passed to a new one */
    if (!done)
        poll_thread(known, poll, thread, tid);
    return poll->next == poll->tids.count;
}

static void forget_unlisted(struct proc_threads *known, struct thread_poll *poll)
{
    size_t kept = 0;
    known->waiting = false;
    VEC_FOREACH (thread, &known->threads) {
        if (thread->listed) {
            thread->listed = false;
            known->waiting |= is_waiting(thread);
            known->threads.items[kept++] = *thread;
        } else {
            forget(poll, thread);
        }
    }
    known->threads.count = kept;
}

bool proc_threads_poll(struct proc_threads *known, struct thread_poll *poll, uint64_t until_ns)
{
    if (poll->stage == POLL_NOT_BEGUN) {
        poll->known_count = known->threads.count;
        poll->stage = POLL_LIKELY;
        if (poll->known_count < 2 || poll->known_count != poll->stat.thread_count || poll->thorough)
            list_threads(poll);
    }
    while (!(poll->stage == POLL_LIKELY ? poll_next_likely : poll_next_listed)(known, poll))
        if (context_now_ns(poll->context) > until_ns)
            return false;
    vec_free(&poll->tids);
    bool grew = known->threads.count > poll->known_count;
    forget_unlisted(known, poll);
    if (grew)
        vec_sort(&known->threads, compare_tids);
    known->clock_ns = poll->clock_ns;
    known->ended_ns = u64_max(known->ended_ns, u64_excess(poll->clock_ns, listed_cpu_ns(known)));
    return true;
}

void proc_threads_end(struct proc_threads *known, struct thread_poll *poll)
{
    forget_unlisted(known, poll);
}

void proc_threads_free(struct proc_threads *known)
{
    VEC_FOREACH (thread, &known->threads)
        task_release(thread->task);
    vec_free(&known->threads);
}
