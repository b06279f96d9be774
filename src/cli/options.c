#include "cli/options.h"

#include <getopt.h>
#include <string.h>

#include "base/text.h"
#include "cli/argument.h"
#include "cli/config.h"
#include "cli/option_table.h"
#include "store/history.h"

/* getopt_long gives this plus its index for a long option, and its letter for a short one. */
#define FIRST_LONG_CODE 256

struct grammar {
    struct strbuf letters;
    VEC(struct option) names;
};

static void grammar_init(struct grammar *grammar)
{
    *grammar = (struct grammar){0};
    strbuf_puts(&grammar->letters, "+:"); /* stop at the command, and leave the errors to us */
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (spec->letter)
            strbuf_printf(&grammar->letters, "%c%s", spec->letter, spec->argument ? ":" : "");
        vec_push(&grammar->names, (struct option){
                                      .name = spec->name,
                                      .has_arg = spec->argument ? required_argument : no_argument,
                                      .val = FIRST_LONG_CODE + (int)(spec - option_table),
                                  });
    }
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
    if (optopt)
        return error_usage(error, "unknown option -%c; see ratetop --help", optopt);
    const char *name = arena_strndup(&options->arena, word + 2, strcspn(word + 2, "="));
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
    return (spec->traits & OPTION_COLUMNS) && find_setting(given, "replay");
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
    bool by_record = argument_is_stream(options->record_path);
    bool by_folded = argument_is_stream(options->folded_path);
    bool by_output = options->output_path ? argument_is_stream(options->output_path)
                                          : options->batch || options->summary_only;
    if (by_record + by_folded + by_output < 2)
        return true;
    return error_usage(error, "--%s - needs stdout to itself: send the rest to a file with %s",
                       by_record ? "record" : "folded", by_output ? "-o FILE" : "--folded FILE");
}

static bool check_whole(const struct options *options, struct error *error)
{
    if (options->mode == PROGRAM_HELP || options->mode == PROGRAM_VERSION)
        return true;
    if (options->command && (options->replay_path || options->mode != PROGRAM_MONITOR))
        return error_usage(error, "unexpected '%.80s': --%s launches no command",
                           options->command[0], options->replay_path ? "replay" : "doctor");
    if (options->force && !options->record_path)
        return error_usage(error, "--force only lets --record FILE replace a file");
    if (options->mode == PROGRAM_LIST && options->format == OUTPUT_CSV)
        return error_usage(error, "--list writes text, or JSON with -j");
    return check_stdout(options, error);
}

static void add_implications(struct options *options)
{
    const char *no_color = getenv("NO_COLOR");
    options->no_color |= no_color && *no_color;
    options->ascii |= text_locale_is_ascii();
    options->batch |=
        options->output_path || options->summary_only || argument_is_stream(options->record_path);
    options->profile_asked = options->folded_path != NULL;
    VEC_FOREACH (setting, &options->settings)
        options->profile_asked |= !setting->place && (setting->spec->traits & OPTION_SAMPLING);
}

bool options_parse(struct options *options, int argc, char *const *argv, struct error *error)
{
    *options = (struct options){
        .interval_ns = NS_PER_S,
        .clock = CLOCK_MONOTONIC,
        .history_bytes = HISTORY_DEFAULT_BYTES,
    };
    presets_init(&options->presets);

    struct grammar grammar;
    grammar_init(&grammar);
    setting_list given = {0};
    bool ok = read_words(options, &grammar, argc, argv, &given, error) &&
              check_conflicts(&given, error) && apply_config(options, &given, error);
    VEC_FOREACH (setting, &given)
        ok = ok && option_apply(options, setting, error);
    vec_free(&given);
    grammar_free(&grammar);

    if (!ok || !check_whole(options, error))
        return false;
    add_implications(options);
    return true;
}

void options_free(struct options *options)
{
    vec_free(&options->processes);
    vec_free(&options->tids);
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

bool options_stdout_is_taken(const struct options *options)
{
    return argument_is_stream(options->record_path) || argument_is_stream(options->folded_path);
}
