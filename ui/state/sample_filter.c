#include "ui/state/sample_filter.h"

#include <string.h>

#include "base/hash.h"

static void list_tasks(struct sample_filter *samples, const struct frame *frame, struct map *listed)
{
    VEC_FOREACH (hit, &frame->profile->hits) {
        const struct task_info *task = &frame->tasks.items[hit->task].info;
        bool added = false;
        if (subset_has_task(&samples->subset, task))
            map_insert(listed, task->id, &added);
        if (added)
            vec_push(&samples->task_ids, task->id);
    }
}

/* Passes over the tasks that did not run without working out their rows: there can be many. */
static struct cell cpu_time(const struct subset *subset, const struct frame *frame)
{
    if (!subset->tasks.active) {
        struct subset_sum sum;
        subset_sum(&sum, subset, frame);
        return sum.row.cpu_ns;
    }
    struct cell cpu_ns = {0};
    VEC_FOREACH (task, &frame->tasks)
        if (task->row.cpu_ns.value > 0 && subset_has_task(subset, &task->info))
            cpu_ns = cell_add(cpu_ns, task->row.cpu_ns);
    return cpu_ns;
}

static void read_frames(struct sample_filter *samples)
{
    struct map listed = {0};
    const char *event = NULL;
    samples->task_ids.count = 0;
    samples->cpu_ns = (struct cell){0};
    for (size_t i = samples->query.frame_count; i-- > 0;) {
        const struct frame *frame = samples->query.frames[i];
        if (!frame->profile || (event && strcmp(event, frame->profile->setup.event) != 0))
            continue;
        event = frame->profile->setup.event;
        if (samples->subset.tasks.active)
            list_tasks(samples, frame, &listed);
        samples->cpu_ns = cell_add(samples->cpu_ns, cpu_time(&samples->subset, frame));
    }
    map_free(&listed);
}

void sample_filter_sync(struct sample_filter *samples, const struct playhead *playhead,
                        const struct task_view *tasks)
{
    samples->has_tasks = task_view_selected_subset(tasks, &samples->subset);
    const uint64_t inputs[] = {playhead->serial, samples->since_start, samples->hide_kernel,
                               samples->hide_user};
    uint64_t stamp = subset_hash(hash_bytes(0, inputs, sizeof inputs), &samples->subset);
    if (stamp == samples->stamp)
        return;
    samples->stamp = stamp;
    samples->query.frames = samples->since_start ? &playhead->totals : playhead->window;
    samples->query.frame_count =
        samples->since_start ? playhead->totals != NULL : playhead->window_count;
    read_frames(samples);
    samples->query.filter = (struct profile_filter){
        .by_task = samples->subset.tasks.active,
        .task_ids = samples->task_ids.items,
        .task_id_count = samples->task_ids.count,
        .by_cpu = samples->subset.by_cpu,
        .cpu = samples->subset.cpu,
        .hide_kernel = samples->hide_kernel,
        .hide_user = samples->hide_user,
    };
}

void sample_filter_free(struct sample_filter *samples)
{
    vec_free(&samples->task_ids);
}
