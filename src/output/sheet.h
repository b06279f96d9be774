/* Lines of cells, laid out so that every column is as wide as its widest cell. */
#pragma once

#include "base/text.h"
#include "base/vec.h"

struct sheet_column {
    enum text_align align;
    size_t width;  /* grows to fit; set it beforehand for a least width */
    bool commands; /* its cells are command lines, and are cut as such */
};

/* All zeroes, with `ascii` and its columns set, is an empty one. */
struct sheet {
    bool ascii;
    size_t
        line_width; /* 0 for any; else columns past the `required` ones go where they do not fit */
    size_t required;
    VEC(struct sheet_column) columns;
    struct strbuf cells; /* each followed by a NUL, line after line */
    size_t cell_count;
};

void sheet_add_column(struct sheet *sheet, enum text_align align, size_t least_width);
/* The next cell, which may be untrusted. A column may be added until its first cell is. */
void sheet_add(struct sheet *sheet, const char *text);
/* Appends the lines, and frees the sheet. */
void sheet_finish(struct sheet *sheet, struct strbuf *out);
