/* The cursor and scroll position of a list. All zeroes is the top. */
#pragma once

#include "ui/rect.h"

enum motion {
    MOTION_UP,
    MOTION_DOWN,
    MOTION_PAGE_UP,
    MOTION_PAGE_DOWN,
    MOTION_FIRST,
    MOTION_LAST,
    MOTION_LEFT,
    MOTION_RIGHT,
};

struct list {
    int cursor;
    int top;
    int count;
    int shift;        /* columns scrolled off to the left; its owner bounds it */
    struct rect area; /* where the rows were last drawn */
};

/* Bounds the cursor and scrolls it into view. */
void list_place(struct list *list, size_t count, struct rect area);
void list_move(struct list *list, enum motion motion);
/* For text that has no cursor: moves the view itself. */
void list_scroll(struct list *list, enum motion motion);
/* Whether there is a row at that point; the cursor goes to it. */
bool list_click(struct list *list, int x, int y);
/* One past the last visible row. */
int list_end(const struct list *list);
struct rect list_row_area(const struct list *list, int row);
