#include "collect/interval.h"

#include <string.h>

#include "base/mem.h"

const char *loss_note(enum loss loss)
{
    static const char *const notes[LOSS_COUNT] = {
        [LOSS_GOVERNED] = "tasks switch so often that some counts have no task rows, to keep "
                          "overhead low; --exact counts them all",
        [LOSS_RECORDS] = "task records were lost, and what they hid is unattributed; ratetop was "
                         "stopped or short of CPU",
        [LOSS_LATE_TIMER] = "a CPU did not say in time which task was on it, so some counts are "
                            "unattributed; a hypervisor may have paused it",
        [LOSS_THROTTLED] = "the kernel throttled a CPU's counters; raise the sysctl "
                           "kernel.perf_event_max_sample_rate",
        [LOSS_CPU_REOPENED] = "a CPU went offline, came back or lost its counters, so part of its "
                              "interval was not counted",
        [LOSS_OUTSIDE_NAMESPACE] = "tasks outside this pid namespace are unattributed; run in the "
                                   "host's namespace to see them",
        [LOSS_PROC_UNREADABLE] = "part of /proc could not be read, so some counts are missing; "
                                 "ratetop may be short of descriptors or memory",
        [LOSS_CROWDED] = "so many tasks are active that those under 0.1% CPU have no migrations or "
                         "disk bytes from /proc, to keep overhead low; --exact reads them",
        [LOSS_STRAYS] = "tasks that the target may have started are not counted, since their "
                        "births were not seen; -G counts all of a cgroup",
        [LOSS_FAULTS_RESTED] = "page faults are so many that some are estimated, to keep overhead "
                               "low; --exact counts each",
        [LOSS_BRIEF_THREADS] = "threads start so often that some share one row, to keep overhead "
                               "low; --exact follows each",
    };
    return notes[loss];
}

struct interval *interval_create(size_t width)
{
    struct interval *interval = mem_zeroed(1, sizeof *interval);
    interval->width = width;
    interval->end_ns = UINT64_MAX;
    return interval;
}

void interval_destroy(struct interval *interval)
{
    if (!interval)
        return;
    task_list_free(&interval->tasks);
    vec_free(&interval->rows);
    vec_free(&interval->task_counts);
    map_free(&interval->row_of_task);
    vec_free(&interval->cpus);
    vec_free(&interval->cpu_counts);
    if (interval->profile)
        profile_destroy(interval->profile);
    free(interval);
}

static void spread_rows(struct cell *cells, size_t row_count, size_t narrow, size_t wide)
{
    for (size_t row = row_count; row-- > 0;) {
        memmove(cells + row * wide, cells + row * narrow, narrow * sizeof *cells);
        memset(cells + row * wide + narrow, 0, (wide - narrow) * sizeof *cells);
    }
}

void interval_adopt_events(struct interval *interval, const struct event_table *events)
{
    size_t cpu_count = interval->cpu_counts.count / interval->width;
    vec_extend_zeroed(&interval->task_counts, interval->tasks.count * events->width);
    vec_extend_zeroed(&interval->cpu_counts, cpu_count * events->width);
    spread_rows(interval->task_counts.items, interval->tasks.count, interval->width, events->width);
    spread_rows(interval->cpu_counts.items, cpu_count, interval->width, events->width);
    interval->width = events->width;
    SLOTS_FOREACH (slot, events)
        for (size_t row = 0; events->slots[slot].fresh && row < interval->tasks.count; row++)
            interval_row_counts(interval, row)[slot] = (struct cell){0};
}

struct cell interval_sum_rows(const struct interval *interval, size_t slot)
{
    struct cell sum = {0};
    for (size_t i = 0; i < interval->tasks.count; i++)
        cell_merge(&sum, interval_row_counts(interval, i)[slot]);
    return sum;
}

void interval_reserve_rows(struct interval *interval, size_t count)
{
    vec_reserve(&interval->tasks, count);
    vec_reserve(&interval->rows, count);
    vec_reserve(&interval->task_counts, count * interval->width);
    map_reserve(&interval->row_of_task, count);
}

bool interval_has_task(const struct interval *interval, const struct task *task)
{
    return map_find(&interval->row_of_task, task->id) != NULL;
}

uint32_t interval_row_index(struct interval *interval, struct task *task)
{
    if (interval->tasks.count && interval->tasks.items[interval->last_row] == task)
        return interval->last_row;
    bool added;
    struct map_entry *entry = map_insert(&interval->row_of_task, task->id, &added);
    if (added) {
        entry->number = interval->tasks.count;
        vec_push(&interval->tasks, task_retain(task));
        vec_push(&interval->rows, (struct interval_row){.cpu = -1});
        vec_extend_zeroed(&interval->task_counts, interval->tasks.count * interval->width);
    }
    return interval->last_row = (uint32_t)entry->number;
}

struct interval_row *interval_row(struct interval *interval, struct task *task)
{
    size_t index = interval_row_index(interval, task);
    return &interval->rows.items[index];
}

struct cell *interval_task_counts(struct interval *interval, struct task *task)
{
    size_t index = interval_row_index(interval, task);
    return interval_row_counts(interval, index);
}

struct interval_cpu *interval_cpu(struct interval *interval, int cpu)
{
    vec_extend_zeroed(&interval->cpus, (size_t)cpu + 1);
    return &interval->cpus.items[cpu];
}

struct cell *interval_cpu_counts(struct interval *interval, int cpu)
{
    vec_extend_zeroed(&interval->cpu_counts, ((size_t)cpu + 1) * interval->width);
    return interval->cpu_counts.items + (size_t)cpu * interval->width;
}

void interval_note_blind_cpu(struct interval *interval, int cpu, uint64_t from_ns,
                             uint64_t until_ns)
{
    struct interval_cpu *noted = interval_cpu(interval, cpu);
    noted->blind_from_ns = noted->blind ? u64_min(noted->blind_from_ns, from_ns) : from_ns;
    noted->blind_until_ns = u64_max(noted->blind_until_ns, until_ns);
    noted->blind = true;
}

void interval_fit_usage(struct interval *interval, struct usage *usage, uint64_t span_ns,
                        bool may_scale)
{
    uint64_t elapsed_ns = interval_elapsed_ns(interval);
    uint64_t skew_ns = u64_max(span_ns, elapsed_ns) - u64_min(span_ns, elapsed_ns);
    if (!usage_fit_to_interval(usage, span_ns, elapsed_ns, may_scale))
        interval->end_error_ns = u64_max(interval->end_error_ns, skew_ns / 2);
}

void interval_mark_totals(struct interval *interval, const struct event_table *events,
                          unsigned providers, struct cell mark)
{
    SLOTS_FOREACH (slot, events)
        if (events->slots[slot].total_from & providers)
            cell_merge(&interval->total[slot], mark);
}
