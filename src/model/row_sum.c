#include "model/row_sum.h"

static void add_fields(struct row_sum *sum, const struct row *row)
{
    struct field_values *values = sum->row.fields;
    field_values_combine(values, sum->arena, row->fields, row_fields_to_add(sum->frame, row),
                         OVER_TASKS);
    if (!row->process || !row->process->fields || row->process == sum->last_process)
        return;
    sum->last_process = row->process;
    bool added;
    map_insert(&sum->processes, (uintptr_t)row->process, &added);
    if (added)
        field_values_combine(values, sum->arena, row->process->fields,
                             field_values_given(row->process->fields), OVER_TASKS);
}

/* A sum of one term borrows it, so the second term is when it needs memory of its own. */
static void take_ownership(struct row_sum *sum)
{
    struct row first = sum->row;
    sum->row.counts =
        arena_copy(sum->arena, first.counts, sum->frame->event_count * sizeof *first.counts);
    sum->row.fields = field_values_create(frame_row_fields(sum->frame), sum->arena);
    sum->row.process = NULL;
    add_fields(sum, &first);
}

void row_sum_add(struct row_sum *sum, const struct row *row)
{
    if (sum->term_count++ == 0) {
        sum->row = *row;
        return;
    }
    if (sum->term_count == 2)
        take_ownership(sum);
    row_add(&sum->row, row, sum->frame->event_count);
    add_fields(sum, row);
}

struct row row_sum_finish(struct row_sum *sum)
{
    map_free(&sum->processes);
    if (sum->term_count == 0)
        sum->row.counts = arena_alloc(sum->arena, sum->frame->event_count * sizeof(struct cell));
    return sum->row;
}
