/* From the hooks' tallies to the waits and the system calls of an interval. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "collect/bpf/probe_states.h"
#include "collect/probes/call_names.h"
#include "collect/probes/syscalls_records.h"
#include "collect/probes/wait_causes.h"
#include "model/breakdown.h"
#include "tests/support/frames.h"

#define MS NS_PER_MS
#define IN_FUTEX (KEY_SLEEP | SYS_futex)
#define IN_POLL (KEY_SLEEP | SYS_ppoll)

struct task_under_test {
    struct probe_states *probes;
    struct frame *frame;
    struct row *row;
    enum throttle_clock throttle_clock;
    uint64_t slack_ms;
    struct cause_list causes;
};

static void send(struct task_under_test *task, struct report *report, uint32_t kind)
{
    report->kind = kind;
    probe_states_take(&task->probes, report);
}

/* Ends an interval of a second. `waits` is NULL for a task that has not moved. */
static void end_second(struct task_under_test *task, struct wait_in_progress progress,
                       struct waits *waits, uint64_t cpu_ms, uint64_t runq_ms)
{
    if (task->frame)
        frame_release(task->frame);
    task->frame = frame_create_with_fields(NULL, 0, fields_union(FIELDS_WAITS, FIELDS_SYSCALLS));
    task->row = &frame_add_task(task->frame, &(struct task_info){.id = 1, .pid = 1, .tid = 1})->row;
    send(task, &progress.report, REPORT_WAIT_IN_PROGRESS);
    if (waits)
        send(task, &waits->report, REPORT_WAITS);
    struct kernel_facts kernel = {.throttle_clock = task->throttle_clock, .knows_calls = true};
    struct probed_task probed = {NS_PER_S, cpu_ms * MS, runq_ms * MS,
                                 .slack_ns = task->slack_ms * MS, .kernel = &kernel};
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        bpf_probe_of(id)->add_fields(task->probes->of[id], &probed, task->frame, task->row);
    struct wait_causes *causes = waits_causes_of(task->probes->of[PROBE_WAITS]);
    wait_causes_list(causes, task->frame, task->row, &task->frame->arena, &task->causes);
    wait_causes_note_open(causes, &task->causes.open, task->causes.open.via != VIA_UNKNOWN);
    probe_states_roll(task->probes);
}

static void finish(struct task_under_test *task)
{
    frame_release(task->frame);
    probe_states_destroy(task->probes);
    vec_free(&task->causes.edges);
}

static void send_edges(struct task_under_test *task, size_t count, const struct edge *items)
{
    struct edges edges = {.report.size = (__u32)offsetof(struct edges, items[count])};
    memcpy(edges.items, items, count * sizeof *items);
    send(task, &edges.report, REPORT_EDGES);
}

#define SEND_EDGES(task, ...)                                                                      \
    send_edges(task, ARRAY_COUNT(((struct edge[]){__VA_ARGS__})), (struct edge[]){__VA_ARGS__})

static uint64_t ms_in(const struct task_under_test *task, enum field_id state)
{
    return row_get(task->frame, task->row, state).value / MS;
}

static const uint64_t *entry(const struct task_under_test *task, enum field_id id, union key key)
{
    const struct breakdown_entry *found =
        breakdown_find(row_breakdown(task->row, id), &field_table[id].key, key);
    assert_non_null(found);
    return found->values;
}

static void a_long_sleep_counts_in_each_interval_that_it_spans(void **state)
{
    (void)state;
    struct task_under_test task = {0};
    for (uint64_t second = 1; second <= 2; second++) {
        end_second(&task,
                   (struct wait_in_progress){.sleep_key = IN_FUTEX, .sleep_ns = second * NS_PER_S},
                   NULL, 0, 0);
        assert_int_equal(ms_in(&task, FIELD_WAIT_LOCK), 1000);
    }
    struct waits woken = {.sleeps = {{.key = IN_FUTEX, .ns = 2300 * MS}}};
    end_second(&task, (struct wait_in_progress){.sleep_key = IN_POLL, .sleep_ns = 550 * MS}, &woken,
               100, 50);
    assert_int_equal(ms_in(&task, FIELD_WAIT_LOCK), 300);
    assert_int_equal(ms_in(&task, FIELD_WAIT_INPUT), 550);
    assert_int_equal(ms_in(&task, FIELD_WAIT_RUNNING), 100);
    assert_int_equal(ms_in(&task, FIELD_WAIT_QUEUED), 50);
    assert_int_equal(entry(&task, FIELD_ASLEEP_IN, KEY_TEXT("futex"))[0], 300 * MS);
    finish(&task);
}

static void the_states_add_up_whatever_the_tallies_say(void **state)
{
    (void)state;
    static const struct {
        uint64_t futex_ms, poll_ms, lock_ms, input_ms, other_ms, slack_ms;
    } cases[] = {{697, 200, 700, 200, 0, 0}, {650, 200, 700, 200, 0, 60},
                 {720, 200, 700, 200, 0, 0}, {500, 200, 500, 200, 200, 0},
                 {5000, 4000, 0, 900, 0, 0}, {0, 0, 0, 0, 900, 0}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct task_under_test task = {.slack_ms = cases[i].slack_ms};
        struct waits waits = {.sleeps = {{.key = IN_FUTEX, .ns = cases[i].futex_ms * MS},
                                         {.key = IN_POLL, .ns = cases[i].poll_ms * MS}}};
        end_second(&task, (struct wait_in_progress){0}, &waits, 100, 0);
        assert_int_equal(ms_in(&task, FIELD_WAIT_LOCK), cases[i].lock_ms);
        assert_int_equal(ms_in(&task, FIELD_WAIT_INPUT), cases[i].input_ms);
        assert_int_equal(ms_in(&task, FIELD_WAIT_OTHER), cases[i].other_ms);
        finish(&task);
    }
}

static void throttling_is_a_part_of_the_wait_for_a_cpu_where_the_kernel_can_tell(void **state)
{
    (void)state;
    static const enum quality qualities[] = {[THROTTLE_CLOCK_NONE] = QUALITY_UNSUPPORTED,
                                             [THROTTLE_CLOCK_OF_QUEUE] = QUALITY_ESTIMATED,
                                             [THROTTLE_CLOCK_EXACT] = QUALITY_EXACT};
    for (enum throttle_clock clock = 0; clock < ARRAY_COUNT(qualities); clock++) {
        struct task_under_test task = {.throttle_clock = clock};
        end_second(&task, (struct wait_in_progress){.throttled_ns = 60 * MS},
                   &(struct waits){.throttled_ns = 640 * MS}, 200, 800);
        assert_int_equal(row_get(task.frame, task.row, FIELD_WAIT_THROTTLED).quality,
                         qualities[clock]);
        assert_int_equal(ms_in(&task, FIELD_WAIT_THROTTLED), clock ? 700 : 0);
        assert_int_equal(ms_in(&task, FIELD_WAIT_QUEUED), clock ? 100 : 800);
        finish(&task);
    }
}

static struct edge rival(uint32_t tid, uint64_t ms)
{
    return (struct edge){{tid, tid, .name.text = "hog"}, .via = VIA_CPU, .ns = ms * MS};
}

static void a_rival_is_blamed_once_for_a_wait_that_spans_intervals(void **state)
{
    (void)state;
    struct task_under_test task = {0};
    struct queued queued = {.progress.report.size = sizeof queued, .rival = rival(7, 1000)};
    send(&task, &queued.progress.report, REPORT_WAIT_IN_PROGRESS);
    end_second(&task, (struct wait_in_progress){0}, NULL, 0, 1000);
    assert_int_equal(task.causes.edges.items[0].edge.ns, 1000 * MS);
    SEND_EDGES(&task, rival(7, 1200), rival(8, 300));
    end_second(&task, (struct wait_in_progress){0}, NULL, 500, 500);
    assert_int_equal(task.causes.edges.items[0].edge.ns, 200 * MS);
    assert_int_equal(task.causes.edges.items[1].edge.ns, 300 * MS);
    finish(&task);
}

static void a_waker_gets_the_intervals_that_had_its_sleep_as_unknown(void **state)
{
    (void)state;
    struct task_under_test task = {0};
    /* The first second of this sleep came before any frame. */
    for (uint64_t second = 2; second <= 3; second++) {
        end_second(&task,
                   (struct wait_in_progress){
                       .sleep_key = IN_FUTEX, .sleep_ns = second * NS_PER_S, .untold_ns = NS_PER_S},
                   NULL, 0, 0);
        assert_int_equal(task.causes.edges.count, 0);
        assert_int_equal(task.causes.open.ns, NS_PER_S);
    }
    SEND_EDGES(&task, {.via = VIA_FUTEX, .flags = EDGE_RESUMED, .count = 1, .ns = 300 * MS});
    end_second(&task,
               (struct wait_in_progress){
                   .sleep_key = IN_POLL, .sleep_ns = 700 * MS, .untold_ns = 700 * MS},
               &(struct waits){.sleeps = {{.key = IN_FUTEX, .ns = 3300 * MS}}}, 0, 0);
    assert_int_equal(task.causes.edges.items[0].edge.ns, 300 * MS);
    assert_int_equal(task.causes.edges.items[0].earlier_ns, 2000 * MS);
    assert_int_equal(task.causes.open.ns, 700 * MS);
    assert_int_equal(task.causes.open.earlier_ns, 0);
    finish(&task);
}

static void edges_add_up_to_the_time_asleep(void **state)
{
    (void)state;
    static const struct {
        uint64_t reported_ms, listed_ms, unknown_ms;
    } cases[] = {{1800, 900, 0}, {895, 900, 0}, {600, 600, 300}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct task_under_test task = {0};
        uint64_t ns = cases[i].reported_ms * MS;
        SEND_EDGES(&task, {.via = VIA_PIPE, .blocked_ns = ns, .ns = ns});
        end_second(&task, (struct wait_in_progress){0},
                   &(struct waits){.sleeps = {{.key = IN_POLL, .ns = 900 * MS}}}, 100, 0);
        const struct listed_edge *edges = task.causes.edges.items;
        assert_in_range(edges[0].edge.ns, cases[i].listed_ms * MS - 1, cases[i].listed_ms * MS);
        assert_int_equal(edges[0].edge.blocked_ns, edges[0].edge.ns);
        assert_int_equal(task.causes.edges.count > 1 ? edges[1].edge.ns : 0,
                         cases[i].unknown_ms * MS);
        finish(&task);
    }
}

static struct edge remote(const char address[16], uint8_t flags)
{
    struct edge edge = {.number = 80, .via = VIA_NETWORK, .flags = WHAT_TCP | flags};
    memcpy(edge.what.address, address, sizeof edge.what.address);
    return edge;
}

#define IPV4(bytes) "\0\0\0\0\0\0\0\0\0\0\xff\xff" bytes

static void an_edge_names_its_address_or_path(void **state)
{
    (void)state;
    struct task_under_test task = {0};
    struct wait_path paths[] = {{.id = 1, PATH_OF_FILE, 9, "lock\0run"},
                                {.id = 2, PATH_CUT, 5, "deep"},
                                {.id = 3, PATH_OF_SOCKET, 4, "\0busy"}};
    for (size_t i = 0; i < ARRAY_COUNT(paths); i++) {
        send(&task, &paths[i].report, REPORT_WAIT_PATH);
        SEND_EDGES(&task, {.what.path_id = paths[i].id, .flags = WHAT_PATH});
    }
    SEND_EDGES(&task, remote(IPV4("\xc0\0\2\7"), 0), remote(IPV4("\xc0\0\2\7"), EDGE_OWN_PORT),
               remote("\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\1", 0),
               {.number = 80, .flags = WHAT_TCP}, remote(IPV4("\x7f\0\0\1"), 0));
    end_second(&task, (struct wait_in_progress){0}, NULL, 1000, 0);
    static const char *const texts[] = {"/run/lock",    ".../deep",    "@bus",
                                        "192.0.2.7:80", "192.0.2.7",   "[2001:db8::1]:80",
                                        "TCP port 80",  "127.0.0.1:80"};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        assert_string_equal(task.causes.edges.items[i].what, texts[i]);
    assert_int_equal(task.causes.edges.items[3].edge.via, VIA_NETWORK);
    assert_int_equal(task.causes.edges.items[7].edge.via, VIA_UNKNOWN);
    finish(&task);
}

static void reclaim_is_memory_whether_it_runs_or_sleeps(void **state)
{
    (void)state;
    struct task_under_test task = {0};
    struct waits waits = {.reclaim_ns = 250 * MS,
                          .sleeps = {{.key = IN_POLL | KEY_MEMORY | KEY_IOWAIT, .ns = 400 * MS}}};
    end_second(&task, (struct wait_in_progress){.reclaim_ns = 50 * MS}, &waits, 600, 0);
    assert_int_equal(ms_in(&task, FIELD_WAIT_MEMORY), 700);
    assert_int_equal(ms_in(&task, FIELD_WAIT_RUNNING), 300);
    waits.reclaim_ns += 150 * MS;
    end_second(&task, (struct wait_in_progress){0}, &waits, 1000, 0);
    assert_int_equal(ms_in(&task, FIELD_WAIT_MEMORY), 100);
    assert_int_equal(ms_in(&task, FIELD_WAIT_RUNNING), 900);
    finish(&task);
}

static void a_sleep_that_found_no_slot_is_other_and_marks_its_row(void **state)
{
    (void)state;
    struct task_under_test task = {0};
    struct waits waits = {.untallied_ns = 300 * MS, .sleeps = {{.key = IN_POLL, .ns = 700 * MS}}};
    end_second(&task, (struct wait_in_progress){0}, &waits, 0, 0);
    assert_int_equal(ms_in(&task, FIELD_WAIT_OTHER), 300);
    assert_int_equal(row_get(task.frame, task.row, FIELD_WAIT_INPUT).quality, QUALITY_ESTIMATED);
    waits.sleeps[0].ns += NS_PER_S;
    end_second(&task, (struct wait_in_progress){0}, &waits, 0, 0);
    assert_int_equal(row_get(task.frame, task.row, FIELD_WAIT_INPUT).quality, QUALITY_EXACT);
    finish(&task);
}

static void calls_are_differences_even_where_errors_wrap(void **state)
{
    (void)state;
    struct task_under_test task = {0};
    uint32_t key = KEY_CALL | SYS_close, failure = key | EBADF << OUTCOME_ERRNO_SHIFT;
    send(&task, &(struct call_in_progress){.key = key, .ns = 400 * MS}.report,
         REPORT_CALL_IN_PROGRESS);
    send(&task,
         &(struct calls){.tallies = {{key, 5000000000, 0}}, .outcomes = {{failure, UINT32_MAX}}}
              .report,
         REPORT_CALLS);
    end_second(&task, (struct wait_in_progress){0}, NULL, 0, 0);
    send(&task, &(struct call_in_progress){0}.report, REPORT_CALL_IN_PROGRESS);
    send(&task,
         &(struct calls){.tallies = {{key, 5000000007, 450 * MS}}, .outcomes = {{failure, 2}}}
              .report,
         REPORT_CALLS);
    end_second(&task, (struct wait_in_progress){0}, NULL, 0, 0);
    assert_memory_equal(entry(&task, FIELD_SYSCALLS, KEY_TEXT("close")),
                        ((uint64_t[]){7, 3, 50 * MS}), 3 * sizeof(uint64_t));
    finish(&task);
}

static void a_sleep_means_what_its_call_and_its_kind_say(void **state)
{
    (void)state;
    static const struct {
        uint32_t key;
        enum field_id state;
    } cases[] = {
        {SYS_read, FIELD_WAIT_INPUT},
        {SYS_write, FIELD_WAIT_OUTPUT},
        {SYS_sendmsg, FIELD_WAIT_OUTPUT},
        {SYS_write | KEY_IOWAIT, FIELD_WAIT_DISK},
        {SYS_read | KEY_IOWAIT, FIELD_WAIT_DISK},
        {SYS_read | KEY_UNINTERRUPTIBLE, FIELD_WAIT_OTHER},
        {SYS_readlinkat, FIELD_WAIT_OTHER},
        {SYS_fdatasync | KEY_UNINTERRUPTIBLE, FIELD_WAIT_DISK},
        {SYS_clone | KEY_UNINTERRUPTIBLE, FIELD_WAIT_CHILD},
        {SYS_waitid, FIELD_WAIT_CHILD},
        {SYS_flock, FIELD_WAIT_LOCK},
        {SYS_epoll_pwait, FIELD_WAIT_INPUT},
        {SYS_clock_nanosleep, FIELD_WAIT_TIMER},
        {KEY_NO_CALL | KEY_STOPPED, FIELD_WAIT_STOPPED},
        {KEY_NO_CALL | KEY_IOWAIT, FIELD_WAIT_DISK},
        {KEY_NO_CALL, FIELD_WAIT_OTHER},
        {2000, FIELD_WAIT_OTHER},
        {SYS_restart_syscall | KEY_RESUMES_POLL, FIELD_WAIT_INPUT},
        {SYS_restart_syscall | KEY_RESUMES_FUTEX, FIELD_WAIT_LOCK},
        {SYS_restart_syscall | KEY_RESUMES_NAP, FIELD_WAIT_TIMER},
        {SYS_openat, FIELD_WAIT_INPUT}, /* of a fifo */
        {455, FIELD_WAIT_LOCK},         /* futex_wait, from Linux 6.7 */
        {KEY_32_BIT | 3, FIELD_WAIT_INPUT},
        {KEY_32_BIT | 240, FIELD_WAIT_LOCK},
        {KEY_32_BIT | 407, FIELD_WAIT_TIMER},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_int_equal(sleep_state(KEY_SLEEP | cases[i].key), cases[i].state);
    char spare[CALL_NAME_SIZE];
    assert_string_equal(call_name(KEY_CALL | 2000, spare), "syscall_2000");
    assert_string_equal(call_name(KEY_SLEEP | KEY_NO_CALL, spare), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_sleep_counts_in_each_interval_that_it_spans),
        cmocka_unit_test(the_states_add_up_whatever_the_tallies_say),
        cmocka_unit_test(throttling_is_a_part_of_the_wait_for_a_cpu_where_the_kernel_can_tell),
        cmocka_unit_test(a_rival_is_blamed_once_for_a_wait_that_spans_intervals),
        cmocka_unit_test(a_waker_gets_the_intervals_that_had_its_sleep_as_unknown),
        cmocka_unit_test(edges_add_up_to_the_time_asleep),
        cmocka_unit_test(an_edge_names_its_address_or_path),
        cmocka_unit_test(reclaim_is_memory_whether_it_runs_or_sleeps),
        cmocka_unit_test(a_sleep_that_found_no_slot_is_other_and_marks_its_row),
        cmocka_unit_test(calls_are_differences_even_where_errors_wrap),
        cmocka_unit_test(a_sleep_means_what_its_call_and_its_kind_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
