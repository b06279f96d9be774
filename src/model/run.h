/* What holds for a whole run: the JSON header, the screen's title, the start of a recording. */
#pragma once

#include "model/frame.h"

struct run_info {
    const char *version;
    const char *clock;  /* "monotonic" or "monotonic_raw" */
    const char *source; /* "cpu", "task" or "proc" */
    const char *target; /* for people: "all tasks", "pid 12 (nginx)", "make -j4" */
    const char *host;
    bool whole_machine; /* the total is that of the watched CPUs, not of chosen tasks */
    bool has_pmu;
    bool launched;                  /* a command was launched */
    field_set fields;               /* as at the start; CSV has columns for these */
    VEC(struct frame_event) events; /* as at the start */
    VEC(struct run_metric) metrics; /* derived columns, as at the start */
    struct arena arena;             /* holds the text */
};

/* The same metric, with its text copied to `arena`. */
struct run_metric run_metric_copy(const struct run_metric *metric, struct arena *arena);

/* The length of the target without the arguments of a launched command. */
size_t run_info_subject_length(const struct run_info *run);

void run_info_free(struct run_info *run);
