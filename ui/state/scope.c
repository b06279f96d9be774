#include "ui/state/scope.h"

#include "base/hash.h"
#include "table/row.h"

bool scope_has_task(const struct scope *scope, const struct task_info *task)
{
    return !scope->tasks.active || table_row_key(task, scope->tasks.group_by) == scope->tasks.key;
}

uint64_t scope_hash(uint64_t seed, const struct scope *scope)
{
    seed = hash_mix(seed, scope->tasks.active ? scope->tasks.key : 0);
    seed = hash_mix(seed, scope->tasks.group_by);
    return hash_mix(seed, scope->by_cpu ? (uint64_t)scope->cpu : UINT64_MAX);
}

static void start_sum(struct scope_sum *sum, const struct row *row, size_t event_count)
{
    sum->row = *row;
    sum->row.counts = sum->counts;
    for (size_t i = 0; i < event_count; i++)
        sum->counts[i] = row->counts[i];
}

/* Scaling leaves a zero exact. */
static struct cell zero_like(struct cell cell)
{
    return (struct cell){0, cell.quality == QUALITY_SCALED ? QUALITY_EXACT : cell.quality};
}

void scope_sum_of_nothing(struct scope_sum *sum, const struct frame *frame)
{
    start_sum(sum, frame->tasks.count ? &frame->tasks.items[0].row : &frame->total,
              frame->event_count);
    sum->row.cpu_ns = zero_like(sum->row.cpu_ns);
    sum->row.system_ns = zero_like(sum->row.system_ns);
    for (size_t i = 0; i < frame->event_count; i++)
        sum->counts[i] = zero_like(sum->counts[i]);
}

static void sum_cpu(struct scope_sum *sum, int32_t cpu, const struct frame *frame)
{
    const struct cell missing = {0, QUALITY_NOT_COUNTED};
    sum->row = (struct row){missing, missing, sum->counts};
    for (size_t i = 0; i < frame->event_count; i++)
        sum->counts[i] = missing;
    VEC_FOREACH (row, &frame->cpus)
        if (row->cpu == cpu && !row->offline)
            start_sum(sum, &row->row, frame->event_count);
}

static void sum_tasks(struct scope_sum *sum, const struct scope *scope, const struct frame *frame)
{
    bool started = false;
    VEC_FOREACH (task, &frame->tasks) {
        if (!scope_has_task(scope, &task->info))
            continue;
        if (started)
            row_add(&sum->row, &task->row, frame->event_count);
        else
            start_sum(sum, &task->row, frame->event_count);
        started = true;
    }
    if (!started)
        scope_sum_of_nothing(sum, frame);
}

void scope_sum(struct scope_sum *sum, const struct scope *scope, const struct frame *frame)
{
    if (scope->by_cpu)
        sum_cpu(sum, scope->cpu, frame);
    else if (scope->tasks.active)
        sum_tasks(sum, scope, frame);
    else
        start_sum(sum, &frame->total, frame->event_count);
}
