#include "ui/rect.h"

struct rect rect_cut_top(struct rect *rect, int height)
{
    struct rect strip = *rect;
    strip.height = int_clamp(height, 0, rect->height);
    rect->y += strip.height;
    rect->height -= strip.height;
    return strip;
}

struct rect rect_cut_bottom(struct rect *rect, int height)
{
    struct rect strip = *rect;
    *rect = rect_cut_top(&strip, strip.height - height);
    return strip;
}

struct rect rect_cut_left(struct rect *rect, int width)
{
    struct rect strip = *rect;
    strip.width = int_clamp(width, 0, rect->width);
    rect->x += strip.width;
    rect->width -= strip.width;
    return strip;
}

struct rect rect_cut_right(struct rect *rect, int width)
{
    struct rect strip = *rect;
    *rect = rect_cut_left(&strip, strip.width - width);
    return strip;
}
