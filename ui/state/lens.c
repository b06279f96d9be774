#include "ui/state/lens.h"

#include <string.h>

#include "base/hash.h"

static void list_tasks(struct lens *lens, const struct frame *frame, struct map *listed)
{
    VEC_FOREACH (hit, &frame->profile->hits) {
        const struct task_info *task = &frame->tasks.items[hit->task].info;
        bool added = false;
        if (subset_has_task(&lens->subset, task))
            map_insert(listed, task->id, &added);
        if (added)
            vec_push(&lens->task_ids, task->id);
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

static void read_frames(struct lens *lens)
{
    struct map listed = {0};
    const char *event = NULL;
    lens->task_ids.count = 0;
    lens->cpu_ns = (struct cell){0};
    for (size_t i = lens->query.frame_count; i-- > 0;) {
        const struct frame *frame = lens->query.frames[i];
        if (!frame->profile || (event && strcmp(event, frame->profile->setup.event) != 0))
            continue;
        event = frame->profile->setup.event;
        if (lens->subset.tasks.active)
            list_tasks(lens, frame, &listed);
        lens->cpu_ns = cell_add(lens->cpu_ns, cpu_time(&lens->subset, frame));
    }
    map_free(&listed);
}

void lens_sync(struct lens *lens, const struct playhead *playhead, const struct roster *roster)
{
    lens->has_tasks = roster_selected_subset(roster, &lens->subset);
    const uint64_t inputs[] = {playhead->serial, lens->since_start, lens->hide_kernel,
                               lens->hide_user};
    uint64_t stamp = subset_hash(hash_bytes(0, inputs, sizeof inputs), &lens->subset);
    if (stamp == lens->stamp)
        return;
    lens->stamp = stamp;
    lens->query.frames = lens->since_start ? &playhead->totals : playhead->window;
    lens->query.frame_count = lens->since_start ? playhead->totals != NULL : playhead->window_count;
    read_frames(lens);
    lens->query.filter = (struct profile_filter){
        .by_task = lens->subset.tasks.active,
        .task_ids = lens->task_ids.items,
        .task_id_count = lens->task_ids.count,
        .by_cpu = lens->subset.by_cpu,
        .cpu = lens->subset.cpu,
        .hide_kernel = lens->hide_kernel,
        .hide_user = lens->hide_user,
    };
}

void lens_free(struct lens *lens)
{
    vec_free(&lens->task_ids);
}
