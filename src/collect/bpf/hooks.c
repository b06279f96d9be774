/* Decides which hooks are attached. Each costs the watched tasks, so only while it is needed. */
#include "collect/bpf/probe_states.h"
#include "collect/bpf/state.h"

/* For how long wake-ups are checked after the kernel last moved a queued sleeper. */
#define CHECK_WAKEUPS_FOR_NS (300 * NS_PER_S)

void bpf_read_clocks(struct bpf_source *source)
{
    uint32_t sleepers_moved = source->findings.sleepers_moved;
    /* The first look takes the faults and the cache misses, so the second is quick. */
    program_look_around(source->program);
    source->findings = *program_look_around(source->program);
    source->kernel_lead_ns = source->findings.now_ns - context_now_ns(source->base.context);
    source->accounts.scheduler_lead_ns = source->findings.scheduler_lead_ns;
    if (source->findings.sleepers_moved != sleepers_moved)
        source->sleeper_moved_ns = source->findings.now_ns;
}

unsigned bpf_attached_probes(const struct bpf_source *source)
{
    unsigned probes = 0;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        probes |= (unsigned)program_has_hook(source->program, HOOK_OF_PROBE + probe) << probe;
    return probes;
}

bool bpf_probes_time_sleeps(unsigned probes)
{
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        if ((probes & 1U << probe) && bpf_probe_of(probe)->times_sleeps)
            return true;
    return false;
}

static bool has_counters(const struct context *context, const event_list *events)
{
    bool hardware = false;
    VEC_FOREACH (event, events) {
        if (event->role != ROLE_NONE || event->kind == EVENT_DEVICE || event->unavailable)
            continue;
        if (event->kind != EVENT_HARDWARE)
            return true;
        hardware = true;
    }
    return hardware && perf_probe_counter(context->port.os).opened;
}

unsigned bpf_likely_hooks(const struct context *context, const event_list *events)
{
    /* These are small, and a late load would hold up an interval. */
    unsigned hooks =
        1U << HOOK_MIGRATIONS | 1U << HOOK_WAKEUPS | 1U << HOOK_QUEUES | 1U << HOOK_FAULTS;
    if (has_counters(context, events))
        hooks |= 1U << HOOK_COUNTERS;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        if (context->fields & bpf_probe_of(probe)->fields)
            hooks |= 1U << (HOOK_OF_PROBE + probe);
    return hooks;
}

void bpf_prepare_counters(struct bpf_source *source)
{
    size_t count = source->cpus.lane_count;
    if (count == source->prepared_counters ||
        !program_load_hook(source->program, HOOK_COUNTERS, NULL))
        return;
    program_settings(source->program)->counter_count = (__u32)count;
    program_prepare_tasks(source->program);
    source->prepared_counters = count;
}

static bool start_probe(struct bpf_source *source, enum probe_id id, struct error *error)
{
    const struct context *context = source->base.context;
    const struct bpf_probe *probe = bpf_probe_of(id);
    struct program *program = source->program;
    struct probe_settings *settings = &program_settings(program)->probes[id];
    if (!program_load_hook(program, HOOK_OF_PROBE + id, error))
        return false;
    if (probe->configure)
        probe->configure(program_variable(program, probe->settings_name));
    settings->wanted = true;
    program_prepare_tasks(program);
    if (probe->times_sleeps && source->findings.delays_dequeue)
        program_set_hook(program, HOOK_QUEUES, true, NULL);
    if (!program_set_hook(program, HOOK_OF_PROBE + id, true, error))
        return false;
    bpf_read_clocks(source);
    settings->command_held = context->command_held && !context->open;
    settings->scheduler_since_ns = source->findings.now_ns + source->findings.scheduler_lead_ns;
    __atomic_store_n(&settings->since_ns, source->findings.now_ns, __ATOMIC_RELEASE);
    return true;
}

static void set_probe(struct bpf_source *source, enum probe_id id)
{
    struct context *context = source->base.context;
    struct probe_settings *settings = &program_settings(source->program)->probes[id];
    bool wanted = context->running && (context->fields & bpf_probe_of(id)->fields);
    if (wanted == program_has_hook(source->program, HOOK_OF_PROBE + id))
        return;
    source->probed &= ~(1U << id);
    struct error error;
    if (wanted && start_probe(source, id, &error))
        return;
    if (wanted)
        notes_set(&context->notes, NOTE_SOURCE, "%s", error.message);
    settings->since_ns = settings->wanted = 0;
    program_set_hook(source->program, HOOK_OF_PROBE + id, false, NULL);
}

/* Only births, exits and migrations are followed while nothing is counted. */
void bpf_set_hooks(struct bpf_source *source)
{
    struct context *context = source->base.context;
    struct error error;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        set_probe(source, probe);
    if (!context->running)
        program_set_hook(source->program, HOOK_QUEUES, false, NULL);
    bool counting = context->running && hooked_cpus_lanes_in_use(&source->cpus);
    if (program_set_hook(source->program, HOOK_COUNTERS, counting, &error))
        return;
    SLOTS_FOREACH (slot, &context->events)
        if (context->events.slots[slot].rows_from == FROM_SWITCH_HOOK)
            counted_event_refuse(&context->events.slots[slot], QUALITY_UNSUPPORTED, error.message);
}

/* See kernel/queues.h. */
static bool wants_queue_checks(const struct bpf_source *source, const struct interval *interval)
{
    if (!source->findings.delays_dequeue || !source->base.context->open)
        return false;
    if (bpf_probes_time_sleeps(source->probes_at_read))
        return true;
    bool attached = program_has_hook(source->program, HOOK_QUEUES);
    return source->sleeper_moved_ns &&
           source->findings.now_ns - source->sleeper_moved_ns < CHECK_WAKEUPS_FOR_NS &&
           (interval->baseline || source->base.context->exact ||
            wakeup_hook_is_affordable(&source->workload, attached));
}

void bpf_plan_wakeup_hooks(struct bpf_source *source, const struct interval *interval)
{
    bool flagging = program_has_hook(source->program, HOOK_WAKEUPS);
    reader_plan(&source->reader, !interval->baseline && source->base.context->open &&
                                     !source->probes_at_read && !source->small_target &&
                                     flags_are_cheaper(&source->workload, flagging));
    program_set_hook(source->program, HOOK_QUEUES, wants_queue_checks(source, interval), NULL);
}

uint64_t bpf_hooks_cost_ns(const struct bpf_source *source)
{
    uint64_t ns = 0, at_each_switch_ns = 0;
    for (enum hook hook = HOOK_WAKEUPS; hook <= HOOK_QUEUES; hook++)
        if (program_has_hook(source->program, hook))
            at_each_switch_ns += COST_OF_HOOKED_WAKEUP_NS;
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        const struct bpf_probe *probe = bpf_probe_of(id);
        if (!(source->probed & 1U << id))
            continue;
        at_each_switch_ns += probe->switch_cost_ns;
        for (size_t i = 0; probe->cost_ns && i < source->listed.count; i++) {
            const struct probe_states *states = source->listed.items[i]->probes;
            ns += states && states->of[id] ? probe->cost_ns(states->of[id]) : 0;
        }
    }
    return ns + source->workload.switches * at_each_switch_ns;
}
