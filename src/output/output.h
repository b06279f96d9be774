/*
 * Every output but the screen, behind one interface: open, begin, each interval, the summary,
 * close. What is written is a pure function of the run, the frames and the view, so a replay gives
 * the live run's bytes. Each call writes through before it returns. Ignore or block SIGPIPE.
 */
#pragma once

#include "base/spool.h"
#include "table/view.h"

struct findings;

enum output_format {
    OUTPUT_TEXT,
    OUTPUT_JSON,
    OUTPUT_CSV,
    OUTPUT_FOLDED,     /* the summary's stacks */
    OUTPUT_PROMETHEUS, /* replaces its file at each interval */
    OUTPUT_FLAMEGRAPH, /* the summary's stacks as an SVG */
};

struct output_config {
    enum output_format format;
    const char *path;                /* NULL or "-" for stdout; Prometheus needs a file */
    const char *separator;           /* of CSV; "\\t" stands for a tab */
    struct spool *spool;             /* writes go through it; may be NULL */
    const struct findings *findings; /* finished before the summary; may be NULL */
    bool summary_only;
    bool ascii;
    bool per_cpu;       /* text has a line for each CPU, whatever the target */
    bool plain_numbers; /* text has no thousands separators */
    struct view view;   /* its metrics are taken from the run; its text must outlive the output */
};

enum output_status {
    OUTPUT_OK,
    OUTPUT_CLOSED, /* the reader has gone: end quietly */
    OUTPUT_FAILED, /* see the error */
};

struct output;

/* The fields that it writes, sorts by or filters by. Waits and system calls only if it names one.
 */
field_set output_fields(const struct output_config *config, const struct run_info *run);

/* Checks the configuration and creates the file, close-on-exec. NULL on failure. */
struct output *output_open(const struct output_config *config, struct error *error);
/* Accepts NULL. */
void output_close(struct output *output);

/* `run` must outlive the output. */
enum output_status output_begin(struct output *output, const struct run_info *run,
                                struct error *error);
/* Call it for every frame, also with summary_only, once its profile is named. Keeps no frame. */
enum output_status output_interval(struct output *output, struct frame *frame, struct error *error);
/* The sum of all intervals, or NULL if there was none. */
enum output_status output_summary(struct output *output, struct frame *summary,
                                  struct error *error);
