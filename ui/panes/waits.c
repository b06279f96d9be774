#include "ui/panes/waits.h"

#include <math.h>
#include <string.h>

#define BUSY_RATIO 50

struct stack_part wait_state_part(enum field_id state)
{
    static const enum ink inks[FIELD_COUNT] = {
        [FIELD_WAIT_RUNNING] = INK_ON_GREEN,    [FIELD_WAIT_QUEUED] = INK_ON_RED,
        [FIELD_WAIT_THROTTLED] = INK_ON_PINK,   [FIELD_WAIT_DISK] = INK_ON_ORANGE,
        [FIELD_WAIT_LOCK] = INK_ON_PURPLE,      [FIELD_WAIT_INPUT] = INK_ON_BLUE,
        [FIELD_WAIT_TIMER] = INK_ON_SLATE,      [FIELD_WAIT_CHILD] = INK_ON_TEAL,
        [FIELD_WAIT_STOPPED] = INK_ON_PALE_RED,
    };
    const struct field *field = &field_table[state];
    return (struct stack_part){strchr(field->name, '.') + 1, field->letter,
                               inks[state] ? inks[state] : INK_ON_GREY, 0};
}

static uint64_t demand_ns(const struct frame *frame, const struct row *row)
{
    uint64_t ns = 0;
    FIELD_FOREACH (id, fields_with_work())
        ns = u64_sum(ns, row_get(frame, row, id).value);
    return ns;
}

static void add_row(struct busy_waits *waits, const struct frame *frame, const struct row *row)
{
    FIELD_FOREACH (id, FIELDS_WAIT_STATES) {
        double ns = (double)row_get(frame, row, id).value;
        waits->ns[id] += ns;
        waits->all_ns += ns;
    }
}

static void add_thread(struct busy_waits *waits, const struct frame *frame,
                       const struct task_row *task)
{
    double before_ns = waits->all_ns;
    add_row(waits, frame, &task->row);
    waits->busy_threads += u64_max(task->info.folded, 1);
    if (quality_has_value(row_get(frame, &task->row, FIELD_WAIT_LOCK).quality) ||
        !quality_has_value(row_get(frame, &task->row, FIELD_WAIT_RUNNING).quality) ||
        task->info.folded)
        return;
    uint64_t end_ns = task->info.ended_ns ? task->info.ended_ns : UINT64_MAX;
    uint64_t lived_ns = u64_excess(u64_min(end_ns, frame->start_ns + frame->elapsed_ns),
                                   u64_max(task->info.born_ns, frame->start_ns));
    double rest_ns = fmax((double)lived_ns - (waits->all_ns - before_ns), 0);
    waits->unknown_ns += rest_ns;
    waits->all_ns += rest_ns;
}

/* The nth task behind the row, or NULL for one of the frame's that the first line leaves out. */
static const struct task_row *task_of(const struct task_view *tasks, const struct table_row *row,
                                      size_t nth)
{
    const struct task_row *all = tasks->table.frame->tasks.items;
    if (row->kind == ROW_TASKS)
        return &all[row->tasks[nth]];
    return subset_has_task(&tasks->levels[tasks->depth].subset, &all[nth].info) ? &all[nth] : NULL;
}

struct busy_waits waits_of_busy_threads(const struct task_view *tasks, const struct table_row *row)
{
    const struct frame *frame = tasks->table.frame;
    struct busy_waits waits = {0};
    if (row->collapsed || (row->kind != ROW_TASKS && row->kind != ROW_TOTAL)) {
        add_row(&waits, frame, &row->row);
        return waits;
    }
    size_t count = row->kind == ROW_TASKS ? row->task_count : frame->tasks.count;
    uint64_t most_ns = 0;
    for (size_t i = 0; i < count; i++)
        if (task_of(tasks, row, i))
            most_ns = u64_max(most_ns, demand_ns(frame, &task_of(tasks, row, i)->row));
    for (size_t i = 0; i < count; i++) {
        const struct task_row *task = task_of(tasks, row, i);
        waits.threads += task ? u64_max(task->info.folded, 1) : 0;
        if (task && demand_ns(frame, &task->row) >= most_ns / BUSY_RATIO)
            add_thread(&waits, frame, task);
    }
    waits.threads = u64_max(waits.threads, row->tid ? 0 : row->thread_count);
    return waits;
}

void waits_draw_bar(struct pen pen, const struct busy_waits *waits)
{
    struct stack_part parts[FIELD_COUNT + 1];
    size_t part_count = 0;
    FIELD_FOREACH (id, FIELDS_WAIT_STATES) {
        parts[part_count] = wait_state_part(id);
        parts[part_count++].amount = waits->ns[id];
    }
    parts[part_count++] = (struct stack_part){"unknown", '?', INK_ON_GREY, waits->unknown_ns};
    chart_stack(pen, parts, part_count);
}
