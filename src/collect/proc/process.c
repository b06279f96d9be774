#include "collect/proc/process.h"

#include <unistd.h>

#include "collect/proc/strays.h"
#include "collect/proc/tickless.h"
#include "os/holdings.h"

/* Up to so many threads of a chosen process are all looked at for waits. */
#define MOST_THREADS_LOOKED_AT 1024
/* Without --waits, so are those of a chosen target that has no more than this in all. */
#define MOST_THREADS_ALWAYS_LOOKED_AT 64
/* In a target of up to so many processes, the memory of those that sleep is read in every scan. */
#define MOST_SLEEPERS_ALWAYS_READ 16
/* In a larger target, a process's limit on descriptors is read this seldom while their number
 * stays. */
#define FD_LIMIT_AGE_NS (5 * NS_PER_S)

bool proc_sums_processes(const struct context *context)
{
    const struct target *target = context->scope.target;
    return !scope_is_machine(&context->scope) && !target->tids.count &&
           !target_names_cpus(target) && !context->scope.splits_processes;
}

void proc_note_missed_rows(const struct context *context, struct interval *interval)
{
    SLOTS_FOREACH (slot, &context->events) {
        const struct counted_event *counted = &context->events.slots[slot];
        if (counted->total_from == FROM_ROWS && counted->event.role != ROLE_NONE &&
            counted->rows_from != FROM_CPU_GROUP)
            cell_merge(&interval->total[slot], CELL_GAP);
    }
}

/* A process that has run may have changed its user or cgroup, at a moment that nobody knows. */
static void check_membership(struct polled_process *process, struct context *context,
                             struct interval *interval, bool comparable)
{
    bool was_member = process->baselined;
    process->baselined =
        scope_is_named(&context->scope) ||
        scope_has_process(&context->scope, process->leader, context_now_ns(context));
    if (process->baselined == was_member || !comparable || process->newborn ||
        scope_is_named(&context->scope) || scope_is_machine(&context->scope))
        return;
    usage_mark(&interval->total_usage, CELL_GAP, USAGE_ALL);
    proc_note_missed_rows(context, interval);
    /* Records are charged by a user or cgroup that is up to half a second old. */
    if (context->scope.target->kind == TARGET_USER || !process->leader->cgroup_id)
        interval_mark_totals(interval, &context->events, FROM_ROWS, CELL_DOUBT);
}

static struct usage advance_own(struct polled_process *process, const struct proc_stat *stat,
                                uint64_t clock_ns)
{
    struct usage own = proc_usage_of(&stat->own);
    own.of[USAGE_CPU_NS] = (struct cell){clock_ns, QUALITY_EXACT};
    return usage_advance(&process->own, &own);
}

/* /proc gives a process's I/O only with that of its reaped children, so all of it goes here. */
static struct usage advance_reaped(struct polled_process *process, struct context *context,
                                   const struct proc_stat *stat, uint64_t clock_ns)
{
    struct usage reaped = proc_usage_of(&stat->reaped);
    pid_t pid = process->leader->tid;
    if (process->io_fd < 0 && context->scope.target->kind == TARGET_COMMAND &&
        context->scope.named.count && context->scope.named.items[0] == process->leader)
        process->io_fd = procfs_open_io(&context->procfs, pid);
    struct proc_zombie all;
    bool zombie = process->ending && context->scope.target->kind == TARGET_COMMAND &&
                  procfs_read_zombie(pid, &all);
    if (zombie && reaped.of[USAGE_FAULTS].value)
        reaped.of[USAGE_CPU_NS].value = u64_excess(all.cpu_ns, clock_ns);
    if (zombie && process->baseline_is_launch && process->threads.threads.count == 1)
        process->launch_switches = u64_excess(
            all.switches, process->threads.threads.items[0].baseline.of[USAGE_SWITCHES].value);
    if (fields_overlap(context->run->fields, FIELDS_IO) && proc_sums_processes(context) &&
        (zombie || procfs_read_io(&context->procfs, pid, 0, &all.io))) {
        reaped.of[USAGE_READ_BYTES] = (struct cell){all.io.read_bytes, QUALITY_EXACT};
        bool whole = !zombie || procfs_reread_io(process->io_fd, &all.io) || !all.io.write_bytes;
        enum quality quality = whole ? QUALITY_EXACT : QUALITY_ESTIMATED;
        reaped.of[USAGE_WRITE_BYTES] = (struct cell){all.io.write_bytes, quality};
        reaped.of[USAGE_CANCELLED_BYTES] = (struct cell){all.io.cancelled_bytes, quality};
    }
    return usage_advance(&process->reaped, &reaped);
}

/* Work between the reads of a process and of its threads must not look like an ended thread's. */
static void rebase_after_threads(struct polled_process *process, struct procfs *procfs)
{
    struct proc_stat stat;
    uint64_t clock_ns;
    process->ahead = (struct usage){0};
    if (process->threads.ended_ns &&
        procfs_read_process_cpu(procfs, process->leader->tid, &clock_ns) &&
        procfs_read_stat(procfs, process->leader->tid, 0, &stat))
        advance_own(process, &stat, clock_ns);
}

static void charge_ended_threads(struct polled_process *process, const struct thread_poll *poll,
                                 struct usage rest)
{
    struct context *context = poll->context;
    struct usage added = rest;
    usage_merge(&process->ahead, &poll->added, USAGE_OF_PROCESS);
    usage_subtract(&rest, &process->ahead);
    usage_subtract(&process->ahead, &added);
    if (!process->threads.ended_ns || !(rest.of[USAGE_CPU_NS].value || rest.of[USAGE_FAULTS].value))
        return;
    proc_note_missed_rows(context, poll->interval);
    if (target_names_cpus(context->scope.target) || context->scope.splits_processes ||
        (scope_is_named(&context->scope) && !process->leader->process->chosen))
        return;
    if (!process->stand_in)
        process->stand_in = registry_make_stand_in(&context->registry, process->leader->process);
    task_set_label(&process->stand_in->cgroup, process->leader->cgroup);
    task_set_label(&process->stand_in->cpu_cgroup, process->leader->cpu_cgroup);
    struct interval_row *row = interval_row(poll->interval, process->stand_in);
    row->usage = rest;
    row->usage_read = true;
}

/* A leader that has ended has given up the memory and the descriptors of its process. */
static pid_t live_id(const struct polled_process *process, const struct proc_stat *stat)
{
    const struct task *live = process->leader->process->live_threads;
    while (stat->ending && live && live == process->leader)
        live = live->next_live;
    return stat->ending && live ? live->tid : process->leader->tid;
}

static void take_anon(struct polled_process *process, const struct thread_poll *poll, bool faulted)
{
    struct context *context = poll->context;
    struct cell before = process->anon_bytes;
    bool unchanged = poll->measured && !faulted && !process->resident_change &&
                     quality_has_value(before.quality);
    if (process->ending || (!poll->measured && context->run->command_held))
        process->anon_bytes = (struct cell){0, QUALITY_EXACT};
    else if (!fields_overlap(context->run->fields, FIELDS_RSS))
        process->anon_bytes = CELL_GAP;
    else if (!unchanged)
        process->anon_bytes =
            holdings_read_anon_bytes(&context->procfs, live_id(process, &poll->stat));
    if (poll->measured)
        process->anon_change_bytes =
            (struct cell){process->anon_bytes.value - before.value,
                          quality_worse(before.quality, process->anon_bytes.quality)};
}

static void take_fds(struct polled_process *process, const struct thread_poll *poll, bool few)
{
    struct procfs *procfs = &poll->context->procfs;
    struct cell before = process->fds;
    if (process->ending || !fields_overlap(poll->context->run->fields, FIELDS_FDS)) {
        process->fds = process->ending ? (struct cell){0, QUALITY_EXACT} : CELL_GAP;
        process->fd_limit = CELL_GAP;
        return;
    }
    pid_t id = live_id(process, &poll->stat);
    process->fds = holdings_count_fds(procfs, id);
    if (few || process->fds.value != before.value || !process->fd_limit_ns ||
        process->checked_ns - process->fd_limit_ns > FD_LIMIT_AGE_NS) {
        process->fd_limit = holdings_read_fd_limit(procfs, id);
        process->fd_limit_ns = process->checked_ns;
    }
}

static void take_own_files(struct process_poll *poll, struct scan_outcome last)
{
    struct polled_process *process = poll->process;
    struct context *context = poll->threads.context;
    const struct proc_stat *stat = &poll->threads.stat;
    bool measured = poll->threads.measured;
    if (measured)
        process->resident_change = (int64_t)stat->resident_pages - (int64_t)process->resident_pages;
    process->resident_pages = !measured && context->run->command_held ? 0 : stat->resident_pages;
    process->resident_ns = process->checked_ns;
    process->thread_count = process->ending ? 0 : stat->thread_count;
    poll->added = advance_own(process, stat, poll->threads.clock_ns);
    take_anon(process, &poll->threads, poll->added.of[USAGE_FAULTS].value);
    take_fds(process, &poll->threads, last.process_count <= MOST_SLEEPERS_ALWAYS_READ);
    /* A zombie that ended before counting began is no news. */
    process->leader->process->end.shown |= process->ending && !measured;
    poll->newly_reaped = advance_reaped(process, context, stat, poll->threads.clock_ns);
    process->baseline_is_launch = !measured && context->run->command_held;
}

/* /proc does not say which thread started a thread or a child, so under -t any that ran may have.
 */
static void note_creators(const struct process_poll *poll)
{
    struct polled_process *process = poll->process;
    const struct context *context = poll->threads.context;
    process->ignores_children = poll->threads.stat.ignores_children;
    VEC_FOREACH (thread, &process->threads.threads)
        process->may_have_forked |= thread->was_active && (thread->task->chosen || thread->stray ||
                                                           !scope_is_named(&context->scope));
    if (!process->may_have_forked || context_sees_births(context) ||
        !scope_is_named(&context->scope) || process->leader->process->chosen)
        return;
    bool missed =
        context->scope.target->follow_children && poll->newly_reaped.of[USAGE_FAULTS].value;
    VEC_FOREACH (thread, &process->threads.threads) {
        thread->stray |= thread->newborn && thread->was_active;
        missed |= thread->stray && thread->was_active;
    }
    if (missed)
        strays_mark(context, poll->threads.interval);
}

static void add_to_interval(struct process_poll *poll)
{
    struct polled_process *process = poll->process;
    const struct thread_poll *threads = &poll->threads;
    struct context *context = threads->context;
    struct interval *interval = threads->interval;
    /* Which of its threads started the children that it has reaped is not known. */
    if (threads->missed || (context->scope.splits_processes && !usage_is_zero(&poll->newly_reaped)))
        proc_note_missed_rows(context, interval);
    charge_ended_threads(process, threads, poll->added);
    note_creators(poll);
    interval->spawns.value +=
        process->newborn && !context_sees_births(context) && !scope_is_machine(&context->scope);
    if (!proc_sums_processes(context))
        return;
    struct cell *cpu_ns = &poll->added.of[USAGE_CPU_NS];
    int64_t corrected_ns = (int64_t)cpu_ns->value + threads->unbilled_ns;
    cpu_ns->value = corrected_ns > 0 ? (uint64_t)corrected_ns : 0;
    if (threads->lagging)
        cell_merge(cpu_ns, CELL_DOUBT);
    if (!process->newborn && !process->ending)
        usage_fit_to_interval(&poll->added, process->checked_ns - threads->checked_ns,
                              interval_elapsed_ns(interval), false);
    usage_merge(&interval->total_usage, &poll->added, USAGE_OF_PROCESS);
    process->newly_reaped = poll->newly_reaped;
}

static bool looks_at_sleepers(const struct polled_process *process, const struct context *context,
                              struct scan_outcome last)
{
    if (!scope_is_named(&context->scope))
        return false;
    return fields_overlap(context->run->fields, FIELDS_WAITS)
               ? process->thread_count <= MOST_THREADS_LOOKED_AT
               : last.thread_count <= MOST_THREADS_ALWAYS_LOOKED_AT;
}

/* Reclaim shrinks a process that does not run, and others can move it into the target. */
static bool rereads_sleeper(const struct polled_process *process, const struct context *context,
                            struct scan_outcome last)
{
    if (!process->baselined)
        return context->run->list_idle && context->scope.target->kind == TARGET_CGROUP;
    return process->resident_pages &&
           (context->run->list_idle || last.process_count <= MOST_SLEEPERS_ALWAYS_READ);
}

void process_poll_begin(struct process_poll *poll, struct polled_process *process,
                        struct context *context, struct interval *interval,
                        struct scan_outcome last)
{
    const struct task *leader = process->leader;
    struct thread_poll *threads = &poll->threads;
    *threads = (struct thread_poll){
        context,
        interval,
        leader->tid,
        .checked_ns = process->checked_ns,
        .measured = last.comparable && (process->baselined || process->newborn),
        .crowded = last.crowded,
        .thorough = looks_at_sleepers(process, context, last),
    };
    tickless_refresh(&process->threads, threads);
    process->listed = procfs_read_process_cpu(&context->procfs, leader->tid, &threads->clock_ns);
    process->checked_ns = context_now_ns(context);
    process->covered = threads->measured && process->listed;
    bool slept = threads->checked_ns && threads->clock_ns == process->threads.clock_ns &&
                 !process->threads.waiting;
    if (!process->listed ||
        (slept && !threads->thorough && !rereads_sleeper(process, context, last)))
        return;
    process->listed = procfs_read_stat(&context->procfs, leader->tid, 0, &threads->stat) &&
                      (!leader->start_ticks || leader->start_ticks == threads->stat.start_ticks);
    if (!process->listed) {
        proc_note_failure(context, interval);
        process->covered = false;
        return;
    }
    threads->thorough |= slept && threads->stat.state == 'R'; /* woken, and has had no CPU yet */
    process->ending = threads->stat.ending && threads->stat.thread_count <= 1;
    check_membership(process, context, interval, last.comparable);
    process->covered &= process->baselined;
    if (!process->baselined) {
        process->threads.clock_ns = threads->clock_ns;
        return;
    }
    poll->process = process;
    take_own_files(poll, last);
}

static void reread_clock(struct process_poll *poll)
{
    struct cell *baseline = &poll->process->own.of[USAGE_CPU_NS];
    uint64_t clock_ns;
    if (!procfs_read_process_cpu(&poll->threads.context->procfs, poll->threads.pid, &clock_ns))
        return;
    poll->added.of[USAGE_CPU_NS].value += u64_excess(clock_ns, baseline->value);
    baseline->value = u64_max(clock_ns, baseline->value);
}

void process_poll_continue(struct process_poll *poll, uint64_t until_ns)
{
    if (!proc_threads_poll(&poll->process->threads, &poll->threads, until_ns))
        return;
    if (poll->threads.refreshed_late)
        reread_clock(poll);
    if (poll->threads.measured)
        add_to_interval(poll);
    else
        rebase_after_threads(poll->process, &poll->threads.context->procfs);
    poll->process = NULL;
}

void polled_process_end(struct polled_process *process, struct context *context,
                        struct interval *interval)
{
    struct thread_poll poll = {.context = context, .interval = interval};
    proc_threads_end(&process->threads, &poll);
    if (poll.missed)
        proc_note_missed_rows(context, interval);
    if (process->baselined && !process->ending && proc_sums_processes(context))
        usage_mark(&interval->total_usage, CELL_GAP, USAGE_ALL);
    if (!context_tracks(context, process->leader))
        registry_end(&context->registry, process->leader, context_now_ns(context));
    process->resident_change = -(int64_t)process->resident_pages;
    process->resident_pages = 0;
    process->anon_change_bytes =
        (struct cell){-process->anon_bytes.value, process->anon_bytes.quality};
    process->anon_bytes = process->fds = (struct cell){0, QUALITY_EXACT};
    process->fd_limit = CELL_GAP;
    process->thread_count = 0;
}

void polled_process_free(struct polled_process *process)
{
    proc_threads_free(&process->threads);
    task_release(process->leader);
    task_release(process->stand_in);
    if (process->io_fd >= 0)
        close(process->io_fd);
    free(process);
}
