/* The scripted kernel's PMU, where it has a processor's model: who gets which counters. */
#include <errno.h>

#include "tests/support/kernel.h"
#include "tests/support/machines.h"

void kernel_use_processor(struct kernel *kernel, enum processor_id id)
{
    kernel->processor = processor_model(id);
    processor_write_sysfs(&kernel->tree, id);
}

static const struct core_model *core_of(const struct kernel *kernel,
                                        const struct kernel_event *event)
{
    return processor_core_for(kernel->processor, &event->attr);
}

/* Disabled members are left out. x86 counts the leader and the newcomer even so; Arm does not. */
int kernel_pmu_check(struct kernel *kernel, const struct kernel_event *event)
{
    const struct core_model *core = core_of(kernel, event);
    if (!core)
        return 0;
    if (event->cpu >= 0 && processor_core_on(kernel->processor, event->cpu) != core)
        return -ENOENT;
    int status = core_check_event(core, &event->attr, &event->leader->attr);
    struct core_usage usage = {0};
    bool x86 = core->type != MACHINE_ARM_TYPE, had_hardware = false;
    bool fits = (!x86 && event->attr.disabled) || core_take_counter(core, &event->attr, &usage);
    VEC_FOREACH (other, &kernel->events) {
        if ((*other)->leader != event->leader || !core_of(kernel, *other))
            continue;
        had_hardware = true;
        fits &= core_of(kernel, *other) == core;
        if ((*other)->enabled || (x86 && *other == event->leader))
            fits &= core_take_counter(core, &(*other)->attr, &usage);
    }
    if (status < 0 || !fits)
        return status < 0 ? status : -EINVAL;
    kernel->grace_periods += kernel->version < 602 && event->leader != event && !had_hardware;
    return 0;
}

static bool take_counters(const struct kernel *kernel, const struct kernel_event *leader, int cpu,
                          struct core_usage *usage)
{
    const struct core_model *core = processor_core_on(kernel->processor, cpu);
    struct core_usage wanted = *usage;
    VEC_FOREACH (member, &kernel->events)
        if ((*member)->leader == leader && (*member)->scheduled && core_of(kernel, *member) &&
            (core_of(kernel, *member) != core ||
             !core_take_counter(core, &(*member)->attr, &wanted)))
            return false;
    *usage = wanted;
    return true;
}

/* The watchdog comes first, then other programs, then pinned groups by age. */
static struct core_usage pin(const struct kernel *kernel, int cpu)
{
    const struct perf_event_attr watchdog = {.type = PERF_TYPE_HARDWARE};
    struct core_usage usage = {0};
    core_take_counter(processor_core_on(kernel->processor, cpu), &watchdog, &usage);
    usage.general += kernel->foreign_counters;
    VEC_FOREACH (leader, &kernel->events) {
        if (!(*leader)->attr.pinned || (*leader)->cpu != cpu || !(*leader)->scheduled ||
            take_counters(kernel, *leader, cpu, &usage))
            continue;
        (*leader)->failed = true;
        (*leader)->enabled = false;
        VEC_FOREACH (member, &kernel->events)
            (*member)->scheduled &= (*member)->leader != *leader;
    }
    return usage;
}

void kernel_pmu_schedule(struct kernel *kernel, int cpu)
{
    if (kernel->processor && cpu >= 0)
        pin(kernel, cpu);
}

unsigned kernel_free_counters(const struct kernel *kernel, int cpu)
{
    return processor_core_on(kernel->processor, cpu)->general_counters - pin(kernel, cpu).general;
}

unsigned kernel_pmu_percent(const struct kernel *kernel, const struct kernel_event *event, int cpu)
{
    if (event->leader->attr.pinned)
        return 100;
    const struct core_usage pinned = pin(kernel, cpu);
    struct core_usage usage = pinned;
    if (!take_counters(kernel, event->leader, cpu, &usage))
        return 0;
    unsigned rounds = 1;
    usage = pinned;
    VEC_FOREACH (leader, &kernel->events) {
        struct core_usage alone = pinned;
        if ((*leader)->leader != *leader || (*leader)->attr.pinned ||
            !kernel_is_active_on(kernel, *leader, cpu) ||
            !take_counters(kernel, *leader, cpu, &alone) ||
            take_counters(kernel, *leader, cpu, &usage))
            continue;
        rounds++;
        usage = alone;
    }
    return 100 / rounds;
}

void kernel_pmu_read_own(struct kernel *kernel, struct kernel_event *event)
{
    if (!kernel->processor || !core_of(kernel, event))
        return;
    kernel->now_ns += kernel->processor->read_ns;
    event->enabled_ns += kernel->processor->read_ns;
    event->running_ns += kernel->processor->read_ns;
    event->count += kernel->counters_silent ? 0 : 100;
}
