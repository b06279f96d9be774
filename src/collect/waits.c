#include "collect/waits.h"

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

static void charge(const struct waits *waits, struct wait *wait, struct ledger *ledger,
                   uint64_t until_ns)
{
    if (!ledger || !ledger->profile || ledger->profile->setup.unit != WEIGHT_WAIT_NS)
        return;
    uint64_t from_ns = u64_max(wait->since_ns, ledger->start_ns);
    until_ns = u64_min(until_ns, ledger->end_ns);
    if (until_ns <= from_ns)
        return;
    struct profile_hit hit = {
        .task = ledger_task_index(ledger, wait->task),
        .cpu = wait->cpu,
        .stack = trace_locate(wait->addresses, wait->depth, wait->kernel_depth, waits->symbols,
                              wait->task->process->pid, ledger->profile),
        .samples = !wait->sampled,
        .weight = until_ns - from_ns,
    };
    profile_add_hit(ledger->profile, &hit);
    wait->sampled = true;
    wait->since_ns = until_ns;
}

static void forget(struct waits *waits, uint64_t task_id)
{
    struct wait *wait = map_pointer(&waits->by_task, task_id);
    if (!wait)
        return;
    map_remove(&waits->by_task, task_id);
    task_release(wait->task);
    free(wait);
}

void waits_begin(struct waits *waits, struct task *task, const struct trace *trace, int cpu,
                 uint64_t time_ns)
{
    forget(waits, task->id);
    if (task->ended_ns) /* its last switch */
        return;
    size_t stack_size = trace->depth * sizeof *trace->addresses;
    struct wait *wait = mem_resize(NULL, 1, sizeof *wait + stack_size);
    *wait =
        (struct wait){task_retain(task), time_ns, cpu, false, trace->depth, trace->kernel_depth};
    memcpy(wait->addresses, trace->addresses, stack_size);
    map_insert(&waits->by_task, task->id, NULL)->pointer = wait;
}

void waits_end(struct waits *waits, const struct task *task, uint64_t time_ns)
{
    struct wait *wait = map_pointer(&waits->by_task, task->id);
    if (!wait)
        return;
    charge(waits, wait, waits->collection->closing, time_ns);
    charge(waits, wait, waits->collection->open, time_ns);
    forget(waits, task->id);
}

void waits_cut(struct waits *waits, struct ledger *ledger)
{
    VEC(uint64_t) ended = {0};
    MAP_FOREACH (entry, &waits->by_task) {
        struct wait *wait = entry->pointer;
        if (wait->task->ended_ns)
            vec_push(&ended, entry->key);
        else
            charge(waits, wait, ledger, ledger->end_ns);
    }
    VEC_FOREACH (task_id, &ended)
        forget(waits, *task_id);
    vec_free(&ended);
}

void waits_clear(struct waits *waits)
{
    MAP_FOREACH (entry, &waits->by_task) {
        task_release(((struct wait *)entry->pointer)->task);
        free(entry->pointer);
    }
    map_free(&waits->by_task);
}
