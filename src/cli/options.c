#include "cli/options.h"

#include <getopt.h>
#include <string.h>

#include "base/text.h"
#include "cli/argument.h"
#include "cli/config.h"
#include "cli/option_table.h"
#include "cli/perf_habits.h"
#include "cli/recorder_options.h"
#include "store/history.h"
#include "table/table.h"

/* getopt_long gives this plus its index for a long option, and its letter for a short one. */
#define FIRST_LONG_CODE 256
#define WHY_DURATION_NS (5 * NS_PER_S)

struct grammar {
    struct strbuf letters;
    VEC(struct option) names;
};

static void add_name(struct grammar *grammar, const char *name, const struct option_spec *spec)
{
    vec_push(&grammar->names, (struct option){
                                  .name = name,
                                  .has_arg = spec->argument ? required_argument : no_argument,
                                  .val = FIRST_LONG_CODE + (int)(spec - option_table),
                              });
}

static void grammar_init(struct grammar *grammar)
{
    *grammar = (struct grammar){0};
    strbuf_puts(&grammar->letters, "+:"); /* stop at the command, and leave the errors to us */
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (spec->letter)
            strbuf_printf(&grammar->letters, "%c%s", spec->letter, spec->argument ? ":" : "");
        add_name(grammar, spec->name, spec);
    }
    for (const struct perf_spelling *spelling = perf_spellings; spelling->name; spelling++)
        add_name(grammar, spelling->name, option_find(spelling->ours));
    vec_push(&grammar->names, (struct option){0});
}

static void grammar_free(struct grammar *grammar)
{
    strbuf_free(&grammar->letters);
    vec_free(&grammar->names);
}

static const struct option_spec *spec_of_code(int code)
{
    if (code >= FIRST_LONG_CODE)
        return &option_table[code - FIRST_LONG_CODE];
    for (const struct option_spec *spec = option_table; code && spec->name; spec++) {
        if (spec->letter == code)
            return spec;
    }
    return NULL;
}

static bool explain_refusal(struct options *options, const char *word, struct error *error)
{
    const struct option_spec *spec = spec_of_code(optopt);
    if (spec) {
        if (spec->argument)
            error_usage(error, "it needs a value: %s", spec->argument);
        else
            error_usage(error, "it takes no value");
        return option_blame(&(struct setting){.spec = spec}, error);
    }
    const char letter[] = {'-', (char)optopt, '\0'};
    const char *typed = optopt ? letter : arena_strndup(&options->arena, word, strcspn(word, "="));
    const char *equivalent = perf_habits_equivalent(typed);
    if (equivalent)
        return error_usage(error, "perf's %s is no option here: %s", typed, equivalent);
    if (optopt)
        return error_usage(error, "unknown option %s; see ratetop --help", typed);
    const char *name = typed + 2;
    const struct option_spec *nearest = option_nearest(name);
    if (nearest)
        return error_usage(error, "unknown option --%.80s; did you mean --%s?", name,
                           nearest->name);
    return error_usage(error, "unknown or ambiguous option --%.80s; see ratetop --help", name);
}

static const struct setting *find_setting(const setting_list *settings, const char *name)
{
    const struct setting *last = NULL;
    VEC_FOREACH (setting, settings) {
        if (strcmp(setting->spec->name, name) == 0)
            last = setting;
    }
    return last;
}

static bool read_words(struct options *options, const struct grammar *grammar, int argc,
                       char *const *argv, setting_list *given, struct error *error)
{
    optind = 0;
    for (;;) {
        int code = getopt_long(argc, argv, grammar->letters.bytes, grammar->names.items, NULL);
        if (code == '?' || code == ':')
            return explain_refusal(options, argv[optind - 1], error);
        if (code != -1) {
            vec_push(given, (struct setting){.spec = spec_of_code(code), .argument = optarg});
            continue;
        }
        if (optind >= argc)
            return true;
        if (options->list_pattern && strcmp(argv[optind - 1], "--") == 0) {
            options->command = argv + optind; /* whose functions are listed */
            return true;
        }
        if (options->list_pattern)
            return error_usage(error, "--list takes one pattern: put its words in quotes");
        if (!find_setting(given, "list") && !find_setting(given, "list-names")) {
            options->command = argv + optind;
            return true;
        }
        options->list_pattern = argv[optind++];
        if (optind == argc) /* after "--", getopt would go back to the pattern */
            return true;
    }
}

static bool check_conflicts(const setting_list *settings, struct error *error)
{
    VEC(const struct option_spec *) seen = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < settings->count; i++) {
        const struct setting *setting = &settings->items[i];
        bool is_new = true;
        VEC_FOREACH (earlier, &seen) {
            is_new = is_new && *earlier != setting->spec;
            const char *why = option_conflict(*earlier, setting->spec);
            if (ok && why) {
                error_usage(error, "it cannot go with --%s: %s", (*earlier)->name, why);
                ok = option_blame(setting, error);
            }
        }
        if (is_new)
            vec_push(&seen, setting->spec);
    }
    vec_free(&seen);
    return ok;
}

static bool is_overruled(const struct option_spec *spec, const setting_list *given)
{
    VEC_FOREACH (setting, given) {
        if (option_conflict(spec, setting->spec))
            return true;
        if ((spec->traits & OPTION_COLUMNS) && (setting->spec->traits & OPTION_REPLACES))
            return true;
    }
    return (spec->traits & OPTION_COLUMNS) &&
           (find_setting(given, "replay") || find_setting(given, "ago"));
}

static bool apply_config(struct options *options, const setting_list *given, struct error *error)
{
    if (find_setting(given, "help") || find_setting(given, "version"))
        return true;
    const struct setting *path = find_setting(given, "config");
    struct config config = {.presets = &options->presets, .arena = &options->arena};
    bool ok = config_load(&config, path ? path->argument : NULL, error) &&
              check_conflicts(&config.settings, error);
    VEC_FOREACH (setting, &config.settings) {
        if (ok && !is_overruled(setting->spec, given))
            ok = option_apply(options, setting, error);
    }
    vec_free(&config.settings);
    return ok;
}

static bool check_stdout(const struct options *options, struct error *error)
{
    const char *taker = argument_is_stream(options->record_path)   ? "record"
                        : argument_is_stream(options->folded_path) ? "folded"
                                                                   : "flamegraph";
    bool by_output = options->output_path ? argument_is_stream(options->output_path)
                                          : options->batch || options->summary_only || options->why;
    int takers = by_output + argument_is_stream(options->record_path) +
                 argument_is_stream(options->folded_path) +
                 argument_is_stream(options->flamegraph_path);
    if (takers < 2)
        return true;
    return error_usage(error, "--%s - needs stdout to itself: send the rest to a file with %s",
                       taker,
                       by_output                                      ? "-o FILE"
                       : argument_is_stream(options->flamegraph_path) ? "--flamegraph FILE"
                                                                      : "--folded FILE");
}

static bool check_needs(const struct options *options, struct error *error)
{
    VEC_FOREACH (setting, &options->settings) {
        if ((setting->spec->traits & OPTION_RUNS) && !options->command) {
            error_usage(error, "it needs a COMMAND to run, as in: ratetop -r 10 -- ./benchmark");
            return option_blame(setting, error);
        }
    }
    if (options->full && options->batch && !options->processes.count && !options->view.filter)
        return error_usage(error, "-f/--full only changes what -p NAME and --filter match");
    if (argument_is_stream(options->baseline_path))
        return error_usage(error, "--baseline reads a file, not stdin: save the recording first");
    if (options_given(options, "children") && !options->processes.count)
        return error_usage(
            error,
            "--children only adds to the processes of -p; for a profile with callers, use -g");
    if (options->full && options->no_commands &&
        (options->view.filter || !options->processes.count))
        return error_usage(error,
                           "-f/--full searches the command lines that --no-commands leaves out");
    return true;
}

static void warn_of_repeats(struct options *options, const setting_list *given)
{
    struct strbuf text = {0};
    VEC_FOREACH (setting, given) {
        const struct setting *last = setting->spec->traits & OPTION_TARGET
                                         ? find_setting(given, setting->spec->name)
                                         : setting;
        if (last == setting || strcmp(last->argument, setting->argument) == 0)
            continue;
        strbuf_clear(&text);
        strbuf_printf(&text, "--%s takes one %s: using '%.200s', not '%.200s'", last->spec->name,
                      last->spec->argument, last->argument, setting->argument);
        vec_push(&options->warnings, arena_strdup(&options->arena, text.bytes));
    }
    strbuf_free(&text);
}

static bool check_whole(const struct options *options, struct error *error)
{
    if (options->mode == PROGRAM_HELP || options->mode == PROGRAM_VERSION)
        return true;
    if (options->command && (options->replay_path || options->mode == PROGRAM_DOCTOR))
        return error_usage(error, "unexpected '%.80s': --%s launches no command",
                           options->command[0], options->replay_path ? "replay" : "doctor");
    if (options->force && !options->record_path && !options->output_path && !options->folded_path &&
        !options->flamegraph_path && !options->prometheus_path)
        return error_usage(error, "--force lets an output replace a file, but no option names one");
    if (options->mode == PROGRAM_LIST && options->format == OUTPUT_CSV)
        return error_usage(error, "--list writes text, or JSON with -j");
    return check_needs(options, error) && check_stdout(options, error);
}

/* A tree is made of processes or threads. The config file's grouping gives way to --tree. */
static void settle_tree(struct options *options)
{
    struct view *view = &options->view;
    if (!options_given(options, "tree") || view->group_by == GROUP_BY_PROCESS ||
        view->group_by == GROUP_BY_THREAD)
        return;
    if (options_given(options, "group-by"))
        vec_push(&options->warnings, "--tree orders only processes and threads, so it has no "
                                     "effect with this --group-by");
    else
        view->group_by = GROUP_BY_PROCESS;
}

static void add_what_why_needs(struct options *options)
{
    options->summary_only = true;
    if (options->replay_path)
        return;
    options->probes[PROBE_WAITS] = options->probes[PROBE_SYSCALLS] = true;
    options->probes[PROBE_NET] = true;
    options->profile_asked |= !options->no_profile;
    if (!options->duration_ns && !options->interval_limit)
        options->duration_ns = WHY_DURATION_NS;
}

static void add_implications(struct options *options)
{
    const char *no_color = getenv("NO_COLOR");
    options->no_color |= no_color && *no_color;
    options->view.filter_commands = options->full;
    options->ascii |= text_locale_is_ascii();
    options->batch |= options->output_path || options->summary_only || options->why ||
                      argument_is_stream(options->record_path);
    if (!options->repeat && (options->versus || options_given(options, "warmup")))
        options->repeat = options->versus ? OPTIONS_VERSUS_RUNS : 1;
    /* On screen, a piece would take as long to cut as it took to record. */
    options->batch |= options->only_records && options->replay_path;
    options->batch |= options->repeat || argument_is_stream(options->flamegraph_path);
    options->summary_only |= options->repeat && options->format == OUTPUT_TEXT &&
                             !options_given(options, "interval") &&
                             !options_given(options, "refresh");
    if (options->flamegraph_path && !options_given(options, "call-graph") &&
        options->call_graph == CALL_GRAPH_NONE)
        options->call_graph = CALL_GRAPH_FP;
    options->profile_asked = options->folded_path || options->flamegraph_path;
    VEC_FOREACH (setting, &options->settings)
        options->profile_asked |= !setting->place && (setting->spec->traits & OPTION_SAMPLING);
    if (options->why)
        add_what_why_needs(options);
}

bool options_parse(struct options *options, int argc, char *const *argv, struct error *error)
{
    *options = (struct options){
        .interval_ns = NS_PER_S,
        .clock = CLOCK_MONOTONIC,
        .history_bytes = HISTORY_DEFAULT_BYTES,
        .keep = {KEEP_DEFAULT_BYTES, KEEP_DEFAULT_NS},
    };
    presets_init(&options->presets);

    struct grammar grammar;
    grammar_init(&grammar);
    setting_list given = {0};
    bool ok = read_words(options, &grammar, argc, argv, &given, error) &&
              check_conflicts(&given, error) && apply_config(options, &given, error);
    VEC_FOREACH (setting, &given)
        ok = ok && option_apply(options, setting, error);
    warn_of_repeats(options, &given);
    vec_free(&given);
    grammar_free(&grammar);

    if (!ok || !recorder_options_settle(options, error) || !check_whole(options, error))
        return false;
    add_implications(options);
    settle_tree(options);
    perf_habits_warn(options, options_given(options, "event"), options_given(options, "filter"));
    return true;
}

void options_free(struct options *options)
{
    vec_free(&options->processes);
    vec_free(&options->tids);
    vec_free(&options->users);
    vec_free(&options->warnings);
    vec_free(&options->events);
    vec_free(&options->metrics);
    vec_free(&options->expectations);
    vec_free(&options->settings);
    presets_free(&options->presets);
    arena_free(&options->arena);
}

const struct setting *options_setting(const struct options *options, const char *argument)
{
    VEC_FOREACH (setting, &options->settings) {
        if (setting->argument == argument)
            return setting;
    }
    return NULL;
}

bool options_blame(const struct options *options, const char *argument, struct error *error)
{
    const struct setting *setting = options_setting(options, argument);
    return setting && option_blame(setting, error);
}

bool options_given(const struct options *options, const char *name)
{
    const struct setting *last = find_setting(&options->settings, name);
    return last && !last->place;
}

bool options_screen_is_alone(const struct options *options)
{
    return !options->batch && !options->record_path && !options->folded_path &&
           !options->flamegraph_path && !options->prometheus_path && !options->expectations.count;
}

bool options_lists_idle(const struct options *options)
{
    /* A group's memory and threads include those of its sleepers. */
    bool groups = options->view.group_by >= GROUP_BY_NAME;
    return (groups || options->view.tree || table_lists_idle(&options->view)) &&
           !options_screen_is_alone(options);
}

bool options_wants_children(const struct options *options)
{
    if (options->children != CHILDREN_DEFAULT)
        return options->children == CHILDREN_YES;
    return !options->no_inherit;
}

bool options_stdout_is_taken(const struct options *options)
{
    return options->only_records || argument_is_stream(options->record_path) ||
           argument_is_stream(options->folded_path) || argument_is_stream(options->flamegraph_path);
}

probe_set options_probes(const struct options *options)
{
    probe_set probes = 0;
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        if (options->probes[id])
            probes |= PROBE_BIT(id);
    return probes;
}
