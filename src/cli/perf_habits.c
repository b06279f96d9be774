#include "cli/perf_habits.h"

#include <fnmatch.h>
#include <string.h>

const struct perf_spelling perf_spellings[] = {
    {"interval-count", "iterations"},
    {"interval-print", "interval"},
    {"count", "period"},
    {"field-separator", "csv"},
    {"json-output", "json"},
    {"metrics", "metric"},
    {"stdio", "batch"},
    {"uid", "user"},
    {0},
};

#define DETAILS "use --preset cache, or --preset cpu"
#define USER_ONLY "add :u to an event; on screen, K hides kernel functions"
#define KERNEL_ONLY "add :k to an event; on screen, U hides user functions"

/* Patterns here and below are the shell's, with its @(a|b). */
static const struct {
    const char *pattern, *equivalent;
} lacking[] = {
    {"--detailed", DETAILS},
    {"--per-@(core|socket|die|node|cache|cluster)", "-A gives a line for each CPU"},
    {"--timeout", "use --duration, as in --duration 500ms"},
    {"--append", "leave out -o, and add to the file with >>"},
    {"--log-fd", "use -o FILE"},
    {"@(-v|--verbose)", "--list EVENT shows how an event opens, and --doctor checks the machine"},
    {"@(-K|--hide_kernel_symbols|--all-user)", USER_ONLY},
    {"@(-U|--hide_user_symbols|--all-kernel)", KERNEL_ONLY},
    {"@(-z|--zero)", "the profile covers the last seconds; on screen, z zeroes the totals"},
    {"@(-E|--entries)", "use --top N"},
    {"--comms", "use --filter NAME, or -p NAME"},
    {"--for-each-cgroup", "use --group-by cgroup"},
    {"--@(pre|post)", "--warmup N runs the command unmeasured first"},
    {"--off-cpu", "use --sample-event off-cpu"},
    {"--null", "use -e task-clock"},
};

static const struct {
    const char *option, *pattern, *advice;
} values[] = {
    {"refresh", "[!0-9.]*",
     "here -d is the interval, as in top; for the details of perf stat -d, " DETAILS},
    {"iterations", "[!0-9.]*", "here -n counts intervals; for perf stat -n, use -e task-clock"},
    {"frequency", "max", "give a number: one above the kernel's limit is lowered to it"},
    {"call-graph", "@(fp|dwarf),*", "leave out what follows the comma"},
    {"metric", "+([!=])",
     "of perf's metric groups there is TopdownL1; --preset has others, such as cpu and cache"},
    {"sort", "*@(comm|dso|sym|overhead)*",
     "here -s orders the task rows; for perf's comm use --group-by name, and the profile always "
     "shows symbol and object"},
};

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

const char *perf_habits_equivalent(const char *option)
{
    for (size_t i = 0; i < ARRAY_COUNT(lacking); i++) {
        if (matches(lacking[i].pattern, option))
            return lacking[i].equivalent;
    }
    return NULL;
}

bool perf_habits_explain(const char *option, const char *argument, struct error *error)
{
    for (size_t i = 0; error && argument && i < ARRAY_COUNT(values); i++) {
        if (strcmp(option, values[i].option) == 0 && matches(values[i].pattern, argument))
            return error_usage(error, "%s; %s", error->message, values[i].advice);
    }
    return false;
}

void perf_habits_warn(struct options *options, bool names_events, bool names_filter)
{
    if (names_events && options->period && !options->sample_event) {
        struct strbuf text = {0};
        const char *event = options->events.items[0];
        strbuf_printf(&text,
                      "-e only chooses what is counted; to sample it, add --sample-event %.80s",
                      strchr(event, ',') ? "EVENT" : event);
        vec_push(&options->warnings, arena_strdup(&options->arena, text.bytes));
        strbuf_free(&text);
    }
    if (names_events && names_filter && strpbrk(options->view.filter, "=<>&~"))
        vec_push(&options->warnings,
                 "--filter matches task names here, and events are counted unfiltered; to narrow "
                 "them use -p, -u, -G or -C");
    char *const *command = options->command;
    if (command && strcmp(command[0], "stat") == 0 && command[1] &&
        matches("-[adeprI]*", command[1]))
        vec_push(&options->warnings,
                 "this runs the program stat; for perf stat, leave that word out");
}
