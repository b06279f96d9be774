#include "ui/widgets/list.h"

#include <limits.h>

void list_place(struct list *list, size_t count, struct rect area)
{
    list->count = (int)u64_min(count, INT_MAX / 2);
    list->area = area;
    list->cursor = int_clamp(list->cursor, 0, list->count - 1);
    list->top = int_clamp(list->top, list->cursor - int_max(area.height, 1) + 1, list->cursor);
    list->top = int_clamp(list->top, 0, list->count - area.height);
}

static int rows_moved(const struct list *list, enum motion motion)
{
    int page = int_max(list->area.height - 1, 1);
    const int rows[MOTION_RIGHT + 1] = {
        [MOTION_UP] = -1,
        [MOTION_DOWN] = 1,
        [MOTION_PAGE_UP] = -page,
        [MOTION_PAGE_DOWN] = page,
        [MOTION_FIRST] = -list->count,
        [MOTION_LAST] = list->count,
    };
    return rows[motion];
}

void list_move(struct list *list, enum motion motion)
{
    list->cursor = int_clamp(list->cursor + rows_moved(list, motion), 0, list->count - 1);
    list->shift = int_max(list->shift + (motion == MOTION_RIGHT) - (motion == MOTION_LEFT), 0);
}

void list_scroll(struct list *list, enum motion motion)
{
    list->top = int_clamp(list->top + rows_moved(list, motion), 0, list->count - list->area.height);
    list->cursor = list->top;
}

bool list_click(struct list *list, int x, int y)
{
    int row = list->top + y - list->area.y;
    if (!rect_contains(list->area, x, y) || row >= list->count)
        return false;
    list->cursor = row;
    return true;
}

int list_end(const struct list *list)
{
    return int_min(list->count, list->top + list->area.height);
}

struct rect list_row_area(const struct list *list, int row)
{
    return (struct rect){list->area.x, list->area.y + row - list->top, list->area.width, 1};
}
