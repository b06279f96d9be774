#include "ui/state/subset.h"

#include "base/hash.h"
#include "table/row.h"

bool subset_has_task(const struct subset *subset, const struct task_info *task)
{
    return !subset->tasks.active ||
           table_row_key(task, subset->tasks.group_by) == subset->tasks.key;
}

uint64_t subset_hash(uint64_t seed, const struct subset *subset)
{
    seed = hash_mix(seed, subset->tasks.active ? subset->tasks.key : 0);
    seed = hash_mix(seed, subset->tasks.group_by);
    return hash_mix(seed, subset->by_cpu ? (uint64_t)subset->cpu : UINT64_MAX);
}

static void start_sum(struct subset_sum *sum, const struct row *row, size_t event_count)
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

void subset_sum_of_nothing(struct subset_sum *sum, const struct frame *frame)
{
    start_sum(sum, frame->tasks.count ? &frame->tasks.items[0].row : &frame->total,
              frame->event_count);
    sum->row.cpu_ns = zero_like(sum->row.cpu_ns);
    sum->row.system_ns = zero_like(sum->row.system_ns);
    for (size_t i = 0; i < frame->event_count; i++)
        sum->counts[i] = zero_like(sum->counts[i]);
}

static void sum_cpu(struct subset_sum *sum, int32_t cpu, const struct frame *frame)
{
    const struct cell missing = {0, QUALITY_NOT_COUNTED};
    sum->row = (struct row){.cpu_ns = missing, .system_ns = missing, .counts = sum->counts};
    for (size_t i = 0; i < frame->event_count; i++)
        sum->counts[i] = missing;
    VEC_FOREACH (row, &frame->cpus)
        if (row->cpu == cpu && !row->offline)
            start_sum(sum, &row->row, frame->event_count);
}

static void sum_tasks(struct subset_sum *sum, const struct subset *subset,
                      const struct frame *frame)
{
    bool started = false;
    VEC_FOREACH (task, &frame->tasks) {
        if (!subset_has_task(subset, &task->info))
            continue;
        if (started)
            row_add(&sum->row, &task->row, frame->event_count);
        else
            start_sum(sum, &task->row, frame->event_count);
        started = true;
    }
    if (!started)
        subset_sum_of_nothing(sum, frame);
}

void subset_sum(struct subset_sum *sum, const struct subset *subset, const struct frame *frame)
{
    if (subset->by_cpu)
        sum_cpu(sum, subset->cpu, frame);
    else if (subset->tasks.active)
        sum_tasks(sum, subset, frame);
    else
        start_sum(sum, &frame->total, frame->event_count);
}
