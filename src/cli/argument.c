#include "cli/argument.h"

#include <string.h>
#include <strings.h>

#include "base/units.h"

#define BLANKS " \t\n"

const char *const argument_sources[] = {
    [SOURCE_AUTO] = "auto", [SOURCE_CPU] = "cpu", [SOURCE_TASK] = "task",
    [SOURCE_PROC] = "proc", [SOURCE_BPF] = "bpf", NULL,
};
_Static_assert(ARRAY_COUNT(argument_sources) == SOURCE_COUNT + 1, "a source has no name");

bool argument_choice(const char *text, const char *const *words, size_t *index, struct error *error)
{
    for (size_t i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *index = i;
            return true;
        }
    }
    struct strbuf choices = {0};
    for (size_t i = 0; words[i]; i++)
        strbuf_printf(&choices, "%s%s", i == 0 ? "" : words[i + 1] ? ", " : " or ", words[i]);
    error_usage(error, "'%.80s' is not %s", text, strbuf_text(&choices));
    strbuf_free(&choices);
    return false;
}

bool argument_boolean(const char *text, bool *value, struct error *error)
{
    static const char *const words[] = {"no", "yes", "off", "on", "false", "true", "0", "1", NULL};
    size_t index;
    if (!argument_choice(text, words, &index, NULL))
        return error_usage(error, "'%.80s' is not yes or no", text);
    *value = index % 2;
    return true;
}

bool argument_positive(const char *text, uint64_t *number, struct error *error)
{
    if (!units_parse_count(text, number, error))
        return false;
    return *number > 0 || error_usage(error, "it must be at least 1");
}

bool argument_id(const char *text, int32_t *id, struct error *error)
{
    unsigned long long number = argument_is_digits(text) ? strtoull(text, NULL, 10) : 0;
    if (number == 0 || number > INT32_MAX)
        return error_usage(error, "'%.80s' is not an id: those are whole numbers from 1", text);
    *id = (int32_t)number;
    return true;
}

bool argument_interval(const char *text, uint64_t bare_unit_ns, uint64_t *ns, struct error *error)
{
    if (!units_parse_time(text, bare_unit_ns, ns, error))
        return false;
    if (*ns >= ARGUMENT_LEAST_INTERVAL_NS)
        return true;
    return error_usage(error, "%s is too short: the least interval is 10ms (a bare number is %s)",
                       units_duration(*ns, true).text,
                       bare_unit_ns == NS_PER_S ? "seconds" : "ms; for seconds write 2s");
}

bool argument_period(const char *text, bool of_clock, uint64_t *period, struct error *error)
{
    if (!units_parse_count(text, period, error)) {
        if (!units_parse_time(text, 1, period, NULL))
            return false;
        if (!of_clock)
            return error_usage(error,
                               "'%.80s' is a time, but the sampled event is no clock: give a "
                               "number of events, or sample cpu-clock",
                               text);
    }
    return *period > 0 || error_usage(error, "it must be at least 1");
}

bool argument_call_graph(const char *text, enum call_graph *call_graph, struct error *error)
{
    static const char *const words[] = {
        [CALL_GRAPH_NONE] = "none", [CALL_GRAPH_FP] = "fp", [CALL_GRAPH_DWARF] = "dwarf", NULL};
    size_t index;
    if (!argument_choice(text, words, &index, error))
        return false;
    *call_graph = (enum call_graph)index;
    return true;
}

/* Taken as plain text, these would make the two sides of a comparison do different work. */
static bool needs_shell(char byte, char quote, bool starts_word)
{
    if (quote)
        return quote == '"' && strchr("$`", byte);
    return strchr("|&;<>`$()*?[", byte) || (starts_word && strchr("~#", byte));
}

static bool read_word(const char **cursor, struct strbuf *word, struct error *error)
{
    char quote = 0;
    const char *at = *cursor;
    for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
            strbuf_putc(word, *++at);
        else if (quote ? *at == quote : *at == '\'' || *at == '"')
            quote = (char)(quote ? 0 : *at);
        else if (needs_shell(*at, quote, at == *cursor))
            return error_usage(
                error, "no shell reads the %c: quote it as text, or use sh -c \"...\"", *at);
        else
            strbuf_putc(word, *at);
    }
    *cursor = at;
    return !quote || error_usage(error, "a %c is not closed", quote);
}

char **argument_words(const char *text, struct arena *arena, struct error *error)
{
    VEC(char *) words = {0};
    struct strbuf word = {0};
    bool ok = true;
    while (ok && *(text += strspn(text, BLANKS))) {
        strbuf_clear(&word);
        ok = read_word(&text, &word, error);
        vec_push(&words, arena_copy(arena, strbuf_text(&word), word.length + 1));
        size_t gap = strspn(text, BLANKS);
        if (ok && text[gap] && memchr(text, '\n', gap))
            ok = error_usage(error, "a second line is a second command: use sh -c \"...\"");
    }
    ok = ok && (words.count || error_usage(error, "the command is empty"));
    if (ok && words.items[0][strcspn(words.items[0], "/=")] == '=')
        ok = error_usage(error, "no shell sets %.*s: put env before it",
                         (int)strcspn(words.items[0], "="), words.items[0]);
    vec_push(&words, NULL);
    char **copy = ok ? arena_copy(arena, words.items, words.count * vec_item_size(&words)) : NULL;
    strbuf_free(&word);
    vec_free(&words);
    return copy;
}

bool argument_is_digits(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

bool argument_is_stream(const char *path)
{
    return path && strcmp(path, "-") == 0;
}
