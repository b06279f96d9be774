#include "ui/widgets/paragraph.h"

#include <string.h>

#include "base/text.h"

const char *paragraph_break(const char *text, int width, bool ascii, struct strbuf *line)
{
    const char *end = text;
    const char *last_space = NULL;
    for (int used = 0; *end;) {
        if (*end == ' ' && end > text)
            last_space = end;
        const char *next = end;
        char character[8] = {0};
        text_decode(&next);
        memcpy(character, end, (size_t)(next - end));
        used += (int)text_width(character, ascii);
        if (used > width && end > text) {
            end = last_space ? last_space : end;
            break;
        }
        end = next;
    }
    strbuf_clear(line);
    strbuf_append(line, text, (size_t)(end - text));
    return end + strspn(end, " ");
}

void paragraph_draw(struct canvas *canvas, struct rect *area, style look, const char *text)
{
    struct strbuf line = {0};
    while (*text && !rect_is_empty(*area)) {
        struct pen pen = pen_next_line(canvas, area);
        const char *rest = paragraph_break(text, area->width, canvas->ascii, &line);
        pen_text(&pen, look, area->height > 0 ? strbuf_text(&line) : text);
        text = rest;
    }
    strbuf_free(&line);
}

int paragraph_height(const char *text, int width, bool ascii)
{
    struct strbuf line = {0};
    int height = 0;
    for (; *text; height++)
        text = paragraph_break(text, width, ascii, &line);
    strbuf_free(&line);
    return height;
}
