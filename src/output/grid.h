/* Lines of cells, laid out so that every column is as wide as its widest cell. */
#pragma once

#include "base/text.h"
#include "base/vec.h"

struct grid_column {
    enum text_align align;
    size_t width; /* grows to fit; set it beforehand for a least width */
};

/* All zeroes, with `ascii` and its columns set, is an empty one. */
struct grid {
    bool ascii;
    VEC(struct grid_column) columns;
    struct strbuf cells; /* each followed by a NUL, line after line */
    size_t cell_count;
};

void grid_add_column(struct grid *grid, enum text_align align, size_t least_width);
/* The next cell, which may be untrusted. A column may be added until its first cell is. */
void grid_add(struct grid *grid, const char *text);
/* Appends the lines, and frees the grid. */
void grid_finish(struct grid *grid, struct strbuf *out);
