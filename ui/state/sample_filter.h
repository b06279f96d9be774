/* The samples that every profile pane looks at: those of the selected row, over a stated time. */
#pragma once

#include "profile/query.h"
#include "ui/state/task_view.h"

typedef VEC(uint64_t) task_id_list;

/* All zeroes is the recent window, with nothing hidden. */
struct sample_filter {
    bool since_start;
    bool hide_kernel, hide_user;
    bool by_wait; /* as in `struct profile_filter`, like the next */
    enum field_id wait;

    struct subset subset;
    bool has_tasks; /* false for a row such as idle */
    struct profile_query query;
    struct cell cpu_ns; /* that the subset used while it was sampled */
    uint64_t stamp;     /* what was built from the query is stale once this has changed */
    task_id_list task_ids;

    bool compares; /* there is a baseline, and the next two are of the same tasks in it */
    struct profile_query baseline_query;
    task_id_list baseline_task_ids;
};

/* Does nothing unless an input has changed. */
void sample_filter_sync(struct sample_filter *samples, const struct playhead *playhead,
                        const struct task_view *tasks);
void sample_filter_free(struct sample_filter *samples);
