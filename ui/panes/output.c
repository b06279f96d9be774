#include "ui/panes/output.h"

#include <string.h>

#include "ui/ui.h"
#include "ui/widgets/chrome.h"

#define LINE_LIMIT 4096
#define TAB_WIDTH 8

/* `end` is past a line's newline, if it has one. */
static size_t line_start(const struct strbuf *output, size_t end)
{
    const char *newline = end > 1 ? memrchr(output->bytes, '\n', end - 1) : NULL;
    return newline ? (size_t)(newline - output->bytes) + 1 : 0;
}

static size_t line_end(const struct strbuf *output, size_t start)
{
    const char *newline =
        start < output->length ? memchr(output->bytes + start, '\n', output->length - start) : NULL;
    return newline ? (size_t)(newline - output->bytes) + 1 : output->length;
}

/* Drops colours and cursor movements, and keeps the last state of a line that rewrites itself. */
static void clean_line(struct strbuf *line, const char *start, const char *end)
{
    while (end > start && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    const char *rewrite = memrchr(start, '\r', (size_t)(end - start));
    strbuf_clear(line);
    for (const char *at = rewrite ? rewrite + 1 : start; at < end && line->length < LINE_LIMIT;
         at++) {
        if (*at == '\033' && at + 1 < end && at[1] == '[') {
            for (at += 2; at < end && *at >= ' ' && *at < '@';)
                at++;
        } else if (*at == '\t') {
            strbuf_printf(line, "%*s", TAB_WIDTH - (int)(line->length % TAB_WIDTH), "");
        } else {
            strbuf_putc(line, (char)(*at ? *at : '\1'));
        }
    }
}

static size_t shown_end(const struct output_pane *pane, const struct strbuf *output)
{
    if (pane->end == 0)
        return output->length;
    /* Never so near the start that the pane is not full. */
    size_t least = 0;
    for (int i = 0; i < pane->height; i++)
        least = line_end(output, least);
    return u64_min(u64_max(pane->end, least), output->length);
}

static void draw(struct ui *ui, struct rect area)
{
    struct output_pane *pane = ui->output;
    const struct strbuf *output = session_command_output(ui->session);
    struct pen title =
        chrome_title(&ui->canvas, &area, ui_active_pane(ui) == PANE_OUTPUT, "output");
    pane->height = area.height;
    size_t end = shown_end(pane, output);
    if (end < output->length)
        chrome_tag_right(&title, INK_WARNING, "more below: End");
    chrome_rule(&title);
    if (output->length == 0)
        chrome_empty(&ui->canvas, area, "The command has written nothing yet.");
    size_t start = end;
    for (int i = 0; i < area.height; i++)
        start = line_start(output, start);
    while (start < end && area.height > 0) {
        size_t next = line_end(output, start);
        clean_line(&pane->line, output->bytes + start, output->bytes + next);
        struct pen pen = pen_next_line(&ui->canvas, &area);
        pen_skip(&pen, 1);
        pen_text(&pen, INK_TEXT, strbuf_text(&pane->line));
        start = next;
    }
}

static void move(struct ui *ui, enum motion motion)
{
    struct output_pane *pane = ui->output;
    const struct strbuf *output = session_command_output(ui->session);
    size_t end = shown_end(pane, output);
    bool page = motion == MOTION_PAGE_UP || motion == MOTION_PAGE_DOWN;
    for (int i = 0; i < (page ? pane->height : 1); i++) {
        if (motion == MOTION_UP || motion == MOTION_PAGE_UP)
            end = line_start(output, end);
        else if (motion == MOTION_DOWN || motion == MOTION_PAGE_DOWN)
            end = line_end(output, end);
    }
    if (motion == MOTION_FIRST)
        end = 0;
    pane->end = motion == MOTION_LAST || end >= output->length ? 0 : u64_max(end, 1);
}

static void free_pane(struct ui *ui)
{
    strbuf_free(&ui->output->line);
}

const struct pane output_pane = {.draw = draw, .move = move, .free = free_pane};
