#include "table/io_entries.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static uint64_t amount(const struct io_entry *entry, enum io_part part)
{
    return part == IO_BY_BYTES
               ? u64_sum(entry->values[IO_READ_BYTES], entry->values[IO_WRITE_BYTES])
               : entry->values[part];
}

static int in_order(const void *left, const void *right, void *context)
{
    const struct io_entry *a = left, *b = right;
    enum io_part part = *(const enum io_part *)context;
    if (a->part_count != b->part_count)
        return ORDER(a->part_count, b->part_count);
    int order = ORDER(amount(b, part), amount(a, part));
    order = order ? order : ORDER(amount(b, IO_NS), amount(a, IO_NS));
    return order ? order : ORDER(a->values, b->values);
}

io_entry_list io_entries_of(const struct row *row, enum io_part order)
{
    io_entry_list entries = {0};
    const struct breakdown *disks = row_breakdown(row, FIELD_DISK_IO);
    for (size_t i = 0; i < breakdown_count(disks); i++) {
        const struct breakdown_entry *disk = &disks->entries[i];
        vec_push(&entries, (struct io_entry){"disk", *disk->key.text ? disk->key.text : "(no disk)",
                                             disk->values, (int)field_part_count(FIELD_DISK_IO)});
    }
    const struct breakdown *used = row_breakdown(row, FIELD_IO);
    for (size_t i = 0; i < breakdown_count(used); i++) {
        const struct breakdown_entry *entry = &used->entries[i];
        vec_push(&entries,
                 (struct io_entry){entry->key.members[IO_KIND].text,
                                   entry->key.members[IO_NAME].text, entry->values, IO_PARTS});
    }
    if (entries.count)
        qsort_r(entries.items, entries.count, sizeof *entries.items, in_order, &order);
    return entries;
}

void io_name_append_fitted(struct strbuf *out, const char *name, size_t width, bool ascii)
{
    const char *mark = ascii ? "..." : "…";
    size_t mark_width = text_width(mark, ascii);
    if (text_width(name, ascii) > width) {
        for (const char *slash; text_width(name, ascii) + mark_width > width && *name &&
                                (slash = strchr(name + 1, '/'));)
            name = slash;
        if (*name == '/' && width > mark_width) {
            strbuf_puts(out, mark);
            width -= mark_width;
        }
    }
    text_append_clipped(out, name, width, ascii);
}
