#include "event/syntax.h"

#include <string.h>

#include "base/mem.h"
#include "base/strbuf.h"
#include "event/modifiers.h"
#include "model/event_name.h"

#define BLANKS " \t\r\n"
#define PUNCTUATION ",{}/:="

/* Blanks stay only between two words, where they are a mistake that the user should see. */
static char *without_stray_blanks(const char *text)
{
    struct strbuf out = {0};
    char last = ',';
    while (*text) {
        size_t blanks = strspn(text, BLANKS);
        text += blanks;
        if (!*text)
            break;
        if (blanks && !strchr(PUNCTUATION, last) && !strchr(PUNCTUATION, *text))
            strbuf_putc(&out, ' ');
        last = *text++;
        strbuf_putc(&out, last);
    }
    char *result = mem_strdup(strbuf_text(&out));
    strbuf_free(&out);
    return result;
}

/* A function's name has commas and braces of its own, inside brackets. */
static size_t uprobe_name_length(const char *text)
{
    static const char keyword[] = "operator";
    size_t length = 0;
    for (unsigned depth = 0; text[length] && (depth || !strchr(",}", text[length])); length++) {
        const char *at = text + length;
        if (strncmp(at, keyword, strlen(keyword)) == 0)
            length += strlen(keyword) + strspn(at + strlen(keyword), "<>=-") - 1;
        else if (strchr("<([{", *at))
            depth++;
        else if (strchr(">)]}", *at) && depth && at[-1] != '-')
            depth--;
    }
    return length;
}

/* Commas between a pair of slashes belong to the name. */
static size_t name_length(const char *text)
{
    if (event_name_is_uprobe(text))
        return uprobe_name_length(text);
    bool in_terms = false;
    size_t length = 0;
    for (; text[length] && !strchr(in_terms ? "{}" : ",{}", text[length]); length++)
        in_terms ^= text[length] == '/';
    return length;
}

static void take_names(const char **cursor, uint32_t group, typed_names *names)
{
    while (**cursor && !strchr("{}", **cursor)) {
        size_t length = name_length(*cursor);
        if (length > 0)
            vec_push(names, (struct typed_name){mem_strndup(*cursor, length), group});
        *cursor += length + ((*cursor)[length] == ',');
    }
}

static bool take_group(const char **cursor, uint32_t group, typed_names *names, struct error *error)
{
    size_t first = names->count;
    ++*cursor;
    take_names(cursor, group, names);
    if (**cursor != '}')
        return error_usage(error, **cursor ? "groups of events cannot be nested"
                                           : "a group of events lacks its closing }");
    size_t length = strcspn(++*cursor, ",");
    char *suffix = mem_strndup(*cursor, length);
    *cursor += length;
    bool valid = length == 0 || (length > 1 && *suffix == ':' &&
                                 modifiers_parse(&(struct modifiers){0}, suffix + 1));
    if (!valid)
        error_usage(error, "'%s' after a group is no modifier; there are " MODIFIERS_HELP, suffix);
    for (size_t i = first; valid && i < names->count; i++) {
        struct strbuf name = {0};
        strbuf_printf(&name, "%s%s", names->items[i].name, suffix);
        free(names->items[i].name);
        names->items[i].name = strbuf_take(&name);
    }
    free(suffix);
    return valid;
}

bool syntax_split(const char *text, typed_names *names, struct error *error)
{
    char *tidy = without_stray_blanks(text);
    bool valid = true;
    uint32_t group = 0;
    for (const char *at = tidy; valid && *at;) {
        if (*at == '}')
            valid = error_usage(error, "a group of events lacks its opening {");
        else if (*at == '{' && at > tidy && at[-1] != ',')
            valid = error_usage(error, "a comma must come before a group of events");
        else if (*at == '{')
            valid = take_group(&at, ++group, names, error);
        else
            take_names(&at, 0, names);
    }
    free(tidy);
    return valid &&
           (names->count > 0 ||
            error_usage(error, "no event is named; ratetop --list shows this machine's events"));
}

void typed_names_free(typed_names *names)
{
    VEC_FOREACH (typed, names)
        free(typed->name);
    vec_free(names);
}
