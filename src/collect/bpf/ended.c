/*
 * Keeps the target's totals whole while ratetop is stalled and records are lost. The kernel follows
 * the target's births for itself, and sums what ended tasks did; see kernel/ended.h.
 */
#include "collect/bpf/state.h"

void bpf_describe_target(struct bpf_source *source)
{
    const struct target *target = source->base.context->scope.target;
    struct settings *settings = program_settings(source->program);
    settings->sum_key = target_is_named(target)         ? SUM_BY_ENROLMENT
                        : target->kind == TARGET_USER   ? SUM_BY_USER
                        : target->kind == TARGET_CGROUP ? SUM_BY_CGROUP
                                                        : SUM_ALL_TOGETHER;
    settings->follows_children = target->follow_children;
    settings->target_id += target_is_named(target);
    source->target_since_ns = program_look_around(source->program)->now_ns;
}

/* The record of its birth was lost, or it is an orphan that no scan of /proc would find. */
static void adopt(struct context *context, const struct totals *totals, uint64_t seen_ns)
{
    struct task *task =
        registry_get(&context->registry, (pid_t)totals->pid, (pid_t)totals->tid, seen_ns);
    scope_note_birth(&context->scope, context->scope.named.items[0], task);
}

void bpf_match_target(struct bpf_source *source, const struct totals *totals)
{
    struct context *context = source->base.context;
    bool enrolled = totals->flags & TOTALS_IN_TARGET;
    if (!scope_is_named(&context->scope) || !context->scope.named.count || !totals->tid)
        return;
    struct task *task = registry_find(&context->registry, (pid_t)totals->tid);
    bool chosen = task && task->chosen;
    if (enrolled && !chosen && totals->report.time_ns > source->target_since_ns)
        adopt(context, totals, totals->report.time_ns - source->kernel_lead_ns);
    /* A leader speaks for its threads. */
    else if (chosen && !enrolled && !task->ended_ns &&
             (totals->tid == totals->pid || !task->process->chosen))
        program_enrol(source->program, totals->report.task, task->process->chosen);
    task = enrolled ? registry_find(&context->registry, (pid_t)totals->tid) : NULL;
    if (task && task->ended_ns == task->born_ns) /* it was gone from /proc when first heard of */
        task_set_name(task, totals->name);
}

enum membership {
    OUTSIDE,
    INSIDE,
    UNKNOWN,
};

static enum membership cgroup_membership(struct context *context, uint64_t id)
{
    struct strbuf path = {0};
    enum membership membership = UNKNOWN;
    if (cgroups_find_id(&context->labels.cgroups, id, &path))
        membership = cgroup_contains(strbuf_text(&context->scope.cgroup), strbuf_text(&path))
                         ? INSIDE
                         : OUTSIDE;
    strbuf_free(&path);
    return membership;
}

static enum membership membership_of(struct bpf_source *source, uint64_t key)
{
    struct context *context = source->base.context;
    switch (program_settings(source->program)->sum_key) {
    case SUM_BY_ENROLMENT:
        return key ? INSIDE : OUTSIDE;
    case SUM_BY_USER:
        return target_has_user(context->scope.target, (uid_t)key) ? INSIDE : OUTSIDE;
    case SUM_BY_CGROUP:
        return cgroup_membership(context, key);
    default:
        return INSIDE;
    }
}

static void add_work(struct bpf_source *source, struct interval *interval,
                     const struct ended_work *work)
{
    /* A report adds the time that the kernel has yet to bill, and a sum cannot allow for that. */
    struct usage usage = {{
        [USAGE_CPU_NS] = {work->of[WORK_CPU_NS], QUALITY_ESTIMATED},
        [USAGE_SYSTEM_NS] = {work->of[WORK_SYSTEM_NS], QUALITY_ESTIMATED},
        [USAGE_RUNQ_NS] = {work->of[WORK_RUNQ_NS], QUALITY_ESTIMATED},
        [USAGE_SWITCHES] = {work->of[WORK_SWITCHES], QUALITY_EXACT},
        [USAGE_MIGRATIONS] = {work->of[WORK_MIGRATIONS], QUALITY_EXACT},
        [USAGE_READ_BYTES] = {work->of[WORK_READ_BYTES], QUALITY_EXACT},
        [USAGE_WRITE_BYTES] = {work->of[WORK_WRITE_BYTES], QUALITY_EXACT},
        [USAGE_CANCELLED_BYTES] = {work->of[WORK_CANCELLED_BYTES], QUALITY_EXACT},
    }};
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        usage.of[usage_of_faults(kind)].value = work->of[WORK_FAULTS + kind];
    const struct context *context = source->base.context;
    for (enum usage_kind kind = 0; kind < USAGE_KIND_COUNT; kind++)
        if (!bpf_cpus_count(context, kind))
            cell_merge(&interval->total_usage.of[kind], usage.of[kind]);
    const struct hooked_cpus *cpus = &source->cpus;
    for (size_t lane = 0; !scope_is_machine(&context->scope) && lane < cpus->lane_count; lane++)
        if (cpus->lanes[lane] != SLOT_CPU)
            cell_merge(&interval->total[cpus->lanes[lane]],
                       hooked_cpus_scale(cpus, lane,
                                         (struct counter_value){.count = work->counters[lane]}));
}

void bpf_add_ended_work(struct bpf_source *source, struct interval *interval)
{
    VEC_FOREACH (sum, &source->reader.sums) {
        enum membership membership = membership_of(source, sum->key);
        if (membership == INSIDE)
            add_work(source, interval, &sum->work);
        if (membership != UNKNOWN)
            continue;
        usage_mark(&interval->total_usage, CELL_DOUBT, USAGE_ALL);
        interval_mark_totals(interval, &source->base.context->events, FROM_SWITCH_HOOK, CELL_DOUBT);
    }
}
