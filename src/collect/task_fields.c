#include "collect/task_fields.h"

#include "model/cgroup_rows.h"

/* A task that was queued for over one part in this many of an interval may have met a new quota. */
#define SUSPECT_RUNQ_SHARE 50

static void set_exact(struct frame *frame, struct row *row, enum field_id id, uint64_t value)
{
    row_set(frame, row, id, (struct cell){value, QUALITY_EXACT});
}

void task_fields_set_system_time(struct frame *frame, struct row *row, struct cell system_ns)
{
    if (quality_has_value(cell_close(system_ns).quality) && quality_has_value(row->cpu_ns.quality))
        row_set(frame, row, FIELD_SYSTEM_NS,
                (struct cell){u64_min(system_ns.value, row->cpu_ns.value), QUALITY_ESTIMATED});
}

static void set_quota_numbers(struct frame *frame, struct row *row, const struct quota *quota)
{
    set_exact(frame, row, FIELD_QUOTA_MILLICPUS, quota->millicpus);
    row_set(frame, row, FIELD_QUOTA_PERIODS, (struct cell){quota->periods, quota->quality});
    row_set(frame, row, FIELD_THROTTLED_PERIODS,
            (struct cell){quota->throttled_periods, quota->quality});
}

static void set_quota(struct frame *frame, struct row *row, const struct quota *quota)
{
    if (!quota)
        return;
    set_quota_numbers(frame, row, quota);
    if (!fields_have(frame->fields, FIELD_QUOTA_CGROUP))
        return;
    set_exact(frame, row, FIELD_QUOTA_CGROUP, cgroup_row_id(quota->path));
    set_quota_numbers(frame, frame_cgroup_row(frame, quota->path), quota);
}

void task_fields_set_fds(struct frame *frame, struct row *row, struct cell fds, struct cell limit)
{
    row_set(frame, row, FIELD_FDS, fds);
    row_set(frame, row, FIELD_FD_LIMIT, limit);
    struct cell percent = {fds.value * 100 * field_divisor(FIELD_FD_PCT) / u64_max(limit.value, 1),
                           fds.quality};
    if (fds.value)
        percent.quality = quality_worse(fds.quality, limit.quality);
    row_set(frame, row, FIELD_FD_PCT, percent);
}

static const struct quota *quota_of(struct context *context, const struct interval *interval,
                                    struct task *task, uint64_t runq_ns)
{
    bool suspect = runq_ns > interval_elapsed_ns(interval) / SUSPECT_RUNQ_SHARE;
    if (suspect && task->tid)
        labels_refresh_cgroup(&context->labels, task, interval->end_ns,
                              context->run->interval_ns / 2);
    return quotas_of_task(&context->quotas, task, suspect);
}

void task_fields_doubt_writes(struct interval *interval)
{
    uint64_t of_others = 0;
    VEC_FOREACH (row, &interval->rows)
        of_others += u64_excess(row->usage.of[USAGE_CANCELLED_BYTES].value,
                                row->usage.of[USAGE_WRITE_BYTES].value);
    VEC_FOREACH (row, &interval->rows) {
        uint64_t kept = u64_excess(row->usage.of[USAGE_WRITE_BYTES].value,
                                   row->usage.of[USAGE_CANCELLED_BYTES].value);
        if (kept && of_others > kept / HARMLESS_ESTIMATED_SHARE)
            cell_merge(&row->usage.of[USAGE_WRITE_BYTES], CELL_DOUBT);
    }
}

void task_fields_set(struct context *context, const struct interval *interval, size_t index,
                     struct frame *frame)
{
    struct task *task = interval->tasks.items[index];
    const struct interval_row *measured = &interval->rows.items[index];
    const struct cell *usage = measured->usage.of;
    const struct task_info *info = &frame->tasks.items[index].info;
    struct row *row = &frame->tasks.items[index].row;
    struct cell runq_ns = cell_close(usage[USAGE_RUNQ_NS]);
    task_fields_set_system_time(frame, row, usage[USAGE_SYSTEM_NS]);
    row_set(frame, row, FIELD_RUNQ_NS, runq_ns);
    row_set(frame, row, FIELD_WAIT_RUNNING, row->cpu_ns);
    row_set(frame, row, FIELD_WAIT_QUEUED, runq_ns);
    row_set(frame, row, FIELD_READ_BYTES, cell_close(usage[USAGE_READ_BYTES]));
    row_set(frame, row, FIELD_WRITE_BYTES, cell_close(usage[USAGE_WRITE_BYTES]));
    row_set(frame, row, FIELD_CANCELLED_WRITE_BYTES, cell_close(usage[USAGE_CANCELLED_BYTES]));
    set_exact(frame, row, FIELD_THREADS, info->thread_count);
    if (measured->cpu >= 0)
        set_exact(frame, row, FIELD_LAST_CPU, (uint64_t)measured->cpu);
    if (info->ended_ns || !task->tid)
        set_exact(frame, row, FIELD_STATE, task->zombie_ns >= interval->end_ns ? 'Z' : 'X');
    if (info->uid != TASK_UID_UNKNOWN)
        set_exact(frame, row, FIELD_UID, info->uid);
    if (info->process_exited) {
        FIELD_FOREACH (id, FIELDS(FIELD_RSS_BYTES, FIELD_ANON_BYTES, FIELD_FDS, FIELD_FD_PCT))
            set_exact(frame, row, id, 0);
    }
    if (info->process_exited && task_is_leader(task) && task->born_ns >= interval->start_ns) {
        set_exact(frame, row, FIELD_RSS_CHANGE_BYTES, 0);
        set_exact(frame, row, FIELD_ANON_CHANGE_BYTES, 0);
    }
    if (fields_overlap(context->run->fields, fields_union(FIELDS_QUOTA, FIELDS_WAITS)))
        set_quota(frame, row, quota_of(context, interval, task, runq_ns.value));
}

void task_fields_set_total_memory(struct frame *frame, enum field_id id, struct cell bytes,
                                  struct cell change, uint64_t process_count)
{
    if (process_count > 1)
        cell_merge(&bytes, CELL_DOUBT);
    if (process_count > 1 && change.value)
        cell_merge(&change, CELL_DOUBT);
    row_set(frame, &frame->total, id, bytes);
    row_set(frame, &frame->total,
            id == FIELD_RSS_BYTES ? FIELD_RSS_CHANGE_BYTES : FIELD_ANON_CHANGE_BYTES, change);
}

void task_fields_set_total(struct context *context, struct frame *frame)
{
    if (context->scope.target->kind != TARGET_CGROUP ||
        !fields_overlap(context->run->fields, FIELDS_QUOTA))
        return;
    if (!context->quotas.tree.v1 && !context->scope.tree.v1) {
        set_quota(frame, &frame->total,
                  quotas_worst(&context->quotas, strbuf_text(&context->scope.cgroup), true));
        return;
    }
    /* The quotas are in another tree than the target, so only its tasks can say which apply. */
    const struct row *worst = NULL;
    VEC_FOREACH (task, &frame->tasks)
        if (row_get(frame, &task->row, FIELD_QUOTA_MILLICPUS).value &&
            (!worst || row_get(frame, &task->row, FIELD_THROTTLED_PERIODS).value >
                           row_get(frame, worst, FIELD_THROTTLED_PERIODS).value))
            worst = &task->row;
    FIELD_FOREACH (id, worst ? FIELDS_QUOTA : FIELDS_NONE)
        row_set(frame, &frame->total, id, row_get(frame, worst, id));
}
