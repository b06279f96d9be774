/* Rectangles of screen cells. Cutting one never makes a negative size or leaves the original. */
#pragma once

#include "base/common.h"

struct rect {
    int x, y, width, height;
};

static inline int int_min(int a, int b)
{
    return a < b ? a : b;
}

static inline int int_max(int a, int b)
{
    return a > b ? a : b;
}

/* `least` wins where the bounds cross. */
static inline int int_clamp(int value, int least, int most)
{
    return int_max(least, int_min(value, most));
}

static inline bool rect_is_empty(struct rect rect)
{
    return rect.width <= 0 || rect.height <= 0;
}

static inline bool rect_contains(struct rect rect, int x, int y)
{
    return x >= rect.x && x < rect.x + rect.width && y >= rect.y && y < rect.y + rect.height;
}

/* Each removes a strip from `rect` and returns it. */
struct rect rect_cut_top(struct rect *rect, int height);
struct rect rect_cut_bottom(struct rect *rect, int height);
struct rect rect_cut_left(struct rect *rect, int width);
struct rect rect_cut_right(struct rect *rect, int width);
