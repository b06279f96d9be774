/* The fields of a frame's rows and of its machine. Blocks are made at first use. */
#include <string.h>

#include "model/frame.h"

field_set frame_row_fields(const struct frame *frame)
{
    field_set of_others = fields_union(FIELDS_MACHINE, fields_of_owner(OWNER_ROW));
    return fields_without(frame->fields, fields_union(of_others, fields_of_kind(FIELD_TEXT)));
}

static bool is_in_process(const struct row *row, enum field_id id)
{
    return row->process && field_table[id].owner == OWNER_PROCESS;
}

const struct field_values *row_values_of(const struct row *row, enum field_id id)
{
    return is_in_process(row, id) ? row->process->fields : row->fields;
}

struct field_values *row_room_for(struct frame *frame, struct row *row, enum field_id id)
{
    bool in_process = is_in_process(row, id);
    struct field_values **values = in_process ? &row->process->fields : &row->fields;
    if (!*values) {
        field_set room = frame_row_fields(frame), of_process = fields_of_owner(OWNER_PROCESS);
        if (row->process)
            room = in_process ? fields_common(room, of_process) : fields_without(room, of_process);
        *values = field_values_create(room, &frame->arena);
    }
    return *values;
}

void row_set(struct frame *frame, struct row *row, enum field_id id, struct cell cell)
{
    if (fields_have(frame->fields, id))
        field_values_set(row_room_for(frame, row, id), id, cell);
}

/*
 * The kernel counts a write when the page is dirtied, and its cancellation for whoever deletes it,
 * whenever that is. So both are summed apart over tasks and time, and subtracted only here.
 */
static struct cell less_cancelled(struct cell written, const struct row *row)
{
    uint64_t cancelled = field_values_get(row->fields, FIELD_CANCELLED_WRITE_BYTES).value;
    if (cancelled > written.value) /* some were another's, so what is left of its own is unknown */
        written.quality = quality_worse(written.quality, QUALITY_ESTIMATED);
    written.value = u64_excess(written.value, cancelled);
    return written;
}

struct cell row_get(const struct frame *frame, const struct row *row, enum field_id id)
{
    struct cell cell = field_values_get(row_values_of(row, id), id);
    if (id == FIELD_WRITE_BYTES)
        cell = less_cancelled(cell, row);
    bool partial = frame->field_missed_ns && frame->field_missed_ns[id];
    if (partial && !fields_have(fields_of_moment(), id))
        cell.quality = quality_worse(cell.quality, QUALITY_ESTIMATED);
    return cell;
}

void row_add_buckets(struct frame *frame, struct row *row, enum field_id id,
                     const uint32_t buckets[HISTOGRAM_BUCKETS])
{
    uint64_t wide[HISTOGRAM_BUCKETS];
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        wide[i] = buckets[i];
    field_values_add_buckets(row_room_for(frame, row, id), &frame->arena, id, 0, HISTOGRAM_BUCKETS,
                             wide);
}

void row_add_entry(struct frame *frame, struct row *row, enum field_id id, union key key,
                   const uint64_t *values)
{
    struct breakdown_entry entry = {.key = key};
    memcpy(entry.values, values, field_part_count(id) * sizeof *values);
    field_values_add_entry(row_room_for(frame, row, id), &frame->arena, id, &entry);
}

const struct histogram *row_histogram(const struct row *row, enum field_id id)
{
    return field_values_histogram(row_values_of(row, id), id);
}

const struct breakdown *row_breakdown(const struct row *row, enum field_id id)
{
    return field_values_breakdown(row_values_of(row, id), id);
}

struct field_values *frame_machine_room(struct frame *frame)
{
    if (!frame->machine)
        frame->machine = field_values_create(
            fields_common(frame->fields, fields_of_owner(OWNER_MACHINE)), &frame->arena);
    return frame->machine;
}

void frame_set_machine(struct frame *frame, enum field_id id, struct cell cell)
{
    field_values_set(frame_machine_room(frame), id, cell);
}

struct cell frame_get_machine(const struct frame *frame, enum field_id id)
{
    return row_get(frame, &(struct row){.fields = frame->machine}, id);
}

void frame_set_missed_ns(struct frame *frame, enum field_id id, uint64_t ns)
{
    if (ns && !frame->field_missed_ns)
        frame->field_missed_ns = arena_alloc(&frame->arena, FIELD_COUNT * sizeof(uint64_t));
    if (frame->field_missed_ns)
        frame->field_missed_ns[id] = ns;
}

uint64_t frame_field_ns(const struct frame *frame, enum field_id id)
{
    return u64_excess(frame->elapsed_ns, frame->field_missed_ns ? frame->field_missed_ns[id] : 0);
}

bool row_brings_process(const struct row *row, struct map *seen)
{
    if (!row->process || !row->process->fields)
        return false;
    bool added = true;
    if (row->process->row_count > 1)
        map_insert(seen, (uintptr_t)row->process, &added);
    return added;
}

field_set row_fields_to_add(const struct frame *frame, const struct row *row)
{
    field_set owed = row->cpu_ns.value ? fields_common(frame->fields, fields_of_owner(OWNER_THREAD))
                                       : FIELDS_NONE;
    return fields_union(field_values_given(row->fields), owed);
}

void row_combine_fields(struct frame *frame, struct row *sum, const struct field_values *term,
                        field_set fields, enum field_axis axis)
{
    fields = fields_common(fields, frame->fields);
    field_set of_process = fields_common(fields, fields_of_owner(OWNER_PROCESS));
    field_set parts[] = {of_process, fields_without(fields, of_process)};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        field_set rest = parts[i];
        enum field_id any = fields_pop(&rest);
        if (any != FIELD_COUNT) {
            field_values_combine(row_room_for(frame, sum, any), &frame->arena, term, parts[i],
                                 axis);
        }
    }
}
