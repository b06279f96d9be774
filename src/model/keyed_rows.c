#include "model/keyed_rows.h"

#include <string.h>

static int by_key(const void *left, const void *right, void *layout)
{
    const struct keyed_row *a = left, *b = right;
    return key_compare(layout, a->key, b->key);
}

static bool is_ascending(const struct keyed_rows *rows, const struct key_layout *layout)
{
    for (size_t i = 1; i < rows->count; i++)
        if (key_compare(layout, rows->items[i - 1].key, rows->items[i].key) >= 0)
            return false;
    return true;
}

/* A field that only one of the rows has leaves a gap in their sum. */
static void join(struct frame *frame, struct keyed_row *sum, const struct keyed_row *term)
{
    field_set of_sum = field_values_given(sum->row.fields);
    field_set of_term = field_values_given(term->row.fields);
    row_combine_fields(frame, &sum->row, NULL, fields_without(of_term, of_sum), OVER_TASKS);
    row_combine_fields(frame, &sum->row, term->row.fields, fields_union(of_sum, of_term),
                       OVER_TASKS);
    row_add(&sum->row, &term->row, frame->event_count);
    sum->offline &= term->offline;
}

void keyed_rows_sort(struct frame *frame, enum row_kind_id kind)
{
    struct keyed_rows *rows = &frame->keyed[kind];
    const struct key_layout *layout = &row_kind_table[kind].key;
    if (is_ascending(rows, layout))
        return;
    qsort_r(rows->items, rows->count, sizeof *rows->items, by_key, (void *)layout);
    size_t last = 0;
    for (size_t i = 1; i < rows->count; i++) {
        if (key_compare(layout, rows->items[last].key, rows->items[i].key) == 0)
            join(frame, &rows->items[last], &rows->items[i]);
        else
            rows->items[++last] = rows->items[i];
    }
    rows->count = last + 1;
}

/* The first field and those like it, such as the bytes of both directions. */
static uint64_t weight(const struct row_kind *kind, const struct keyed_row *row)
{
    const struct field *first = &field_table[kind->fields[0]];
    uint64_t sum = 0;
    for (size_t i = 0; i < kind->field_count; i++) {
        const struct field *field = &field_table[kind->fields[i]];
        if (field->kind == first->kind && field->unit == first->unit)
            sum = u64_sum(sum, field_values_get(row->row.fields, kind->fields[i]).value);
    }
    return sum;
}

/* The pool comes last, so that it never takes the place of a row. Stacked rows give way first. */
static int largest_first(const void *left, const void *right, void *context)
{
    const struct keyed_row *a = left, *b = right;
    const struct row_kind *kind = context;
    int order = ORDER(key_is_rest(&kind->key, a->key), key_is_rest(&kind->key, b->key));
    enum row_kind_id id = (enum row_kind_id)(kind - row_kind_table);
    if (order == 0)
        order = ORDER(keyed_row_is_stacked(id, a), keyed_row_is_stacked(id, b));
    if (order == 0)
        order = ORDER(weight(kind, b), weight(kind, a));
    return order ? order : key_compare(&kind->key, a->key, b->key);
}

void keyed_rows_pool(struct frame *frame, enum row_kind_id kind)
{
    const struct row_kind *declared = &row_kind_table[kind];
    struct keyed_rows *rows = &frame->keyed[kind];
    if (rows->count <= declared->limit)
        return;
    qsort_r(rows->items, rows->count, sizeof *rows->items, largest_first, (void *)declared);
    union key spare[KEY_MEMBER_LIMIT];
    union key rest = key_copy(&declared->key, key_rest(&declared->key, spare), &frame->arena);
    for (size_t i = declared->limit - 1; i < rows->count; i++)
        rows->items[i].key = rest;
    keyed_rows_sort(frame, kind);

    struct strbuf note = {0};
    strbuf_printf(&note, "too many %s to list: the smallest are pooled in " KEY_REST_TEXT,
                  declared->name);
    frame_add_note(frame, strbuf_text(&note));
    strbuf_free(&note);
}

struct keyed_row *keyed_rows_find_or_add(struct frame *frame, enum row_kind_id kind, union key key,
                                         bool *added)
{
    struct keyed_rows *rows = &frame->keyed[kind];
    const struct key_layout *layout = &row_kind_table[kind].key;
    size_t low = 0, high = rows->count;
    while (low < high) {
        struct keyed_row *middle = &rows->items[(low + high) / 2];
        int order = key_compare(layout, key, middle->key);
        if (order == 0) {
            middle->key = key_updated(layout, middle->key, key, &frame->arena);
            *added = false;
            return middle;
        }
        if (order < 0)
            high = (low + high) / 2;
        else
            low = (low + high) / 2 + 1;
    }
    struct keyed_row row = *frame_add_row(frame, kind, key);
    struct keyed_row *gap = &rows->items[low];
    memmove(gap + 1, gap, (rows->count - 1 - low) * sizeof *gap);
    *gap = row;
    *added = true;
    return gap;
}

static field_set fields_with_tasks(const struct frame *frame)
{
    field_set fields = FIELDS_NONE;
    FIELD_FOREACH (id, fields_common(frame->fields, fields_of_kind(FIELD_BREAKDOWN)))
        if (key_has_task(&field_table[id].key))
            fields_add(&fields, id);
    return fields;
}

bool keys_name_tasks(const struct frame *frame)
{
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++)
        if (frame->keyed[kind].count && key_has_task(&row_kind_table[kind].key))
            return true;
    return fields_any(fields_with_tasks(frame));
}

void keys_replace_tasks(struct frame *frame, const struct map *successors)
{
    field_set fields = fields_with_tasks(frame);
    struct arena *arena = &frame->arena;
    struct field_values *blocks[] = {frame->machine, frame->total.fields, frame->idle.fields,
                                     frame->unattributed.fields};
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
        field_values_replace_tasks(blocks[i], arena, fields, successors);
    VEC_FOREACH (task, &frame->tasks) {
        field_values_replace_tasks(task->row.fields, arena, fields, successors);
        if (task->row.process)
            field_values_replace_tasks(task->row.process->fields, arena, fields, successors);
    }
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++) {
        const struct key_layout *layout = &row_kind_table[kind].key;
        VEC_FOREACH (row, &frame->keyed[kind]) {
            union key key = row->key, spare[KEY_MEMBER_LIMIT];
            if (key_replace_tasks(layout, &key, successors, spare))
                row->key = key_copy(layout, key, arena);
            field_values_replace_tasks(row->row.fields, arena, fields, successors);
        }
        keyed_rows_sort(frame, kind);
    }
}

bool keyed_row_is_stacked(enum row_kind_id kind, const struct keyed_row *row)
{
    enum field_id stacked = row_kind_table[kind].stacked;
    return stacked && field_values_get(row->row.fields, stacked).value;
}

bool row_kind_has_columns(enum row_kind_id kind)
{
    FIELD_FOREACH (id, fields_common(row_kind_fields(kind), fields_of_owner(OWNER_ROW)))
        if (field_table[id].title)
            return true;
    return false;
}
