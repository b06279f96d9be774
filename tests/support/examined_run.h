/* Gives frames to an examiner as a run would, and checks what it finds. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/strbuf.h"
#include "diagnose/examiner.h"
#include "model/sum.h"

/* A run: its frames go to an examiner, and to a sum for the summary. */
struct run {
    struct examiner *examiner;
    struct sum *sum;
    struct findings *now, *summary;
    uint64_t seq;
};

static inline struct run run_begin(bool whole_machine)
{
    return (struct run){examiner_create(whole_machine), sum_create(SUM_SMALL_PROFILE), .seq = 0};
}

static inline void run_take(struct run *run, struct frame *frame)
{
    run->now = examiner_add(run->examiner, frame);
    sum_add(run->sum, frame);
    frame_release(frame);
}

static inline struct findings *run_summarize(struct run *run)
{
    struct frame *summary = sum_snapshot(run->sum);
    findings_release(run->summary);
    run->summary = examiner_summarize(run->examiner, summary);
    frame_release(summary);
    return run->summary;
}

static inline void run_end(struct run *run)
{
    findings_release(run->summary);
    examiner_destroy(run->examiner);
    sum_destroy(run->sum);
}

/* "cause victim culprit" for each, or "" for none. */
static inline void assert_finds(const struct findings *findings, const char *expected)
{
    struct strbuf words = {0};
    VEC_FOREACH (finding, &findings->list)
        strbuf_printf(&words, "%s%s %s %s", words.length ? "; " : "", cause_word(finding->cause),
                      finding->victim.name ? finding->victim.name : "-",
                      finding->culprit.name ? finding->culprit.name : "-");
    assert_string_equal(strbuf_text(&words), expected);
    strbuf_free(&words);
}
