/* What findings take from system calls: the one behind a wait state, and retries for a lock. */
#include "diagnose/rule.h"
#include "tests/support/examined_run.h"
#include "tests/support/frames.h"

#define SLEEP_LIMIT 4

struct sleep {
    const char *call;
    enum field_id state;
    uint64_t ms;
};

static void assert_call(const struct sleep sleeps[static SLEEP_LIMIT], enum field_id state,
                        const char *expected)
{
    struct frame *frame = frames_begin(1, "");
    frame->fields = fields_union(frame->fields, FIELDS_WAITS);
    struct task_row *task = frames_task(frame, 10, "server", 0, NULL);
    frames_set(frame, task, FIELD_ASLEEP_IN, 0);
    for (const struct sleep *sleep = sleeps; sleep < sleeps + SLEEP_LIMIT && sleep->call; sleep++) {
        frames_set(frame, task, sleep->state,
                   row_get(frame, &task->row, sleep->state).value + sleep->ms * NS_PER_MS);
        row_add_entry(frame, &task->row, FIELD_ASLEEP_IN, KEY_TEXT(sleep->call),
                      COUNTS(sleep->ms * NS_PER_MS));
    }
    frame_seal(frame);
    const char *call = rule_call_in_state(&frame->tasks.items->row, frame, state);
    assert_string_equal(call ? call : "-", expected);
    frame_release(frame);
}

static void a_nap_under_a_lock_is_not_in_the_call_that_awaited_the_lock(void **state)
{
    (void)state;
    const struct sleep sleeps[SLEEP_LIMIT] = {{"futex", FIELD_WAIT_LOCK, 730},
                                              {"clock_nanosleep", FIELD_WAIT_TIMER, 270}};
    assert_call(sleeps, FIELD_WAIT_TIMER, "clock_nanosleep");
    assert_call(sleeps, FIELD_WAIT_LOCK, "futex");
}

static void a_wait_for_a_disk_is_not_in_the_call_that_awaited_a_request(void **state)
{
    (void)state;
    assert_call((struct sleep[SLEEP_LIMIT]){{"epoll_wait", FIELD_WAIT_INPUT, 700},
                                            {"fsync", FIELD_WAIT_DISK, 300}},
                FIELD_WAIT_DISK, "fsync");
    assert_call((struct sleep[SLEEP_LIMIT]){{"epoll_wait", FIELD_WAIT_INPUT, 700},
                                            {"read", FIELD_WAIT_DISK, 300}},
                FIELD_WAIT_DISK, "read");
    assert_call((struct sleep[SLEEP_LIMIT]){{"futex", FIELD_WAIT_LOCK, 500},
                                            {"rename", FIELD_WAIT_DISK, 500}},
                FIELD_WAIT_DISK, "rename");
}

static void no_call_is_named_where_either_could_be_it_or_for_a_page_fault(void **state)
{
    (void)state;
    assert_call((struct sleep[SLEEP_LIMIT]){{"recvfrom", FIELD_WAIT_INPUT, 500},
                                            {"read", FIELD_WAIT_DISK, 500}},
                FIELD_WAIT_DISK, "-");
    assert_call((struct sleep[SLEEP_LIMIT]){{"epoll_wait", FIELD_WAIT_INPUT, 700},
                                            {"", FIELD_WAIT_DISK, 300}},
                FIELD_WAIT_DISK, "-");
    for (uint64_t input_ms = 200; input_ms <= 800; input_ms += 600)
        assert_call((struct sleep[SLEEP_LIMIT]){{"epoll_wait", FIELD_WAIT_INPUT, input_ms},
                                                {"pread64", FIELD_WAIT_DISK, 80},
                                                {"read", FIELD_WAIT_DISK, 60},
                                                {"openat", FIELD_WAIT_DISK, 60}},
                    FIELD_WAIT_DISK, "-");
}

/* For five seconds, it naps so often in each, and is refused a lock so often. */
static void assert_retrying(uint64_t naps, uint64_t refusals, uint64_t opens, const char *expected)
{
    struct run run = run_begin(true);
    while (run.seq < 5) {
        struct frame *frame = frames_begin(++run.seq, "");
        frame->fields = fields_union(frame->fields, fields_union(FIELDS_WAITS, FIELDS_SYSCALLS));
        struct task_row *task = frames_task(frame, 10, "billing", 0, NULL);
        FIELD_FOREACH (id, FIELDS(FIELD_ASLEEP_IN, FIELD_SYSCALLS, FIELD_ERRORS))
            frames_set(frame, task, id, 0);
        frames_set(frame, task, FIELD_WAIT_TIMER, NS_PER_S);
        row_add_entry(frame, &task->row, FIELD_ASLEEP_IN, KEY_TEXT("nanosleep"), COUNTS(NS_PER_S));
        row_add_entry(frame, &task->row, FIELD_SYSCALLS, KEY_TEXT("nanosleep"),
                      COUNTS(naps, 0, NS_PER_S));
        row_add_entry(frame, &task->row, FIELD_ERRORS,
                      KEY_OF({.text = "fcntl"}, {.text = "EAGAIN"}), COUNTS(refusals));
        row_add_entry(frame, &task->row, FIELD_SYSCALLS, KEY_TEXT("openat"), COUNTS(opens, 0, 0));
        frame_seal(frame);
        run_take(&run, frame);
    }
    assert_finds(run.now, expected);
    run_end(&run);
}

static void a_task_that_only_naps_and_asks_for_a_lock_again_is_blocked(void **state)
{
    (void)state;
    assert_retrying(10, 10, 0, "blocked billing -");
    assert_retrying(1, 1, 0, "");    /* a standby */
    assert_retrying(100, 10, 0, ""); /* it naps for other reasons */
    assert_retrying(10, 10, 10, ""); /* it opens a database for each query */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_nap_under_a_lock_is_not_in_the_call_that_awaited_the_lock),
        cmocka_unit_test(a_wait_for_a_disk_is_not_in_the_call_that_awaited_a_request),
        cmocka_unit_test(no_call_is_named_where_either_could_be_it_or_for_a_page_fault),
        cmocka_unit_test(a_task_that_only_naps_and_asks_for_a_lock_again_is_blocked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
