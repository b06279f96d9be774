/* The real collector on a scripted kernel, with two processes there from the start. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "collect/collector.h"
#include "tests/support/kernel.h"

enum {
    APP = KERNEL_FIRST_PID + 1,
    OTHER,
    CHILD, /* free for the test's own tasks, as are those above */
};

struct watch {
    struct kernel kernel;
    struct target target;           /* the machine, until it is changed */
    struct sampling sampling;       /* used once config.sampling points to it */
    struct collector_config config; /* the source is auto, on a kernel without BPF */
    event_list events, sampled;
    struct collector *collector;
    struct error error;
    struct frame *frame; /* the latest */
};

struct watch *watch_create(const char *online_cpus);
/* Fails the test if the collector has left an event open or a ring mapped. */
void watch_destroy(struct watch *watch);

void watch_attach(struct watch *watch, pid_t pid);
/* Makes a target of that kind with APP and all that it starts. Only the machine has OTHER too. */
void watch_choose_app(struct watch *watch, enum target_kind kind);
void watch_sample(struct watch *watch, const char *event, uint64_t period);
/* Replaces `events`, which the collector is not told of. */
void watch_parse(struct watch *watch, const char *events);
/* Opens and starts the collector, or returns false with `error`. NULL keeps the parsed events. */
bool watch_try(struct watch *watch, const char *events);
void watch_start(struct watch *watch, const char *events);

/* Switches to the task, which faults so often and then runs so long. */
void watch_run(struct watch *watch, int cpu, pid_t tid, uint64_t faults, uint64_t ms);
/* Takes the next frame, once its last records have had their time. Its rows must add up. */
const struct frame *watch_take(struct watch *watch);
/* Cuts, and takes the frame. The next interval has then already lasted WATCH_PATIENCE_MS. */
const struct frame *watch_cut(struct watch *watch);
#define WATCH_PATIENCE_MS 20

/* The task's row in the latest frame, or NULL. */
const struct row *watch_find_row(const struct watch *watch, pid_t tid);
const struct row *watch_row(const struct watch *watch, pid_t tid);
bool watch_has_note(const struct watch *watch, const char *part);

#define assert_cell(actual, wanted_value, wanted_quality)                                          \
    do {                                                                                           \
        struct cell checked = (actual);                                                            \
        assert_string_equal(quality_word(checked.quality), quality_word(wanted_quality));          \
        assert_int_equal(checked.value, wanted_value);                                             \
    } while (0)
#define assert_exact(cell, wanted_value) assert_cell(cell, wanted_value, QUALITY_EXACT)

/* A test whose state is a watch of four CPUs. */
int watch_setup(void **state);
int watch_teardown(void **state);
#define WATCH_TEST(test) cmocka_unit_test_setup_teardown(test, watch_setup, watch_teardown)
