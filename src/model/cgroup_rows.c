#include "model/cgroup_rows.h"

#include "base/hash.h"
#include "model/keyed_rows.h"

/* Readings pass through a double, which holds this many bits exactly. */
#define ID_BITS 48

uint64_t cgroup_row_id(const char *path)
{
    return hash_text(0, path) >> (64 - ID_BITS) | 1;
}

struct row *frame_cgroup_row(struct frame *frame, const char *path)
{
    bool added;
    struct row *row = &keyed_rows_find_or_add(frame, ROWS_OF_CGROUPS, KEY_TEXT(path), &added)->row;
    if (added)
        row_set(frame, row, FIELD_CGROUP_ID, (struct cell){cgroup_row_id(path), QUALITY_EXACT});
    return row;
}

const struct keyed_row *row_cgroup(const struct frame *frame, const struct row *row,
                                   enum field_id link)
{
    uint64_t id = row_get(frame, row, link).value;
    if (!id)
        return NULL;
    VEC_FOREACH (cgroup, &frame->keyed[ROWS_OF_CGROUPS])
        if (field_values_get(cgroup->row.fields, FIELD_CGROUP_ID).value == id)
            return cgroup;
    return NULL;
}
