#include "model/row_sum.h"

enum {
    TASKS_CONSULTED = 64,
};

static void add_fields(struct row_sum *sum, const struct row *row)
{
    struct field_values *values = sum->row.fields;
    field_values_combine(values, sum->arena, row->fields, row_fields_to_add(sum->frame, row),
                         OVER_TASKS);
    if (row_brings_process(row, &sum->processes))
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

struct row row_of_tasks(const struct frame *frame, const uint32_t *tasks, size_t count,
                        struct arena *arena)
{
    struct row_sum sum = {.frame = frame, .arena = arena};
    for (size_t i = 0; i < count; i++)
        row_sum_add(&sum, &frame->tasks.items[tasks[i]].row);
    return row_sum_finish(&sum);
}

/* Scaling leaves a zero exact. */
static void improve(struct cell *zero, struct cell like)
{
    enum quality quality = like.quality == QUALITY_SCALED ? QUALITY_EXACT : like.quality;
    zero->quality = quality < zero->quality ? quality : zero->quality;
}

/* Each zero is as good as the best such cell of a task: single rows can be worse for their own
 * reasons. */
struct row row_of_nothing(const struct frame *frame, struct arena *arena)
{
    /* It was asleep, but nobody says on what. */
    field_set asleep = fields_union(fields_without(FIELDS_WAIT_STATES, fields_with_work()),
                                    FIELDS(FIELD_ASLEEP_IN));
    field_set zeroes = fields_without(fields_common(frame->fields, fields_of_owner(OWNER_THREAD)),
                                      fields_union(fields_of_moment(), asleep));
    const struct cell worst = {0, QUALITY_DENIED};
    struct row row = {
        .cpu_ns = worst,
        .counts = arena_alloc(arena, frame->event_count * sizeof(struct cell)),
        .fields = field_values_create(zeroes, arena),
    };
    struct cell fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = worst;
    for (size_t i = 0; i < frame->event_count; i++)
        row.counts[i] = worst;
    for (size_t task = 0; task < u64_min(u64_max(frame->tasks.count, 1), TASKS_CONSULTED); task++) {
        const struct row *like = frame->tasks.count ? &frame->tasks.items[task].row : &frame->total;
        improve(&row.cpu_ns, like->cpu_ns);
        for (size_t i = 0; i < frame->event_count; i++)
            improve(&row.counts[i], like->counts[i]);
        FIELD_FOREACH (id, zeroes)
            improve(&fields[id], row_get(frame, like, id));
    }
    FIELD_FOREACH (id, zeroes)
        field_values_set(row.fields, id, fields[id]);
    return row;
}
