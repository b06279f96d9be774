#include "compare/series.h"

static void add_totals(struct sum **sum, const struct frame *frame)
{
    struct frame totals = *frame;
    totals.tasks.count = totals.notes.count = 0;
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++)
        totals.keyed[kind].count = 0;
    totals.profile = NULL;
    if (!*sum)
        *sum = sum_create(SUM_NO_PROFILE);
    sum_add(*sum, &totals);
}

struct frame *series_join(struct frame *const *frames, size_t count)
{
    struct sum *sum = NULL;
    for (size_t i = 0; i < count; i++)
        add_totals(&sum, frames[i]);
    struct frame *joined = sum ? sum_take(sum) : NULL;
    sum_destroy(sum);
    return joined;
}

static void lengthen_stretches(struct series *series)
{
    struct frame **stretches = series->stretches.items;
    series->stretches.count /= 2;
    for (size_t i = 0; i < series->stretches.count; i++) {
        struct frame *joined = series_join(stretches + 2 * i, 2);
        frame_release(stretches[2 * i]);
        frame_release(stretches[2 * i + 1]);
        stretches[i] = joined;
    }
    series->stretch_ns = u64_sum(series->stretch_ns, series->stretch_ns);
}

static void add_to_stretch(struct series *series, const struct frame *frame)
{
    add_totals(&series->open_stretch, frame);
    series->open_ns = u64_sum(series->open_ns, frame->elapsed_ns);
    series->stretch_ns = u64_max(series->stretch_ns, frame->interval_ns);
    /* An interval can be a little short, after one that was long. */
    if (u64_sum(series->open_ns, frame->interval_ns / 4) < series->stretch_ns)
        return;
    vec_push(&series->stretches, sum_take(series->open_stretch));
    series->open_ns = 0;
    if (series->stretches.count == SERIES_STRETCH_LIMIT)
        lengthen_stretches(series);
}

static void close_run(struct series *series)
{
    struct frame *run = series->open_run ? sum_take(series->open_run) : NULL;
    if (!run)
        return;
    vec_push(&series->runs, run);
    vec_push(&series->run_doubts, series->open_doubts);
    series->open_doubts = (struct doubts){0};
}

void series_add(struct series *series, const struct frame *frame)
{
    if (frame->run_number != series->run_number)
        close_run(series);
    series->run_number = frame->run_number;
    add_totals(&series->open_run, frame);
    doubts_add(&series->open_doubts, frame);
    doubts_add(&series->doubts, frame);
    add_to_stretch(series, frame);
}

void series_finish(struct series *series)
{
    close_run(series);
    series->whole = series_join(series->runs.items, series->runs.count);
}

static void release_all(frame_list *frames)
{
    VEC_FOREACH (frame, frames)
        frame_release(*frame);
    vec_free(frames);
}

void series_free(struct series *series)
{
    release_all(&series->runs);
    release_all(&series->stretches);
    frame_release(series->whole);
    VEC_FOREACH (doubts, &series->run_doubts)
        doubts_free(doubts);
    vec_free(&series->run_doubts);
    doubts_free(&series->doubts);
    doubts_free(&series->open_doubts);
    sum_destroy(series->open_run);
    sum_destroy(series->open_stretch);
}
