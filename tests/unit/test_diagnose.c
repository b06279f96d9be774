/* The rules of src/diagnose: on recordings of real workloads, and at their limits on built frames.
 */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "diagnose/diagnose.h"
#include "diagnose/notable.h"
#include "diagnose/wording.h"
#include "model/sum.h"
#include "store/recording.h"
#include "table/reading.h"
#include "table/table.h"
#include "tests/support/frames.h"

#define MS NS_PER_MS
#define MIB (1 << 20)
#define ALL_CAUSES (CAUSE_BIT(CAUSE_COUNT) - 1)

/* An empty `expected` stands for no finding. */
static void assert_says(const struct subject *subject, const char *expected)
{
    struct finding finding;
    struct strbuf words = {0};
    if (diagnose(subject, ALL_CAUSES, &finding))
        finding_describe(&finding, &words);
    assert_string_equal(strbuf_text(&words), expected);
    strbuf_free(&words);
}

/* A recording of one process, as a table for each interval and one for their sum. */
struct replay {
    VEC(struct frame *) frames;
    VEC(struct table) tables;
    struct frame *summary;
    struct table summary_table;
};

static void replay_open(struct replay *replay, const char *name)
{
    char path[100];
    snprintf(path, sizeof path, "tests/fixtures/diagnose/%s.rec", name);
    struct error error = {0};
    struct recording_reader *reader = recording_open(path, &error);
    if (!reader)
        fail_msg("%s", error.message);
    *replay = (struct replay){0};
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    struct frame *frame;
    for (enum recording_status status;
         (status = recording_next(reader, &frame, &error)) != RECORDING_END;) {
        assert_int_not_equal(status, RECORDING_DAMAGE);
        if (status != RECORDING_FRAME)
            continue;
        vec_push(&replay->frames, frame);
        table_build(vec_push(&replay->tables, (struct table){0}), frame, &(struct view){0});
        sum_add(sum, frame);
    }
    recording_close(reader);
    replay->summary = sum_take(sum);
    sum_destroy(sum);
    table_build(&replay->summary_table, replay->summary, &(struct view){0});
    assert_int_equal(replay->summary_table.rows.count, 1);
}

static void replay_close(struct replay *replay)
{
    table_free(&replay->summary_table);
    frame_release(replay->summary);
    VEC_FOREACH (table, &replay->tables)
        table_free(table);
    VEC_FOREACH (frame, &replay->frames)
        frame_release(*frame);
    vec_free(&replay->tables);
    vec_free(&replay->frames);
}

static struct past_interval read_replay(const void *source, uint64_t row_key, size_t age)
{
    const struct replay *replay = source;
    const struct table *table = &replay->tables.items[replay->tables.count - 1 - age];
    struct past_interval interval = {(double)table->frame->elapsed_ns, NAN};
    VEC_FOREACH (row, &table->rows)
        if (row->key == row_key)
            interval.rss_change_bytes_per_s =
                value_shown(table->frame, &row->row, FIELD_RSS_CHANGE_BYTES).number;
    return interval;
}

/* Each was made with `ratetop --record FILE --no-profile --no-commands`, most with --waits. */
static void recorded_workloads_get_their_findings(void **state)
{
    (void)state;
    static const struct {
        const char *recording, *expected;
    } cases[] = {
        /* A spin with a CPU to itself. */
        {"healthy", ""},
        /* Two spins, pinned to CPU 0. */
        {"contention", " waited 50% of the time for a CPU, mostly CPU 0, which hog was using"},
        /* A spin in a cgroup with 20 ms of each 100. */
        {"quota", " waited 78% of the time for its cgroup's quota of 0.2 CPUs"},
        {"quota-without-waits", " waited 80% of the time for a CPU; its cgroup used up its quota "
                                "of 0.2 CPUs in 100% of periods"},
        /* waiter syncs 300 */
        {"disk", " waited 51% of the time for the disk, mostly in fdatasync"},
        /* sleep 1 */
        {"sleep", " slept 99% of the time by request, mostly in clock_nanosleep"},
        /* 256 KiB more every 50 ms. */
        {"leak", ": resident memory is growing steadily, by 5.08 MiB a second"},
        /* 8 MiB more, once. */
        {"step", ""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct replay replay;
        replay_open(&replay, cases[i].recording);
        assert_says(&(struct subject){replay.summary,
                                      replay.summary_table.rows.items,
                                      {replay.tables.count, read_replay, &replay}},
                    cases[i].expected);
        replay_close(&replay);
    }
}

static void each_interval_of_a_steady_fault_has_the_same_finding(void **state)
{
    (void)state;
    struct replay replay;
    replay_open(&replay, "quota");
    assert_int_equal(replay.tables.count, 2);
    VEC_FOREACH (table, &replay.tables) {
        struct subject subject = {.frame = table->frame, .row = table->rows.items};
        struct finding finding;
        assert_true(diagnose(&subject, CAUSES_HELD_UP, &finding));
        assert_int_equal(finding.cause, CAUSE_CPU_QUOTA);
        assert_true(fabs(finding.quota_cpus - 0.2) < 1e-9);
        assert_true(fabs(finding.lost_pct - 80) < 5);
        assert_false(diagnose(&subject, ALL_CAUSES & ~CAUSE_BIT(CAUSE_CPU_QUOTA), &finding));
    }
    replay_close(&replay);
}

struct wait {
    enum field_id id;
    uint64_t value;
    union key key; /* of an entry in the breakdown `id` */
};

/* Of one thread in one second. */
static void assert_waits_say(uint64_t cpu_ms, const struct wait *waits, const char *expected)
{
    struct frame *frame = frames_begin(1, "page-faults");
    frame->fields = FIELDS_ALL;
    struct task_row *task = frames_task(frame, 10, "app", cpu_ms * MS, NULL);
    for (const struct wait *wait = waits; wait->value; wait++) {
        bool is_entry = field_table[wait->id].kind == FIELD_BREAKDOWN;
        frames_set(frame, task, wait->id, is_entry ? 0 : wait->value);
        if (is_entry)
            row_add_entry(frame, &task->row, wait->id, wait->key, &wait->value);
    }
    struct table table;
    table_build(&table, frame, &(struct view){0});
    assert_says(&(struct subject){.frame = frame, .row = table.rows.items}, expected);
    table_free(&table);
    frame_release(frame);
}

#define WAITS(...) ((const struct wait[]){__VA_ARGS__, {0}})
#define FOR(field, ms)                                                                             \
    {                                                                                              \
        .id = FIELD_##field, .value = (ms)*MS                                                      \
    }
#define BEHIND(cpu, name, ms)                                                                      \
    {                                                                                              \
        FIELD_QUEUED_BEHIND, (ms)*MS, CPU_AND_TASK(cpu, name)                                      \
    }
#define IN(call, ms)                                                                               \
    {                                                                                              \
        FIELD_ASLEEP_IN, (ms)*MS, KEY_TEXT(call)                                                   \
    }

static void a_wait_needs_a_quarter_of_the_busy_time_and_a_tenth_of_all(void **state)
{
    (void)state;
    assert_waits_say(740, WAITS(FOR(RUNQ_NS, 260)), " waited 26% of the time for a CPU");
    assert_waits_say(760, WAITS(FOR(RUNQ_NS, 240)), "");
    assert_waits_say(1, WAITS(FOR(RUNQ_NS, 110)), " waited 11% of the time for a CPU");
    assert_waits_say(1, WAITS(FOR(RUNQ_NS, 90)), "");
}

static void the_longest_wait_with_work_to_do_comes_before_any_sleep(void **state)
{
    (void)state;
    assert_waits_say(100, WAITS(FOR(WAIT_DISK, 300), FOR(WAIT_QUEUED, 400)),
                     " waited 40% of the time for a CPU");
    assert_waits_say(100, WAITS(FOR(WAIT_THROTTLED, 400), FOR(WAIT_QUEUED, 300)),
                     " waited 40% of the time for its cgroup's quota");
    assert_waits_say(100, WAITS(FOR(WAIT_DISK, 200), FOR(WAIT_LOCK, 700)),
                     " waited 20% of the time for the disk");
    assert_waits_say(50, WAITS(FOR(WAIT_LOCK, 900), IN("futex", 900)),
                     " waited 90% of the time on a lock or condition, mostly in futex");
    assert_waits_say(50, WAITS(FOR(WAIT_STOPPED, 900), IN("kill", 900)),
                     " was stopped 90% of the time");
    assert_waits_say(200, WAITS(FOR(WAIT_LOCK, 300), FOR(WAIT_INPUT, 100), FOR(WAIT_TIMER, 400)),
                     "");
}

static void a_culprit_needs_more_than_half_of_the_wait(void **state)
{
    (void)state;
    assert_waits_say(400, WAITS(FOR(WAIT_QUEUED, 600), BEHIND(3, "ffmpeg", 600)),
                     " waited 60% of the time for a CPU, mostly CPU 3, which ffmpeg was using");
    assert_waits_say(400,
                     WAITS(FOR(WAIT_QUEUED, 600), BEHIND(1, "cc1", 250), BEHIND(2, "cc1", 200)),
                     " waited 60% of the time for a CPU, mostly behind cc1");
    assert_waits_say(
        400, WAITS(FOR(WAIT_QUEUED, 600), BEHIND(1, "cc1", 250), BEHIND(1, "ld", 200)),
        " waited 60% of the time for a CPU, mostly CPU 1, which cc1 and others were using");
    assert_waits_say(400,
                     WAITS(FOR(WAIT_QUEUED, 600), BEHIND(1, "cc1", 250), BEHIND(11, "ld", 200)),
                     " waited 60% of the time for a CPU");
}

static void a_call_is_not_named_if_its_time_may_be_another_states(void **state)
{
    (void)state;
    assert_waits_say(
        100, WAITS(FOR(WAIT_DISK, 300), FOR(WAIT_INPUT, 600), IN("read", 600), IN("fsync", 300)),
        " waited 30% of the time for the disk");
}

static void a_total_names_the_quota_of_its_tasks(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "page-faults");
    frame->fields = FIELDS_DEFAULT;
    for (int32_t pid = 10; pid < 14; pid++) {
        struct task_row *task = frames_task(frame, pid, "db", 25 * MS, NULL);
        frames_set(frame, task, FIELD_RUNQ_NS, 475 * MS);
        frames_set(frame, task, FIELD_QUOTA_PERIODS, 10);
        frames_set(frame, task, FIELD_THROTTLED_PERIODS, 10);
        frames_set(frame, task, FIELD_QUOTA_MILLICPUS, 100);
    }
    frame_seal(frame);
    struct table_row total = table_row_of_sum(ROW_TOTAL, &frame->total, frame->event_count);
    assert_says(&(struct subject){.frame = frame, .row = &total},
                " waited 95% of its threads' busy time for a CPU; its cgroup used up its quota of "
                "0.1 CPUs in 100% of periods");
    frame_release(frame);
}

static struct past_interval read_changes(const void *source, uint64_t row_key, size_t age)
{
    (void)row_key;
    return (struct past_interval){NS_PER_S, ((const double *)source)[age] * MIB};
}

/* The changes are in MiB for each second, newest first. */
static bool grows(const double *changes, size_t count)
{
    struct subject subject = {.row = &(struct table_row){.pid = 10},
                              .past = {count, read_changes, changes}};
    return diagnose(&subject, CAUSE_BIT(CAUSE_MEMORY_GROWTH), &(struct finding){0});
}

static void growth_must_be_long_even_and_kept(void **state)
{
    (void)state;
    assert_true(grows((const double[]){1, 1, 1, 1, 1, 1}, 6));
    assert_true(grows((const double[]){2, NAN, 0, 2, 2, 0}, 6));
    assert_false(grows((const double[]){1, 1, 1, 1, 1}, 5));
    assert_false(grows((const double[]){1, 1, 0, 0, 1, 1}, 6));
    assert_false(grows((const double[]){4, -3, 4, -3, 4, -3}, 6));
}

static void a_wait_is_notable_from_a_tenth_and_throttling_always(void **state)
{
    (void)state;
    assert_true(notable_wait(FIELD_RUNQ_NS, 10));
    assert_false(notable_wait(FIELD_RUNQ_NS, 9.9));
    assert_true(notable_wait(FIELD_THROTTLED_PERIODS, 1));
    assert_false(notable_wait(FIELD_WAIT_TIMER, 100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recorded_workloads_get_their_findings),
        cmocka_unit_test(each_interval_of_a_steady_fault_has_the_same_finding),
        cmocka_unit_test(a_wait_needs_a_quarter_of_the_busy_time_and_a_tenth_of_all),
        cmocka_unit_test(the_longest_wait_with_work_to_do_comes_before_any_sleep),
        cmocka_unit_test(a_culprit_needs_more_than_half_of_the_wait),
        cmocka_unit_test(a_call_is_not_named_if_its_time_may_be_another_states),
        cmocka_unit_test(a_total_names_the_quota_of_its_tasks),
        cmocka_unit_test(growth_must_be_long_even_and_kept),
        cmocka_unit_test(a_wait_is_notable_from_a_tenth_and_throttling_always),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
