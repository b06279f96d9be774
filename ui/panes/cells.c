#include "ui/panes/cells.h"

#include <math.h>
#include <string.h>

#include "diagnose/notable.h"
#include "model/exits.h"
#include "table/command_line.h"
#include "ui/widgets/chrome.h"

#define BUSY_PERCENT 5
#define TREE_STEP 2
#define THREAD_COUNT_LEAST_WIDTH 30

static void draw_aligned(struct pen *pen, const struct column *column, style look, const char *text)
{
    if (column->align == TEXT_LEFT || !pen_right(pen, look, "%s", text))
        pen_text(pen, look, text);
}

static void draw_chart_heading(const struct grid *grid, struct pen pen, uint64_t interval_ns)
{
    struct units_text span =
        units_duration(interval_ns * (uint64_t)grid->chart_width, pen.canvas->ascii);
    if (grid->chart == CHART_WAITS && !pen_whole(&pen, CHROME_HEADING, "WHERE TIME WENT"))
        pen_whole(&pen, CHROME_HEADING, "TIME");
    else if (grid->chart == CHART_TOPDOWN)
        pen_whole(&pen, CHROME_HEADING, " SLOTS");
    else if (grid->chart == CHART_SPARKLINE &&
             !pen_whole(&pen, CHROME_HEADING, "LAST %s", span.text))
        pen_whole(&pen, CHROME_HEADING, "%s", span.text);
}

void cells_draw_heading(const struct grid *grid, struct canvas *canvas, const struct table *table,
                        bool sorted)
{
    struct rect heading = grid->request.heading;
    if (rect_is_empty(heading))
        return;
    VEC_FOREACH (slot, &grid->slots) {
        const struct column *column = &table->columns.list.items[slot->column];
        bool key = sorted && slot->column == table->sort_column;
        style look = key ? INK_ACCENT | STYLE_BOLD : CHROME_HEADING;
        struct pen pen = pen_at(canvas, (struct rect){slot->x, heading.y, slot->width, 1});
        draw_aligned(&pen, column, look,
                     slot->column == COLUMN_NAME && grid->request.commands ? "COMMAND"
                                                                           : column->title);
        int end = column->align == TEXT_LEFT ? pen.room.x : slot->x + slot->width;
        pen = pen_at(canvas, (struct rect){end, heading.y, key, 1});
        pen_text(&pen, look, table->descending ? "▼" : "▲");
    }
    draw_chart_heading(grid, pen_at(canvas, grid_chart_area(grid, heading.y)),
                       table->frame->interval_ns);
    struct pen pen = pen_at(canvas, heading);
    pen_repeat(&pen, INK_ACCENT, U'‹', grid->more_left);
    struct pen edge = pen_cut_right(&pen, grid->more_right);
    if (edge.room.width > 0 && canvas_row(canvas, heading.y)[edge.room.x].code == ' ')
        pen_text(&edge, INK_ACCENT, "›");
}

style cells_value_style(const struct column *column, struct value value)
{
    if (!value_is_known(value) || value.number == 0 ||
        (column->unit[0] == '%' && fabs(value.number) < 0.05))
        return INK_DIM;
    /* The system share is always an estimate: a colour beside its mark would only be noise. */
    bool from_ticks = column->kind == COLUMN_FIELD && field_table[column->field].from_ticks;
    if (value.quality >= QUALITY_SCALED && !from_ticks)
        return INK_WARNING;
    return INK_TEXT;
}

static bool holds_field(const struct column *column, enum field_id id)
{
    return column->kind == COLUMN_FIELD && column->field == id;
}

/* For an exact value of a task: colour for what is busy or held back. */
static style emphasis(const struct column *column, double number)
{
    if (holds_field(column, FIELD_STATE))
        return number == 'R'                                     ? INK_LOW | STYLE_BOLD
               : number == 'S' || number == 'I' || number == 'X' ? INK_DIM
                                                                 : INK_HIGH | STYLE_BOLD;
    if (column->unit[0] != '%')
        return INK_TEXT;
    if (column->kind == COLUMN_CPU && number >= BUSY_PERCENT)
        return (style)(theme_load_ink(number / 100) | STYLE_BOLD);
    if (column->kind == COLUMN_FIELD &&
        (notable_wait(column->field, number) || notable_use_of_limit(column->field, number)))
        return INK_HIGH | STYLE_BOLD;
    return INK_TEXT;
}

static bool has_exponent(struct units_text text)
{
    return strstr(text.text, "e-");
}

static void draw_change(struct pen pen, const struct column *column, struct value value,
                        struct value change)
{
    double number = change.number;
    change.number = fabs(number);
    struct units_text text = column_format_value(column, change, pen.canvas->ascii);
    /* So small a change matters only to a figure that is as small. */
    if (has_exponent(text) && value.number != 0 &&
        !has_exponent(column_format_value(column, value, pen.canvas->ascii)))
        text = value_marked(change, (struct units_text){"0"});
    const char *digits = text.text + strspn(text.text, "~+");
    bool moved = value_is_known(change) && strpbrk(digits, "123456789");
    if (!moved)
        pen_right(&pen, INK_DIM, "%s", text.text);
    else
        pen_right(&pen, number > 0 ? INK_HIGH : INK_LOW, "%s%c%s", value_mark(change.quality),
                  number > 0 ? '+' : '-', digits);
}

static void draw_number(struct pen pen, const struct table *table, size_t index,
                        const struct table_row *row, struct row_style row_style)
{
    const struct column *column = &table->columns.list.items[index];
    struct value value = columns_value(&table->columns, index, &row->row);
    /* A sum has no state, and most tasks no limit: a dash would suggest that something went
     * unmeasured. */
    if (!value_is_known(value) && column->kind == COLUMN_FIELD &&
        !fields_have(FIELDS_CPU_TIME, column->field) &&
        (row->kind != ROW_TASKS || row->folded || field_table[column->field].owner == OWNER_CGROUP))
        return;
    if (row->folded && holds_field(column, FIELD_STATE))
        return;
    if (row_style.baseline && !holds_field(column, FIELD_STATE)) {
        draw_change(pen, column, value,
                    baseline_change(row_style.baseline, &table->columns, index, row));
        return;
    }
    style look = cells_value_style(column, value);
    if (look == INK_TEXT && (row->kind == ROW_TASKS || row->kind == ROW_CPU))
        look = emphasis(column, value.number);
    if (row_style.growing &&
        (holds_field(column, FIELD_RSS_BYTES) || holds_field(column, FIELD_RSS_CHANGE_BYTES)))
        look = INK_HIGH | STYLE_BOLD;
    if (row_style.growing && holds_field(column, FIELD_RSS_BYTES)) {
        struct pen after = pen_at(pen.canvas, (struct rect){pen.room.x + pen.room.width, pen.room.y,
                                                            pen.room.width > 0, 1});
        pen_text(&after, look, "↑");
    }
    struct units_text text = column_format_value(column, value, pen.canvas->ascii);
    /* The sleep of thousands of threads can add up to more digits than there is room for. */
    if (column->unit[0] == '%' && value.number > 99999 &&
        pen_measure(&pen, text.text) > pen.room.width)
        text = (struct units_text){">99999"};
    draw_aligned(&pen, column, look | (row->kind == ROW_TOTAL ? STYLE_BOLD : 0), text.text);
}

/* A deep branch loses its outer levels, so that the name keeps half of the room. */
static void draw_branches(struct pen *pen, const struct table_row *row)
{
    uint32_t room = (uint32_t)int_max(pen->room.width / 2 / TREE_STEP, 1);
    for (uint32_t depth = row->depth > room ? row->depth - room + 1 : 1; depth < row->depth;
         depth++)
        pen_text(pen, INK_RULE, depth < 32 && (row->branches >> depth & 1) ? "│ " : "  ");
    if (row->depth > 0)
        pen_text(pen, INK_RULE, row->last_sibling ? "└─" : "├─");
    if (row->collapsed)
        pen_printf(pen, INK_ACCENT | STYLE_BOLD, "+%u ", row->hidden_count);
}

/* The command line without its first word, where that only repeats the name. */
static const char *arguments_of(const struct table_row *row)
{
    size_t length = strcspn(row->command, " ");
    const char *slash = memrchr(row->command, '/', length);
    const char *program = slash ? slash + 1 : row->command;
    if (strncmp(program, row->name, strlen(row->name)) != 0)
        return row->command;
    return row->command + length + (row->command[length] == ' ');
}

static void draw_command(struct grid *grid, struct pen pen, style look, const char *command,
                         const char *from)
{
    strbuf_clear(&grid->text);
    command_line_fit(&grid->text, command, from, (size_t)pen.room.width, pen.canvas->ascii);
    pen_text(&pen, look, strbuf_text(&grid->text));
}

static void draw_name(struct grid *grid, struct pen pen, const struct table *table,
                      const struct table_row *row)
{
    bool plain = row->kind == ROW_TASKS || row->kind == ROW_CPU;
    bool exited = row->exited && !grid->request.ended;
    bool faded = !plain || !row->active || (exited && !row->folded);
    bool died = row->kind == ROW_TASKS && row_has_killed_exits(&row->row);
    style look = row->kind == ROW_TOTAL ? STYLE_BOLD : died ? INK_HIGH : faded ? INK_DIM : INK_TEXT;
    bool has_command = row->command && *row->command && row->pid > 0;
    draw_branches(&pen, row);
    if (has_command && grid->request.commands) {
        strbuf_clear(&grid->text);
        row_describe_exits(&row->row, row->collapsed, pen.canvas->ascii, &grid->text);
        if (grid->text.length)
            pen_printf(&pen, look, "(%s) ", strbuf_text(&grid->text));
        else if (exited)
            pen_text(&pen, INK_DIM, "(exited) ");
        draw_command(grid, pen, look, row->command, row->command);
        return;
    }
    const char *arguments =
        has_command && (!row->tid || row->tid == row->pid) ? arguments_of(row) : "";
    struct table_row named = *row;
    named.exited = exited;
    named.depth = 0;
    named.collapsed = false;
    if ((*arguments && pen.room.width < THREAD_COUNT_LEAST_WIDTH) ||
        (row->thread_count > 1 && grid_shows_field(grid, table, FIELD_THREADS)))
        named.thread_count = 0;
    strbuf_clear(&grid->text);
    columns_format(&table->columns, COLUMN_NAME, &named, pen.canvas->ascii, &grid->text);
    if (named.parent_name && row_has_failed_exits(&row->row) &&
        pen_measure(&pen, strbuf_text(&grid->text)) > pen.room.width) {
        named.parent_name = NULL; /* how they ended matters more */
        strbuf_clear(&grid->text);
        columns_format(&table->columns, COLUMN_NAME, &named, pen.canvas->ascii, &grid->text);
    }
    pen_text(&pen, look, strbuf_text(&grid->text));
    pen_skip(&pen, 1);
    if (*arguments && pen.room.width > 3)
        draw_command(grid, pen, INK_DIM, row->command, arguments);
}

void cells_draw_row(struct grid *grid, struct canvas *canvas, const struct table *table,
                    const struct table_row *row, int y, struct row_style row_style)
{
    VEC_FOREACH (slot, &grid->slots) {
        const struct column *column = &table->columns.list.items[slot->column];
        struct pen pen = pen_at(canvas, (struct rect){slot->x, y, slot->width, 1});
        if (column->get) {
            draw_number(pen, table, slot->column, row, row_style);
        } else if (column->kind == COLUMN_NAME) {
            draw_name(grid, pen, table, row);
        } else {
            strbuf_clear(&grid->text);
            columns_format(&table->columns, slot->column, row, canvas->ascii, &grid->text);
            draw_aligned(&pen, column,
                         column->kind == COLUMN_ID && row->folded ? INK_ACCENT : INK_DIM,
                         strbuf_text(&grid->text));
        }
    }
}
