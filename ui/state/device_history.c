#include "ui/state/device_history.h"

#include <math.h>

#include "base/hash.h"
#include "model/keyed_rows.h"
#include "store/history.h"
#include "table/column.h"
#include "table/field_column.h"

#define TASKS_PER_SLICE 5000

uint64_t device_key(enum row_kind_id kind, const struct keyed_row *row)
{
    struct strbuf name = {0};
    key_append_text(&name, &row_kind_table[kind].key, row->key);
    uint64_t key = hash_text(kind, strbuf_text(&name)) | 1;
    strbuf_free(&name);
    return key;
}

static void clear_point(struct device_point *point)
{
    map_free(&point->rows);
    vec_free(&point->values);
    *point = (struct device_point){0};
}

static void keep_kind(struct device_point *point, const struct frame *frame, enum row_kind_id kind)
{
    struct columns columns;
    field_columns_of_kind(&columns, frame, kind, &(struct view){0});
    VEC_FOREACH (row, &frame->keyed[kind]) {
        map_insert(&point->rows, device_key(kind, row), NULL)->number = point->values.count;
        for (size_t i = 0; i < DEVICE_HISTORY_COLUMNS; i++) {
            struct value value =
                i < columns.list.count ? columns_value(&columns, i, &row->row) : value_none("");
            vec_push(&point->values, value_is_known(value) ? (float)value.number : NAN);
        }
    }
    columns_free(&columns);
}

static void fill_point(void *context, uint64_t position, const struct frame *frame)
{
    struct device_history *history = context;
    struct device_point *point = &history->points[position % DEVICE_HISTORY_LIMIT];
    point->fields = frame->fields;
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++)
        if (row_kind_has_columns(kind))
            keep_kind(point, frame, kind);
}

static const struct device_point *point_at(const struct device_history *history, uint64_t age)
{
    uint64_t position = history->newest - age;
    const struct device_point *point = &history->points[position % DEVICE_HISTORY_LIMIT];
    bool in_range = age <= history->newest && age < DEVICE_HISTORY_LIMIT;
    return in_range && point->filled && point->position == position ? point : NULL;
}

void device_history_sync(struct device_history *history, struct session *session,
                         const struct playhead *playhead)
{
    history->unfinished = false;
    if (!playhead_frame(playhead))
        return;
    history->newest = playhead->position;
    uint64_t allowed = 1 + TASKS_PER_SLICE / (playhead_frame(playhead)->tasks.count + 20);
    for (uint64_t age = 0; age < DEVICE_HISTORY_LIMIT && age <= history->newest; age++) {
        if (point_at(history, age))
            continue;
        history->unfinished = allowed-- == 0;
        if (history->unfinished)
            return;
        /* A frame that is gone leaves a point without fields, and is not asked for again. */
        uint64_t position = history->newest - age;
        struct device_point *point = &history->points[position % DEVICE_HISTORY_LIMIT];
        clear_point(point);
        point->filled = true;
        point->position = position;
        history_visit(session_history(session), position, position + 1, fill_point, history);
    }
}

void device_history_of(const struct device_history *history, enum row_kind_id kind, uint64_t key,
                       size_t column, double *values, int count)
{
    for (int i = 0; i < count; i++) {
        const struct device_point *point = point_at(history, (uint64_t)(count - 1 - i));
        const struct map_entry *entry = point ? map_find(&point->rows, key) : NULL;
        bool measured = point && fields_overlap(point->fields, row_kind_fields(kind));
        values[i] = entry ? point->values.items[entry->number + column] : measured ? 0 : NAN;
    }
}

void device_history_free(struct device_history *history)
{
    for (size_t i = 0; i < DEVICE_HISTORY_LIMIT; i++)
        clear_point(&history->points[i]);
}
