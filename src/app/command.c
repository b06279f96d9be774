#include "app/command.h"

#include <string.h>
#include <strings.h>

#include "base/strbuf.h"

#define BLANKS " \t\r"
#define PROBE_COMMAND(id, name, ...) {#name, COMMAND_OF_PROBE + PROBE_##id, "on or off"},

/* The other kinds concern only a screen. */
static const struct {
    const char *word;
    enum command_kind kind;
    const char *argument; /* its name, or NULL if it takes none */
} words[] = {
    {"enable", COMMAND_ENABLE, NULL},
    {"disable", COMMAND_DISABLE, NULL},
    {"toggle-sampling", COMMAND_TOGGLE_SAMPLING, NULL},
    {"frequency", COMMAND_FREQUENCY, "HZ"},
    {"period", COMMAND_PERIOD, "PERIOD"},
    {"denser", COMMAND_DENSER, NULL},
    {"sparser", COMMAND_SPARSER, NULL},
    {"sample-event", COMMAND_SAMPLE_EVENT, "EVENT"},
    {"call-graph", COMMAND_CALL_GRAPH, "METHOD"},
    {"interval", COMMAND_INTERVAL, "TIME"},
    {"add-event", COMMAND_ADD_EVENT, "EVENTS"},
    {"drop-event", COMMAND_DROP_EVENT, "EVENT"},
    {"next-preset", COMMAND_NEXT_PRESET, NULL},
    PROBE_TABLE(PROBE_COMMAND) /* "waits" and the other probes */
    {"off-cpu", COMMAND_OFF_CPU, "on or off"},
    {"save-flamegraph", COMMAND_SAVE_FLAMEGRAPH, NULL},
    {"quit", COMMAND_QUIT, NULL},
};

static bool refuse_word(const char *word, struct error *error)
{
    struct strbuf known = {0};
    for (size_t i = 0; i < ARRAY_COUNT(words); i++)
        strbuf_printf(&known, " %s", words[i].word);
    error_usage(error, "unknown command '%.80s'; there are:%s", word, known.bytes);
    strbuf_free(&known);
    return false;
}

bool command_parse(char *line, struct command *command, struct error *error)
{
    for (size_t length = strlen(line); length && strchr(BLANKS, line[length - 1]);)
        line[--length] = '\0';
    char *word = line + strspn(line, BLANKS);
    char *word_end = word + strcspn(word, BLANKS);
    const char *argument = *word_end ? word_end + strspn(word_end, BLANKS) : NULL;
    *word_end = '\0';

    for (size_t i = 0; i < ARRAY_COUNT(words); i++) {
        if (strcasecmp(word, words[i].word) != 0)
            continue;
        if (argument && !words[i].argument)
            return error_usage(error, "%s takes no value", words[i].word);
        if (!argument && words[i].argument)
            return error_usage(error, "%s needs a value: %s", words[i].word, words[i].argument);
        *command = (struct command){words[i].kind, argument};
        return true;
    }
    return refuse_word(word, error);
}
