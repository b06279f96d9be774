#include "ui/panes/topdown.h"

#include <string.h>

#include "ui/widgets/chart.h"

#define NEEDED_PARTS 4 /* only AMD has the fifth */

static const struct {
    const char *metric;
    struct stack_part part;
} slots[] = {
    {"retiring", {"retiring", 'R', INK_ON_GREEN, 0}},
    {"bad_speculation", {"bad spec", 'S', INK_ON_RED, 0}},
    {"frontend_bound", {"front", 'F', INK_ON_BLUE, 0}},
    {"backend_bound", {"back", 'B', INK_ON_ORANGE, 0}},
    {"smt_contention", {"smt", 'T', INK_ON_GREY, 0}},
};

/* The index in `slots`, or -1. */
static int slot_of(const struct column *column)
{
    for (size_t i = 0; column->kind == COLUMN_METRIC && i < ARRAY_COUNT(slots); i++)
        if (strcmp(column->name, slots[i].metric) == 0)
            return (int)i;
    return -1;
}

bool topdown_is_column(const struct column *column)
{
    return slot_of(column) >= 0;
}

bool topdown_has_columns(const struct columns *columns)
{
    int count = 0;
    VEC_FOREACH (column, &columns->list)
        count += slot_of(column) >= 0 && slot_of(column) < NEEDED_PARTS;
    return count == NEEDED_PARTS;
}

void topdown_draw_bar(struct pen pen, const struct columns *columns, const struct row *row)
{
    struct stack_part parts[ARRAY_COUNT(slots)];
    enum quality worst = QUALITY_EXACT;
    for (size_t i = 0; i < ARRAY_COUNT(slots); i++)
        parts[i] = slots[i].part;
    for (size_t i = 0; i < columns->list.count; i++) {
        int slot = slot_of(&columns->list.items[i]);
        if (slot < 0)
            continue;
        struct value value = columns_value(columns, i, row);
        parts[slot].amount = value.number;
        worst = quality_worse(worst, value.quality);
    }
    struct pen mark = pen_cut_left(&pen, 1);
    pen_text(&mark, INK_WARNING, value_mark(worst));
    if (quality_has_value(worst))
        chart_stack(pen, parts, ARRAY_COUNT(parts));
}
