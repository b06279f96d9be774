#include "profile/name.h"

#include <string.h>

enum {
    DEEPEST_KEPT = 4
};

struct cut {
    unsigned template_depth; /* what is nested more deeply gives way */
    bool parameters;
};

/* The length of "operator<<" and its kin at `at`, whose signs are no brackets; else 0. */
static size_t operator_length(const char *at)
{
    static const char word[] = "operator";
    if (strncmp(at, "->", 2) == 0)
        return 2;
    if (strncmp(at, word, sizeof word - 1) != 0)
        return 0;
    const char *signs = at + sizeof word - 1;
    return sizeof word - 1 + (strncmp(signs, "()", 2) == 0 ? 2 : strspn(signs, "<>=-"));
}

/* Writes the name with that cut, and returns where in `out` its last scope ends. */
static size_t write_cut(struct strbuf *out, const char *name, struct cut cut, const char *ellipsis)
{
    unsigned angles = 0, parentheses = 0;
    size_t own_name_at = 0;
    strbuf_clear(out);
    for (const char *at = name; *at;) {
        size_t length = operator_length(at);
        char sign = (char)(length ? '\0' : *at);
        length = length ? length : 1;
        angles -= sign == '>' && angles > 0;
        parentheses -= sign == ')' && parentheses > 0;
        bool shown = angles <= cut.template_depth && !(cut.parameters && parentheses > 0);
        if (shown)
            strbuf_append(out, at, length);
        angles += sign == '<';
        parentheses += sign == '(';
        if (shown && ((sign == '<' && angles > cut.template_depth) ||
                      (sign == '(' && cut.parameters && at[1] != ')')))
            strbuf_puts(out, ellipsis);
        if (sign == ':' && at > name && at[-1] == ':' && !angles && !parentheses && at[1] != '<')
            own_name_at = out->length;
        at += length;
    }
    return own_name_at;
}

void profile_name_shorten(struct strbuf *out, const char *name, size_t width, const char *ellipsis)
{
    if (strlen(name) <= width) {
        strbuf_puts(out, name);
        return;
    }
    struct strbuf text = {0};
    struct cut cut = {.template_depth = DEEPEST_KEPT};
    size_t own_name_at = write_cut(&text, name, cut, ellipsis);
    while (text.length > width && !cut.parameters) {
        if (cut.template_depth > 0)
            cut.template_depth--;
        else
            cut.parameters = true;
        own_name_at = write_cut(&text, name, cut, ellipsis);
    }
    const char *whole = strbuf_text(&text), *rest = whole;
    if (text.length > width && own_name_at) {
        do
            rest = strstr(rest + 1, "::");
        while (rest && rest + 2 < whole + own_name_at && strlen(ellipsis) + strlen(rest) > width);
        rest = rest ? rest : whole;
    }
    strbuf_puts(out, rest > whole ? ellipsis : "");
    strbuf_puts(out, rest);
    strbuf_free(&text);
}
