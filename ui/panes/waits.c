#include "ui/panes/waits.h"

#include <math.h>

#define BUSY_RATIO 50
#define COUNT_WIDTH 8

/* Capital letters are for the states in which a thread has work to do. */
const struct stack_part wait_states[WAIT_STATE_COUNT] = {
    {"running", 'R', INK_ON_GREEN, 0},    {"queued", 'Q', INK_ON_RED, 0},
    {"throttled", 'T', INK_ON_PINK, 0},   {"disk", 'D', INK_ON_ORANGE, 0},
    {"lock", 'l', INK_ON_PURPLE, 0},      {"input", 'i', INK_ON_BLUE, 0},
    {"timer", 't', INK_ON_SLATE, 0},      {"child", 'c', INK_ON_TEAL, 0},
    {"stopped", 's', INK_ON_PALE_RED, 0}, {"other", 'o', INK_ON_GREY, 0},
};

static uint64_t demand_ns(const struct frame *frame, const struct row *row)
{
    uint64_t ns = 0;
    for (enum field_id id = FIELD_WAIT_RUNNING; id <= FIELD_WAIT_DISK; id++)
        ns = u64_sum(ns, row_get(frame, row, id).value);
    return ns;
}

static void add_row(struct busy_waits *waits, const struct frame *frame, const struct row *row)
{
    for (int i = 0; i < WAIT_STATE_COUNT; i++) {
        double ns = (double)row_get(frame, row, (enum field_id)(FIELD_WAIT_RUNNING + i)).value;
        waits->ns[i] += ns;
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
    struct stack_part parts[WAIT_STATE_COUNT + 1] = {
        [WAIT_STATE_COUNT] = {"unknown", '?', INK_ON_GREY, waits->unknown_ns}};
    for (int i = 0; i < WAIT_STATE_COUNT; i++) {
        parts[i] = wait_states[i];
        parts[i].amount = waits->ns[i];
    }
    struct pen count = pen_cut_right(&pen, pen.room.width >= 2 * COUNT_WIDTH ? COUNT_WIDTH : 0);
    chart_stack(pen, parts, ARRAY_COUNT(parts));
    if (waits->all_ns > 0 && waits->busy_threads < waits->threads &&
        !pen_whole(&count, INK_DIM, " %s/%s", units_compact((double)waits->busy_threads).text,
                   units_compact((double)waits->threads).text))
        pen_whole(&count, INK_DIM, " %s/…", units_compact((double)waits->busy_threads).text);
}
