/* What the selected row reads and writes: files, pipes and sockets, and its bytes by disk. */
#include <math.h>

#include "table/io_entries.h"
#include "ui/panes/probe_list.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"

#define NUMBER_WIDTH 10
#define KIND_WIDTH 6
#define WIDE 70

struct io_pane {
    struct list list; /* first, for probe_list.h */
    int order;        /* 0 by all bytes, or else a part plus 1 */
};

static struct io_pane *pane_of(const struct ui *ui)
{
    return ui->probe_panes[PROBE_IO];
}

/* A narrow pane keeps its room for the names. */
static int part_count(struct pen pen)
{
    return pen.room.width >= WIDE ? IO_PARTS : IO_WRITE_BYTES + 1;
}

static void draw_headings(const struct ui *ui, struct pen pen)
{
    static const char *const titles[2][IO_PARTS] = {{"READ/s", "WRITE/s", "CALLS/s", "TIME"},
                                                    {"READ", "WRITE", "CALLS", "TIME"}};
    pen_skip(&pen, 1);
    int order = pane_of(ui)->order, parts = part_count(pen);
    for (int part = 0; part < parts; part++) {
        bool sorts = order ? part == order - 1 : part <= IO_WRITE_BYTES;
        pen_printf(&pen, sorts ? INK_ACCENT | STYLE_BOLD : CHROME_HEADING, "%*s", NUMBER_WIDTH,
                   titles[ui->tasks.totals][part]);
    }
    pen_printf(&pen, CHROME_HEADING, "  %-*sNAME", KIND_WIDTH, "KIND");
}

static struct units_text format_part(const struct ui *ui, enum io_part part, uint64_t value)
{
    double elapsed_ns = (double)u64_max(frame_field_ns(ui->tasks.table.frame, FIELD_IO), 1);
    double shown = ui->tasks.totals ? (double)value : (double)value * (double)NS_PER_S / elapsed_ns;
    return part == IO_NS      ? units_duration(value, ui->canvas.ascii)
           : part == IO_CALLS ? units_compact(shown)
                              : units_bytes((uint64_t)ceil(shown));
}

static void draw_entry(const struct ui *ui, struct pen pen, const struct io_entry *entry,
                       const char *mark)
{
    int parts = part_count(pen);
    for (int part = 0; part < parts; part++) {
        struct pen cell = pen_cut_left(&pen, NUMBER_WIDTH);
        if (part < entry->part_count)
            pen_right(&cell, entry->values[part] ? INK_TEXT : INK_DIM, "%s%s", mark,
                      format_part(ui, (enum io_part)part, entry->values[part]).text);
    }
    pen_skip(&pen, 2);
    struct pen kind = pen_cut_left(&pen, KIND_WIDTH);
    pen_text(&kind, INK_DIM, entry->kind);
    struct strbuf name = {0};
    io_name_append_fitted(&name, entry->name, (size_t)int_max(pen.room.width, 0), ui->canvas.ascii);
    pen_text(&pen, INK_TEXT, strbuf_text(&name));
    strbuf_free(&name);
}

static void draw_row(struct ui *ui, const struct row *row, struct rect area)
{
    struct io_pane *pane = pane_of(ui);
    enum quality quality = row_get(ui->tasks.table.frame, row, FIELD_IO).quality;
    io_entry_list entries =
        io_entries_of(row, pane->order ? (enum io_part)(pane->order - 1) : IO_BY_BYTES);
    if (entries.count)
        draw_headings(ui, pen_at(&ui->canvas, rect_cut_top(&area, area.height > 1)));
    else
        chrome_empty(&ui->canvas, area,
                     quality_has_value(quality) ? "This row read and wrote nothing in this time."
                                                : "No reads or writes were counted for this row.");
    list_place(&pane->list, entries.count, area);
    for (int line = pane->list.top; line < list_end(&pane->list); line++)
        draw_entry(ui, chrome_row(&ui->canvas, &pane->list, line), &entries.items[line],
                   value_mark(quality));
    if (entries.count && ui->focus == PANE_IO)
        chrome_selection(&ui->canvas, &pane->list, area.width, true);
    vec_free(&entries);
}

static void draw(struct ui *ui, struct rect area)
{
    struct pen title = chrome_title_about(&ui->canvas, &area, ui->focus == PANE_IO,
                                          "reads and writes", ui->samples.subset.label);
    const char *absence = ui_absence_of(ui, PROBE_IO);
    if (absence) {
        chrome_empty(&ui->canvas, area, absence);
    } else {
        draw_row(ui, &task_view_selected(&ui->tasks)->row, area);
        chrome_tag_position(&title, &pane_of(ui)->list);
    }
    chrome_rule(&title);
}

static void sort(struct ui *ui, int step)
{
    pane_of(ui)->order = (pane_of(ui)->order + step + IO_PARTS + 1) % (IO_PARTS + 1);
}

static const struct action actions[] = {
    {{'<'}, "<>", .run = sort, -1, .bar = {.word = "sort", .rank = 2}},
    {{'>'}, .run = sort, 1},
};

const struct pane io_pane = {
    .draw = draw,
    .move = probe_list_move,
    .click = probe_list_click,
    .back = probe_list_back,
    .state_size = sizeof(struct io_pane),
    .actions = actions,
    .action_count = ARRAY_COUNT(actions),
};
