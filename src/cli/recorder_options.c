#include "cli/recorder_options.h"

#include <sys/stat.h>

#include "cli/argument.h"
#include "cli/option_table.h"

/* The last that was given, or NULL. */
static const struct setting *find(const struct options *options, const char *name)
{
    const struct setting *last = NULL;
    VEC_FOREACH (setting, &options->settings) {
        if (strcmp(setting->spec->name, name) == 0 && !setting->place)
            last = setting;
    }
    return last;
}

static bool names_folder(const char *path)
{
    struct stat status;
    if (!path || argument_is_stream(path))
        return false;
    return path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static bool settle_folder(struct options *options, struct error *error)
{
    options->records_folder = names_folder(options->record_path);
    bool cuts = options->record_path && options->replay_path &&
                (options->records_folder || !span_is_whole(&options->span));
    bool writes_more = options->batch || options->summary_only || options->output_path ||
                       options->why || options->repeat || options->versus;
    options->only_records = (options->records_folder || cuts) && !writes_more;
    if (!options->records_folder) {
        const struct setting *keep = find(options, "keep");
        if (!keep)
            return true;
        error_usage(error, "it limits a folder: give --record one that exists, or a name that "
                           "ends in /");
        return option_blame(keep, error);
    }
    /* A frequency in the config file is meant for a screen. */
    if (!find(options, "frequency") && !find(options, "period")) {
        options->frequency_hz = OPTIONS_FOLDER_FREQUENCY_HZ;
        options->period = NULL;
    }
    return true;
}

static void warn_if_ambiguous(struct options *options, const struct moment *moment,
                              uint64_t other_ns)
{
    if (!other_ns)
        return;
    struct strbuf text = {0};
    strbuf_printf(&text,
                  "that local time comes twice as daylight saving ends: using '%s'; for the "
                  "other, give '%s'",
                  moment_text(moment->ns).text, moment_text(other_ns).text);
    vec_push(&options->warnings, arena_strdup(&options->arena, text.bytes));
    strbuf_free(&text);
}

/* Of two times of day, the second may be on the next day, but that must not be still to come. */
static bool is_reversed(const struct span *span)
{
    const struct moment *from = &span->from, *to = &span->to;
    if (!from->kind || !to->kind || from->ns <= to->ns)
        return false;
    if (from->kind != MOMENT_TIME_OF_DAY || to->kind != MOMENT_TIME_OF_DAY)
        return from->kind != MOMENT_TIME_OF_DAY && to->kind != MOMENT_TIME_OF_DAY;
    return from->ns - to->ns < NS_PER_S * 3600 * 12;
}

static bool settle_span(struct options *options, struct span *span, const char *to_name,
                        struct error *error)
{
    span->now_ns = moment_now_ns();
    uint64_t other_end_ns = span->to.again_ns;
    if (other_end_ns && span->from.kind != MOMENT_TIME_OF_DAY && span->to.ns < span->from.ns) {
        other_end_ns = span->to.ns;
        span->to.ns = span->to.again_ns;
    }
    warn_if_ambiguous(options, &span->from, span->from.again_ns);
    warn_if_ambiguous(options, &span->to, other_end_ns);
    if (!is_reversed(span))
        return true;
    error_usage(error, "the span ends before it starts: swap the two times, or add their dates");
    return option_blame(find(options, to_name), error);
}

static bool refuse_span(const struct options *options, const char *from_name, const char *to_name,
                        const char *advice, struct error *error)
{
    const struct setting *from = find(options, from_name);
    error_usage(error, "it chooses a part of a recording: %s", advice);
    return option_blame(from ? from : find(options, to_name), error);
}

bool recorder_options_settle(struct options *options, struct error *error)
{
    if (options->mode != PROGRAM_MONITOR)
        return true;
    if (!options->replay_path && find(options, "ago"))
        options->replay_path = OPTIONS_SERVICE_FOLDER;
    if (!options->replay_path && !span_is_whole(&options->span))
        return refuse_span(options, "from", "to",
                           "add --replay, with " OPTIONS_SERVICE_FOLDER " for the service's",
                           error);
    if (!options->baseline_path && !span_is_whole(&options->baseline_span)) {
        if (!options->replay_path)
            return refuse_span(options, "baseline-from", "baseline-to",
                               "add --baseline or --replay", error);
        options->baseline_path = options->replay_path;
    }
    return settle_folder(options, error) && settle_span(options, &options->span, "to", error) &&
           settle_span(options, &options->baseline_span, "baseline-to", error);
}
