#include "ui/widgets/chrome.h"

#include <stdio.h>

#include "base/text.h"
#include "ui/widgets/paragraph.h"

#define TAG_SIZE 512

struct pen chrome_title(struct canvas *canvas, struct rect *area, bool focused, const char *name)
{
    struct pen title = pen_next_line(canvas, area);
    pen_text(&title, INK_RULE, "─");
    pen_printf(&title, (focused ? INK_ACCENT : INK_TEXT) | STYLE_BOLD, " %s ", name);
    return title;
}

struct pen chrome_title_about(struct canvas *canvas, struct rect *area, bool focused,
                              const char *name, const char *subject)
{
    struct strbuf text = {0};
    strbuf_puts(&text, name);
    if (*subject) {
        strbuf_puts(&text, ": ");
        text_append_clipped(&text, subject, (size_t)area->width / 4, canvas->ascii);
    }
    struct pen title = chrome_title(canvas, area, focused, strbuf_text(&text));
    strbuf_free(&text);
    return title;
}

PRINTF_LIKE(4, 0)
static bool add_tag(struct pen *title, bool right, style look, const char *format,
                    va_list arguments)
{
    char text[TAG_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    int width = pen_measure(title, text) + 3;
    if (width > title->room.width)
        return false;
    struct pen tag = right ? pen_cut_right(title, width) : pen_cut_left(title, width);
    pen_repeat(&tag, INK_RULE, U'─', !right);
    pen_printf(&tag, look, " %s ", text);
    pen_repeat(&tag, INK_RULE, U'─', right);
    return true;
}

bool chrome_tag(struct pen *title, style look, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    bool fits = add_tag(title, false, look, format, arguments);
    va_end(arguments);
    return fits;
}

bool chrome_tag_right(struct pen *title, style look, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    bool fits = add_tag(title, true, look, format, arguments);
    va_end(arguments);
    return fits;
}

void chrome_tag_position(struct pen *title, const struct list *list)
{
    if (list->count > list->area.height)
        chrome_tag_right(title, INK_DIM, "row %d of %d", list->cursor + 1, list->count);
}

void chrome_rule(struct pen *title)
{
    pen_repeat(title, INK_RULE, U'─', title->room.width);
}

struct pen chrome_row(struct canvas *canvas, const struct list *list, int row)
{
    struct pen pen = pen_at(canvas, list_row_area(list, row));
    pen_skip(&pen, 1);
    return pen;
}

void chrome_selection(struct canvas *canvas, const struct list *list, int width, bool focused)
{
    if (list->cursor < list->top || list->cursor >= list_end(list))
        return;
    struct pen line = pen_at(canvas, list_row_area(list, list->cursor));
    struct pen pointer = line;
    pen_repeat(&pointer, INK_ACCENT | STYLE_BOLD, U'▸', 1);
    if (focused)
        pen_restyle(pen_cut_left(&line, width), INK_SELECTED);
}

void chrome_empty(struct canvas *canvas, struct rect area, const char *text)
{
    rect_cut_top(&area, area.height > 3);
    rect_cut_left(&area, 2);
    rect_cut_right(&area, 1);
    paragraph_draw(canvas, &area, INK_DIM, text);
}

void chrome_hint(struct canvas *canvas, struct rect *area, style look, const char *text)
{
    struct rect rest = *area;
    rect_cut_left(&rest, 1);
    paragraph_draw(canvas, &rest, look, text);
    rect_cut_top(area, area->height - rest.height);
}
