/*
 * The past behind sparklines and plots: a few numbers for each recent frame, so that a refresh
 * reads only the new one. After a change of view it refills newest first, a slice at a time.
 */
#pragma once

#include "model/rate.h"
#include "ui/state/task_view.h"

#define TREND_LIMIT 256
#define TREND_SPARK_LIMIT 30

struct trend_point {
    bool filled;
    uint64_t position;
    uint64_t seq;
    double elapsed_ns;
    struct figure *sums; /* the zoomed subset's value in each of the task view's columns */
    /* The rest is kept only as far back as a sparkline reaches. */
    bool detailed;
    bool crowded; /* too many rows to keep every column: it has only `charted` */
    size_t charted;
    VEC(float) values; /* first those of a row that did nothing */
    struct map rows;   /* where a row's values start, by its key */
    double *loads;     /* of each CPU, from 0 to 1 */
    size_t cpu_count;
};

/* All zeroes is an empty one. */
struct trend {
    struct trend_point points[TREND_LIMIT];
    uint64_t newest;
    uint64_t stamp;
    size_t charted;
    bool unfinished; /* trend_sync has more to do */
};

/*
 * `depth` is how many frames trend_of_sum is to reach back, at most TREND_LIMIT. When `hurried`, it
 * leaves the reading of past frames to the next call.
 */
void trend_sync(struct trend *trend, struct session *session, const struct playhead *playhead,
                const struct task_view *tasks, int depth, bool hurried);
void trend_free(struct trend *trend);

/* Each writes `count` values, oldest first, with NAN for what is not known. */
void trend_of_row(const struct trend *trend, uint64_t key, size_t column, double *values,
                  int count);
void trend_of_cpu(const struct trend *trend, size_t cpu_index, double *values, int count);
void trend_of_sum(const struct trend *trend, size_t column, double *values, int count);
void trend_of_elapsed_ns(const struct trend *trend, double *values, int count);
/* The worst quality among the values that trend_of_sum gives. */
enum quality trend_quality(const struct trend *trend, size_t column, int count);
