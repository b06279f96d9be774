#include "collect/bpf/source.h"

#include <sys/epoll.h>

#include "base/mem.h"
#include "collect/bpf/automatic.h"
#include "collect/bpf/cells.h"
#include "collect/bpf/fields.h"
#include "collect/bpf/probe_states.h"
#include "collect/bpf/quality.h"
#include "collect/bpf/rations.h"
#include "collect/bpf/sightings.h"

/* Owns the parts, and calls them in their order. None of them sees this structure. */
struct bpf_source {
    struct source base;
    struct kernel_view view;
    struct hooks hooks;
    struct enrolment enrolment;
    struct reader reader;
    struct known_tasks tasks;
    struct identities identities;
    struct hooked_cpus cpus;
    struct residents residents;
    struct rows rows;
    struct automatic automatic;
    struct rations rations;

    struct workload workload;
    bool reading;      /* from an interval's read until it is sealed */
    bool small_target; /* at the last read, it had few enough tasks to fetch them all */
    bool rss_followed;
};

static void offer(struct source *base, struct counted_event *counted)
{
    struct bpf_source *source = (struct bpf_source *)base;
    struct context *context = base->context;
    enum event_role role = counted->event.role;
    if (counted->event.kind == EVENT_DEVICE)
        return;
    if (role == ROLE_MIGRATIONS && scope_is_machine(&context->scope) && !source->view.sees_all)
        counted->total_from = FROM_CPU_COUNTERS;
    if (role != ROLE_NONE)
        return;
    struct error error;
    int status = context_probe(context, counted, true);
    if (status < 0)
        context_refuse(context, counted, status, ACCESS_CPU_WIDE);
    else if (!program_load_hook(source->view.program, HOOK_COUNTERS, &error))
        counted_event_refuse(counted, QUALITY_UNSUPPORTED, error.message);
    else if (hooked_cpus_add_counter(&source->cpus, (size_t)(counted - context->events.slots)))
        counted->rows_from = counted->total_from = FROM_SWITCH_HOOK;
    else
        counted_event_refuse(counted, QUALITY_UNSUPPORTED,
                             "the bpf source reads at most 32 counters; use --source cpu");
}

static void update(struct source *base)
{
    struct bpf_source *source = (struct bpf_source *)base;
    hooks_prepare_counters(&source->hooks, &source->cpus.counters);
    rations_update(&source->rations);
    hooked_cpus_update(&source->cpus);
    hooks_update(&source->hooks, &source->cpus.counters);
}

static void set_running(struct source *base)
{
    struct bpf_source *source = (struct bpf_source *)base;
    hooked_cpus_set_running(&source->cpus);
    hooks_update(&source->hooks, &source->cpus.counters);
    reader_plan(&source->reader, false);
}

static void on_new_command(struct source *base)
{
    enrolment_reset(&((struct bpf_source *)base)->enrolment);
}

static void on_alertness(struct source *base)
{
    struct bpf_source *source = (struct bpf_source *)base;
    automatic_prepare(&source->automatic, source->tasks.index.by_address.count);
}

/* Has the reader fetch every task of the target, unless there are too many. */
static bool want_whole_target(struct bpf_source *source)
{
    struct task_filter filter = identities_candidates(&source->identities);
    filter.limit = MOST_TASKS_FETCHED_WHOLE + 1;
    known_list members = identities_list_in_target(&source->identities, &filter);
    bool small = members.count <= MOST_TASKS_FETCHED_WHOLE;
    for (size_t i = 0; small && i < members.count; i++)
        reader_want(&source->reader, members.items[i]);
    vec_free(&members);
    return small;
}

static enum reading choose_reading(struct bpf_source *source, const struct interval *interval)
{
    const struct census *census = &source->base.context->census;
    if (hooks_attached_probes(&source->hooks) || (census->wanted && !census->whole))
        return READ_ALL;
    source->small_target = source->reader.follows_births && want_whole_target(source);
    return source->small_target ? READ_WANTED : interval->baseline ? READ_ALL : READ_WORKING;
}

static void read_round(struct source *base, struct interval *interval)
{
    struct bpf_source *source = (struct bpf_source *)base;
    kernel_view_refresh(&source->view);
    program_settings(source->view.program)->reads_registers = base->context->census.wanted;
    source->reading = true;
    known_tasks_begin_read(&source->tasks, &source->view.facts, interval->baseline);
    hooked_cpus_read(&source->cpus, interval, &source->workload);
    bool some_lacked_records = source->reader.walk_due;
    automatic_before_read(&source->automatic, interval, source->tasks.index.by_address.count);
    hooks_before_read(&source->hooks);
    reader_read(&source->reader, &source->tasks.index, choose_reading(source, interval),
                interval->baseline);
    /* A report does not say that its task got its records only in the middle of the interval. */
    some_lacked_records |= source->reader.misses & 1U << MISS_WAKEUP;
    if (source->hooks.made_records && some_lacked_records)
        source->reader.misses |= 1U << MISS_COUNTS;
    source->hooks.made_records = false;
}

static void begin_round(struct bpf_source *source)
{
    rows_begin_interval(&source->rows);
    hooked_cpus_begin_interval(&source->cpus);
    known_tasks_next_round(&source->tasks);
    reader_next_round(&source->reader);
    source->hooks.probed = hooks_attached_probes(&source->hooks) & source->hooks.probes_at_read;
    source->reading = false;
}

/* Attaches the hooks on wake-ups where the last interval shows them to be worth their cost. */
static void plan_wakeup_hooks(struct bpf_source *source, const struct interval *interval)
{
    struct workload *workload = &source->workload;
    workload->tasks = source->tasks.index.by_address.count;
    workload->working_tasks = source->rows.working_tasks;
    const expense_set flags = EXPENSE_BIT(EXPENSE_WAKEUP_FLAGS);
    const expense_set checks = EXPENSE_BIT(EXPENSE_QUEUE_CHECKS);
    bool flagging = program_has_hook(source->view.program, HOOK_WAKEUPS);
    bool checking = program_has_hook(source->view.program, HOOK_QUEUES);
    bool wants_flags = !interval->baseline && source->base.context->run->open &&
                       !source->hooks.probes_at_read && !source->small_target &&
                       flags_are_cheaper(workload, flagging);
    expense_set wanted =
        (wants_flags ? flags : 0) | (hooks_want_queue_checks(&source->hooks) ? checks : 0);
    expense_set off = (flagging ? 0 : flags) | (checking ? 0 : checks);
    wanted &= ~hooked_cpus_unaffordable(&source->cpus, interval,
                                        wanted | source->automatic.expenses, off);
    reader_plan(&source->reader, wanted & flags);
    hooks_set_queue_checks(&source->hooks, wanted & checks);
}

static void after_read(struct source *base, struct interval *interval)
{
    struct bpf_source *source = (struct bpf_source *)base;
    base->abilities.hooked = fields_without(fields_of_probes(), source->hooks.refused);
    rows_take_read(&source->rows, interval);
    sightings_note(&source->view, &source->reader);
    hooked_cpus_maintain(&source->cpus, interval, source->automatic.expenses);
    rations_renew(&source->rations);
    interval->induced_cpu_ns +=
        hooks_cost_ns(&source->hooks, &source->rows.listed, source->workload.switches);
    automatic_after_read(&source->automatic);
    source->hooks.probes_at_read = hooks_attached_probes(&source->hooks);
    plan_wakeup_hooks(source, interval);
    bool rss_wanted = fields_overlap(base->context->run->fields, FIELDS_RSS);
    if (rss_wanted && (interval->baseline || source->reader.no_baseline || !source->rss_followed))
        residents_read_baselines(&source->residents, &source->identities);
    source->rss_followed = rss_wanted;
    if (interval->baseline)
        begin_round(source);
}

static void qualify(struct source *base, struct interval *interval)
{
    struct bpf_source *source = (struct bpf_source *)base;
    rows_finish(&source->rows, interval);
    quality_mark_and_sum(&source->rows, interval);
}

static void add_fields(struct source *base, struct interval *interval, struct frame *frame)
{
    struct bpf_source *source = (struct bpf_source *)base;
    fields_add_reported(&source->rows, interval, frame);
    automatic_finish_frame(&source->automatic, frame);
    if (source->rss_followed && !source->reader.no_baseline)
        residents_add_fields(&source->residents, &source->rows.by_row, frame);
}

static void tidy(struct source *base, const struct interval *interval, const struct frame *frame)
{
    (void)interval;
    (void)frame;
    begin_round((struct bpf_source *)base);
}

/* Reports wait from a read until its frame is sealed, as they are the next interval's. */
static void on_drained(struct source *base)
{
    struct bpf_source *source = (struct bpf_source *)base;
    automatic_detach_spent(&source->automatic);
    rations_rest_spent(&source->rations);
    if (source->reading)
        return;
    automatic_take_probes(&source->automatic);
    program_drain(source->view.program, &source->reader.hooked);
    if (!source->reader.hooked.count)
        return;
    stream_drain(&base->context->stream); /* for the births of the tasks in those reports */
    rows_take_hooked(&source->rows);
    if (!base->context->run->open)
        begin_round(source);
}

static void close_source(struct source *base)
{
    struct bpf_source *source = (struct bpf_source *)base;
    rows_free(&source->rows);
    residents_free(&source->residents);
    hooked_cpus_free(&source->cpus);
    identities_free(&source->identities);
    task_index_free(&source->tasks.index);
    reader_free(&source->reader);
    program_close(source->view.program);
    free(source);
}

static struct bpf_source *create_source(const struct source_ops *ops, struct context *context,
                                        struct program *program)
{
    struct bpf_source *source = mem_zeroed(1, sizeof *source);
    struct kernel_view *view = &source->view;
    *source = (struct bpf_source){
        .base = {.ops = ops, .context = context},
        .view = {.context = context, .program = program},
        .hooks.view = view,
        .enrolment.view = view,
        .reader = {.program = program, .follows_births = scope_is_named(&context->scope)},
        .identities = {.view = view, .index = &source->tasks.index},
        .cpus.view = view,
        .automatic = {.view = view, .hooks = &source->hooks, .cpus = &source->cpus},
        .rations = {.view = view, .cpus = &source->cpus},
        .residents = {.view = view, .tasks = &source->tasks},
        .rows = {.view = view,
                 .enrolment = &source->enrolment,
                 .hooks = &source->hooks,
                 .reader = &source->reader,
                 .tasks = &source->tasks,
                 .identities = &source->identities,
                 .cpus = &source->cpus,
                 .residents = &source->residents},
    };
    known_tasks_init(&source->tasks);
    return source;
}

/* The program learns our pid namespace at its first look around, so that comes before any hook. */
static bool follow_lives(struct bpf_source *source, struct error *error)
{
    if (!kernel_view_refresh(&source->view))
        return error_fail(error, "the kernel does not run the BPF program; use --source cpu");
    enrolment_reset(&source->enrolment);
    reader_plan(&source->reader, false);
    return program_set_hook(source->view.program, HOOK_LIVES, true, error);
}

/* A kernel may keep some tasks from BPF. A target among them would read as idle. */
static bool check_visible(struct bpf_source *source, struct error *error)
{
    report_list reports = {0};
    struct map tids = {0};
    bool ok = program_walk(source->view.program, &reports) ||
              error_fail(error, "the kernel refuses BPF a walk of its tasks; use --source cpu");
    REPORTS_FOREACH (report, &reports)
        map_insert(&tids, report_totals(report)->tid, NULL);
    source->view.sees_all = !source->view.facts.pid_level && map_find(&tids, 1);
    struct context *context = source->base.context;
    VEC_FOREACH (task, &context->scope.named)
        if (ok && !map_find(&tids, (uint64_t)(*task)->tid) &&
            registry_confirm_alive(&context->registry, *task, context_now_ns(context)))
            ok = error_fail(error, "the kernel keeps task %d from BPF; use --source proc",
                            (*task)->tid);
    map_free(&tids);
    vec_free(&reports);
    return ok;
}

bool bpf_source_may_open(const struct os *os, struct error *error)
{
    return program_may_load(os, error);
}

struct source *bpf_source_open(struct context *context, const event_list *events,
                               struct error *error)
{
    static const struct source_ops ops = {
        .close = close_source,
        .offer = offer,
        .update = update,
        .set_running = set_running,
        .read = read_round,
        .after_read = after_read,
        .qualify = qualify,
        .hand_over = cells_from_accounts,
        .add_fields = add_fields,
        .tidy = tidy,
        .on_drained = on_drained,
        .on_alertness = on_alertness,
        .on_new_command = on_new_command,
    };
    if (!bpf_source_may_open(context->port.os, error))
        return NULL;
    unsigned likely = hooks_likely(context, events);
    struct program *program = program_load(context->port.os, likely, error);
    if (!program)
        return NULL;
    struct bpf_source *source = create_source(&ops, context, program);
    /* Another source can give counters without that hook, but none can give a probe's fields. */
    bool needs_counters = (likely & 1U << HOOK_COUNTERS) && !(likely >> HOOK_OF_PROBE);
    if (!follow_lives(source, error) || !check_visible(source, error) ||
        (needs_counters && !program_load_hook(program, HOOK_COUNTERS, error))) {
        close_source(&source->base);
        return NULL;
    }
    program_set_hook(program, HOOK_MIGRATIONS, true, NULL); /* or CPUs' rows are estimated */
    struct epoll_event wake = {.events = EPOLLIN | EPOLLET};
    epoll_ctl(context->stream.epoll_fd, EPOLL_CTL_ADD, program_ring_fd(program), &wake);
    epoll_ctl(context->stream.epoll_fd, EPOLL_CTL_ADD, program_load_fd(program), &wake);
    source->base.abilities.splits_cpus = true;
    source->base.abilities.hooked = fields_of_probes();
    return &source->base;
}

bool bpf_source_probe(struct error *error)
{
    struct program *program = program_load(os_real(), (1U << HOOK_COUNT) - 1, error);
    bool ok = program;
    for (enum hook hook = 0; ok && hook < HOOK_COUNT; hook++)
        ok = hook == HOOK_FAULTS ? program_load_hook(program, hook, error)
                                 : program_set_hook(program, hook, true, error);
    program_close(program);
    return ok;
}
