#include "compare/baseline.h"

#include "base/mem.h"

struct baseline *baseline_create(const struct run_info *run, const char *target, bool paired)
{
    struct baseline *baseline = mem_zeroed(1, sizeof *baseline);
    struct run_info *copy = &baseline->run;
    copy->target = arena_strdup(&copy->arena, target);
    copy->host = arena_strdup(&copy->arena, run->host);
    copy->source = arena_strdup(&copy->arena, run->source);
    copy->whole_machine = run->whole_machine;
    copy->launched = run->launched;
    baseline->paired = paired;
    baseline->sum = sum_create(SUM_LARGE_PROFILE);
    return baseline;
}

void baseline_destroy(struct baseline *baseline)
{
    if (!baseline)
        return;
    run_info_free(&baseline->run);
    sum_destroy(baseline->sum);
    series_free(&baseline->series);
    frame_release(baseline->summary);
    free(baseline);
}

void baseline_add(struct baseline *baseline, const struct frame *frame)
{
    sum_add(baseline->sum, frame);
    series_add(&baseline->series, frame);
}

void baseline_finish(struct baseline *baseline)
{
    if (baseline->summary)
        return;
    baseline->summary = sum_take(baseline->sum);
    series_finish(&baseline->series);
}
