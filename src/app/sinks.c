#include "app/sinks.h"

#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "app/files.h"
#include "app/recap.h"
#include "base/mem.h"
#include "cli/argument.h"
#include "compare/analysis.h"
#include "diagnose/examiner.h"
#include "model/sum.h"
#include "output/text_comparison.h"
#include "store/folder_writer.h"
#include "store/recording.h"
#include "table/column.h"
#include "table/expectation.h"

#define BACKLOG_LIMIT_BYTES ((size_t)16 << 20)
#define RESCUE_PATIENCE_NS NS_PER_S

/* In the order of opening. Those that can still be refused come before any file is emptied. */
enum {
    PROMETHEUS_OUTPUT,
    MAIN_OUTPUT,
    FOLDED_OUTPUT,
    FLAMEGRAPH_OUTPUT,
    OUTPUT_COUNT,
};

struct sinks {
    const struct options *options;
    const struct run_info *run;
    struct diagnostics *diagnostics;
    struct output *outputs[OUTPUT_COUNT];
    struct recording_writer *recorder;
    struct folder_writer *folder; /* in place of the recorder */
    struct spool *spools[OUTPUT_COUNT];
    struct spool *recorder_spool;
    pthread_mutex_t recorder_lock; /* against sinks_rescue on another thread */
    VEC(struct expectation *) expectations;
    struct sum *summary;       /* NULL where nothing would use it */
    struct examiner *examiner; /* likewise */
    struct analysis analysis;
    bool locks_stdout;
    bool closing;
    bool reader_left;
    bool failed;
};

static void note_break(struct sinks *sinks, bool reader_left, const struct error *error)
{
    if (!reader_left)
        diagnostics_say(sinks->diagnostics, "%s%s", error->message,
                        sinks->options->command && !sinks->closing ? "; the command runs to its end"
                                                                   : "");
    sinks->reader_left |= reader_left;
    sinks->failed |= !reader_left;
}

static void check_output(struct sinks *sinks, struct output **output, enum output_status status,
                         const struct error *error)
{
    if (status == OUTPUT_OK)
        return;
    note_break(sinks, status == OUTPUT_CLOSED, error);
    spool_stop(sinks->spools[output - sinks->outputs]);
    output_close(*output);
    *output = NULL;
}

static void drop_recorder(struct sinks *sinks, const struct error *error)
{
    note_break(sinks, recording_pipe_closed(sinks->recorder), error);
    spool_stop(sinks->recorder_spool);
    recording_finish(sinks->recorder, NULL);
    sinks->recorder = NULL;
}

static void drop_folder(struct sinks *sinks, const struct error *error)
{
    note_break(sinks, false, error);
    folder_writer_finish(sinks->folder, NULL);
    sinks->folder = NULL;
}

static void add_to_folder(struct sinks *sinks, const struct frame *frame, uint32_t causes)
{
    struct error error;
    if (!folder_writer_append(sinks->folder, frame, causes, &error))
        drop_folder(sinks, &error);
    while (sinks->folder && folder_writer_take_news(sinks->folder, &error))
        diagnostics_say(sinks->diagnostics, "%s", error.message);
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
        if (expectation_needs_baseline(expectation) && !sinks->analysis.baseline) {
            error_usage(error, "change() needs --baseline FILE or --versus 'COMMAND'");
            return options_blame(options, *condition, error);
        }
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
    if (options->records_folder) {
        sinks->folder = folder_writer_open(options->record_path, options->keep, error);
        return sinks->folder != NULL;
    }
    if (argument_is_stream(options->record_path) && isatty(STDOUT_FILENO))
        return error_usage(error, "--record - writes binary data: send it to a file or a pipe");
    sinks->recorder = recording_create(options->record_path, options->force, error);
    if (sinks->recorder)
        recording_use_spool(sinks->recorder, sinks->recorder_spool);
    return sinks->recorder != NULL;
}

/* False if the options do not ask for that output. */
static bool plan_output(const struct options *options, size_t which, struct output_config *config)
{
    const struct {
        const char *path;
        enum output_format format;
    } asked[] = {
        [PROMETHEUS_OUTPUT] = {options->prometheus_path, OUTPUT_PROMETHEUS},
        [MAIN_OUTPUT] = {options->output_path, options->format},
        [FOLDED_OUTPUT] = {options->folded_path, OUTPUT_FOLDED},
        [FLAMEGRAPH_OUTPUT] = {options->flamegraph_path, OUTPUT_FLAMEGRAPH},
    };
    _Static_assert(ARRAY_COUNT(asked) == OUTPUT_COUNT, "an output has no path");
    bool is_main = which == MAIN_OUTPUT;
    *config = (struct output_config){
        .format = asked[which].format,
        .path = asked[which].path,
        .separator = options->separator,
        .force = options->force,
        .summary_only = is_main && options->summary_only,
        .only_findings = options->why,
        .ascii = options->ascii,
        .view = options->view,
        .per_cpu = options->per_cpu,
        .plain_numbers = options->plain_numbers,
    };
    struct winsize size;
    if (is_main && !asked[which].path && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        config->line_width = size.ws_col;
    return asked[which].path || (is_main && options->batch && !options_stdout_is_taken(options));
}

field_set sinks_fields(const struct options *options, const struct run_info *run)
{
    field_set fields = options->record_path ? FIELDS_DEFAULT : FIELDS_NONE;
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        struct output_config config;
        if (plan_output(options, i, &config))
            fields = fields_union(fields, output_fields(&config, run));
    }
    return fields;
}

/* One that is refused must not leave another emptied. The recorder empties its file last. */
static bool check_outputs(const struct options *options, struct error *error)
{
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        struct output_config config;
        if (plan_output(options, i, &config) && config.path && !argument_is_stream(config.path) &&
            !destination_check(config.path, output_rules(&config), error))
            return false;
    }
    return true;
}

static bool open_outputs(struct sinks *sinks, const struct options *options, struct error *error)
{
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        struct output_config config;
        if (!plan_output(options, i, &config))
            continue;
        config.spool = sinks->spools[i] = spool_create();
        config.analysis = &sinks->analysis;
        sinks->outputs[i] = output_open(&config, error);
        if (!sinks->outputs[i])
            return false;
    }
    return true;
}

static bool writes_profile(const struct sinks *sinks)
{
    return sinks->outputs[MAIN_OUTPUT] || sinks->outputs[FOLDED_OUTPUT] ||
           sinks->outputs[FLAMEGRAPH_OUTPUT];
}

static void begin(struct sinks *sinks, const struct run_info *run)
{
    struct error error;
    if (sinks->recorder && !recording_begin(sinks->recorder, run, &error))
        drop_recorder(sinks, &error);
    if (sinks->folder &&
        !folder_writer_begin(sinks->folder, run, !sinks->options->replay_path, &error))
        drop_folder(sinks, &error);
    for (struct output **output = sinks->outputs; output < sinks->outputs + OUTPUT_COUNT;
         output++) {
        if (*output)
            check_output(sinks, output, output_begin(*output, run, &error), &error);
    }
}

static void destroy(struct sinks *sinks)
{
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        spool_destroy(sinks->spools[i]);
        output_close(sinks->outputs[i]);
    }
    if (sinks->recorder)
        recording_finish(sinks->recorder, NULL);
    folder_writer_finish(sinks->folder, NULL);
    VEC_FOREACH (expectation, &sinks->expectations)
        expectation_destroy(*expectation);
    vec_free(&sinks->expectations);
    if (sinks->locks_stdout)
        flock(STDOUT_FILENO, LOCK_UN); /* the shell may keep it open */
    analysis_free(&sinks->analysis);
    sum_destroy(sinks->summary);
    examiner_destroy(sinks->examiner);
    spool_destroy(sinks->recorder_spool);
    free(sinks);
}

/* A screen takes its numbers with it, so that of a launch or an attach leaves a summary behind. */
static bool leaves_summary(const struct options *options)
{
    return !options->batch && (options->command || options->processes.count || options->tids.count);
}

struct sinks *sinks_open(const struct options *options, const struct run_info *run,
                         struct baseline *baseline, struct diagnostics *diagnostics,
                         struct error *error)
{
    struct sinks *sinks = mem_zeroed(1, sizeof *sinks);
    *sinks = (struct sinks){
        .options = options,
        .run = run,
        .diagnostics = diagnostics,
        .recorder_spool = spool_create(),
        .analysis = {.run = run, .baseline = baseline, .repeats = options->repeat > 0},
        .recorder_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
    };
    if (!check_sort(options, run, error) || !parse_expectations(sinks, options, run, error) ||
        !files_check(options, error) || !check_outputs(options, error) ||
        !open_recorder(sinks, options, error) || !open_outputs(sinks, options, error)) {
        destroy(sinks);
        return NULL;
    }
    /* A file behind stdout is in use too. */
    if (options_stdout_is_taken(options) || (options->batch && !options->output_path))
        sinks->locks_stdout = flock(STDOUT_FILENO, LOCK_SH | LOCK_NB) == 0;
    /* One limit whatever is written, or a replay with other outputs would pool differently. */
    if (writes_profile(sinks) || baseline)
        sinks->summary = sum_create(SUM_LARGE_PROFILE);
    else if (sinks->expectations.count || leaves_summary(options) || options->repeat)
        sinks->summary = sum_create(SUM_NO_PROFILE);
    if (sinks->summary && (options_lists_idle(options) || options->why))
        sum_keep_idle(sinks->summary);
    if (sinks->outputs[MAIN_OUTPUT] || sinks->outputs[PROMETHEUS_OUTPUT] || sinks->folder ||
        sinks->expectations.count)
        sinks->examiner = examiner_create(run->whole_machine);
    begin(sinks, run);
    return sinks;
}

void sinks_stop_waiting(struct sinks *sinks)
{
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        spool_start(sinks->spools[i]);
    spool_start(sinks->recorder_spool);
}

bool sinks_congested(struct sinks *sinks)
{
    return spool_backlog(sinks->spools[MAIN_OUTPUT]) + spool_backlog(sinks->recorder_spool) >
           BACKLOG_LIMIT_BYTES;
}

void sinks_rescue(struct sinks *sinks)
{
    spool_flush(sinks->spools[MAIN_OUTPUT], RESCUE_PATIENCE_NS);
    struct timespec soon = {.tv_sec = time(NULL) + 2};
    if (pthread_mutex_timedlock(&sinks->recorder_lock, &soon) != 0 ||
        !spool_flush(sinks->recorder_spool, RESCUE_PATIENCE_NS))
        return; /* its frames replay all the same, as those of a recording cut short */
    spool_stop(sinks->recorder_spool);
    recording_finish(sinks->recorder, NULL);
}

static void set_findings(struct sinks *sinks, const struct findings *findings)
{
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        if (sinks->outputs[i])
            output_set_findings(sinks->outputs[i], findings);
}

void sinks_add(struct sinks *sinks, struct frame *frame)
{
    if (!frame->seq) {
        baseline_add(sinks->analysis.baseline, frame);
        return;
    }
    struct error error;
    pthread_mutex_lock(&sinks->recorder_lock);
    if (sinks->recorder && !recording_append(sinks->recorder, frame, &error))
        drop_recorder(sinks, &error);
    pthread_mutex_unlock(&sinks->recorder_lock);
    if (sinks->examiner)
        set_findings(sinks, examiner_add(sinks->examiner, frame));
    if (sinks->folder)
        add_to_folder(sinks, frame, frame->faults.causes);
    for (struct output **output = sinks->outputs; output < sinks->outputs + OUTPUT_COUNT;
         output++) {
        if (*output)
            check_output(sinks, output, output_interval(*output, frame, &error), &error);
    }
    if (sinks->summary) {
        sum_add(sinks->summary, frame);
        analysis_add(&sinks->analysis, frame);
    }
}

uint32_t sinks_suspected(const struct sinks *sinks)
{
    return sinks->examiner ? examiner_suspected(sinks->examiner) : 0;
}

struct frame *sinks_snapshot(const struct sinks *sinks)
{
    return sinks->summary ? sum_snapshot(sinks->summary) : NULL;
}

bool sinks_need_names(const struct sinks *sinks)
{
    return sinks->analysis.baseline || sinks->recorder || sinks->folder || writes_profile(sinks);
}

bool sinks_failed(const struct sinks *sinks)
{
    return sinks->failed;
}

bool sinks_reader_left(const struct sinks *sinks)
{
    return sinks->reader_left;
}

static bool judge(struct sinks *sinks, const struct frame *summary)
{
    bool all_hold = true;
    struct strbuf report = {0};
    struct statistic_source statistics = analysis_statistics(&sinks->analysis);
    VEC_FOREACH (expectation, &sinks->expectations) {
        strbuf_clear(&report);
        all_hold &=
            expectation_judge_with(*expectation, summary, &statistics, &report) == VERDICT_HOLDS;
        diagnostics_say(sinks->diagnostics, "%s", strbuf_text(&report));
    }
    strbuf_free(&report);
    return all_hold;
}

/* The terminal may have gone, which is no failure. */
static void leave_summary(const struct sinks *sinks, const struct frame *summary)
{
    struct strbuf text = {0};
    recap_write(&text, sinks->run, summary, sinks->options->ascii);
    strbuf_write(&text, STDOUT_FILENO);
    strbuf_free(&text);
}

/* Only text and JSON have room for them. */
static void say_analysis(const struct sinks *sinks)
{
    const struct options *options = sinks->options;
    if (sinks->reader_left || (sinks->outputs[MAIN_OUTPUT] && options->format != OUTPUT_CSV))
        return;
    struct strbuf text = {0};
    text_runs_write(&text, sinks->analysis.runs, options->ascii, options->plain_numbers);
    text_comparison_write(&text, sinks->analysis.comparison, options->ascii,
                          options->plain_numbers);
    strbuf_write(&text, STDERR_FILENO);
    strbuf_free(&text);
}

enum error_kind sinks_close(struct sinks *sinks)
{
    struct error error;
    sinks->closing = true;
    spool_stop(sinks->recorder_spool); /* the next write reports a failure */
    if (sinks->recorder && !recording_finish(sinks->recorder, &error))
        note_break(sinks, false, &error);
    sinks->recorder = NULL;
    if (!folder_writer_finish(sinks->folder, &error))
        note_break(sinks, false, &error);
    sinks->folder = NULL;

    struct frame *summary = sinks->summary ? sum_take(sinks->summary) : NULL;
    struct findings *findings =
        summary && sinks->examiner ? examiner_summarize(sinks->examiner, summary) : NULL;
    set_findings(sinks, findings);
    analysis_finish(&sinks->analysis, summary, &sinks->options->view);
    /* The main output comes last, since its reader may keep us waiting. */
    for (size_t i = 1; i <= OUTPUT_COUNT; i++) {
        struct output **output = &sinks->outputs[(MAIN_OUTPUT + i) % OUTPUT_COUNT];
        int failure = spool_stop(sinks->spools[output - sinks->outputs]);
        if (failure && *output && output == &sinks->outputs[PROMETHEUS_OUTPUT]) {
            /* The others report theirs when they write the summary. */
            error_fail(&error, "cannot write to '%s': %s", sinks->options->prometheus_path,
                       strerror(failure));
            check_output(sinks, output, OUTPUT_FAILED, &error);
        }
        if (*output)
            check_output(sinks, output, output_summary(*output, summary, &error), &error);
    }
    if (sinks->outputs[FLAMEGRAPH_OUTPUT] && !argument_is_stream(sinks->options->flamegraph_path))
        diagnostics_say(sinks->diagnostics, "wrote a flame graph to %s; open it in a browser",
                        sinks->options->flamegraph_path);
    if (summary && leaves_summary(sinks->options))
        leave_summary(sinks, summary);
    say_analysis(sinks);
    bool all_hold = judge(sinks, summary);
    findings_release(findings);
    frame_release(summary);

    enum error_kind outcome = sinks->failed ? ERROR_FAILURE
                              : all_hold    ? ERROR_NONE
                                            : ERROR_EXPECTATION;
    destroy(sinks);
    return outcome;
}
