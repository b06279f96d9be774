/*
 * Reads the account of every process in the target, a few ms at a time. A target's total is that
 * of its processes, and of the children that they reaped before we saw them.
 */
#include <unistd.h>

#include "base/mem.h"
#include "collect/proc/process.h"
#include "collect/proc/sources.h"
#include "collect/proc/strays.h"
#include "collect/task_fields.h"

#define CROWD_ROWS 1000

struct proc_scan {
    struct source base;
    struct map processes;     /* by pid */
    struct map departed;      /* those that the last scan found gone, by the id of their process */
    pid_list pids;            /* of the scan under way */
    size_t next;              /* in `pids`; SIZE_MAX between scans */
    struct process_poll poll; /* of the one before `next` */
    /* What departed children had done in our sight. Whoever reaps one shows it now or next time. */
    struct usage counted_now, counted_before;
    bool listed_once; /* so a process not met before is new */
    bool scanned_once;
    struct scan_outcome last;
    struct strays strays;
};

static struct polled_process *find_process(const struct proc_scan *scan, pid_t pid)
{
    return map_pointer(&scan->processes, (uint64_t)pid);
}

static void free_processes(struct map *processes)
{
    MAP_FOREACH (entry, processes)
        polled_process_free(entry->pointer);
    map_free(processes);
}

/* /proc keeps switches and migrations for each thread alone, and nothing for each CPU. */
static void offer(struct source *source, struct counted_event *counted)
{
    const struct context *context = source->context;
    enum event_role role = counted->event.role;
    bool machine = scope_is_machine(&context->scope);
    if (role == ROLE_NONE || counted->total_from)
        return;
    bool has_total =
        machine ? role == ROLE_CPU_TIME ||
                      (role != ROLE_MIGRATIONS && !target_names_cpus(context->scope.target))
                : proc_sums_processes(context) && role != ROLE_SWITCHES && role != ROLE_MIGRATIONS;
    counted->total_from = has_total ? FROM_NOWHERE : FROM_ROWS;
    if ((role == ROLE_FAULTS || role == ROLE_MINOR_FAULTS) && !counted->rows_from)
        counted_event_set_why(counted,
                              "as getrusage counts them: with pages that are mapped ahead");
    /* Processes that come and go between two scans leave no trace of these. */
    counted->partial_total = machine ? !has_total : context->run->hidden_tasks;
}

static struct polled_process *add_process(struct proc_scan *scan, pid_t pid,
                                          struct interval *interval)
{
    struct context *context = scan->base.context;
    struct task *leader = registry_find(&context->registry, pid);
    struct proc_stat stat;
    if (!leader || !context_tracks(context, leader) || !task_is_leader(leader)) {
        if (!procfs_read_stat(&context->procfs, pid, pid, &stat)) {
            if (!perf_is_denial(context->procfs.status)) /* hidepid denies others' for good */
                proc_note_failure(context, interval);
            return NULL;
        }
        leader = registry_observe(&context->registry, pid, pid, &stat, context_now_ns(context));
    } else if (leader->born_ns >= interval->end_ns) {
        return NULL;
    }
    struct polled_process *process = mem_zeroed(1, sizeof *process);
    *process = (struct polled_process){
        .leader = task_retain(leader), .io_fd = -1, .newborn = scan->listed_once};
    map_insert(&scan->processes, (uint64_t)pid, NULL)->pointer = process;
    return process;
}

/* Pids wrap, so a child can be listed before its parent. */
static void follow_new_children(struct proc_scan *scan, struct interval *interval)
{
    struct context *context = scan->base.context;
    VEC_FOREACH (pid, &scan->pids)
        if (!find_process(scan, *pid))
            add_process(scan, *pid, interval);
    for (size_t known = SIZE_MAX; known != context->scope.members.count;) {
        known = context->scope.members.count;
        MAP_FOREACH (entry, &scan->processes) {
            const struct polled_process *process = entry->pointer;
            const struct task *parent =
                process->newborn ? registry_find(&context->registry, process->leader->process->ppid)
                                 : NULL;
            if (parent)
                scope_note_birth(&context->scope, parent, process->leader);
        }
    }
}

static void list_processes(struct proc_scan *scan, struct interval *interval)
{
    struct context *context = scan->base.context;
    bool named = scope_is_named(&context->scope);
    scan->pids.count = 0;
    if (named && context_sees_births(context)) {
        MAP_FOREACH (entry, &scan->processes)
            vec_push(&scan->pids, (pid_t)entry->key);
        VEC_FOREACH (member, &context->scope.members)
            vec_push(&scan->pids, (*member)->process->pid);
    } else if (!procfs_list_processes(&context->procfs, &scan->pids)) {
        proc_note_failure(context, interval);
    } else if (named) {
        follow_new_children(scan, interval);
    }
}

static void begin_scan(struct proc_scan *scan, struct interval *interval)
{
    free_processes(&scan->departed);
    MAP_FOREACH (entry, &scan->processes) {
        struct polled_process *process = entry->pointer;
        process->listed = process->covered = process->may_have_forked = false;
        process->resident_change = 0;
        process->anon_change_bytes = (struct cell){0, process->anon_bytes.quality};
        process->launch_switches = 0;
    }
    list_processes(scan, interval);
    scope_list_processes(&scan->base.context->scope);
    context_drain(scan->base.context); /* to know which of them were born after the interval */
    scan->next = 0;
    scan->last.comparable &= !interval->baseline;
}

static bool is_candidate(const struct context *context, const struct polled_process *process)
{
    if (!scope_is_named(&context->scope) || process->leader->process->chosen)
        return true;
    VEC_FOREACH (member, &context->scope.members)
        if ((*member)->process == process->leader->process)
            return true;
    return false;
}

static void visit(struct proc_scan *scan, pid_t pid, struct interval *interval)
{
    struct context *context = scan->base.context;
    struct polled_process *process = find_process(scan, pid);
    uint64_t clock_ns;
    if (process ? process->listed : !(process = add_process(scan, pid, interval)))
        return;
    if (is_candidate(context, process))
        process_poll_begin(&scan->poll, process, context, interval, scan->last);
    else
        process->listed = !context_sees_births(context) ||
                          procfs_read_process_cpu(&context->procfs, pid, &clock_ns);
}

/* A child may have been reaped between its own read and its parent's. */
static void recheck_children(struct proc_scan *scan)
{
    MAP_FOREACH (entry, &scan->processes) {
        struct polled_process *process = entry->pointer;
        const struct polled_process *parent = find_process(scan, process->leader->process->ppid);
        uint64_t clock_ns;
        if (process->listed && parent && !usage_is_zero(&parent->newly_reaped))
            process->listed = procfs_read_process_cpu(&scan->base.context->procfs,
                                                      process->leader->tid, &clock_ns);
    }
}

static void note_departure(struct proc_scan *scan, const struct polled_process *gone)
{
    struct polled_process *parent = find_process(scan, gone->leader->process->ppid);
    bool ours_but_unread = gone->newborn && is_candidate(scan->base.context, gone);
    if (parent && !gone->baselined && !ours_but_unread)
        parent->reaps_strangers = true;
    /* An orphan may go to any ancestor, so what it did is set against all that are reaped. */
    bool leaves_target = parent && !parent->baselined;
    VEC_FOREACH (named, &scan->base.context->scope.named)
        leaves_target |= *named == gone->leader && !parent;
    if (!gone->baselined || leaves_target)
        return;
    usage_merge(&scan->counted_now, &gone->own, USAGE_OF_PROCESS);
    usage_merge(&scan->counted_now, &gone->reaped, USAGE_OF_PROCESS | USAGE_IO);
}

static void remove_departed(struct proc_scan *scan, struct interval *interval)
{
    MAP_FOREACH (entry, &scan->processes) {
        struct polled_process *process = entry->pointer;
        if (process->listed)
            continue;
        note_departure(scan, process);
        polled_process_end(process, scan->base.context, interval);
        map_insert(&scan->departed, process->leader->process->id, NULL)->pointer = process;
    }
    MAP_FOREACH (entry, &scan->departed)
        map_remove(&scan->processes,
                   (uint64_t)((struct polled_process *)entry->pointer)->leader->tid);
}

/* Takes from each what it has in common with the other. */
static void cancel_out(struct usage *a, struct usage *b)
{
    struct usage whole_a = *a;
    usage_subtract(a, b);
    usage_subtract(b, &whole_a);
}

/* Whether a process of the target may have ended in this interval, and left orphans. */
static bool may_have_orphaned(const struct proc_scan *scan)
{
    MAP_FOREACH (entry, &scan->departed)
        if (is_candidate(scan->base.context, entry->pointer))
            return true;
    MAP_FOREACH (entry, &scan->processes) {
        const struct polled_process *process = entry->pointer;
        if ((process->baselined && process->ending) ||
            process->newly_reaped.of[USAGE_FAULTS].value ||
            (process->may_have_forked && process->ignores_children))
            return true;
    }
    return false;
}

static void find_strays(struct proc_scan *scan)
{
    struct context *context = scan->base.context;
    if (!scope_is_named(&context->scope) || !context->scope.target->follow_children ||
        context_sees_births(context))
        return;
    bool orphans = may_have_orphaned(scan);
    VEC_FOREACH (pid, &scan->pids) { /* in this order, a parent comes before its children */
        const struct polled_process *process = find_process(scan, *pid);
        if (!process || !process->newborn || is_candidate(context, process))
            continue;
        pid_t ppid = process->leader->process->ppid;
        const struct polled_process *parent = find_process(scan, ppid);
        if (strays_have(&scan->strays, ppid) || (parent && parent->may_have_forked) ||
            (orphans && strays_looks_orphaned(context, *pid, ppid)))
            strays_add(&scan->strays, *pid);
    }
}

static void on_births_missed(struct source *source)
{
    struct context *context = source->context;
    if (scope_is_named(&context->scope) && context->scope.target->follow_children)
        strays_find_unrecorded(&((struct proc_scan *)source)->strays, context);
}

static void on_record(struct source *source, const struct record *record, int cpu)
{
    struct strays *strays = &((struct proc_scan *)source)->strays;
    (void)cpu;
    if (record->kind == RECORD_FORK && strays_have(strays, record->creator.pid))
        strays_add(strays, record->pid);
}

/*
 * /proc rounds reaped user and system time down to a tick each. So much of a child's time can show
 * in its parent many intervals after the child was reaped, and must not be counted again then.
 */
static void carry_over_rounding(struct usage *counted, const struct usage *unmatched,
                                uint64_t tick_ns)
{
    counted->of[USAGE_CPU_NS].value += u64_min(unmatched->of[USAGE_CPU_NS].value, 2 * tick_ns);
    counted->of[USAGE_SYSTEM_NS].value += u64_min(unmatched->of[USAGE_SYSTEM_NS].value, tick_ns);
}

/* What has been reaped beyond what we saw of the children was done unseen. */
static void add_unseen_children(struct proc_scan *scan, struct interval *interval)
{
    const struct context *context = scan->base.context;
    struct usage unseen = {0};
    bool missed = false, ignored = false;
    uint64_t births_seen = 0;
    MAP_FOREACH (entry, &scan->processes) {
        struct polled_process *parent = entry->pointer;
        if (parent->reaps_strangers) /* some of it may be a child's of ours */
            missed |= !usage_is_zero(&parent->newly_reaped);
        else
            usage_merge(&unseen, &parent->newly_reaped, USAGE_OF_PROCESS | USAGE_IO);
        births_seen += parent->newborn;
        ignored |= parent->may_have_forked && parent->ignores_children;
        parent->newly_reaped = (struct usage){0};
        parent->reaps_strangers = parent->newborn = false;
    }
    interval->children_ignored = ignored;
    cancel_out(&unseen, &scan->counted_before);
    cancel_out(&unseen, &scan->counted_now);
    carry_over_rounding(&scan->counted_now, &scan->counted_before, context->procfs.tick_ns);
    scan->counted_before = scan->counted_now;
    scan->counted_now = (struct usage){0};
    if (scope_is_machine(&context->scope))
        return;
    if (!context->scope.target->follow_children && scope_is_named(&context->scope)) {
        usage_mark(&interval->total_usage, CELL_GAP, USAGE_IO);
        return;
    }
    usage_merge(&interval->total_usage, &unseen, USAGE_IO);
    unseen.of[USAGE_READ_BYTES] = unseen.of[USAGE_WRITE_BYTES] = (struct cell){0};
    unseen.of[USAGE_CANCELLED_BYTES] = (struct cell){0};
    /* Nobody in the target need reap a child: it may be orphaned, or SIGCHLD ignored. */
    missed |= context_sees_births(context) ? interval->spawns.value > births_seen
                                           : ignored && interval->machine_births > births_seen;
    if (!missed && usage_is_zero(&unseen))
        return;
    usage_merge(&interval->total_usage, &unseen, USAGE_OF_PROCESS);
    usage_mark(&interval->total_usage, missed ? CELL_GAP : CELL_DOUBT, USAGE_OF_PROCESS | USAGE_IO);
    proc_note_missed_rows(context, interval);
    if (!context_sees_births(context))
        cell_merge(&interval->spawns, CELL_GAP);
}

/* A process's own sum lacks the last switch of each ended thread, and those were never counted. */
static void add_launch_switches(const struct proc_scan *scan, struct interval *interval)
{
    const struct scope *scope = &scan->base.context->scope;
    const struct polled_process *launched =
        scope->named.count ? find_process(scan, scope->named.items[0]->tid) : NULL;
    if (!launched || !launched->launch_switches || !scope->target->follow_children ||
        (launched->threads.ended_ns && interval->machine_births > launched->launch_switches / 2))
        return;
    interval->total_usage.of[USAGE_SWITCHES] =
        (struct cell){launched->launch_switches, QUALITY_ESTIMATED};
}

static void end_scan(struct proc_scan *scan, struct interval *interval)
{
    const struct context *context = scan->base.context;
    bool machine = scope_is_machine(&context->scope);
    if (proc_sums_processes(context))
        recheck_children(scan);
    remove_departed(scan, interval);
    find_strays(scan);
    strays_review(&scan->strays, scan->base.context, interval);
    add_unseen_children(scan, interval);
    if (interval->spawns.value && !context_sees_births(context))
        cell_merge(&interval->spawns, CELL_DOUBT);
    /* What a scan could not read looks newborn to the next one, which only takes baselines. */
    bool failed = interval_has_loss(interval, LOSS_PROC_UNREADABLE);
    bool incomplete = failed || !scan->last.comparable;
    if (incomplete) {
        interval_report_loss(interval, LOSS_PROC_UNREADABLE);
        proc_note_missed_rows(context, interval);
    }
    if (!machine)
        usage_mark(&interval->total_usage, CELL_GAP,
                   incomplete || !proc_sums_processes(context)
                       ? USAGE_ALL
                       : USAGE_ALL & ~(USAGE_OF_PROCESS | USAGE_IO));
    add_launch_switches(scan, interval);
    if (!machine && context->run->hidden_tasks)
        usage_mark(&interval->total_usage, CELL_DOUBT, USAGE_ALL);
    scan->last = (struct scan_outcome){
        .comparable = !failed,
        .crowded = !context->run->exact && interval->tasks.count > CROWD_ROWS,
    };
    MAP_FOREACH (entry, &scan->processes) {
        const struct polled_process *process = entry->pointer;
        scan->last.thread_count += process->baselined ? process->thread_count : 0;
        scan->last.process_count += process->baselined;
    }
    scan->listed_once = scan->scanned_once = true;
    scan->next = SIZE_MAX;
}

static uint64_t settle(struct source *source, struct interval *interval, bool hurry)
{
    struct proc_scan *scan = (struct proc_scan *)source;
    uint64_t until_ns = context_now_ns(source->context) + SOURCE_SLICE_NS;
    (void)hurry;
    if (scan->next == SIZE_MAX)
        begin_scan(scan, interval);
    while (scan->poll.process || scan->next < scan->pids.count) {
        if (context_now_ns(source->context) > until_ns)
            return until_ns;
        if (!scan->poll.process)
            visit(scan, scan->pids.items[scan->next++], interval);
        if (scan->poll.process)
            process_poll_continue(&scan->poll, until_ns);
    }
    end_scan(scan, interval);
    return SOURCE_SETTLED;
}

/* The first scan reads every thread, which is slow, so it is done before measured time starts. */
static void take_baselines(struct source *source)
{
    if (!source->context->run->running || ((struct proc_scan *)source)->scanned_once)
        return;
    struct interval *unused = interval_create(SLOT_LIMIT);
    unused->baseline = true;
    while (settle(source, unused, true) != SOURCE_SETTLED)
        continue;
    interval_destroy(unused);
}

static const struct polled_process *process_of(const struct proc_scan *scan,
                                               const struct task *task)
{
    const struct polled_process *process = find_process(scan, task->process->pid);
    return process && process->leader->process == task->process
               ? process
               : map_pointer(&scan->departed, task->process->id);
}

/* A thread that was not read has either not run, or gone. */
static void qualify(struct source *source, struct interval *interval)
{
    for (size_t i = 0; i < interval->tasks.count; i++) {
        struct interval_row *row = &interval->rows.items[i];
        const struct task *task = interval->tasks.items[i];
        if (row->usage_read)
            continue;
        const struct polled_process *process = process_of((struct proc_scan *)source, task);
        const struct polled_thread *thread =
            process && process->covered ? proc_threads_find(&process->threads, task) : NULL;
        row->usage_read = thread && !interval_has_loss(interval, LOSS_PROC_UNREADABLE) &&
                          proc_thread_read_as_idle(thread, interval, &row->usage);
        for (size_t kind = 0; kind < USAGE_KIND_COUNT && !row->usage_read; kind++)
            row->usage.of[kind].quality = QUALITY_NOT_COUNTED;
    }
}

static struct cell pages_as_bytes(uint64_t pages, enum quality quality)
{
    return (struct cell){pages * (uint64_t)sysconf(_SC_PAGESIZE), quality};
}

/* Reclaim may have shrunk a sleeper that this scan has not read. */
static enum quality memory_quality(const struct polled_process *process,
                                   const struct interval *interval)
{
    return process->resident_pages && process->resident_ns < interval->end_ns ? QUALITY_ESTIMATED
                                                                              : QUALITY_EXACT;
}

static void add_total_fields(const struct proc_scan *scan, const struct interval *interval,
                             struct frame *frame)
{
    const struct map *lists[] = {&scan->processes, &scan->departed};
    uint64_t pages = 0, change = 0, threads = 0, holders = 0;
    enum quality quality = QUALITY_EXACT;
    struct cell anon = {0}, anon_change = {0}, fds = {0};
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++) {
        MAP_FOREACH (entry, lists[i]) {
            const struct polled_process *process = entry->pointer;
            if (!process->baselined)
                continue;
            pages += process->resident_pages;
            change += (uint64_t)process->resident_change;
            threads += process->thread_count;
            cell_merge(&anon, process->anon_bytes);
            anon_change.value += process->anon_change_bytes.value;
            anon_change.quality =
                quality_worse(anon_change.quality, process->anon_change_bytes.quality);
            cell_merge(&fds, process->fds);
            holders += process->resident_pages > 0;
            quality = quality_worse(quality, memory_quality(process, interval));
        }
    }
    task_fields_set_total_memory(frame, FIELD_RSS_BYTES, pages_as_bytes(pages, quality),
                                 pages_as_bytes(change, quality), holders);
    task_fields_set_total_memory(frame, FIELD_ANON_BYTES, cell_close(anon), anon_change, holders);
    row_set(frame, &frame->total, FIELD_FDS, fds.quality == QUALITY_DENIED ? fds : cell_close(fds));
    row_set(frame, &frame->total, FIELD_THREADS, (struct cell){threads, QUALITY_EXACT});
}

static void add_fields(struct source *source, struct interval *interval, struct frame *frame)
{
    const struct proc_scan *scan = (struct proc_scan *)source;
    const struct context *context = source->context;
    for (size_t i = 0; i < interval->tasks.count; i++) {
        const struct task *task = interval->tasks.items[i];
        struct row *row = &frame->tasks.items[i].row;
        const struct polled_process *process = process_of(scan, task);
        if (!process || !process->baselined)
            continue;
        enum quality quality = memory_quality(process, interval);
        row_set(frame, row, FIELD_RSS_BYTES, pages_as_bytes(process->resident_pages, quality));
        row_set(frame, row, FIELD_RSS_CHANGE_BYTES,
                process->covered || !process->listed
                    ? pages_as_bytes((uint64_t)process->resident_change, quality)
                    : CELL_GAP);
        row_set(frame, row, FIELD_ANON_BYTES, process->anon_bytes);
        row_set(frame, row, FIELD_ANON_CHANGE_BYTES,
                process->covered || !process->listed ? process->anon_change_bytes : CELL_GAP);
        task_fields_set_fds(frame, row, process->fds, process->fd_limit);
        const struct polled_thread *thread = proc_threads_find(&process->threads, task);
        if (!thread)
            continue;
        if (thread->state == 'Z' || !frame->tasks.items[i].info.ended_ns)
            row_set(frame, row, FIELD_STATE, (struct cell){(uint64_t)thread->state, QUALITY_EXACT});
        row_set(frame, row, FIELD_LAST_CPU,
                (struct cell){(uint64_t)thread->last_cpu, QUALITY_EXACT});
    }
    struct cell read = interval->total_usage.of[USAGE_READ_BYTES];
    struct cell written = interval->total_usage.of[USAGE_WRITE_BYTES];
    uint64_t cancelled = interval->total_usage.of[USAGE_CANCELLED_BYTES].value;
    if (!quality_has_value(read.quality) && (read.value || written.value || cancelled))
        read.quality = written.quality = QUALITY_ESTIMATED;
    if (proc_sums_processes(context) && quality_has_value(read.quality)) { /* else the rows' sum */
        row_set(frame, &frame->total, FIELD_READ_BYTES, read);
        row_set(frame, &frame->total, FIELD_WRITE_BYTES, written);
        row_set(frame, &frame->total, FIELD_CANCELLED_WRITE_BYTES,
                (struct cell){cancelled, written.quality});
    }
    if (!interval_has_loss(interval, LOSS_PROC_UNREADABLE) && !context->run->hidden_tasks &&
        !target_names_cpus(context->scope.target))
        add_total_fields(scan, interval, frame);
}

static void on_new_command(struct source *source)
{
    struct proc_scan *scan = (struct proc_scan *)source;
    MAP_FOREACH (entry, &scan->processes)
        ((struct polled_process *)entry->pointer)->baselined = false;
    scan->counted_before = (struct usage){0};
    strays_free(&scan->strays);
}

static void close_scan(struct source *source)
{
    struct proc_scan *scan = (struct proc_scan *)source;
    free_processes(&scan->processes);
    free_processes(&scan->departed);
    strays_free(&scan->strays);
    vec_free(&scan->pids);
    vec_free(&scan->poll.threads.tids);
    free(scan);
}

/* Children that run already are not in the target, nor is what their parents will reap of them. */
static void list_strangers(struct proc_scan *scan)
{
    struct context *context = scan->base.context;
    struct interval unused = {.end_ns = UINT64_MAX};
    procfs_list_processes(&context->procfs, &scan->pids);
    VEC_FOREACH (pid, &scan->pids) {
        struct proc_stat stat;
        const struct task *parent = NULL;
        if (context_sees_births(context) && procfs_read_stat(&context->procfs, *pid, *pid, &stat))
            parent = registry_find(&context->registry, stat.ppid);
        if (!context_sees_births(context) || (parent && parent->chosen))
            add_process(scan, *pid, &unused);
    }
}

struct source *proc_scan_open(struct context *context)
{
    static const struct source_ops ops = {
        .close = close_scan,
        .offer = offer,
        .set_running = take_baselines,
        .settle = settle,
        .qualify = qualify,
        .add_fields = add_fields,
        .on_new_command = on_new_command,
        .on_births_missed = on_births_missed,
        .on_record = on_record,
    };
    struct proc_scan *scan = mem_zeroed(1, sizeof *scan);
    *scan = (struct proc_scan){.base = {.ops = &ops, .context = context}, .next = SIZE_MAX};
    enum target_kind kind = context->scope.target->kind;
    if (kind == TARGET_TASKS || (kind == TARGET_COMMAND && !context_sees_births(context)))
        list_strangers(scan);
    scope_catch_up(&context->scope, context_now_ns(context));
    scan->listed_once = true; /* children born from now on are followed, also during a delay */
    return &scan->base;
}
