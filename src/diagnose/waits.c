#include "diagnose/waits.h"

#include <math.h>
#include <string.h>

#include "table/reading.h"

static double lived_ns(const struct frame *frame, const struct table_row *row)
{
    if (row->task_count != 1)
        return (double)frame->elapsed_ns;
    const struct task_info *task = &frame->tasks.items[row->tasks[0]].info;
    uint64_t start = u64_max(task->born_ns, frame->start_ns);
    uint64_t end = task->ended_ns ? task->ended_ns
                                  : u64_max(frame->clocks[0].reference_ns,
                                            frame->start_ns + frame->elapsed_ns);
    return (double)u64_min(u64_excess(end, start), frame->elapsed_ns);
}

static bool is_one_thread(const struct frame *frame, const struct table_row *row)
{
    if (row->kind != ROW_TASKS || row->task_count == 0 || row->folded)
        return false;
    for (size_t i = 1; i < row->task_count; i++)
        if (frame->tasks.items[row->tasks[i]].info.id != frame->tasks.items[row->tasks[0]].info.id)
            return false;
    return true;
}

/* A total has no quota of its own. It takes its tasks', if most of its waiting was under one. */
static const struct row *quota_row(const struct frame *frame, const struct table_row *row)
{
    if (row->kind != ROW_TOTAL ||
        value_is_known(value_of_field(frame, &row->row, FIELD_QUOTA_PERIODS)))
        return &row->row;
    const struct row *longest = NULL;
    double all_ns = 0, limited_ns = 0;
    VEC_FOREACH (task, &frame->tasks) {
        uint64_t ns = row_get(frame, &task->row, FIELD_RUNQ_NS).value;
        all_ns += (double)ns;
        if (row_get(frame, &task->row, FIELD_THROTTLED_PERIODS).value == 0)
            continue;
        limited_ns += (double)ns;
        if (!longest || ns > row_get(frame, longest, FIELD_RUNQ_NS).value)
            longest = &task->row;
    }
    return longest && limited_ns > all_ns / 2 ? longest : &row->row;
}

double row_waits_ns(const struct row_waits *waits, enum field_id state)
{
    return value_shown(waits->frame, waits->row, state).number / 100 *
           (double)waits->frame->elapsed_ns;
}

bool row_waits_read(struct row_waits *waits, const struct frame *frame, const struct table_row *row)
{
    *waits = (struct row_waits){.frame = frame,
                                .row = &row->row,
                                .quota_row = quota_row(frame, row),
                                .one_thread = is_one_thread(frame, row)};
    waits->lived_ns = waits->one_thread ? lived_ns(frame, row) : (double)frame->elapsed_ns;
    waits->disk_ns = row_waits_ns(waits, FIELD_WAIT_DISK);
    waits->throttled_ns = row_waits_ns(waits, FIELD_WAIT_THROTTLED);
    double ready_ns = fmax(row_waits_ns(waits, FIELD_RUNQ_NS),
                           row_waits_ns(waits, FIELD_WAIT_QUEUED) + waits->throttled_ns);
    waits->queued_ns = fmax(ready_ns - waits->throttled_ns, 0);
    waits->busy_ns = (double)row->row.cpu_ns.value + ready_ns + waits->disk_ns;
    return quality_has_value(row->row.cpu_ns.quality) && waits->lived_ns > 0;
}

bool row_waits_holds_up(const struct row_waits *waits, double ns)
{
    return ns > 0 && ns >= fmax(waits->disk_ns, fmax(waits->throttled_ns, waits->queued_ns)) &&
           ns >= HELD_UP_BUSY_SHARE * waits->busy_ns && ns >= HELD_UP_LIFE_SHARE * waits->lived_ns;
}

void row_waits_set_loss(const struct row_waits *waits, enum field_id state, double ns,
                        struct finding *finding)
{
    double whole_ns = waits->one_thread ? fmax(waits->lived_ns, waits->busy_ns) : waits->busy_ns;
    finding->lost_pct = fmin(100 * ns / whole_ns, 100);
    finding->of_one_thread = waits->one_thread;
    finding->exact = !*value_mark(value_of_field(waits->frame, waits->row, state).quality);
}

double row_waits_quota_cpus(const struct row_waits *waits)
{
    struct value cpus = value_of_field(waits->frame, waits->quota_row, FIELD_QUOTA_MILLICPUS);
    return value_is_known(cpus) ? cpus.number : 0;
}

const struct breakdown_entry *row_waits_longest(const struct row_waits *waits,
                                                enum field_id breakdown)
{
    const struct breakdown *all = row_breakdown(waits->row, breakdown);
    const struct breakdown_entry *longest = NULL;
    for (size_t i = 0; i < breakdown_count(all); i++)
        if (!longest || all->entries[i].values[0] > longest->values[0])
            longest = &all->entries[i];
    return longest && !key_is_rest(&field_table[breakdown].key, longest->key) ? longest : NULL;
}

/* The times by call are not split by state, so all sleep in other states may be this call's. */
const char *row_waits_main_call(const struct row_waits *waits, enum field_id state)
{
    const struct breakdown_entry *call = row_waits_longest(waits, FIELD_ASLEEP_IN);
    if (!call || !*call->key.text)
        return NULL;
    uint64_t state_ns = row_get(waits->frame, waits->row, state).value;
    uint64_t other_states_ns =
        u64_excess(breakdown_total(row_breakdown(waits->row, FIELD_ASLEEP_IN), 0), state_ns);
    return u64_excess(call->values[0], other_states_ns) > state_ns / 2 ? call->key.text : NULL;
}
