#include "ui/panes/help.h"

#include <string.h>

#include "model/rate.h"
#include "store/history.h"
#include "ui/panes/header.h"
#include "ui/ui.h"
#include "ui/widgets/chrome.h"
#include "ui/widgets/paragraph.h"

#define TERM_WIDTH 13
#define TWO_COLUMN_WIDTH 140

/* Goes through all of the text at each drawing, and draws the lines that are in view. */
struct writer {
    struct canvas *canvas;
    struct rect area;
    int top;
    int line;
    struct strbuf piece;
};

void help_explain_value(const struct columns *columns, size_t column, struct value value,
                        struct strbuf *out)
{
    int event = columns->list.items[column].event;
    strbuf_clear(out);
    strbuf_puts(out, value.why ? value.why : quality_word(value.quality));
    if (strcmp(strbuf_text(out), quality_word(QUALITY_ESTIMATED)) == 0)
        strbuf_puts(out, ", not counted exactly");
    if (event >= 0 && value.quality == QUALITY_SCALED)
        strbuf_printf(out, " (coverage %.0f%%)",
                      100 * rate_coverage(&columns->frame->events[event]));
}

static struct pen next_line(struct writer *writer)
{
    struct rect line = writer->area;
    int row = writer->line++ - writer->top;
    rect_cut_top(&line, row < 0 ? line.height : row);
    return pen_at(writer->canvas, line);
}

static void write_heading(struct writer *writer, const char *heading)
{
    writer->line += writer->line > 0;
    struct pen pen = next_line(writer);
    pen_printf(&pen, STYLE_BOLD, " %s", heading);
}

static void write_item(struct writer *writer, style look, const char *term, const char *text)
{
    struct pen pen = next_line(writer);
    int indent = 2 + (term[0] == '!' ? 2 : int_min(TERM_WIDTH, writer->area.width / 4));
    struct pen label = pen;
    pen_printf(&label, look, "  %s", term);
    if (pen_measure(&pen, term) + 3 > indent)
        pen = next_line(writer);
    for (;;) {
        text = paragraph_break(text, writer->area.width - indent - 1, writer->canvas->ascii,
                               &writer->piece);
        pen_skip(&pen, indent);
        pen_text(&pen, INK_TEXT, strbuf_text(&writer->piece));
        if (!*text)
            return;
        pen = next_line(writer);
    }
}

static void write_notes(struct ui *ui, struct writer *writer)
{
    size_t count;
    const char *const *notes = ui_notes(ui, &count);
    bool failed = ui->message.look == INK_ERROR;
    if (count > 0 || failed)
        write_heading(writer, "Notes");
    if (failed)
        write_item(writer, INK_ERROR, "!", strbuf_text(&ui->message.text));
    for (size_t i = 0; i < count; i++)
        write_item(writer, INK_WARNING | STYLE_BOLD, "!", notes[i]);
}

static void write_keys(const struct ui *ui, struct writer *writer)
{
    size_t count = ui->actions.count;
    const struct action *actions = ui->actions.items;
    for (size_t i = 0; i < count; i++) {
        if (actions[i].section)
            write_heading(writer, actions[i].section);
        if (actions[i].help)
            write_item(writer, INK_ACCENT | STYLE_BOLD, actions[i].label, actions[i].help);
    }
}

static void write_columns(struct ui *ui, struct writer *writer)
{
    const struct columns *columns = &ui->tasks.table.columns;
    const struct table_row *row = task_view_selected(&ui->tasks);
    if (!row)
        return;
    write_heading(writer, "Columns, and the marks in the selected row");
    for (size_t i = 0; i < columns->list.count; i++) {
        const struct column *column = &columns->list.items[i];
        struct value value = columns_value(columns, i, &row->row);
        write_item(writer, INK_ACCENT, column->title, column->help);
        if (!column->get || value.quality == QUALITY_EXACT)
            continue;
        help_explain_value(columns, i, value, &ui->help->text);
        write_item(writer, INK_WARNING, value_is_known(value) ? value_mark(value.quality) : "-",
                   strbuf_text(&ui->help->text));
    }
}

static void write_precision(struct ui *ui, struct writer *writer)
{
    const struct frame *frame = playhead_frame(&ui->playhead);
    struct overhead overhead = header_overhead(&ui->playhead);
    struct strbuf *text = &ui->help->text;
    if (!frame)
        return;
    strbuf_clear(text);
    strbuf_printf(text, "ratetop itself takes %.1f%% of one CPU, and its measuring ",
                  overhead.own_pct);
    if (overhead.in_tasks_unknown)
        strbuf_puts(text, "an unknown amount inside the watched tasks");
    else
        strbuf_printf(text, "about %.1f%% inside the watched tasks", overhead.in_tasks_pct);
    write_item(writer, INK_ACCENT, "overhead", strbuf_text(text));
    strbuf_clear(text);
    strbuf_printf(text, "each counter was read within %s of its timestamp",
                  units_duration(frame->read_error_ns, ui->canvas.ascii).text);
    write_item(writer, INK_ACCENT, "timing", strbuf_text(text));
}

static void write_legend(struct ui *ui, struct writer *writer)
{
    static const char *const legend[][2] = {
        {"~", "scaled or estimated"},
        {"-", "not measured, which is not the same as 0"},
        {".", "none was seen, but the count is not exact"},
        {"↑", "after RSS: memory grows steadily, with a limit in sight"},
        {"above 100%", "a sum over threads or CPUs, in which 100 is one of them all the time"},
        {"bars", "where the time of a row's busy threads went; nearly idle ones are left out"},
        {"R Q T D", "in a bar: running, queued for a CPU, throttled by a quota, waiting for disk"},
        {"l i t c s o", "asleep on a lock, input, a timer, a child; stopped; other"},
        {"the kernel", "asleep outside any system call: in a page fault, or as a kernel thread"},
        {"×397", "that many short-lived tasks in one row"},
        {"idle", "what happened while a CPU had no task: interrupts, its own switches"},
        {"unattributed", "counted, but no task could be named; all rows add up to the total"},
    };
    write_heading(writer, "Marks and rows");
    for (size_t i = 0; i < ARRAY_COUNT(legend); i++)
        write_item(writer, INK_ACCENT, legend[i][0], legend[i][1]);

    const struct history *history = session_history(ui->session);
    const struct run_info *run = ui->state->run;
    write_heading(writer, "This run");
    write_precision(ui, writer);
    write_item(writer, INK_ACCENT, "source", run->source ? run->source : "");
    write_item(writer, INK_ACCENT, "clock", run->clock ? run->clock : "");
    write_item(writer, INK_ACCENT, "history",
               units_duration(history_reach_ns(history), ui->canvas.ascii).text);
}

static void draw(struct ui *ui, struct rect area)
{
    struct list *list = &ui->help->list;
    struct pen title = chrome_title(&ui->canvas, &area, true, "help");
    list_place(list, (size_t)list->count, area);
    struct rect right = rect_cut_right(&area, area.width >= TWO_COLUMN_WIDTH ? area.width / 2 : 0);
    struct writer first = {.canvas = &ui->canvas, .area = area, .top = list->top};
    struct writer second = {.canvas = &ui->canvas, .area = right, .top = list->top};
    struct writer *aside = right.width > 0 ? &second : &first;
    write_notes(ui, aside);
    write_keys(ui, &first);
    write_columns(ui, aside);
    write_legend(ui, aside);
    strbuf_free(&first.piece);
    strbuf_free(&second.piece);
    list->count = int_max(first.line, second.line);
    if (list_end(list) < list->count)
        chrome_tag_right(&title, INK_DIM, "↓ more");
    chrome_rule(&title);
}

static void move(struct ui *ui, enum motion motion)
{
    list_scroll(&ui->help->list, motion);
}

static void free_pane(struct ui *ui)
{
    strbuf_free(&ui->help->text);
}

const struct pane help_pane = {.draw = draw, .move = move, .free = free_pane};
