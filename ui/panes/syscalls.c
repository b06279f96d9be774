/* The selected row's system calls: how many, how many failed and why, and the time in them. */
#include "table/call_outcomes.h"
#include "ui/panes/probe_list.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/chrome.h"

#define NUMBER_WIDTH 9
#define NAME_WIDTH 24
#define BAR_MOST_WIDTH 40
#define OUTCOMES_WIDTH 24
#define WIDE 56

enum part {
    CALLS,
    ERRORS,
    TIME,
    PART_COUNT
};

struct syscalls_pane {
    struct list list; /* first, for probe_list.h */
    int sort_part;    /* of the breakdown: calls, errors or time */
};

static struct syscalls_pane *pane_of(const struct ui *ui)
{
    return ui->probe_panes[PROBE_SYSCALLS];
}

static void draw_headings(const struct ui *ui, struct pen pen)
{
    static const char *const titles[2][PART_COUNT] = {{"CALLS/s", "ERRORS/s", "TIME%"},
                                                      {"CALLS", "ERRORS", "TIME"}};
    pen_skip(&pen, 1);
    bool wide = pen.room.width >= WIDE;
    for (int part = 0; part < PART_COUNT; part++)
        pen_printf(&pen, part == pane_of(ui)->sort_part ? INK_ACCENT | STYLE_BOLD : CHROME_HEADING,
                   "%*s", NUMBER_WIDTH, titles[ui->tasks.totals][part]);
    if (wide)
        pen_printf(&pen, CHROME_HEADING, "%*s", NUMBER_WIDTH, "EACH");
    pen_text(&pen, CHROME_HEADING, "  CALL");
}

static struct units_text format_part(const struct ui *ui, enum part part, uint64_t value)
{
    double elapsed_ns = (double)u64_max(frame_field_ns(ui->tasks.table.frame, FIELD_SYSCALLS), 1);
    if (ui->tasks.totals)
        return part == TIME ? units_duration(value, ui->canvas.ascii)
                            : units_compact((double)value);
    return part == TIME ? units_grouped(100 * (double)value / elapsed_ns, 1)
                        : units_compact((double)value * (double)NS_PER_S / elapsed_ns);
}

static void draw_call(const struct ui *ui, struct pen pen, const struct row *row,
                      const struct breakdown_entry *call, const char *mark, uint64_t most)
{
    bool wide = pen.room.width >= WIDE;
    for (enum part part = 0; part < PART_COUNT; part++) {
        struct pen cell = pen_cut_left(&pen, NUMBER_WIDTH);
        uint64_t value = call->values[part];
        style look = value == 0 ? INK_DIM : part == ERRORS ? INK_HIGH : INK_TEXT;
        pen_right(&cell, look, "%s%s", mark, format_part(ui, part, value).text);
    }
    struct pen each = pen_cut_left(&pen, wide ? NUMBER_WIDTH : 0);
    if (call->values[CALLS] > 0)
        pen_right(&each, INK_TEXT, "%s",
                  units_duration(call->values[TIME] / call->values[CALLS], pen.canvas->ascii).text);
    pen_skip(&pen, 2);
    bool has_outcomes = breakdown_count(row_breakdown(row, FIELD_ERRORS)) ||
                        breakdown_count(row_breakdown(row, FIELD_EMPTY_CALLS));
    /* Where room is short, the errors come before the bar and the space after the name. */
    int room = pen.room.width - (has_outcomes ? OUTCOMES_WIDTH : 0);
    int name_width =
        int_clamp(room, int_min(pen_measure(&pen, call->key.text) + 1, NAME_WIDTH), NAME_WIDTH);
    struct pen name = pen_cut_left(&pen, name_width);
    pen_text(&name, INK_TEXT, call->key.text);
    int bar_width = int_clamp(room - name_width - 1, 0, BAR_MOST_WIDTH);
    chart_bar(pen_cut_left(&pen, bar_width),
              (double)call->values[pane_of(ui)->sort_part] / (double)u64_max(most, 1), INK_KERNEL);
    pen_skip(&pen, bar_width > 0);
    struct strbuf outcomes = {0};
    call_outcomes_describe(&outcomes, row, call->key.text, call->values[CALLS]);
    pen_text(&pen, call->values[ERRORS] ? INK_HIGH : INK_DIM, strbuf_text(&outcomes));
    strbuf_free(&outcomes);
}

static void draw_calls(struct ui *ui, const struct row *row, struct rect area)
{
    struct syscalls_pane *pane = pane_of(ui);
    const struct breakdown *breakdown = row_breakdown(row, FIELD_SYSCALLS);
    const char *mark = value_mark(row_get(ui->tasks.table.frame, row, FIELD_SYSCALLS).quality);
    struct breakdown_entry *calls = breakdown_ranked(breakdown, (size_t)pane->sort_part);
    draw_headings(ui, pen_at(&ui->canvas, rect_cut_top(&area, area.height > 1)));
    list_place(&pane->list, breakdown_count(breakdown), area);
    for (int line = pane->list.top; line < list_end(&pane->list); line++)
        draw_call(ui, chrome_row(&ui->canvas, &pane->list, line), row, &calls[line], mark,
                  calls[0].values[pane->sort_part]);
    if (ui->focus == PANE_SYSCALLS)
        chrome_selection(&ui->canvas, &pane->list, area.width, true);
    free(calls);
}

static void draw(struct ui *ui, struct rect area)
{
    const struct table_row *row = task_view_selected(&ui->tasks);
    struct pen title = chrome_title_about(&ui->canvas, &area, ui->focus == PANE_SYSCALLS,
                                          "system calls", ui->samples.subset.label);
    const char *absence = ui_absence_of(ui, PROBE_SYSCALLS);
    if (!absence && breakdown_count(row_breakdown(&row->row, FIELD_SYSCALLS)) == 0)
        absence =
            quality_has_value(row_get(ui->tasks.table.frame, &row->row, FIELD_SYSCALLS).quality)
                ? "This row made no system call in this time."
                : "No system calls were counted for this row.";
    if (absence) {
        chrome_empty(&ui->canvas, area, absence);
    } else {
        draw_calls(ui, &row->row, area);
        chrome_tag_position(&title, &pane_of(ui)->list);
    }
    chrome_rule(&title);
}

static void sort(struct ui *ui, int step)
{
    pane_of(ui)->sort_part = (pane_of(ui)->sort_part + step + PART_COUNT) % PART_COUNT;
}

static const struct action actions[] = {
    {{'<'}, "<>", .run = sort, -1, .bar = {.word = "sort", .rank = 2}},
    {{'>'}, .run = sort, 1},
};

const struct pane syscalls_pane = {
    .draw = draw,
    .move = probe_list_move,
    .click = probe_list_click,
    .back = probe_list_back,
    .state_size = sizeof(struct syscalls_pane),
    .actions = actions,
    .action_count = ARRAY_COUNT(actions),
};
