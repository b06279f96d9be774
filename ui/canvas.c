#include "ui/canvas.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/mem.h"
#include "base/text.h"

/* Returns the number of cells. */
static size_t resize(struct canvas *canvas, int width, int height)
{
    size_t count = (size_t)width * (size_t)height;
    if (!canvas->cells || width != canvas->width || height != canvas->height)
        canvas->cells = mem_resize(canvas->cells, count + 1, sizeof *canvas->cells);
    canvas->width = width;
    canvas->height = height;
    return count;
}

void canvas_reset(struct canvas *canvas, int width, int height)
{
    size_t count = resize(canvas, width, height);
    for (size_t i = 0; i < count; i++)
        canvas->cells[i] = (struct canvas_cell){.code = ' '};
}

void canvas_copy(struct canvas *copy, const struct canvas *canvas)
{
    size_t count = resize(copy, canvas->width, canvas->height);
    memcpy(copy->cells, canvas->cells, count * sizeof *copy->cells);
}

void canvas_free(struct canvas *canvas)
{
    free(canvas->cells);
    strbuf_free(&canvas->formatted);
    strbuf_free(&canvas->translated);
    strbuf_free(&canvas->safe);
    *canvas = (struct canvas){0};
}

struct canvas_cell *canvas_row(const struct canvas *canvas, int y)
{
    return canvas->cells + (ptrdiff_t)y * canvas->width;
}

struct pen pen_at(struct canvas *canvas, struct rect area)
{
    struct rect whole = {0, 0, canvas->width, canvas->height};
    if (rect_is_empty(area) || !rect_contains(whole, area.x, area.y))
        return (struct pen){.canvas = canvas};
    return (struct pen){canvas, {area.x, area.y, int_min(area.width, whole.width - area.x), 1}};
}

struct pen pen_next_line(struct canvas *canvas, struct rect *area)
{
    return pen_at(canvas, rect_cut_top(area, 1));
}

struct pen pen_cut_left(struct pen *pen, int width)
{
    return (struct pen){pen->canvas, rect_cut_left(&pen->room, width)};
}

struct pen pen_cut_right(struct pen *pen, int width)
{
    return (struct pen){pen->canvas, rect_cut_right(&pen->room, width)};
}

void pen_skip(struct pen *pen, int width)
{
    rect_cut_left(&pen->room, width);
}

static struct canvas_cell *pen_cell(const struct pen *pen)
{
    return canvas_row(pen->canvas, pen->room.y) + pen->room.x;
}

static const char *translate(struct canvas *canvas, const char *text)
{
    if (!canvas->ascii)
        return text;
    strbuf_clear(&canvas->translated);
    for (uint32_t code; (code = text_decode(&text));)
        strbuf_putc(&canvas->translated, (char)(code < 0x80 ? (int)code : theme_ascii(code)));
    return strbuf_text(&canvas->translated);
}

/* The length of text that is all printable ASCII, as most is, and so safe as it stands; else -1. */
static int plain_length(const char *text)
{
    int length = 0;
    while (length < INT16_MAX && text[length] >= ' ' && text[length] <= '~')
        length++;
    return text[length] ? -1 : length;
}

int pen_measure(struct pen *pen, const char *text)
{
    int length = plain_length(text);
    if (length >= 0)
        return length;
    return (int)u64_min(text_width(text, pen->canvas->ascii), INT16_MAX);
}

void pen_text(struct pen *pen, style look, const char *text)
{
    struct canvas *canvas = pen->canvas;
    if (pen->room.width == 0)
        return;
    int length = plain_length(text);
    bool cut = length > pen->room.width;
    if (length >= 0 && !(cut && canvas->ascii)) {
        length = cut ? pen->room.width - 1 : length;
        for (int i = 0; i < length; i++)
            pen_cell(pen)[i] = (struct canvas_cell){.code = (unsigned char)text[i], .style = look};
        pen_skip(pen, length);
        pen_repeat(pen, look, U'…', cut);
        return;
    }
    strbuf_clear(&canvas->safe);
    text_append_clipped(&canvas->safe, translate(canvas, text), (size_t)pen->room.width,
                        canvas->ascii);
    struct canvas_cell *previous = NULL;
    const char *cursor = strbuf_text(&canvas->safe);
    for (uint32_t code; (code = text_decode(&cursor));) {
        int width = code < 0x80 ? 1 : abs(wcwidth((wchar_t)code));
        if (width == 0 && previous && !previous->combining)
            previous->combining = code;
        if (width == 0 || width > pen->room.width)
            continue;
        previous = pen_cell(pen);
        previous[width - 1] = (struct canvas_cell){.style = look};
        previous[0] = (struct canvas_cell){.code = code, .style = look};
        pen_skip(pen, width);
    }
}

PRINTF_LIKE(2, 0)
static const char *format_text(struct canvas *canvas, const char *format, va_list arguments)
{
    strbuf_clear(&canvas->formatted);
    strbuf_vprintf(&canvas->formatted, format, arguments);
    return strbuf_text(&canvas->formatted);
}

void pen_printf(struct pen *pen, style look, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pen_text(pen, look, format_text(pen->canvas, format, arguments));
    va_end(arguments);
}

bool pen_whole(struct pen *pen, style look, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_text(pen->canvas, format, arguments);
    va_end(arguments);
    if (pen_measure(pen, text) > pen->room.width)
        return false;
    pen_text(pen, look, text);
    return true;
}

bool pen_right(struct pen *pen, style look, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_text(pen->canvas, format, arguments);
    va_end(arguments);
    int width = pen_measure(pen, text);
    if (width > pen->room.width)
        return false;
    struct pen right = pen_cut_right(pen, width);
    pen_text(&right, look, text);
    return true;
}

void pen_repeat(struct pen *pen, style look, uint32_t code, int count)
{
    if (pen->canvas->ascii && code >= 0x80)
        code = (uint32_t)theme_ascii(code);
    struct pen run = pen_cut_left(pen, count);
    for (int i = 0; i < run.room.width; i++)
        pen_cell(&run)[i] = (struct canvas_cell){.code = code, .style = look};
}

void pen_restyle(struct pen pen, style look)
{
    for (int i = 0; i < pen.room.width; i++)
        pen_cell(&pen)[i].style = look;
}
