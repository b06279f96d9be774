/* Any text, as a formula, a metric and a condition: refused with a reason, or a finite value. */
#include <math.h>
#include <stdlib.h>

#include "base/mem.h"
#include "table/expectation.h"
#include "table/metric.h"
#include "tests/support/frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void try_formula(const char *text, const struct run_info *run, const struct frame *frame)
{
    struct error error = {0};
    struct formula *formula = formula_parse(text, run->metrics.items, run->metrics.count, &error);
    if (!formula) {
        require(error.kind == ERROR_USAGE && error.message[0]);
        return;
    }
    struct value value = formula_evaluate(formula, frame, &frame->total);
    require(isfinite(value.number) && (value_is_known(value) || value.why));
    formula_destroy(formula);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = mem_strndup((const char *)bytes, size);
    struct frame *frame = frames_begin(1, "page-faults,cycles,instructions,msr/tsc/");
    frame->fields = FIELDS_ALL;
    struct task_row *task = frames_task(frame, 1, "task", NS_PER_MS, COUNTS(0, UINT64_MAX, 3, 7));
    FIELD_FOREACH (id, frame_row_fields(frame))
        frames_set(frame, task, id, id % 2 ? UINT64_MAX : 0);
    frame_set_missed_ns(frame, FIELD_WAIT_LOCK, frame->elapsed_ns - 1);
    frame_seal(frame);
    struct run_info run = {0};
    struct strbuf scratch = {0};
    require(metric_add_text(&run, "half=cycles/2", &scratch, NULL));

    try_formula(text, &run, frame);
    if (metric_add_text(&run, text, &scratch, NULL))
        try_formula("x * half", &run, frame);
    struct expectation *expectation =
        expectation_parse(text, run.metrics.items, run.metrics.count, NULL);
    if (expectation) {
        expectation_list_events(expectation, &scratch);
        expectation_judge(expectation, frame, &scratch);
    }
    expectation_destroy(expectation);
    strbuf_free(&scratch);
    run_info_free(&run);
    frame_release(frame);
    free(text);
    return 0;
}
