#include "collect/bpf/rations.h"

/* Shorter intervals share an allowance, so that a small burst does not spend it. */
#define GRANT_EVERY_NS (900 * NS_PER_MS)

static struct ration_settings *settings_of(const struct rations *rations)
{
    return &program_settings(rations->view->program)->rations;
}

static bool all_events_are_unasked(const struct event_table *events)
{
    SLOTS_FOREACH (slot, events)
        if (slot != SLOT_CPU && !events->slots[slot].event.unasked)
            return false;
    return true;
}

static bool is_rationed(const struct kernel_view *view, enum ration ration)
{
    const struct context *context = view->context;
    if (ration == RATION_FAULTS)
        return faults_are_rationed(context);
    /* Only the machine has /proc/stat to say on which CPUs the work was done. */
    if (!context->run->budget.strict || context->run->budget.exact ||
        !scope_is_machine(&context->scope) || target_names_cpus(context->scope.target))
        return false;
    /* A thread that is being freed has a pid only in the machine's own namespace. */
    return ration == RATION_MIGRATIONS ||
           (!view->facts.pid_level && all_events_are_unasked(&context->events) &&
            !probes_of_fields(context->run->fields));
}

void rations_update(struct rations *rations)
{
    static const struct {
        enum expense expense;
        uint64_t cost_ns;
    } prices[RATION_COUNT] = {
        [RATION_FAULTS] = {EXPENSE_FAULTS, COST_OF_CHARGED_FAULT_NS},
        [RATION_MIGRATIONS] = {EXPENSE_MIGRATIONS, COST_OF_MIGRATION_REPORT_NS},
        [RATION_THREADS] = {EXPENSE_THREADS, COST_OF_HOOKED_LIFE_NS},
    };
    const struct context *context = rations->view->context;
    uint64_t span_ns = u64_max(context->run->interval_ns, NS_PER_S);
    for (enum ration ration = 0; ration < RATION_COUNT; ration++) {
        uint64_t events = budget_limit_ns(prices[ration].expense, span_ns) / prices[ration].cost_ns;
        settings_of(rations)->allowances[ration] =
            is_rationed(rations->view, ration) ? (__u32)u64_min(events, UINT32_MAX) : 0;
    }
}

void rations_renew(struct rations *rations)
{
    struct ration_settings *settings = settings_of(rations);
    uint64_t now_ns = context_now_ns(rations->view->context);
    rations_update(rations);
    /* Every older thread has been walked. It stays set, as brief ones outlive the allowance. */
    if (settings->allowances[RATION_THREADS] && !settings->brief_since_ns)
        settings->brief_since_ns = rations->view->facts.now_ns;
    if (now_ns - rations->granted_ns < GRANT_EVERY_NS)
        return;
    rations->granted_ns = now_ns;
    settings->grant++;
}

void rations_rest_spent(struct rations *rations)
{
    struct ration_settings *settings = settings_of(rations);
    for (size_t cpu = 0; cpu < u64_min(rations->cpus->cpus.count, CPU_LIMIT); cpu++) {
        if (!__atomic_load_n(&settings->faults_spent[cpu], __ATOMIC_RELAXED))
            continue;
        if (settings->allowances[RATION_FAULTS])
            cpu_events_rest_faults(&hooked_cpus_at(rations->cpus, (int)cpu)->events, true);
        __atomic_store_n(&settings->faults_spent[cpu], 0, __ATOMIC_RELAXED);
    }
}
