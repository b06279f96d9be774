#include "collect/bpf/ended.h"

enum membership {
    OUTSIDE,
    INSIDE,
    UNKNOWN,
};

static enum membership cgroup_membership(struct context *context, uint64_t id)
{
    struct strbuf path = {0};
    enum membership membership = UNKNOWN;
    if (id == cgroups_id_of(&context->labels.cgroups, "/")) /* a search finds only those below */
        strbuf_putc(&path, '/');
    if (path.length || cgroups_find_id(&context->labels.cgroups, id, &path))
        membership = cgroup_contains(strbuf_text(&context->scope.cgroup), strbuf_text(&path))
                         ? INSIDE
                         : OUTSIDE;
    strbuf_free(&path);
    return membership;
}

static enum membership membership_of(const struct hooked_cpus *cpus, uint64_t key)
{
    struct context *context = cpus->view->context;
    switch (program_settings(cpus->view->program)->sum_key) {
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

struct usage ended_usage(const struct ended_work *work)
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
    return usage;
}

static void add_work(const struct hooked_cpus *cpus, struct interval *interval,
                     const struct ended_work *work)
{
    struct usage usage = ended_usage(work);
    const struct context *context = cpus->view->context;
    for (enum usage_kind kind = 0; kind < USAGE_KIND_COUNT; kind++)
        if (!hooked_cpus_count_kind(cpus, kind))
            cell_merge(&interval->total_usage.of[kind], usage.of[kind]);
    const struct hooked_counters *counters = &cpus->counters;
    for (size_t i = 0; !scope_is_machine(&context->scope) && i < counters->count; i++)
        if (counters->slots[i] != NO_COUNTER)
            cell_merge(&interval->total[counters->slots[i]],
                       hooked_counters_scale(counters, i,
                                             (struct counter_value){.count = work->counters[i]}));
}

void ended_add_sums(const struct hooked_cpus *cpus, const work_list *sums,
                    struct interval *interval)
{
    VEC_FOREACH (sum, sums) {
        enum membership membership = membership_of(cpus, sum->key);
        if (membership == INSIDE)
            add_work(cpus, interval, &sum->work);
        if (membership != UNKNOWN)
            continue;
        usage_mark(&interval->total_usage, CELL_DOUBT, USAGE_ALL);
        hooked_counters_mark(&cpus->counters, interval->total, CELL_DOUBT);
    }
}
