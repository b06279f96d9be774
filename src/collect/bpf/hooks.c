#include "collect/bpf/hooks.h"

#include "collect/bpf/probe_states.h"

/* For how long wake-ups are checked after the kernel last moved a queued sleeper. */
#define CHECK_WAKEUPS_FOR_NS (300 * NS_PER_S)

unsigned hooks_attached_probes(const struct hooks *hooks)
{
    unsigned probes = hooks->automatic;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        probes |= (unsigned)program_has_hook(hooks->view->program, HOOK_OF_PROBE + probe) << probe;
    return probes;
}

void hooks_before_read(const struct hooks *hooks)
{
    unsigned attached = hooks_attached_probes(hooks);
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        if (bpf_probe_of(probe)->before_read && (attached & 1U << probe))
            bpf_probe_of(probe)->before_read(hooks->view->program);
}

bool probes_time_sleeps(unsigned probes)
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
        if (event->role != ROLE_NONE || event->kind == EVENT_DEVICE ||
            event->kind == EVENT_UPROBE || event->unavailable)
            continue;
        if (event->kind != EVENT_HARDWARE)
            return true;
        hardware = true;
    }
    return hardware && perf_probe_counter(context->port.os).opened;
}

unsigned hooks_likely(const struct context *context, const event_list *events)
{
    /* These hooks are small, and a late load would hold up an interval. */
    unsigned hooks =
        1U << HOOK_MIGRATIONS | 1U << HOOK_WAKEUPS | 1U << HOOK_QUEUES | 1U << HOOK_FAULTS;
    if (has_counters(context, events))
        hooks |= 1U << HOOK_COUNTERS;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        if (fields_overlap(context->run->fields, fields_of_probe(probe)))
            hooks |= 1U << (HOOK_OF_PROBE + probe);
    return hooks;
}

static void make_records(struct hooks *hooks)
{
    program_prepare_tasks(hooks->view->program);
    hooks->made_records = true;
}

void hooks_prepare_counters(struct hooks *hooks, const struct hooked_counters *counters)
{
    size_t count = counters->count;
    if (count == hooks->prepared_counters ||
        !program_load_hook(hooks->view->program, HOOK_COUNTERS, NULL))
        return;
    program_settings(hooks->view->program)->counter_count = (__u32)count;
    make_records(hooks);
    hooks->prepared_counters = count;
}

static bool start_probe(struct hooks *hooks, enum probe_id id, struct error *error)
{
    const struct context *context = hooks->view->context;
    const struct bpf_probe *probe = bpf_probe_of(id);
    struct program *program = hooks->view->program;
    struct probe_settings *settings = &program_settings(program)->probes[id];
    if (!program_load_hook(program, HOOK_OF_PROBE + id, error))
        return false;
    if (probe->configure)
        probe->configure(program_variable(program, probe->settings_name));
    settings->wanted = true;
    if (!probe->makes_own_records)
        make_records(hooks);
    if (probe->before_attach)
        probe->before_attach(program);
    if (!program_set_hook(program, HOOK_OF_PROBE + id, true, error))
        return false;
    if (id == PROBE_WAITS)
        program_pause(program, "waits_meter_hint", !settings->allowance);
    if (probe->after_attach)
        probe->after_attach(program);
    kernel_view_refresh(hooks->view);
    settings->command_held = context->run->command_held && !context->run->open;
    settings->scheduler_since_ns = hooks->view->facts.now_ns + hooks->view->facts.scheduler_lead_ns;
    __atomic_store_n(&settings->since_ns, hooks->view->facts.now_ns, __ATOMIC_RELEASE);
    return true;
}

void hooks_stop_probe(struct hooks *hooks, enum probe_id id)
{
    struct probe_settings *settings = &program_settings(hooks->view->program)->probes[id];
    settings->since_ns = settings->wanted = 0;
    program_set_hook(hooks->view->program, HOOK_OF_PROBE + id, false, NULL);
    settings->cut_ns = settings->allowance = 0;
    hooks->automatic &= ~(1U << id);
}

bool hooks_start_automatic(struct hooks *hooks, enum probe_id id)
{
    hooks->automatic |= 1U << id;
    if (!start_probe(hooks, id, NULL))
        hooks_stop_probe(hooks, id);
    return hooks->automatic & 1U << id;
}

static void set_probe(struct hooks *hooks, enum probe_id id)
{
    struct context *context = hooks->view->context;
    bool wanted =
        context->run->running && fields_overlap(context->run->fields, fields_of_probe(id));
    if (hooks->automatic & 1U << id) {
        if (!wanted && context->run->running)
            return;
        hooks_stop_probe(hooks, id);
        hooks->probed &= ~(1U << id);
    }
    if (wanted == program_has_hook(hooks->view->program, HOOK_OF_PROBE + id))
        return;
    hooks->probed &= ~(1U << id);
    hooks->refused = fields_without(hooks->refused, fields_of_probe(id));
    struct error error;
    if (wanted && start_probe(hooks, id, &error))
        return;
    if (wanted) {
        notes_set(&context->notes, NOTE_SOURCE, "%s", error.message);
        hooks->refused = fields_union(hooks->refused, fields_of_probe(id));
    }
    hooks_stop_probe(hooks, id);
}

/* Only births, exits and migrations are followed while nothing is counted. */
void hooks_update(struct hooks *hooks, const struct hooked_counters *counters)
{
    struct context *context = hooks->view->context;
    struct error error;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        set_probe(hooks, probe);
    if (!context->run->running)
        program_set_hook(hooks->view->program, HOOK_QUEUES, false, NULL);
    bool counting = context->run->running && hooked_counters_any(counters);
    if (program_set_hook(hooks->view->program, HOOK_COUNTERS, counting, &error))
        return;
    notes_set(&context->notes, NOTE_SOURCE, "%s", error.message);
    SLOTS_FOREACH (slot, &context->events)
        if (context->events.slots[slot].rows_from == FROM_SWITCH_HOOK)
            counted_event_refuse(&context->events.slots[slot], QUALITY_UNSUPPORTED, error.message);
}

/* See kernel/queues.h. */
bool hooks_want_queue_checks(const struct hooks *hooks)
{
    const struct kernel_view *view = hooks->view;
    return view->sleeper_moved_ns &&
           view->facts.now_ns - view->sleeper_moved_ns < CHECK_WAKEUPS_FOR_NS;
}

void hooks_set_queue_checks(struct hooks *hooks, bool by_default)
{
    const struct kernel_view *view = hooks->view;
    /* Such a probe has a hook on wake-ups anyway, which does the same. */
    bool wanted = by_default && !probes_time_sleeps(hooks->probes_at_read);
    program_set_hook(view->program, HOOK_QUEUES,
                     wanted && view->facts.delays_dequeue && view->context->run->open, NULL);
}

uint64_t hooks_cost_ns(const struct hooks *hooks, const known_list *tasks, uint64_t switches)
{
    uint64_t ns = 0, at_each_switch_ns = 0;
    for (enum hook hook = HOOK_WAKEUPS; hook <= HOOK_QUEUES; hook++)
        if (program_has_hook(hooks->view->program, hook))
            at_each_switch_ns += COST_OF_HOOKED_WAKEUP_NS;
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        const struct bpf_probe *probe = bpf_probe_of(id);
        if (!(hooks->probed & 1U << id))
            continue;
        at_each_switch_ns += probe->switch_cost_ns;
        for (size_t i = 0; probe->cost_ns && i < tasks->count; i++) {
            const struct probe_states *states = tasks->items[i]->probes;
            ns += states && states->of[id] ? probe->cost_ns(states->of[id]) : 0;
        }
    }
    return ns + switches * at_each_switch_ns;
}
