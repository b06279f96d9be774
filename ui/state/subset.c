#include "ui/state/subset.h"

#include "base/hash.h"
#include "model/row_sum.h"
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

static struct row row_of_cpu(int32_t cpu, const struct frame *frame, struct arena *arena)
{
    VEC_FOREACH (row, &frame->cpus)
        if (row->cpu == cpu && !row->offline)
            return row->row;
    const struct cell missing = {0, QUALITY_NOT_COUNTED};
    struct row row = {.cpu_ns = missing};
    row.counts = arena_alloc(arena, frame->event_count * sizeof *row.counts);
    for (size_t i = 0; i < frame->event_count; i++)
        row.counts[i] = missing;
    return row;
}

struct row subset_sum(const struct subset *subset, const struct frame *frame, struct arena *arena)
{
    if (subset->by_cpu)
        return row_of_cpu(subset->cpu, frame, arena);
    if (!subset->tasks.active)
        return frame->total;
    struct row_sum sum = {.frame = frame, .arena = arena};
    VEC_FOREACH (task, &frame->tasks)
        if (subset_has_task(subset, &task->info))
            row_sum_add(&sum, &task->row);
    bool any = sum.term_count > 0;
    struct row row = row_sum_finish(&sum);
    return any ? row : row_of_nothing(frame, arena);
}
