/* What happens on the scripted kernel's machine, and which events see it. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/kernel.h"
#include "tests/support/machines.h"

struct kernel_task *kernel_find_task(struct kernel *kernel, pid_t tid)
{
    for (size_t i = 0; tid && i < KERNEL_TASK_LIMIT; i++)
        if (kernel->tasks[i].tid == tid && !kernel->tasks[i].gone)
            return &kernel->tasks[i];
    return NULL;
}

static bool is_event(const struct perf_event_attr *attr, uint32_t type, uint64_t config)
{
    bool names_pmu = type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
    return attr->type == type &&
           (names_pmu ? attr->config & PERF_HW_EVENT_MASK : attr->config) == config;
}

struct kernel_event *kernel_find_counter(struct kernel *kernel, int cpu, uint32_t type,
                                         uint64_t config)
{
    VEC_FOREACH (event, &kernel->events)
        if ((*event)->cpu == cpu && is_event(&(*event)->attr, type, config) &&
            !(*event)->attr.sample_period)
            return *event;
    return NULL;
}

static uint64_t bit_of(const struct kernel *kernel, const struct kernel_task *task)
{
    return task && !task->gone ? UINT64_C(1) << (task - kernel->tasks) : 0;
}

bool kernel_is_active_on(const struct kernel *kernel, const struct kernel_event *event, int cpu)
{
    return event->scheduled && (event->cpu < 0 || event->cpu == cpu) &&
           (event->cpu_wide || (event->tasks & bit_of(kernel, kernel->cpus[cpu].running)));
}

/* The part of an amount that falls in the time when the event holds a counter. */
static uint64_t seen_part(const struct kernel *kernel, const struct kernel_event *event, int cpu,
                          uint64_t amount)
{
    uint64_t pmu = event->attr.config >> PERF_PMU_TYPE_SHIFT;
    if (!kernel_is_hardware(&event->attr))
        return amount;
    if (kernel->processor)
        return amount * kernel_pmu_percent(kernel, event, cpu) / 100;
    if ((pmu == MACHINE_ATOM_TYPE) != cpulist_has(&kernel->atom_cpus, cpu))
        return 0;
    return event->leader->attr.pinned ? amount : amount * kernel->running_percent / 100;
}

static bool is_clock(const struct perf_event_attr *attr)
{
    return is_event(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) ||
           is_event(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
}

static void sample_if_due(struct kernel *kernel, struct kernel_event *event, int cpu)
{
    uint64_t period = event->attr.freq ? KERNEL_FREQUENCY_PERIOD : event->attr.sample_period;
    const struct kernel_task *task = kernel->cpus[cpu].running;
    bool silent =
        (task && task->withheld) ||
        (is_clock(&event->attr) && (kernel->timers_late || (event->attr.exclude_idle && !task)));
    for (; period && event->since_sample >= period; event->since_sample -= period) {
        kernel->cpus[cpu].timer_interrupts += is_clock(&event->attr);
        if (!silent)
            kernel_write_sample(kernel, event, cpu);
    }
}

void kernel_count(struct kernel *kernel, int cpu, uint32_t type, uint64_t config, uint64_t times)
{
    uint64_t foreign_id = kernel->foreign_sampler.id;
    uint64_t foreign_ns = kernel->now_ns + (uint64_t)kernel->foreign_sampler.clock_lead_ns;
    kernel->sample = (struct kernel_sample){foreign_id, foreign_id, foreign_id ? foreign_ns : 0};
    for (size_t i = kernel->events.count; i-- > 0;) { /* the newest is counted first */
        struct kernel_event *event = kernel->events.items[i];
        bool hidden = event->attr.exclude_kernel && type == PERF_TYPE_SOFTWARE &&
                      config == PERF_COUNT_SW_CONTEXT_SWITCHES;
        hidden |= kernel->counters_silent && kernel_is_hardware(&event->attr);
        if (hidden || !is_event(&event->attr, type, config) ||
            !kernel_is_active_on(kernel, event, cpu))
            continue;
        uint64_t seen = seen_part(kernel, event, cpu, times);
        event->count += seen;
        if (event->fault_handler) {
            kernel_bpf_fault(kernel, cpu, event->fault_handler - 1, seen);
            continue;
        }
        event->since_sample += seen;
        sample_if_due(kernel, event, cpu);
    }
}

void kernel_fault(struct kernel *kernel, int cpu, uint64_t times)
{
    kernel->faults += times;
    if (kernel->cpus[cpu].running)
        kernel->cpus[cpu].running->faults += times;
    kernel_count(kernel, cpu, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, times);
    kernel_count(kernel, cpu, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, times);
}

static void run_cpu(struct kernel *kernel, int cpu, uint64_t ns)
{
    struct kernel_task *task = kernel->cpus[cpu].running;
    *(task ? &kernel->cpus[cpu].busy_ns : &kernel->cpus[cpu].idle_ns) += ns;
    if (task)
        *(cpulist_has(&kernel->tickless, cpu) ? &task->unbilled_ns : &task->cpu_ns) += ns;
    VEC_FOREACH (entry, &kernel->events) {
        struct kernel_event *event = *entry;
        if (!kernel_is_active_on(kernel, event, cpu))
            continue;
        event->enabled_ns += ns;
        event->running_ns += seen_part(kernel, event, cpu, ns);
        if (is_clock(&event->attr)) {
            event->count += ns;
            event->since_sample += ns;
            sample_if_due(kernel, event, cpu);
        }
    }
}

static uint64_t until_next_timer_ns(const struct kernel *kernel, uint64_t limit_ns)
{
    VEC_FOREACH (entry, &kernel->events) {
        const struct kernel_event *event = *entry;
        if (is_clock(&event->attr) && event->attr.sample_period &&
            kernel_is_active_on(kernel, event, event->cpu))
            limit_ns = u64_min(limit_ns, event->attr.sample_period - event->since_sample);
    }
    return limit_ns;
}

void kernel_advance(struct kernel *kernel, uint64_t ns)
{
    while (ns) {
        uint64_t step_ns = until_next_timer_ns(kernel, ns);
        kernel->now_ns += step_ns;
        ns -= step_ns;
        CPULIST_FOREACH (cpu, &kernel->online)
            run_cpu(kernel, cpu, step_ns);
    }
    kernel_bpf_free_dead(kernel);
}

void kernel_bill(struct kernel_task *task)
{
    task->cpu_ns += task->unbilled_ns;
    task->unbilled_ns = 0;
}

void kernel_switch(struct kernel *kernel, int cpu, pid_t tid)
{
    struct kernel_task *previous = kernel->cpus[cpu].running;
    kernel_bpf_switch(kernel, cpu);
    kernel->switches++;
    kernel->cpus[cpu].switches++;
    kernel->cpus[cpu].idle_switches += !previous;
    kernel_count(kernel, cpu, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 1);
    if (previous) {
        previous->switches++;
        kernel_bill(previous);
    }
    if (previous && previous->gone)
        kernel_bpf_death(kernel, previous);
    if (previous && previous->gone && previous->tid == previous->pid)
        *previous = (struct kernel_task){0};
    else if (previous && previous->gone) /* its counts stay in its process's */
        previous->tid = 0;
    struct kernel_task *next = kernel->cpus[cpu].running = kernel_find_task(kernel, tid);
    if (next) {
        kernel_bpf_wake(kernel, next, cpu);
        next->migrations += next->last_cpu != cpu;
        next->last_cpu = cpu;
        next->runs++;
    }
}

static void report_task(struct kernel *kernel, int cpu, uint32_t type,
                        const struct kernel_task *task)
{
    const struct kernel_task *actor = kernel->cpus[cpu].running;
    struct {
        int32_t pid, creator_pid, tid, creator_tid;
        uint64_t time_ns;
    } body = {task->pid, actor->pid, task->tid, actor->tid, kernel->now_ns};
    VEC_FOREACH (event, &kernel->events)
        if ((*event)->attr.task && kernel_is_active_on(kernel, *event, cpu))
            kernel_write_record(kernel, *event, cpu, type, &body, sizeof body);
}

static void inherit(struct kernel *kernel, const struct kernel_task *creator,
                    const struct kernel_task *child)
{
    VEC_FOREACH (entry, &kernel->events) {
        struct kernel_event *event = *entry;
        event->tasks &= ~bit_of(kernel, child);
        if (event->attr.inherit && (event->tasks & bit_of(kernel, creator)) &&
            (!event->attr.inherit_thread || child->pid != child->tid))
            event->tasks |= bit_of(kernel, child);
    }
    CPULIST_FOREACH (cpu, &kernel->online)
        if (creator && kernel->cpus[cpu].running == creator)
            report_task(kernel, cpu, PERF_RECORD_FORK, child);
}

struct kernel_task *kernel_spawn(struct kernel *kernel, pid_t creator, pid_t pid, pid_t tid,
                                 const char *name)
{
    const struct kernel_task *parent = kernel_find_task(kernel, creator);
    struct kernel_task *task = kernel->tasks;
    while (task->pid)
        if (++task == kernel->tasks + KERNEL_TASK_LIMIT)
            abort();
    *task = (struct kernel_task){.pid = pid,
                                 .tid = tid,
                                 .ppid = !parent              ? creator
                                         : parent->pid == pid ? parent->ppid
                                                              : parent->pid,
                                 .uid = parent ? parent->uid : geteuid(),
                                 .cgroup = parent ? parent->cgroup : "/",
                                 .start_ns = kernel->now_ns};
    snprintf(task->name, sizeof task->name, "%s", name);
    char path[64];
    snprintf(path, sizeof path, "proc/%d/task/%d", pid, tid);
    tree_write_bytes(&kernel->tree, path, "", 0); /* only to be listed */
    kernel->forks++;
    kernel_bpf_birth(kernel, parent, task);
    inherit(kernel, parent, task);
    return task;
}

void kernel_exit(struct kernel *kernel, int cpu)
{
    struct kernel_task *task = kernel->cpus[cpu].running;
    kernel_bpf_exit(kernel, task);
    report_task(kernel, cpu, PERF_RECORD_EXIT, task);
    task->gone = true;
    char path[64];
    int length = snprintf(path, sizeof path, "proc/%d", task->pid);
    if (task->tid != task->pid)
        snprintf(path + length, sizeof path - (size_t)length, "/task/%d", task->tid);
    tree_remove(&kernel->tree, path);
}

void kernel_throttle(struct kernel *kernel, int cpu)
{
    VEC_FOREACH (entry, &kernel->events) {
        struct kernel_event *event = *entry;
        uint64_t body[] = {kernel->now_ns, event->id, event->id};
        if (is_clock(&event->attr) && event->attr.sample_period &&
            kernel_is_active_on(kernel, event, cpu))
            kernel_write_record(kernel, event, cpu, PERF_RECORD_THROTTLE, body, sizeof body);
    }
}

void kernel_set_online(struct kernel *kernel, int cpu, bool online)
{
    cpulist_add(&kernel->online, cpu);
    if (online)
        return;
    kernel->online.words[cpu / 64] ^= UINT64_C(1) << cpu % 64;
    VEC_FOREACH (entry, &kernel->events) {
        struct kernel_event *event = *entry;
        if (!event->cpu_wide || event->cpu != cpu)
            continue;
        event->frozen = true;
        event->scheduled = false;
        event->leader = event;
    }
}
