/* What an output is asked to write, and how that went. */
#pragma once

#include "base/spool.h"
#include "table/view.h"

struct analysis;
struct findings;

enum output_format {
    OUTPUT_TEXT,
    OUTPUT_JSON,
    OUTPUT_CSV,
    OUTPUT_FOLDED,     /* the summary's stacks */
    OUTPUT_PROMETHEUS, /* replaces its file at each interval */
    OUTPUT_FLAMEGRAPH, /* the summary's stacks as an SVG */
    OUTPUT_FORMAT_COUNT,
};

struct output_config {
    enum output_format format;
    const char *path;                /* NULL or "-" for stdout; Prometheus needs a file */
    const char *separator;           /* of CSV; "\\t" stands for a tab */
    struct spool *spool;             /* writes go through it; may be NULL */
    const struct analysis *analysis; /* finished before the summary; may be NULL */
    size_t line_width;               /* of the terminal that text goes to, or 0 */
    bool force;                      /* replace even an executable or a recording */
    bool summary_only;
    bool only_findings; /* text is the answer of --why */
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
