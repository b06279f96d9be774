#include "base/text.h"

#include <ctype.h>
#include <langinfo.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/mem.h"

#define REPLACEMENT "\xef\xbf\xbd"

uint32_t text_decode(const char **cursor)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)*cursor;
    if (bytes[0] == 0)
        return 0;
    ++*cursor;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return TEXT_INVALID;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return TEXT_INVALID;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    if (point < least[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        return TEXT_INVALID;
    *cursor += length - 1;
    return point;
}

/* Whether it would move the cursor, command the terminal or reorder its neighbours. */
static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point <= 0x9f) || point == 0x61c || point == 0x200e ||
           point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

/* Terminals disagree on the width of the sequences that these join or restyle. */
static bool is_joiner(uint32_t point)
{
    return point == 0xad || point == 0x200d || point == 0xfe0f;
}

/* One character as it is shown. */
struct glyph {
    char bytes[4];
    uint8_t length;
    uint8_t width;
};

static struct glyph placeholder(uint32_t point, bool ascii)
{
    if (ascii)
        return (struct glyph){"?", 1, 1};
    if (point < 0x20) /* Unicode's pictures of the control characters */
        return (struct glyph){{'\xe2', '\x90', (char)(0x80 + point)}, 3, 1};
    return (struct glyph){REPLACEMENT, 3, 1};
}

static struct glyph next_glyph(const char **cursor, bool ascii, bool first)
{
    const char *start = *cursor;
    uint32_t point = text_decode(cursor);
    if (point >= 0x20 && point < 0x7f)
        return (struct glyph){{(char)point}, 1, 1};
    if (ascii || point == TEXT_INVALID || is_control(point) || is_joiner(point))
        return placeholder(point, ascii);
    int width = MB_CUR_MAX > 1 ? wcwidth((wchar_t)point) : 1;
    /* A leading combining character would attach itself to whatever was drawn before. */
    if (width < 0 || (width == 0 && first))
        return placeholder(point, ascii);
    struct glyph glyph = {.length = (uint8_t)(*cursor - start), .width = (uint8_t)width};
    memcpy(glyph.bytes, start, glyph.length);
    return glyph;
}

/* The glyphs that fit in `width` cells; `out` may be NULL. Returns the cells used. */
static size_t append_glyphs(struct strbuf *out, const char *text, size_t width, bool ascii)
{
    size_t used = 0;
    for (const char *at = text; *at;) {
        struct glyph glyph = next_glyph(&at, ascii, used == 0);
        if (glyph.width > width - used)
            break;
        used += glyph.width;
        if (out)
            strbuf_append(out, glyph.bytes, glyph.length);
    }
    return used;
}

void text_append_safe(struct strbuf *out, const char *text, bool ascii)
{
    append_glyphs(out, text, SIZE_MAX, ascii);
}

void text_append_inert(struct strbuf *out, const char *text)
{
    for (const char *at = text; *at;) {
        const char *start = at;
        uint32_t point = text_decode(&at);
        if (point == TEXT_INVALID || is_control(point)) {
            struct glyph glyph = placeholder(point, false);
            strbuf_append(out, glyph.bytes, glyph.length);
        } else {
            strbuf_append(out, start, (size_t)(at - start));
        }
    }
}

bool text_locale_is_ascii(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") != 0;
}

size_t text_width(const char *text, bool ascii)
{
    return append_glyphs(NULL, text, SIZE_MAX, ascii);
}

size_t text_append_clipped(struct strbuf *out, const char *text, size_t width, bool ascii)
{
    if (width == 0 || text_width(text, ascii) <= width)
        return append_glyphs(out, text, width, ascii);
    size_t used = append_glyphs(out, text, width - 1, ascii);
    if (out)
        strbuf_puts(out, ascii ? "+" : "…");
    return used + 1;
}

void text_append_fitted(struct strbuf *out, const char *text, size_t width, enum text_align align,
                        bool ascii)
{
    if (align == TEXT_RIGHT)
        strbuf_printf(out, "%*s", (int)(width - text_append_clipped(NULL, text, width, ascii)), "");
    size_t used = text_append_clipped(out, text, width, ascii);
    if (align == TEXT_LEFT)
        strbuf_printf(out, "%*s", (int)(width - used), "");
}

void text_append_wrapped(struct strbuf *out, const char *text, size_t indent, size_t room,
                         bool ascii)
{
    struct strbuf safe = {0};
    text_append_safe(&safe, text, ascii);
    const char *rest = strbuf_text(&safe);
    while (strlen(rest) > room) {
        const char *gap = memrchr(rest, ' ', room + 1);
        gap = gap ? gap : strchr(rest, ' ');
        if (!gap)
            break;
        strbuf_printf(out, "%.*s\n%*s", (int)(gap - rest), rest, (int)indent, "");
        rest = gap + 1;
    }
    strbuf_puts(out, rest);
    strbuf_free(&safe);
}

void text_append_json(struct strbuf *out, const char *text)
{
    if (!text) {
        strbuf_puts(out, "null");
        return;
    }
    strbuf_putc(out, '"');
    const char *plain = text; /* the start of a run that needs no escape */
    for (const char *at = text; *at;) {
        const char *start = at;
        uint32_t point = text_decode(&at);
        bool quoted = point == '"' || point == '\\';
        if (!quoted && point != TEXT_INVALID && !is_control(point))
            continue;
        strbuf_append(out, plain, (size_t)(start - plain));
        plain = at;
        if (quoted)
            strbuf_printf(out, "\\%c", (char)point);
        else if (point == TEXT_INVALID)
            strbuf_puts(out, REPLACEMENT);
        else
            strbuf_printf(out, "\\u%04x", point);
    }
    strbuf_puts(out, plain);
    strbuf_putc(out, '"');
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t text_distance(const char *a, const char *b)
{
    size_t a_length = strlen(a), columns = strlen(b) + 1;
    size_t *rows = mem_zeroed(3 * columns, sizeof *rows);
    for (size_t j = 0; j < columns; j++)
        rows[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows + i % 3 * columns;
        const size_t *above = rows + (i + 2) % 3 * columns;
        const size_t *two_above = rows + (i + 1) % 3 * columns;
        row[0] = i;
        for (size_t j = 1; j < columns; j++) {
            row[j] = u64_min(u64_min(above[j], row[j - 1]) + 1,
                             above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = u64_min(row[j], two_above[j - 2] + 1);
        }
    }
    size_t distance = rows[a_length % 3 * columns + columns - 1];
    free(rows);
    return distance;
}

bool text_is_typo_of(const char *typed, const char *name)
{
    size_t typed_length = strlen(typed), name_length = strlen(name);
    size_t allowed = u64_min(1 + typed_length / 5, 4);
    if (u64_excess(typed_length, name_length) + u64_excess(name_length, typed_length) > allowed)
        return false;
    return text_distance(typed, name) <= allowed;
}

bool text_matches_words(const char *name, const char *words)
{
    for (const char *word = words; *word; word += strspn(word, ". ")) {
        size_t length = strcspn(word, ". ");
        if (strncmp(name, word, length) == 0 &&
            (word[length] != '.' || !name[length] || name[length] == '.'))
            return true;
        word += length;
    }
    return false;
}

void text_append_upper(struct strbuf *out, const char *word)
{
    for (const char *at = word; *at; at++)
        strbuf_putc(out, *at >= 'a' && *at <= 'z' ? (char)(*at - 'a' + 'A') : *at);
}
