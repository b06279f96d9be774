/* The input is a command line, one word a line; and also a line for the control fifo. */
#include <assert.h>
#include <string.h>

#include "app/command.h"
#include "base/mem.h"
#include "cli/argument.h"
#include "cli/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void parse_words(char *text)
{
    VEC(char *) words = {0};
    vec_push(&words, "ratetop");
    vec_push(&words, "--config=/dev/null");
    while (text)
        vec_push(&words, strsep(&text, "\n"));
    vec_push(&words, NULL);

    struct options options;
    struct error error = {0};
    if (options_parse(&options, (int)words.count - 1, words.items, &error)) {
        assert(options.interval_ns >= ARGUMENT_LEAST_INTERVAL_NS);
        assert(!(options.frequency_hz && options.period));
        assert((options.ring_pages & (options.ring_pages - 1)) == 0);
        assert(!options.command || options.command[0]);
    } else {
        assert(error.kind == ERROR_USAGE && *error.message);
    }
    options_free(&options);
    vec_free(&words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = mem_strndup((const char *)data, size);
    /* --config, or what getopt takes for it, would have us open any path. */
    if (!strstr(text, "--conf"))
        parse_words(text);
    free(text);

    char *line = mem_strndup((const char *)data, size);
    struct command command;
    if (command_parse(line, &command, NULL))
        assert(!command.argument || *command.argument);
    free(line);
    return 0;
}
