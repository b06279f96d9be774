/*
 * The screen as a grid of styled characters, and pens that write on one line of it. Every pen
 * clips, and makes its text safe, so a pane may draw anything at any size.
 */
#pragma once

#include "base/strbuf.h"
#include "ui/rect.h"
#include "ui/theme.h"

struct canvas_cell {
    uint32_t code;      /* 0 in the right half of a wide character */
    uint32_t combining; /* a combining character, or 0 */
    uint32_t style;
};

/* All zeroes is an empty one. */
struct canvas {
    int width, height;
    bool ascii;
    bool colorless; /* shapes must tell apart what colours would */
    struct canvas_cell *cells;
    struct strbuf formatted, translated, safe; /* scratch */
};

/* Blanks it, at that size. */
void canvas_reset(struct canvas *canvas, int width, int height);
/* Copies the size and the cells. */
void canvas_copy(struct canvas *copy, const struct canvas *canvas);
void canvas_free(struct canvas *canvas);
struct canvas_cell *canvas_row(const struct canvas *canvas, int y);

/* Writes from the left of `room`, which shrinks by what was written. */
struct pen {
    struct canvas *canvas;
    struct rect room;
};

/* On the first line of `area`. */
struct pen pen_at(struct canvas *canvas, struct rect area);
/* Removes the first line from `area`, and writes on that. */
struct pen pen_next_line(struct canvas *canvas, struct rect *area);
/* Each hands that much of the room to a new pen. */
struct pen pen_cut_left(struct pen *pen, int width);
struct pen pen_cut_right(struct pen *pen, int width);
void pen_skip(struct pen *pen, int width);

int pen_measure(struct pen *pen, const char *text);
/* Text that is too long ends in an ellipsis. */
void pen_text(struct pen *pen, style look, const char *text);
void pen_printf(struct pen *pen, style look, const char *format, ...) PRINTF_LIKE(3, 4);
/* Each writes all of the text or, returning false, none: half a number would mislead. */
bool pen_whole(struct pen *pen, style look, const char *format, ...) PRINTF_LIKE(3, 4);
bool pen_right(struct pen *pen, style look, const char *format, ...) PRINTF_LIKE(3, 4);
/* `code` is one of our own, one cell wide. */
void pen_repeat(struct pen *pen, style look, uint32_t code, int count);
/* Gives what is already drawn in the room one look. */
void pen_restyle(struct pen pen, style look);
