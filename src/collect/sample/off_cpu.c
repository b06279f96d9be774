#include "collect/sample/off_cpu.h"

#include "base/hash.h"
#include "base/mem.h"

struct wait {
    struct task *task;
    uint64_t since_ns; /* not yet charged from here on */
    int cpu;
    bool sampled; /* it has been counted as a sample */
    bool preempted;
    struct trace *trace; /* only as long as it needs to be */
};

static uint64_t held_key(const struct held_waits *held)
{
    uint64_t place = (uint64_t)held->hit.task << 32 | held->hit.stack;
    return hash_mix(hash_mix(held->interval_start_ns, place),
                    (uint64_t)held->kind << 32 | (uint32_t)held->hit.cpu);
}

static void hold(struct off_cpu *off_cpu, struct held_waits waits)
{
    struct map_entry *entry = map_insert(&off_cpu->held_index, held_key(&waits), NULL);
    if (!entry->number) {
        vec_push(&off_cpu->held, waits);
        entry->number = off_cpu->held.count;
        return;
    }
    struct held_waits *held = &off_cpu->held.items[entry->number - 1];
    held->hit.samples += waits.hit.samples;
    held->hit.weight += waits.hit.weight;
    held->count += waits.count;
}

/* `until_ns` is when the task ran again, or UINT64_MAX. */
static void charge(struct off_cpu *off_cpu, struct wait *wait, struct interval *interval,
                   uint64_t until_ns)
{
    if (!interval || !interval->profile || interval->profile->setup.unit != WEIGHT_WAIT_NS)
        return;
    uint64_t from_ns = u64_max(wait->since_ns, interval->start_ns);
    enum wait_kind kind = wait->preempted               ? WAIT_PREEMPTED
                          : until_ns < interval->end_ns ? WAIT_WOKEN
                                                        : WAIT_UNDER_WAY;
    until_ns = u64_min(until_ns, interval->end_ns);
    if (until_ns <= from_ns)
        return;
    struct profile_hit hit = {
        .task = interval_row_index(interval, wait->task),
        .cpu = wait->cpu,
        .stack = (wait->preempted ? trace_locate_runnable : trace_locate)(
            wait->trace, off_cpu->context->symbols, wait->task->process->pid, interval->profile),
        .samples = !wait->sampled,
        .weight = until_ns - from_ns,
    };
    hold(off_cpu, (struct held_waits){interval->start_ns, hit, kind, 1});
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
    free(wait->trace);
    free(wait);
}

void off_cpu_begin(struct off_cpu *off_cpu, struct task *task, const struct trace *trace, int cpu)
{
    forget(off_cpu, task->id);
    if (task->ended_ns) /* its last switch */
        return;
    struct wait *wait = mem_zeroed(1, sizeof *wait);
    *wait = (struct wait){task_retain(task), trace->time_ns, cpu,
                          .trace = mem_copy(trace, trace_size(trace))};
    map_insert(&off_cpu->by_task, task->id, NULL)->pointer = wait;
}

void off_cpu_note_switch(struct off_cpu *off_cpu, const struct task *task,
                         const struct record *record)
{
    struct wait *wait = map_pointer(&off_cpu->by_task, task->id);
    if (!wait)
        return;
    wait->preempted |= record->kind == RECORD_PREEMPTED;
    if (!wait->sampled)
        wait->since_ns = record->time_ns;
}

void off_cpu_end(struct off_cpu *off_cpu, const struct task *task, uint64_t time_ns)
{
    struct wait *wait = map_pointer(&off_cpu->by_task, task->id);
    if (!wait)
        return;
    charge(off_cpu, wait, off_cpu->context->run->closing, time_ns);
    charge(off_cpu, wait, off_cpu->context->run->open, time_ns);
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
            charge(off_cpu, wait, interval, UINT64_MAX);
    }
    VEC_FOREACH (task_id, &ended)
        forget(off_cpu, *task_id);
    vec_free(&ended);
}

/* By interval and thread; then by kind, and from the shortest. */
static int compare_held(const void *left, const void *right)
{
    const struct held_waits *a = left, *b = right;
    if (a->interval_start_ns != b->interval_start_ns)
        return ORDER(a->interval_start_ns, b->interval_start_ns);
    if (a->hit.task != b->hit.task)
        return ORDER(a->hit.task, b->hit.task);
    return a->kind != b->kind ? ORDER(a->kind, b->kind)
                              : ORDER(a->hit.weight / a->count, b->hit.weight / b->count);
}

/* Adds one thread's held waits, of which `queued_ns` were for a CPU. */
static void split_thread(struct profile *profile, struct held_waits *waits, size_t count,
                         uint64_t queued_ns)
{
    uint64_t wakeups = 0;
    for (size_t i = 0; i < count; i++)
        wakeups += waits[i].kind == WAIT_WOKEN ? waits[i].count : 0;
    for (struct held_waits *held = waits; held < waits + count; held++) {
        uint64_t share_ns = queued_ns;
        if (held->kind == WAIT_WOKEN) {
            share_ns = (uint64_t)((double)queued_ns * (double)held->count / (double)wakeups);
            wakeups -= held->count;
        }
        share_ns = u64_min(share_ns, held->hit.weight);
        queued_ns -= u64_min(queued_ns, share_ns);
        if (held->kind != WAIT_PREEMPTED && share_ns) {
            held->hit.weight -= share_ns;
            profile_add_hit(profile,
                            &(struct profile_hit){held->hit.task, held->hit.cpu,
                                                  trace_locate_runnable(NULL, NULL, 0, profile),
                                                  .weight = share_ns});
        }
        if (held->hit.weight || held->hit.samples)
            profile_add_hit(profile, &held->hit);
    }
}

void off_cpu_seal(struct off_cpu *off_cpu, struct interval *interval)
{
    vec_sort(&off_cpu->held, compare_held);
    __typeof__(off_cpu->held) all = off_cpu->held;
    off_cpu->held = (__typeof__(all)){0};
    map_free(&off_cpu->held_index);
    for (size_t first = 0, end; first < all.count; first = end) {
        struct held_waits *waits = &all.items[first];
        end = first + 1;
        if (waits->interval_start_ns > interval->start_ns)
            hold(off_cpu, *waits);
        if (waits->interval_start_ns != interval->start_ns || !interval->profile)
            continue;
        while (end < all.count && all.items[end].interval_start_ns == interval->start_ns &&
               all.items[end].hit.task == waits->hit.task)
            end++;
        split_thread(interval->profile, waits, end - first,
                     interval->rows.items[waits->hit.task].usage.of[USAGE_RUNQ_NS].value);
    }
    vec_free(&all);
}

void off_cpu_clear(struct off_cpu *off_cpu)
{
    MAP_FOREACH (entry, &off_cpu->by_task) {
        struct wait *wait = entry->pointer;
        task_release(wait->task);
        free(wait->trace);
        free(wait);
    }
    map_free(&off_cpu->by_task);
}

void off_cpu_free(struct off_cpu *off_cpu)
{
    off_cpu_clear(off_cpu);
    vec_free(&off_cpu->held);
    map_free(&off_cpu->held_index);
}
