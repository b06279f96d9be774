#include "collect/bpf/brief_threads.h"

#include "collect/bpf/ended.h"

void brief_threads_free(struct brief_threads *brief)
{
    MAP_FOREACH (entry, &brief->stand_ins)
        task_release(entry->pointer);
    map_free(&brief->stand_ins);
}

/* A process keeps its stand-in, and so its row's id, for as long as the storm lasts. */
static struct task *stand_in_for(struct brief_threads *brief, const struct brief_threads *earlier,
                                 struct registry *registry, const struct task *leader)
{
    struct map_entry *entry = map_insert(&brief->stand_ins, leader->process->id, NULL);
    struct task *kept = map_pointer(&earlier->stand_ins, leader->process->id);
    if (!entry->pointer)
        entry->pointer =
            kept ? task_retain(kept) : registry_make_stand_in(registry, leader->process);
    struct task *stand_in = entry->pointer;
    task_set_label(&stand_in->cgroup, leader->cgroup);
    task_set_label(&stand_in->cpu_cgroup, leader->cpu_cgroup);
    return stand_in;
}

bool brief_threads_add_rows(struct brief_threads *brief, struct reader *reader,
                            struct registry *registry, const struct hooked_counters *counters,
                            struct interval *interval)
{
    struct brief_threads earlier = *brief;
    bool any = false;
    *brief = (struct brief_threads){0};
    for (size_t i = reader->sums.count; i-- > 0;) {
        const struct keyed_work *sum = &reader->sums.items[i];
        if (!(sum->key & KEY_OF_BRIEF_THREADS))
            continue;
        any = true;
        const struct task *leader = registry_find(registry, (pid_t)(sum->key & INT32_MAX));
        if (!leader || !task_is_leader(leader))
            continue;
        struct task *stand_in = stand_in_for(brief, &earlier, registry, leader);
        struct interval_row *row = interval_row(interval, stand_in);
        struct usage usage = ended_usage(&sum->work);
        /* A thread is summed a moment after its end, which may be in the next interval. */
        usage_mark(&usage, CELL_DOUBT, USAGE_ALL);
        usage_merge(&row->usage, &usage, USAGE_ALL);
        row->usage_read = true;
        hooked_counters_mark(counters, interval_task_counts(interval, stand_in), CELL_GAP);
        vec_remove_unordered(&reader->sums, i);
    }
    brief_threads_free(&earlier);
    return any;
}
