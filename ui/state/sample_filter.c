#include "ui/state/sample_filter.h"

#include <string.h>

#include "base/hash.h"

static void list_tasks(const struct subset *subset, const struct frame *frame, struct map *listed,
                       task_id_list *ids)
{
    VEC_FOREACH (hit, &frame->profile->hits) {
        const struct task_info *task = &frame->tasks.items[hit->task].info;
        bool added = false;
        if (subset_has_task(subset, task))
            map_insert(listed, task->id, &added);
        if (added)
            vec_push(ids, task->id);
    }
}

/* Passes over the tasks that did not run without working out their rows: there can be many. */
static struct cell cpu_time(const struct subset *subset, const struct frame *frame)
{
    if (!subset->tasks.active) {
        struct arena arena = {0};
        struct cell cpu_ns = subset_sum(subset, frame, &arena).cpu_ns;
        arena_free(&arena);
        return cpu_ns;
    }
    struct cell cpu_ns = {0};
    VEC_FOREACH (task, &frame->tasks)
        if (task->row.cpu_ns.value > 0 && subset_has_task(subset, &task->info))
            cpu_ns = cell_add(cpu_ns, task->row.cpu_ns);
    return cpu_ns;
}

/* Fills in the filter of a query that has its frames. Returns the CPU time behind its samples. */
static struct cell narrow(const struct sample_filter *samples, struct profile_query *query,
                          task_id_list *ids)
{
    struct map listed = {0};
    struct cell cpu_ns = {0};
    const char *event = NULL;
    ids->count = 0;
    for (size_t i = query->frame_count; i-- > 0;) {
        const struct frame *frame = query->frames[i];
        if (!frame->profile || (event && strcmp(event, frame->profile->setup.event) != 0))
            continue;
        event = frame->profile->setup.event;
        if (samples->subset.tasks.active)
            list_tasks(&samples->subset, frame, &listed, ids);
        cpu_ns = cell_add(cpu_ns, cpu_time(&samples->subset, frame));
    }
    map_free(&listed);
    query->filter = (struct profile_filter){
        .by_task = samples->subset.tasks.active,
        .task_ids = ids->items,
        .task_id_count = ids->count,
        .by_cpu = samples->subset.by_cpu,
        .cpu = samples->subset.cpu,
        .hide_kernel = samples->hide_kernel,
        .hide_user = samples->hide_user,
        .by_wait = samples->by_wait,
        .wait = samples->wait,
    };
    return cpu_ns;
}

void sample_filter_sync(struct sample_filter *samples, const struct playhead *playhead,
                        const struct task_view *tasks)
{
    const struct baseline *baseline = &tasks->baseline;
    samples->has_tasks = task_view_selected_subset(tasks, &samples->subset);
    const uint64_t inputs[] = {playhead->serial,   samples->since_start, samples->hide_kernel,
                               samples->hide_user, samples->by_wait,     samples->wait,
                               baseline->serial};
    uint64_t stamp = subset_hash(hash_bytes(0, inputs, sizeof inputs), &samples->subset);
    if (stamp == samples->stamp)
        return;
    samples->stamp = stamp;
    samples->query.frames = samples->since_start ? &playhead->totals : playhead->window;
    samples->query.frame_count =
        samples->since_start ? playhead->totals != NULL : playhead->window_count;
    samples->cpu_ns = narrow(samples, &samples->query, &samples->task_ids);
    samples->compares = baseline_has_subset(baseline, &samples->subset);
    /* Another build's functions start elsewhere. */
    samples->query.filter.splits_unnamed = !samples->compares;
    samples->baseline_query.frames = baseline->frames;
    samples->baseline_query.frame_count = baseline->frame_count;
    narrow(samples, &samples->baseline_query, &samples->baseline_task_ids);
}

void sample_filter_free(struct sample_filter *samples)
{
    vec_free(&samples->task_ids);
    vec_free(&samples->baseline_task_ids);
}
