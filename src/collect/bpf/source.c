#include "collect/bpf/source.h"

#include <sys/epoll.h>

#include "base/mem.h"
#include "collect/bpf/probe_states.h"
#include "collect/bpf/state.h"

/* An account can be closed only once two reads have passed since its task's birth. */
#define SWEEPS_AFTER_A_LOSS 3

static void offer(struct source *base, struct counted_event *counted)
{
    struct bpf_source *source = (struct bpf_source *)base;
    struct context *context = base->context;
    enum event_role role = counted->event.role;
    if (counted->event.kind == EVENT_DEVICE)
        return;
    if (role == ROLE_MIGRATIONS && scope_is_machine(&context->scope) && !source->sees_all)
        counted->total_from = FROM_CPU_COUNTERS;
    if (role != ROLE_NONE)
        return;
    int status = context_probe(context, counted, true);
    if (status < 0)
        context_refuse(context, counted, status, ACCESS_CPU_WIDE);
    else if (hooked_cpus_give_lane(&source->cpus, (size_t)(counted - context->events.slots)))
        counted->rows_from = counted->total_from = FROM_SWITCH_HOOK;
    else
        counted_event_refuse(counted, QUALITY_UNSUPPORTED,
                             "the bpf source reads at most 32 counters; use --source cpu");
}

static void update(struct source *base)
{
    struct bpf_source *source = (struct bpf_source *)base;
    bpf_prepare_counters(source);
    hooked_cpus_update(&source->cpus);
    bpf_set_hooks(source);
}

static void set_running(struct source *base)
{
    struct bpf_source *source = (struct bpf_source *)base;
    hooked_cpus_set_running(&source->cpus);
    bpf_set_hooks(source);
    reader_plan(&source->reader, false);
}

static void on_new_command(struct source *base)
{
    bpf_describe_target((struct bpf_source *)base);
}

/* Returns whether it is small enough for that. */
static bool want_whole_target(struct bpf_source *source)
{
    struct account_filter filter = bpf_candidates(source);
    filter.limit = MOST_TASKS_FETCHED_WHOLE + 1;
    account_list members = bpf_list_in_target(source, &filter);
    bool small = members.count <= MOST_TASKS_FETCHED_WHOLE;
    for (size_t i = 0; small && i < members.count; i++)
        reader_want(&source->reader, members.items[i]);
    vec_free(&members);
    return small;
}

static enum reading choose_reading(struct bpf_source *source, const struct interval *interval)
{
    if (source->sweeps_due || bpf_attached_probes(source))
        return READ_ALL;
    source->small_target = source->reader.follows_births && want_whole_target(source);
    return source->small_target ? READ_WANTED : interval->baseline ? READ_ALL : READ_WORKING;
}

static void read_round(struct source *base, struct interval *interval)
{
    struct bpf_source *source = (struct bpf_source *)base;
    bpf_read_clocks(source);
    source->reading = true;
    /* A task is born a moment before a walk can see it, so one round is not enough to be sure. */
    source->accounts.new_since_ns = interval->baseline ? UINT64_MAX : source->round_starts[1];
    source->round_starts[1] =
        interval->baseline ? source->findings.now_ns : source->round_starts[0];
    source->round_starts[0] = source->findings.now_ns;
    hooked_cpus_read(&source->cpus, interval, &source->workload);
    reader_read(&source->reader, &source->accounts.table, choose_reading(source, interval));
    if (source->reader.misses & MISSES_OF_EXITS)
        source->sweeps_due = SWEEPS_AFTER_A_LOSS;
}

static void begin_round(struct bpf_source *source)
{
    VEC_FOREACH (account, &source->listed) {
        probe_states_roll((*account)->probes);
        (*account)->row = 0;
        (*account)->cpus = (*account)->own_faults[0] = (*account)->own_faults[1] = 0;
    }
    task_list_free(&source->summed);
    hooked_cpus_begin_interval(&source->cpus);
    source->listed.count = source->by_row.count = 0;
    account_table_tidy(&source->accounts.table);
    source->accounts.new_since_ns = source->round_starts[1];
    source->probed = bpf_attached_probes(source) & source->probes_at_read;
    source->round++;
    source->reading = source->strayed = false;
}

static void after_read(struct source *base, struct interval *interval)
{
    struct bpf_source *source = (struct bpf_source *)base;
    struct workload *workload = &source->workload;
    source->probes_at_read = bpf_attached_probes(source);
    bpf_take_round(source, interval);
    hooked_cpus_maintain(&source->cpus, interval);
    interval->induced_cpu_ns += bpf_hooks_cost_ns(source);
    workload->elapsed_ns = interval_elapsed_ns(interval);
    workload->tasks = source->accounts.table.by_address.count;
    bpf_plan_wakeup_hooks(source, interval);
    bool rss_wanted = base->context->fields & FIELDS_RSS;
    if (rss_wanted && (interval->baseline || !source->rss_followed))
        bpf_read_memory_baselines(source);
    source->rss_followed = rss_wanted;
    if (interval->baseline)
        begin_round(source);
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
    if (source->reading)
        return;
    program_drain(source->program, &source->reader.hooked);
    if (!source->reader.hooked.count)
        return;
    stream_drain(&base->context->stream); /* for the births of the tasks in them */
    bpf_take_hooked(source);
    if (!base->context->open)
        begin_round(source);
}

static void close_source(struct source *base)
{
    struct bpf_source *source = (struct bpf_source *)base;
    hooked_cpus_free(&source->cpus);
    program_close(source->program);
    reader_free(&source->reader);
    account_table_free(&source->accounts.table);
    MAP_FOREACH (entry, &source->cpu_cgroups)
        free(entry->pointer);
    map_free(&source->cpu_cgroups);
    bpf_forget_all_memory(source);
    task_list_free(&source->summed);
    vec_free(&source->listed);
    vec_free(&source->by_row);
    free(source);
}

/* A kernel may keep some tasks from BPF. A target among them would read as idle. */
static bool check_visible(struct bpf_source *source, struct error *error)
{
    report_list reports = {0};
    struct map tids = {0};
    bool ok = program_walk(source->program, &reports) ||
              error_fail(error, "the kernel refuses BPF a walk of its tasks; use --source cpu");
    REPORTS_FOREACH (report, &reports)
        map_insert(&tids, report_totals(report)->tid, NULL);
    source->sees_all = !source->findings.pid_level && map_find(&tids, 1);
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
        .qualify = bpf_qualify,
        .add_fields = bpf_add_fields,
        .tidy = tidy,
        .on_drained = on_drained,
        .on_new_command = on_new_command,
    };
    if (!bpf_source_may_open(context->port.os, error))
        return NULL;
    unsigned likely = bpf_likely_hooks(context, events);
    struct program *program = program_load(context->port.os, likely, error);
    if (!program)
        return NULL;
    struct bpf_source *source = mem_zeroed(1, sizeof *source);
    *source = (struct bpf_source){.base = {&ops, context},
                                  .program = program,
                                  .reader.program = program,
                                  .cpus = {.context = context, .program = program},
                                  .accounts.new_since_ns = UINT64_MAX,
                                  .round_starts = {UINT64_MAX, UINT64_MAX},
                                  .round = 1};
    source->reader.follows_births = scope_is_named(&context->scope);
    source->some_cpus_only = target_names_cpus(context->scope.target);
    bpf_read_clocks(source);
    bpf_describe_target(source);
    reader_plan(&source->reader, false);
    /* Another source can give counters without that hook, but none can give a probe's fields. */
    bool needs_counters = (likely & 1U << HOOK_COUNTERS) && !(likely >> HOOK_OF_PROBE);
    if (!program_set_hook(program, HOOK_LIVES, true, error) || !check_visible(source, error) ||
        (needs_counters && !program_load_hook(program, HOOK_COUNTERS, error))) {
        close_source(&source->base);
        return NULL;
    }
    program_set_hook(program, HOOK_MIGRATIONS, true, NULL); /* or CPUs' rows are estimated */
    struct epoll_event wake = {.events = EPOLLIN | EPOLLET};
    epoll_ctl(context->stream.epoll_fd, EPOLL_CTL_ADD, program_ring_fd(program), &wake);
    context->splits_cpus = true;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        context->hooked |= bpf_probe_of(probe)->fields;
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
