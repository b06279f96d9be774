#include "ui/panes/grid.h"

#include "ui/state/trend.h"
#include "ui/widgets/chrome.h"

#define GAP 2
#define NAME_LEAST_WIDTH 10
#define NAME_FAIR_WIDTH 20
#define NAME_MOST_WIDTH 36
#define SPARK_LEAST_WIDTH 9

static bool take(int *room, int width)
{
    bool fits = width <= *room;
    *room -= fits ? width : 0;
    return fits;
}

static void grow(int *room, int *width, int most)
{
    int extra = int_clamp(most - *width, 0, int_max(*room, 0));
    *width += extra;
    *room -= extra;
}

static bool place(struct grid *grid, const struct table *table, size_t column, int *room)
{
    int width = (int)u64_min(table->columns.list.items[column].width, NAME_MOST_WIDTH);
    if (!take(room, width + GAP))
        return false;
    vec_push(&grid->slots, (struct grid_slot){.column = column, .width = width});
    return true;
}

/* The order in which columns get room. */
enum tier {
    TIER_ORDINARY,
    TIER_SECONDARY,
    TIER_EMPTY, /* gets none */
};

static bool has_system_time(const struct frame *frame)
{
    VEC_FOREACH (task, &frame->tasks)
        if (quality_has_value(task->row.system_ns.quality))
            return true;
    return false;
}

bool grid_column_is_empty(const struct grid *grid, const struct table *table, size_t index)
{
    const struct column *column = &table->columns.list.items[index];
    if (column->kind == COLUMN_SYSTEM)
        return !grid->had_system_time;
    return column->event >= 0 && !quality_has_value(table->frame->events[column->event].state);
}

static enum tier tier_of(const struct grid *grid, const struct table *table, size_t index)
{
    if (grid_column_is_empty(grid, table, index))
        return TIER_EMPTY;
    return table->columns.list.items[index].secondary ? TIER_SECONDARY : TIER_ORDINARY;
}

/* Places the columns of one tier that are not there in any case. */
static void place_rest(struct grid *grid, const struct table *table, enum tier tier, bool tasks,
                       int *skip, int *room)
{
    for (size_t i = tasks ? COLUMN_USER : COLUMN_CPU; i < table->columns.list.count; i++) {
        if (i == table->sort_column || tier_of(grid, table, i) != tier)
            continue;
        if (*skip > 0)
            --*skip;
        else if (grid->more_right || !place(grid, table, i, room))
            grid->more_right = true;
    }
}

static int compare_slots(const void *a, const void *b)
{
    return ORDER(((const struct grid_slot *)a)->column, ((const struct grid_slot *)b)->column);
}

static void choose_columns(struct grid *grid, const struct table *table, int shift, bool tasks)
{
    int room = grid->heading.width - 1;
    int name_width = 0;
    grid->slots.count = 0;
    grid->spark_width = 0;
    grid->more_left = shift > 0;
    grid->more_right = false;
    if (table->sort_column >= (tasks ? COLUMN_USER : COLUMN_CPU))
        place(grid, table, table->sort_column, &room);
    room -= GAP - 1;
    grow(&room, &name_width, NAME_LEAST_WIDTH);
    if (tasks)
        place(grid, table, COLUMN_ID, &room);
    grow(&room, &name_width, tasks ? NAME_FAIR_WIDTH : NAME_LEAST_WIDTH + 6);
    if (grid->heading.width >= 80 && take(&room, SPARK_LEAST_WIDTH))
        grid->spark_width = SPARK_LEAST_WIDTH;
    place_rest(grid, table, TIER_ORDINARY, tasks, &shift, &room);
    bool lacks_ordinary = grid->more_right;
    if (!grid->more_left && tasks)
        grow(&room, &name_width, NAME_FAIR_WIDTH + 4);
    place_rest(grid, table, TIER_SECONDARY, tasks, &shift, &room);
    grow(&room, &name_width, tasks ? NAME_FAIR_WIDTH + 8 : 0);
    if (grid->spark_width > 0 || (room >= SPARK_LEAST_WIDTH && !lacks_ordinary))
        grow(&room, &grid->spark_width, TREND_SPARK_LIMIT);
    grow(&room, &name_width, tasks ? NAME_MOST_WIDTH : 0);
    vec_push(&grid->slots, (struct grid_slot){.column = COLUMN_NAME, .width = name_width});
}

void grid_fit(struct grid *grid, const struct table *table, struct rect heading, int *shift,
              bool tasks)
{
    grid->heading = heading;
    grid->had_system_time = grid->had_system_time || !tasks || has_system_time(table->frame);
    /* Shifting stops at the first place that shows the last column. */
    int wanted = int_min(*shift, (int)table->columns.list.count);
    for (*shift = 0;; ++*shift) {
        choose_columns(grid, table, *shift, tasks);
        if (*shift == wanted || !grid->more_right)
            break;
    }
    vec_sort(&grid->slots, compare_slots);
    int x = heading.x + 1;
    VEC_FOREACH (slot, &grid->slots) {
        slot->x = x;
        x += slot->width + GAP - (slot->column == COLUMN_NAME);
    }
}

static struct rect spark_area(const struct grid *grid, int y)
{
    const struct grid_slot *last = &grid->slots.items[grid->slots.count - 1];
    return (struct rect){last->x + last->width + GAP, y, grid->spark_width, 1};
}

static void draw_cell(struct pen *pen, const struct column *column, style look, const char *text)
{
    if (column->align == TEXT_LEFT || !pen_right(pen, look, "%s", text))
        pen_text(pen, look, text);
}

void grid_draw_heading(const struct grid *grid, struct canvas *canvas, const struct table *table,
                       bool sorted, uint64_t interval_ns)
{
    if (rect_is_empty(grid->heading))
        return;
    int y = grid->heading.y;
    VEC_FOREACH (slot, &grid->slots) {
        const struct column *column = &table->columns.list.items[slot->column];
        bool key = sorted && slot->column == table->sort_column;
        style look = key ? INK_ACCENT | STYLE_BOLD : CHROME_HEADING;
        struct pen pen = pen_at(canvas, (struct rect){slot->x, y, slot->width, 1});
        draw_cell(&pen, column, look, column->title);
        int end = column->align == TEXT_LEFT ? pen.room.x : slot->x + slot->width;
        pen = pen_at(canvas, (struct rect){end, y, key, 1});
        pen_text(&pen, look, table->descending ? "▼" : "▲");
    }
    struct pen pen = pen_at(canvas, spark_area(grid, y));
    pen_whole(&pen, CHROME_HEADING, "LAST %s",
              units_duration(interval_ns * (uint64_t)grid->spark_width, canvas->ascii).text);
    pen = pen_at(canvas, grid->heading);
    pen_repeat(&pen, INK_ACCENT, U'‹', grid->more_left);
    struct pen edge = pen_cut_right(&pen, grid->more_right);
    if (edge.room.width > 0 && canvas_row(canvas, y)[edge.room.x].code == ' ')
        pen_text(&edge, INK_ACCENT, "›");
}

style grid_value_style(const struct column *column, struct value value)
{
    if (!value_is_known(value) || value.number == 0)
        return INK_DIM;
    /* The system share is always an estimate: marking it in colour too would only be noise. */
    if (value.quality >= QUALITY_SCALED && column->kind != COLUMN_SYSTEM)
        return INK_WARNING;
    return INK_TEXT;
}

static style cell_style(const struct table *table, size_t index, const struct table_row *row)
{
    const struct column *column = &table->columns.list.items[index];
    bool plain = row->kind == ROW_TASKS || row->kind == ROW_CPU;
    style weight = row->kind == ROW_TOTAL ? STYLE_BOLD : 0;
    if (column->get) {
        struct value value = columns_value(&table->columns, index, &row->row);
        style look = grid_value_style(column, value);
        if (look == INK_TEXT && column->kind == COLUMN_CPU && plain && column->unit[0] == '%' &&
            value.number >= 5)
            return (style)(theme_load_ink(value.number / 100) | STYLE_BOLD);
        return look | weight;
    }
    if (column->kind == COLUMN_ID && row->folded)
        return INK_ACCENT;
    if (column->kind != COLUMN_NAME)
        return INK_DIM;
    bool faded = !plain || !row->active || (row->exited && !row->folded);
    return weight ? weight : faded ? INK_DIM : INK_TEXT;
}

struct rect grid_draw_row(struct grid *grid, struct canvas *canvas, const struct table *table,
                          const struct table_row *row, int y)
{
    VEC_FOREACH (slot, &grid->slots) {
        struct pen pen = pen_at(canvas, (struct rect){slot->x, y, slot->width, 1});
        strbuf_clear(&grid->text);
        columns_format(&table->columns, slot->column, row, canvas->ascii, &grid->text);
        draw_cell(&pen, &table->columns.list.items[slot->column],
                  cell_style(table, slot->column, row), strbuf_text(&grid->text));
    }
    return spark_area(grid, y);
}

int grid_text_width(const struct grid *grid)
{
    return grid->spark_width ? spark_area(grid, 0).x - 1 - grid->heading.x : grid->heading.width;
}

int grid_column_at(const struct grid *grid, int x, int y)
{
    VEC_FOREACH (slot, &grid->slots)
        if (rect_contains((struct rect){slot->x, grid->heading.y, slot->width + 1, 1}, x, y))
            return (int)slot->column;
    return -1;
}

void grid_free(struct grid *grid)
{
    vec_free(&grid->slots);
    strbuf_free(&grid->text);
}
