#include "app/sinks.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "cli/argument.h"
#include "model/sum.h"
#include "store/recording.h"
#include "table/column.h"
#include "table/expectation.h"

enum {
    MAIN_OUTPUT,
    FOLDED_OUTPUT,
    PROMETHEUS_OUTPUT,
    OUTPUT_COUNT,
};

struct sinks {
    struct diagnostics *diagnostics;
    struct output *outputs[OUTPUT_COUNT];
    struct recording_writer *recorder;
    VEC(struct expectation *) expectations;
    struct sum *summary; /* NULL where nothing would use it */
    bool reader_left;
    bool failed;
};

static void note_break(struct sinks *sinks, bool reader_left, const struct error *error)
{
    if (!reader_left)
        diagnostics_say(sinks->diagnostics, "%s", error->message);
    sinks->reader_left |= reader_left;
    sinks->failed |= !reader_left;
}

static void check_output(struct sinks *sinks, struct output **output, enum output_status status,
                         const struct error *error)
{
    if (status == OUTPUT_OK)
        return;
    note_break(sinks, status == OUTPUT_CLOSED, error);
    output_close(*output);
    *output = NULL;
}

static void drop_recorder(struct sinks *sinks, const struct error *error)
{
    note_break(sinks, recording_pipe_closed(sinks->recorder), error);
    recording_finish(sinks->recorder, NULL);
    sinks->recorder = NULL;
}

static bool is_same_file(const char *path, const char *other)
{
    if (!path || !other || argument_is_stream(path) || argument_is_stream(other))
        return false;
    struct stat a, b;
    if (stat(path, &a) != 0 || stat(other, &b) != 0)
        return strcmp(path, other) == 0;
    return S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool check_files_differ(const struct options *options, struct error *error)
{
    const char *paths[] = {options->replay_path, options->record_path, options->output_path,
                           options->folded_path, options->prometheus_path};
    for (size_t i = 1; i < ARRAY_COUNT(paths); i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (is_same_file(paths[i], paths[earlier])) {
                error_usage(error, "%s is already %s by another option: choose another file",
                            paths[i], earlier == 0 ? "read" : "written");
                return options_blame(options, paths[i], error);
            }
        }
    }
    return true;
}

static bool parse_expectations(struct sinks *sinks, const struct options *options,
                               const struct run_info *run, struct error *error)
{
    VEC_FOREACH (condition, &options->expectations) {
        struct expectation *expectation =
            expectation_parse(*condition, run->metrics.items, run->metrics.count, error);
        if (!expectation)
            return options_blame(options, *condition, error);
        vec_push(&sinks->expectations, expectation);
    }
    return true;
}

/* A column that the config file sorts by need not be part of every run. */
static bool check_sort(const struct options *options, const struct run_info *run,
                       struct error *error)
{
    const char *sort = options->view.sort;
    return !sort || options_setting(options, sort)->place || columns_check_sort(run, sort, error) ||
           options_blame(options, sort, error);
}

static bool open_recorder(struct sinks *sinks, const struct options *options, struct error *error)
{
    if (!options->record_path)
        return true;
    if (argument_is_stream(options->record_path) && isatty(STDOUT_FILENO))
        return error_usage(error, "--record - writes binary data: send it to a file or a pipe");
    sinks->recorder = recording_create(options->record_path, options->force, error);
    return sinks->recorder != NULL;
}

static bool open_outputs(struct sinks *sinks, const struct options *options, struct error *error)
{
    const struct {
        bool wanted;
        enum output_format format;
        const char *path;
    } plans[OUTPUT_COUNT] = {
        [MAIN_OUTPUT] = {options->output_path ||
                             (options->batch && !options_stdout_is_taken(options)),
                         options->format, options->output_path},
        [FOLDED_OUTPUT] = {options->folded_path, OUTPUT_FOLDED, options->folded_path},
        [PROMETHEUS_OUTPUT] = {options->prometheus_path, OUTPUT_PROMETHEUS,
                               options->prometheus_path},
    };
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        struct output_config config = {
            .format = plans[i].format,
            .path = plans[i].path,
            .separator = options->separator,
            .summary_only = i == MAIN_OUTPUT && options->summary_only,
            .ascii = options->ascii,
            .view = options->view,
        };
        if (plans[i].wanted && !(sinks->outputs[i] = output_open(&config, error)))
            return false;
    }
    return true;
}

static void begin(struct sinks *sinks, const struct run_info *run)
{
    struct error error;
    if (sinks->recorder && !recording_begin(sinks->recorder, run, &error))
        drop_recorder(sinks, &error);
    for (struct output **output = sinks->outputs; output < sinks->outputs + OUTPUT_COUNT;
         output++) {
        if (*output)
            check_output(sinks, output, output_begin(*output, run, &error), &error);
    }
}

static void destroy(struct sinks *sinks)
{
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        output_close(sinks->outputs[i]);
    if (sinks->recorder)
        recording_finish(sinks->recorder, NULL);
    VEC_FOREACH (expectation, &sinks->expectations)
        expectation_destroy(*expectation);
    vec_free(&sinks->expectations);
    sum_destroy(sinks->summary);
    free(sinks);
}

struct sinks *sinks_open(const struct options *options, const struct run_info *run,
                         struct diagnostics *diagnostics, struct error *error)
{
    struct sinks *sinks = mem_zeroed(1, sizeof *sinks);
    sinks->diagnostics = diagnostics;
    if (!check_sort(options, run, error) || !parse_expectations(sinks, options, run, error) ||
        !check_files_differ(options, error) || !open_recorder(sinks, options, error) ||
        !open_outputs(sinks, options, error)) {
        destroy(sinks);
        return NULL;
    }
    /* One limit whatever is written, or a replay with other outputs would pool differently. */
    if (sinks->outputs[MAIN_OUTPUT] || sinks->outputs[FOLDED_OUTPUT])
        sinks->summary = sum_create(SUM_LARGE_PROFILE);
    else if (sinks->expectations.count)
        sinks->summary = sum_create(SUM_NO_PROFILE);
    begin(sinks, run);
    return sinks;
}

void sinks_add(struct sinks *sinks, struct frame *frame)
{
    struct error error;
    if (sinks->recorder && !recording_append(sinks->recorder, frame, &error))
        drop_recorder(sinks, &error);
    for (struct output **output = sinks->outputs; output < sinks->outputs + OUTPUT_COUNT;
         output++) {
        if (*output)
            check_output(sinks, output, output_interval(*output, frame, &error), &error);
    }
    if (sinks->summary)
        sum_add(sinks->summary, frame);
}

bool sinks_need_names(const struct sinks *sinks)
{
    return sinks->recorder || sinks->outputs[MAIN_OUTPUT] || sinks->outputs[FOLDED_OUTPUT];
}

bool sinks_broken(const struct sinks *sinks)
{
    return sinks->failed || sinks->reader_left;
}

static bool judge(struct sinks *sinks, const struct frame *summary)
{
    bool all_hold = true;
    struct strbuf report = {0};
    VEC_FOREACH (expectation, &sinks->expectations) {
        strbuf_clear(&report);
        all_hold &= expectation_judge(*expectation, summary, &report) == VERDICT_HOLDS;
        diagnostics_say(sinks->diagnostics, "%s", strbuf_text(&report));
    }
    strbuf_free(&report);
    return all_hold;
}

enum error_kind sinks_close(struct sinks *sinks)
{
    struct error error;
    if (sinks->recorder && !recording_finish(sinks->recorder, &error))
        note_break(sinks, false, &error);
    sinks->recorder = NULL;

    struct frame *summary = sinks->summary ? sum_take(sinks->summary) : NULL;
    for (struct output **output = sinks->outputs; output < sinks->outputs + OUTPUT_COUNT;
         output++) {
        if (*output)
            check_output(sinks, output, output_summary(*output, summary, &error), &error);
    }
    bool all_hold = judge(sinks, summary);
    frame_release(summary);

    enum error_kind outcome = sinks->failed ? ERROR_FAILURE
                              : all_hold    ? ERROR_NONE
                                            : ERROR_EXPECTATION;
    destroy(sinks);
    return outcome;
}
