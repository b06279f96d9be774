#include "table/command_line.h"

#include <string.h>

#include "base/text.h"

static const char *ellipsis(bool ascii)
{
    return ascii ? "..." : "…";
}

static const char *next_word(const char *word)
{
    word += strcspn(word, " ");
    return word + strspn(word, " ");
}

static bool is_plain_word(const char *word)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ()";
    return strspn(word, letters) == strcspn(word, " ");
}

const char *command_line_state(const char *command)
{
    size_t length = strcspn(command, " ");
    if (length == 0 || command[length - 1] != ':')
        return NULL;
    const char *state = next_word(command);
    for (const char *word = state; *word; word = next_word(word))
        if (!is_plain_word(word))
            state = next_word(word);
    return *state ? state : NULL;
}

static void fit_title(struct strbuf *out, const char *from, const char *state, size_t width,
                      bool ascii)
{
    size_t head_width = u64_excess(width, text_width(state, ascii));
    if (head_width >= 2 && state > from) {
        struct strbuf head = {0};
        strbuf_printf(&head, "%.*s", (int)(state - from - 1), from);
        width -= text_append_clipped(out, strbuf_text(&head), head_width - 1, ascii) + 1;
        strbuf_putc(out, ' ');
        strbuf_free(&head);
    }
    text_append_clipped(out, state, width, ascii);
}

/* "--config=/etc/app/main.conf" becomes "--config=…/main.conf". A URL stays as it is. */
static void append_without_folders(struct strbuf *out, const char *word, bool ascii)
{
    size_t length = strcspn(word, " ");
    const char *equals = memchr(word, '=', length);
    const char *last = length > 1 ? memrchr(word, '/', length - 1) : NULL;
    const char *path = equals && last && equals < last ? equals + 1 : word;
    if (!last || (size_t)(last - path) <= strlen("...") || memmem(word, length, "://", 3))
        strbuf_printf(out, "%.*s", (int)length, word);
    else
        strbuf_printf(out, "%.*s%s%.*s", (int)(path - word), word, ellipsis(ascii),
                      (int)(word + length - last), last);
}

/* Leaves out the words from `skipped` up to `resumed`. */
static void abridge(struct strbuf *out, const char *from, const char *skipped, const char *resumed,
                    bool ascii)
{
    strbuf_clear(out);
    for (const char *word = from; *word; word = next_word(word)) {
        if (out->length > 0)
            strbuf_putc(out, ' ');
        if (word == skipped && resumed > skipped) {
            strbuf_printf(out, "%s ", ellipsis(ascii));
            word = resumed;
        }
        append_without_folders(out, word, ascii);
    }
}

/* An interpreter's options come before what tells its processes apart: a script, a jar, a class. */
static const char *first_operand(const char *options)
{
    const char *word = options;
    while (*word == '-') {
        bool takes_class_path = !strncmp(word, "-cp ", 4) || !strncmp(word, "-classpath ", 11);
        word = next_word(takes_class_path ? next_word(word) : word);
    }
    /* Those have a dot. Any other word, like an address, is the value of the option before it. */
    return memchr(word, '.', strcspn(word, " ")) && !(*word >= '0' && *word <= '9') ? word
                                                                                    : options;
}

void command_line_fit(struct strbuf *out, const char *command, const char *from, size_t width,
                      bool ascii)
{
    if (text_width(from, ascii) <= width) {
        text_append_safe(out, from, ascii);
        return;
    }
    const char *state = command_line_state(command);
    if (state && state >= from) {
        fit_title(out, from, state, width, ascii);
        return;
    }
    struct strbuf text = {0};
    const char *options = next_word(command);
    abridge(&text, from, NULL, NULL, ascii);
    if (text_width(strbuf_text(&text), ascii) > width)
        abridge(&text, from, options, first_operand(options), ascii);
    text_append_clipped(out, strbuf_text(&text), width, ascii);
    strbuf_free(&text);
}
