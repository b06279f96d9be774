#include "app/diagnostics.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"

#define NOTE_LIMIT 256
#define HELD_LIMIT_BYTES ((size_t)64 << 10)

static void append_line(struct strbuf *out, const char *message)
{
    strbuf_puts(out, "ratetop: ");
    text_append_safe(out, message, text_locale_is_ascii());
    strbuf_putc(out, '\n');
}

void diagnostics_print(const char *message)
{
    struct strbuf line = {0};
    append_line(&line, message);
    fputs(line.bytes, stderr);
    strbuf_free(&line);
}

int diagnostics_fail(const struct error *error)
{
    diagnostics_print(error->message);
    return (int)error->kind;
}

void diagnostics_say(struct diagnostics *diagnostics, const char *format, ...)
{
    struct strbuf message = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&message, format, arguments);
    va_end(arguments);
    if (diagnostics->lines.length + spool_backlog(diagnostics->spool) < HELD_LIMIT_BYTES)
        append_line(&diagnostics->lines, strbuf_text(&message));
    if (!diagnostics->held) {
        spool_write(diagnostics->spool, STDERR_FILENO, &diagnostics->lines);
        strbuf_clear(&diagnostics->lines);
    }
    strbuf_free(&message);
}

void diagnostics_note(struct diagnostics *diagnostics, const char *note)
{
    uint64_t key = 0;
    for (const char *at = note; *at; at++) {
        if (!strchr("0123456789.,", *at))
            key = hash_mix(key, (unsigned char)*at);
    }
    bool is_new = false;
    if (diagnostics->noted.count < NOTE_LIMIT)
        map_insert(&diagnostics->noted, key, &is_new);
    if (is_new)
        diagnostics_say(diagnostics, "%s", note);
}

void diagnostics_finish(struct diagnostics *diagnostics)
{
    spool_destroy(diagnostics->spool);
    diagnostics->spool = NULL;
    fputs(strbuf_text(&diagnostics->lines), stderr);
    strbuf_free(&diagnostics->lines);
    map_free(&diagnostics->noted);
    diagnostics->held = false;
}
