/* Finishing a frame. Apart from frame.c because folding is built on frames. */
#include "model/fold.h"
#include "model/frame.h"
#include "model/gaps.h"
#include "model/keyed_rows.h"
#include "model/row_sum.h"

static void spread_descriptions(struct frame *frame)
{
    VEC_FOREACH (task, &frame->tasks) {
        const struct process_row *process = task->row.process;
        if (process && !task->info.full_name)
            task->info.full_name = process->full_name;
        if (process && !task->info.command)
            task->info.command = process->command;
    }
}

static void total_fields(struct frame *frame)
{
    field_set missing = fields_without(fields_of_owner(OWNER_THREAD), fields_of_moment());
    if (frame->lists_every_process)
        missing = fields_union(missing, fields_of_owner(OWNER_PROCESS));
    missing = fields_without(fields_common(missing, frame_row_fields(frame)),
                             field_values_given(frame->total.fields));
    if (!fields_any(missing))
        return;
    struct arena scratch = {0};
    struct row_sum tasks = {.frame = frame, .arena = &scratch};
    struct gaps gaps = {0};
    VEC_FOREACH (task, &frame->tasks) {
        row_sum_add(&tasks, &task->row);
        gaps_add(&gaps, 0, frame, &task->row);
    }
    struct row sum = row_sum_finish(&tasks);
    gaps_settle_fields(&gaps, 0, frame, &sum);
    gaps_free(&gaps);
    bool nothing_ran = frame->total.cpu_ns.value == 0 && !row_is_active(&sum, 0) &&
                       quality_has_value(frame->total.cpu_ns.quality);
    FIELD_FOREACH (id, missing) {
        const struct field_values *values = row_values_of(&sum, id);
        if (fields_have(field_values_given(values), id))
            row_combine_fields(frame, &frame->total, values, FIELDS(id), OVER_TASKS);
        else if (nothing_ran && field_table[id].owner == OWNER_THREAD)
            row_set(frame, &frame->total, id, (struct cell){0, QUALITY_EXACT});
    }
    arena_free(&scratch);
}

void frame_seal(struct frame *frame)
{
    for (size_t i = 0; i < frame->event_count; i++)
        if (frame->events[i].measured_ns == 0 && quality_has_value(frame->total.counts[i].quality))
            frame->events[i].measured_ns = frame->elapsed_ns;
    if (frame->profile && frame->profile->measured_ns == 0)
        frame->profile->measured_ns = frame->elapsed_ns;
    spread_descriptions(frame);
    total_fields(frame);
    fold_short_lived(frame);
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++) {
        keyed_rows_sort(frame, kind);
        keyed_rows_pool(frame, kind);
    }
    map_free(&frame->process_index);
    if (frame->profile)
        profile_seal(frame->profile);
}
