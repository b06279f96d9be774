/* What a row read and wrote, as the screen and the text output list it. */
#pragma once

#include "model/frame.h"

/* In place of a part: the order of bytes read and written together. */
#define IO_BY_BYTES IO_PARTS

/* It borrows from the row. */
struct io_entry {
    const char *kind; /* "file", "tcp" and so on, or "disk" */
    const char *name; /* untrusted */
    const uint64_t *values;
    int part_count; /* a disk has only bytes */
};

typedef VEC(struct io_entry) io_entry_list;

/* The row's disks, then its files, pipes and sockets, each with the largest first. */
io_entry_list io_entries_of(const struct row *row, enum io_part order);
/* Appends the name as safe text. One that is too wide loses its start, which says least. */
void io_name_append_fitted(struct strbuf *out, const char *name, size_t width, bool ascii);
