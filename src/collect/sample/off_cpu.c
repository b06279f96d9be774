#include "collect/sample/off_cpu.h"

#include <string.h>

#include "base/mem.h"

struct wait {
    struct task *task;
    uint64_t since_ns; /* not yet charged from here on */
    int cpu;
    bool sampled; /* it has been counted as a sample */
    uint32_t depth, kernel_depth;
    uint64_t addresses[];
};

static void charge(const struct off_cpu *off_cpu, struct wait *wait, struct interval *interval,
                   uint64_t until_ns)
{
    if (!interval || !interval->profile || interval->profile->setup.unit != WEIGHT_WAIT_NS)
        return;
    uint64_t from_ns = u64_max(wait->since_ns, interval->start_ns);
    until_ns = u64_min(until_ns, interval->end_ns);
    if (until_ns <= from_ns)
        return;
    struct profile_hit hit = {
        .task = interval_row_index(interval, wait->task),
        .cpu = wait->cpu,
        .stack = trace_locate(wait->addresses, wait->depth, wait->kernel_depth, off_cpu->symbols,
                              wait->task->process->pid, interval->profile),
        .samples = !wait->sampled,
        .weight = until_ns - from_ns,
    };
    profile_add_hit(interval->profile, &hit);
    wait->sampled = true;
    wait->since_ns = until_ns;
}

static void forget(struct off_cpu *off_cpu, uint64_t task_id)
{
    struct wait *wait = map_pointer(&off_cpu->by_task, task_id);
    if (!wait)
        return;
    map_remove(&off_cpu->by_task, task_id);
    task_release(wait->task);
    free(wait);
}

void off_cpu_begin(struct off_cpu *off_cpu, struct task *task, const struct trace *trace, int cpu,
                   uint64_t time_ns)
{
    forget(off_cpu, task->id);
    if (task->ended_ns) /* its last switch */
        return;
    size_t stack_size = trace->depth * sizeof *trace->addresses;
    struct wait *wait = mem_resize(NULL, 1, sizeof *wait + stack_size);
    *wait =
        (struct wait){task_retain(task), time_ns, cpu, false, trace->depth, trace->kernel_depth};
    memcpy(wait->addresses, trace->addresses, stack_size);
    map_insert(&off_cpu->by_task, task->id, NULL)->pointer = wait;
}

void off_cpu_end(struct off_cpu *off_cpu, const struct task *task, uint64_t time_ns)
{
    struct wait *wait = map_pointer(&off_cpu->by_task, task->id);
    if (!wait)
        return;
    charge(off_cpu, wait, off_cpu->context->closing, time_ns);
    charge(off_cpu, wait, off_cpu->context->open, time_ns);
    forget(off_cpu, task->id);
}

void off_cpu_cut(struct off_cpu *off_cpu, struct interval *interval)
{
    VEC(uint64_t) ended = {0};
    MAP_FOREACH (entry, &off_cpu->by_task) {
        struct wait *wait = entry->pointer;
        if (wait->task->ended_ns)
            vec_push(&ended, entry->key);
        else
            charge(off_cpu, wait, interval, interval->end_ns);
    }
    VEC_FOREACH (task_id, &ended)
        forget(off_cpu, *task_id);
    vec_free(&ended);
}

void off_cpu_clear(struct off_cpu *off_cpu)
{
    MAP_FOREACH (entry, &off_cpu->by_task) {
        task_release(((struct wait *)entry->pointer)->task);
        free(entry->pointer);
    }
    map_free(&off_cpu->by_task);
}
