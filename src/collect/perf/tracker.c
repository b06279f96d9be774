#include "collect/perf/tracker.h"

#include "base/mem.h"
#include "collect/perf/following.h"

#define VERIFY_AT_MOST_EVERY_NS (5 * NS_PER_S)

struct tracker {
    struct source base;
    struct tracking tracking;
    struct record_event records;
    struct following following; /* idle where the records are CPU-wide */
    task_list execs;            /* chosen tasks whose new command lines are yet to be asked for */
    bool records_lost;          /* the registry may be out of date */
    bool stale;                 /* the records could not be opened again after a change of CPUs */
    bool births_known;          /* to another source, whatever records are lost */
    uint64_t verified_ns;
};

static bool is_cpu_wide(const struct tracker *tracker)
{
    return tracker->tracking.reach == TRACKING_MACHINE;
}

static bool wants_symbols(const struct tracker *tracker, pid_t pid)
{
    const struct context *context = tracker->base.context;
    if (!context->tracking->mappings || pid <= 0)
        return false;
    if (!is_cpu_wide(tracker) || !scope_is_named(&context->scope) ||
        context->scope.target->tids.count)
        return true;
    const struct task *leader = registry_find(&context->registry, pid);
    return leader && leader->chosen;
}

static void on_fork(struct tracker *tracker, const struct record *record)
{
    struct context *context = tracker->base.context;
    bool is_process = record->pid == record->tid;
    /* Nothing more will be heard of a child that does not inherit our events. */
    if (is_process && !is_cpu_wide(tracker) && scope_is_named(&context->scope) &&
        !context->scope.target->follow_children)
        return;
    struct task *creator;
    struct task *child = registry_apply_fork(&context->registry, record, &creator);
    if (!child || child->birth_recorded)
        return;
    child->birth_recorded = true;
    if (creator) {
        labels_inherit(&context->labels, creator, child, record->time_ns);
        scope_note_birth(&context->scope, creator, child);
    }
    if (!is_cpu_wide(tracker))
        following_inherit(&tracker->following, child, creator ? creator : child);
    if (is_process && creator && wants_symbols(tracker, record->pid))
        symbols_note_fork(context->symbols, record->creator.pid, record->pid);
    struct interval *interval = context_interval_at(context, record->time_ns);
    if (is_process && interval && context_sees_births(context))
        interval->spawns.value += scope_contains(&context->scope, child, record->time_ns);
}

static void on_name(struct tracker *tracker, const struct record *record)
{
    struct context *context = tracker->base.context;
    struct task *task = registry_apply_name(&context->registry, record);
    if (!task || !record->name.exec)
        return;
    if (wants_symbols(tracker, record->pid))
        symbols_note_exec(context->symbols, record->pid);
    if (!is_cpu_wide(tracker)) /* it may be another thread under the leader's id */
        following_inherit(&tracker->following, task, task);
    if (task->chosen)
        vec_push(&tracker->execs, task_retain(task));
}

static void on_mapping(struct tracker *tracker, const struct record_mapping *record,
                       uint64_t time_ns)
{
    struct mapping mapping = {
        .start = record->start,
        .length = record->length,
        .file_offset = record->file_offset,
        .device_major = record->device_major,
        .device_minor = record->device_minor,
        .inode = record->inode,
        .inode_generation = record->inode_generation,
        .path = record->path,
        .time_ns = time_ns,
    };
    if (wants_symbols(tracker, (pid_t)record->pid))
        symbols_note_mapping(tracker->base.context->symbols, (pid_t)record->pid, &mapping);
}

static void on_exit_record(struct tracker *tracker, const struct record *record, int cpu)
{
    struct context *context = tracker->base.context;
    struct task *task = registry_apply_exit(&context->registry, record, cpu);
    if (!task)
        return;
    following_note_exit(&tracker->following, task);
    context->scope.member_exited |= task->chosen;
}

static void note_loss(struct tracker *tracker, struct interval *interval)
{
    struct context *context = tracker->base.context;
    tracker->records_lost = true;
    if (interval) {
        cell_merge(&interval->spawns, CELL_DOUBT);
        interval_report_loss(interval, LOSS_RECORDS);
    }
    if (context->tracking->mappings)
        symbols_note_loss(context->symbols);
}

static void on_record(struct source *source, const struct record *record, int cpu)
{
    struct tracker *tracker = (struct tracker *)source;
    if (record->kind == RECORD_FORK)
        on_fork(tracker, record);
    else if (record->kind == RECORD_NAME)
        on_name(tracker, record);
    else if (record->kind == RECORD_MAPPING)
        on_mapping(tracker, record->mapping, record->time_ns);
    else if (record->kind == RECORD_EXIT)
        on_exit_record(tracker, record, cpu);
    else if (record->kind == RECORD_LOST)
        note_loss(tracker, context_interval_at(source->context, record->time_ns));
}

static void on_drained(struct source *source)
{
    struct tracker *tracker = (struct tracker *)source;
    struct context *context = source->context;
    following_announce(&tracker->following);
    if (!context->run->running) /* no interval will end to do it */
        following_recover_detached(&tracker->following);
    if (tracker->execs.count) /* a command line is gone once its process has ended */
        labels_request(&context->labels, &tracker->execs, context_now_ns(context));
    task_list_free(&tracker->execs);
}

/* Opens the records anew, and leaves the old ones running if that fails. Returns 0 or -errno. */
static int open_records(struct tracker *tracker, bool mappings)
{
    struct context *context = tracker->base.context;
    struct record_event records = {.context = context,
                                   .channel = CHANNEL_TASKS,
                                   .attr = perf_software_attr(PERF_COUNT_SW_DUMMY),
                                   .enabled = true};
    records.attr.exclude_kernel = !is_cpu_wide(tracker);
    records.attr.task = 1;
    records.attr.comm = 1;
    records.attr.comm_exec = 1;
    records.attr.mmap = mappings;
    records.attr.mmap2 = mappings;
    int status = record_event_open(&records, &context->run->topology.online);
    if (status == 0) {
        record_event_close(&tracker->records);
        tracker->records = records;
        tracker->tracking.mappings = mappings;
    }
    return status;
}

/* Until /proc has been consulted, the target may have tasks that we know nothing of. */
static void recover_from_loss(struct tracker *tracker, struct interval *interval)
{
    struct context *context = tracker->base.context;
    if (scope_is_named(&context->scope) && !tracker->births_known) {
        interval_mark_totals(interval, &context->events, FROM_ROWS, CELL_DOUBT);
        usage_mark(&interval->total_usage, CELL_DOUBT, USAGE_ALL);
    }
    uint64_t now_ns = context_now_ns(context);
    if (now_ns - tracker->verified_ns < VERIFY_AT_MOST_EVERY_NS)
        return;
    registry_verify(&context->registry, now_ns);
    scope_find_children(&context->scope, now_ns);
    SOURCES_CALL(context, on_births_missed);
    following_recover_births(&tracker->following);
    tracker->records_lost = false;
    tracker->verified_ns = now_ns;
}

static uint64_t settle(struct source *source, struct interval *interval, bool hurry)
{
    struct tracker *tracker = (struct tracker *)source;
    struct context *context = source->context;
    (void)hurry;
    /* CPU-wide events die with their CPU, and a new CPU has no events at all. */
    if (context->run->cpus_changed || tracker->stale) {
        tracker->stale = open_records(tracker, context->tracking->mappings) < 0;
        note_loss(tracker, NULL);
        if (context->run->cpus_changed) /* rare enough to look for missed births at once */
            tracker->verified_ns = 0;
    }
    /* A loss is reported with the next record, which a quiet target may never write. */
    bool *overflowed = &context->stream.channels[CHANNEL_TASKS].overflowed;
    if (!is_cpu_wide(tracker) && *overflowed) {
        *overflowed = false;
        tracker->records_lost = true;
        cell_merge(&interval->spawns, CELL_DOUBT);
    }
    if (tracker->records_lost)
        recover_from_loss(tracker, interval);
    if (following_recover_detached(&tracker->following))
        interval_mark_totals(interval, &context->events, FROM_THREAD_COUNTERS | FROM_ROWS,
                             CELL_GAP);
    return SOURCE_SETTLED;
}

static void tidy(struct source *source, const struct interval *interval, const struct frame *frame)
{
    struct tracker *tracker = (struct tracker *)source;
    (void)frame;
    if (source->context->tracking->reach == TRACKING_SOME)
        following_review(&tracker->following, interval);
    record_event_collect_garbage(&tracker->records);
}

static void close_tracker(struct source *source)
{
    struct tracker *tracker = (struct tracker *)source;
    record_event_close(&tracker->records);
    following_free(&tracker->following);
    task_list_free(&tracker->execs);
    task_list_free(&tracker->tracking.followed);
    map_free(&tracker->tracking.families);
    free(tracker);
}

/* So that a process that ends before its first record is read still has a name. */
static void enter_all_processes(struct context *context)
{
    pid_list pids = {0};
    procfs_list_processes(&context->procfs, &pids);
    VEC_FOREACH (pid, &pids)
        registry_get(&context->registry, *pid, *pid, context_now_ns(context));
    vec_free(&pids);
}

bool tracker_start(struct source *source, const struct collector_config *config,
                   struct error *error)
{
    struct tracker *tracker = (struct tracker *)source;
    struct context *context = tracker->base.context;
    bool cpu_wide = is_cpu_wide(tracker);
    int status = open_records(tracker, config->sampling != NULL);
    /* If the task is another user's, a lower paranoid level would not help. */
    if (perf_is_denial(status) && !cpu_wide && context->scope.named.count)
        return following_explain(context, context->scope.named.items[0], status, error);
    if (status < 0)
        return context_explain(context, status, cpu_wide ? ACCESS_CPU_WIDE : ACCESS_OWN_TASKS,
                               error);
    if (cpu_wide)
        scope_catch_up(&context->scope, context_now_ns(context));
    following_init(&tracker->following, &tracker->tracking, &tracker->records, config);
    if (!cpu_wide)
        return following_attach(&tracker->following, error);
    if (!scope_is_named(&context->scope))
        enter_all_processes(context);
    return true;
}

struct source *tracker_open(struct context *context, bool cpu_wide)
{
    static const struct source_ops ops = {
        .close = close_tracker,
        .settle = settle,
        .tidy = tidy,
        .on_record = on_record,
        .on_drained = on_drained,
    };
    struct tracker *tracker = mem_zeroed(1, sizeof *tracker);
    tracker->base = (struct source){.ops = &ops, .context = context};
    tracker->tracking.reach = cpu_wide ? TRACKING_MACHINE : TRACKING_SOME;
    context->stream.cpu_wide = cpu_wide;
    context->stream.channels[CHANNEL_TASKS].prompt = !cpu_wide;
    return &tracker->base;
}

const struct tracking *tracker_tracking(const struct source *source)
{
    return &((const struct tracker *)source)->tracking;
}

void tracker_rely_on_source(struct source *source)
{
    ((struct tracker *)source)->births_known = true;
}

bool tracker_follow_command(struct source *source, struct error *error)
{
    struct tracker *tracker = (struct tracker *)source;
    bool followed = is_cpu_wide(tracker) || following_attach(&tracker->following, error);
    following_announce(&tracker->following);
    return followed;
}

bool tracker_add_mappings(struct source *source, struct error *error)
{
    int status =
        source->context->tracking->mappings ? 0 : open_records((struct tracker *)source, true);
    return status == 0 || context_explain(source->context, status, ACCESS_OWN_TASKS, error);
}
