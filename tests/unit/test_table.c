/* Columns and tables: the right numbers in the right rows, and nothing lost to a view. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "table/table.h"
#include "tests/support/frames.h"

static const struct column *column_named(const struct table *table, const char *name)
{
    int index = columns_find(&table->columns, name, NULL);
    assert_true(index >= 0);
    return &table->columns.list.items[index];
}

static void assert_total(const struct table *table, const char *name, double divisor, int decimals,
                         const char *expected)
{
    const struct column *column = column_named(table, name);
    struct value value = column->get(column, table->frame, &table->total.row);
    assert_string_equal(units_grouped(value.number / divisor, decimals).text, expected);
}

/* One column of the task rows, joined by "|". */
static void assert_cells(const struct frame *frame, struct view view, const char *name,
                         const char *expected)
{
    struct table table;
    table_build(&table, frame, &view);
    size_t column = (size_t)(column_named(&table, name) - table.columns.list.items);
    struct strbuf cells = {0};
    VEC_FOREACH (row, &table.rows) {
        strbuf_puts(&cells, row == table.rows.items ? "" : "|");
        columns_format(&table.columns, column, row, true, &cells);
    }
    assert_string_equal(strbuf_text(&cells), expected);
    strbuf_free(&cells);
    table_free(&table);
}

static void test_published_figures(void **state)
{
    (void)state;
    struct frame *frame =
        frames_begin(1, "cycles,instructions,context-switches,branches,branch-misses");
    frames_task(frame, 10, "ls", 2461180, COUNTS(2320634, 1284442, 1, 171425, 17970));
    struct run_metric missed = {"miss%", "100 * branch-misses / branches"};
    struct table table;
    table_build(&table, frame,
                &(struct view){.per_cpu_second = true, .metrics = &missed, .metric_count = 1});
    assert_total(&table, "GHz", 1, 3, "0.943");
    assert_total(&table, "IPC", 1, 2, "0.55");
    assert_total(&table, "context-switches", 1, 0, "406");
    assert_total(&table, "branches", 1e6, 3, "69.652");
    assert_total(&table, "miss%", 1, 2, "10.48");
    assert_string_equal(column_named(&table, "csw")->title, "CSW/cpu-s");
    table_free(&table);
    frame_release(frame);

    frame = frames_begin(1, "cycles");
    frames_task(frame, 10, "loop", 995680000, COUNTS(3705040713));
    table_build(&table, frame, &(struct view){0});
    assert_total(&table, "GHz", 1, 3, "3.721");
    assert_int_equal(columns_find(&table.columns, "IPC", NULL), -1);
    table_free(&table);
    frame_release(frame);
}

static void test_the_idle_task_does_not_inflate_rates_per_cpu_second(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "cycles");
    frames_task(frame, 10, "loop", 910 * NS_PER_MS, COUNTS(1820000000));
    frame->idle.counts[0].value = 1090000000;
    frame->total.counts[0].value += 1090000000;
    static const uint64_t busy_ms[] = {900, 10}; /* at 2 GHz, and idle at 1 GHz */
    for (int32_t cpu = 0; cpu < 2; cpu++) {
        struct row *row = &frame_add_cpu(frame, cpu)->row;
        row->cpu_ns.value = busy_ms[cpu] * NS_PER_MS;
        row->counts[0].value = NS_PER_S + row->cpu_ns.value;
    }
    struct table table;
    table_build(&table, frame, &(struct view){.per_cpu_second = true});
    assert_total(&table, "GHz", 1, 3, "2.000");
    assert_total(&table, "cycles", 1e9, 3, "2.000");
    const struct column *ghz = column_named(&table, "GHz");
    assert_string_equal(value_compact(ghz->get(ghz, frame, &table.rows.items[0].row)).text, "2");
    assert_string_equal(value_compact(ghz->get(ghz, frame, &frame->cpus.items[0].row)).text, "~2");
    assert_string_equal(value_compact(ghz->get(ghz, frame, &frame->cpus.items[1].row)).text, "-");
    table_free(&table);
    frame_release(frame);
}

static void test_units_levels_and_titles(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "power/energy-pkg/,cqm/occupancy/,a/x/,b/x/,cycles:u");
    frame->events[0].unit = "Joules";
    frame->events[0].scale = 0x1p-32;
    frame->events[0].measured_ns = frame->elapsed_ns = 2 * NS_PER_S;
    frame->events[1].level = true;
    frames_task(frame, 10, "x", 1, COUNTS(UINT64_C(30) << 32, 77, 0, 0, 0));
    struct table table;
    table_build(&table, frame, &(struct view){0});
    assert_string_equal(column_named(&table, "power/energy-pkg/")->title, "ENERGY-PKG W");
    assert_total(&table, "power/energy-pkg/", 1, 0, "15");
    assert_total(&table, "occupancy", 1, 0, "77");
    assert_string_equal(column_named(&table, "b/x/")->title, "b/x//s");
    assert_string_equal(column_named(&table, "cycles:u")->title, "CYCLES:u/s");
    table_free(&table);
    assert_cells(frame, (struct view){.totals = true}, "ENERGY-PKG J", "30");
    frame_release(frame);
}

static struct frame *busy_machine(void)
{
    struct frame *frame = frames_begin(1, "page-faults");
    frames_task(frame, 20, "server", 100 * NS_PER_MS, COUNTS(5))->info.thread_count = 2;
    frames_task(frame, 30, "make", 250 * NS_PER_MS, COUNTS(9200));
    struct task_info *worker = &frames_task(frame, 21, "worker", 200 * NS_PER_MS, COUNTS(7))->info;
    worker->pid = 20;
    worker->process_id = 20;
    strcpy(worker->process_name, "server");
    struct task_info *folded = &frames_task(frame, 99, "cc1", 830 * NS_PER_MS, COUNTS(0))->info;
    folded->pid = folded->tid = 0;
    folded->folded = 397;
    strcpy(folded->parent_name, "make");
    frames_task(frame, 31, "make", 10 * NS_PER_MS, COUNTS(0))->row.counts[0].quality =
        QUALITY_DENIED;
    frames_task(frame, 40, "asleep", 0, NULL);
    return frame;
}

static void test_grouping(void **state)
{
    (void)state;
    struct frame *frame = busy_machine();
    assert_cells(frame, (struct view){0}, "name", "cc1 <- make|server (2 threads)|make|make");
    assert_cells(frame, (struct view){0}, "pid", "x397|20|30|31");
    assert_cells(frame, (struct view){0}, "cpu", "83.0|30.0|25.0|1.0");
    assert_cells(frame, (struct view){0}, "faults", "0|12|9.20k|-");
    assert_cells(frame, (struct view){.totals = true}, "cpu", "830ms|300ms|250ms|10ms");
    assert_cells(frame, (struct view){.group_by = GROUP_BY_THREAD}, "tid", "x397|30|21|20|31");
    assert_cells(frame, (struct view){.group_by = GROUP_BY_NAME}, "pid", "x397|x1|x2");
    assert_cells(frame, (struct view){.group_by = GROUP_BY_NAME}, "faults", "0|12|~9.20k");
    frame_release(frame);
}

static void test_order_filter_and_zoom(void **state)
{
    (void)state;
    struct frame *frame = busy_machine();
    assert_cells(frame, (struct view){.sort = "page-faults/s"}, "pid", "30|20|x397|31");
    assert_cells(frame, (struct view){.sort = "faults", .reverse = true}, "pid", "x397|20|30|31");
    assert_cells(frame, (struct view){.sort = "name", .show_idle = true}, "pid",
                 "40|x397|30|31|20");
    assert_cells(frame, (struct view){.sort = "gone", .top = 2}, "pid", "x397|20");
    assert_cells(frame, (struct view){.filter = "MAK"}, "pid", "30|31");
    assert_cells(frame, (struct view){.filter = "31"}, "pid", "31");
    struct view_zoom server = {true, GROUP_BY_PROCESS,
                               table_row_key(&frame->tasks.items[0].info, GROUP_BY_PROCESS)};
    assert_cells(frame, (struct view){.group_by = GROUP_BY_THREAD, .zoom = server}, "tid", "21|20");
    assert_cells(frame, (struct view){.group_by = GROUP_BY_USER, .zoom = server}, "cpu", "30.0");
    frame_release(frame);
}

static void test_a_user_without_a_name_is_its_number(void **state)
{
    (void)state;
    struct frame *frame = busy_machine();
    VEC_FOREACH (task, &frame->tasks) {
        int32_t pid = task->info.pid;
        task->info.user = pid == 20 ? task->info.user : NULL;
        task->info.uid = pid == 30 ? 70001 : pid == 31 ? 999 : TASK_UID_UNKNOWN;
    }
    assert_cells(frame, (struct view){.sort = "user"}, "user", "70001|999|root|");
    assert_cells(frame, (struct view){.group_by = GROUP_BY_NAME, .filter = "make"}, "user", "");
    frame_release(frame);
}

static void test_hidden_rows_without_a_value_are_no_zero(void **state)
{
    (void)state;
    struct frame *frame = busy_machine();
    struct table table;
    table_build(&table, frame, &(struct view){.top = 3});
    assert_int_equal(table.others.member_count, 1);
    assert_int_equal(table.others.row.counts[0].quality, QUALITY_DENIED);
    table_free(&table);
    frame_release(frame);
}

static uint64_t amount(const struct table_row *row, size_t event, size_t event_count)
{
    return event < event_count ? row->row.counts[event].value : row->row.cpu_ns.value;
}

static const struct table_row *first_row_with_key(const struct table *table, uint64_t key)
{
    VEC_FOREACH (row, &table->rows)
        if (row->key == key)
            return row;
    return NULL;
}

static void assert_adds_up(const struct table *table, const struct view *view)
{
    const struct frame *frame = table->frame;
    size_t count = frame->event_count;
    for (size_t event = 0; event <= count; event++) {
        if (event < count && frame->events[event].level)
            continue;
        uint64_t sum = amount(&table->others, event, count) + amount(&table->idle, event, count) +
                       amount(&table->unattributed, event, count);
        VEC_FOREACH (row, &table->rows)
            sum += amount(row, event, count);
        assert_int_equal(sum, amount(&table->total, event, count));
    }
    VEC_FOREACH (row, &table->rows) {
        assert_ptr_equal(first_row_with_key(table, row->key), row);
        for (size_t i = 0; i < row->task_count; i++)
            assert_int_equal(table_row_key(&frame->tasks.items[row->tasks[i]].info, view->group_by),
                             row->key);
    }
}

static void test_rows_add_up_under_any_view(void **state)
{
    (void)state;
    uint64_t random = 7;
    for (uint64_t seq = 1; seq <= 500; seq++) {
        struct frame *frame = frames_random(&random, seq);
        struct view view = {
            .group_by = (enum group_by)(seq % GROUP_BY_COUNT),
            .top = frames_random_below(&random, 4),
            .filter = seq % 7 == 0 ? "a" : NULL,
            .sort = seq % 2 ? "user" : "page-faults",
        };
        if (seq % 3 == 0 && frame->tasks.count)
            view.zoom = (struct view_zoom){
                true, GROUP_BY_NAME, table_row_key(&frame->tasks.items[0].info, GROUP_BY_NAME)};
        struct table table;
        table_build(&table, frame, &view);
        assert_adds_up(&table, &view);
        table_free(&table);
        frame_release(frame);
    }
}

#define ID "3f2a9c1b7d4e0123456789abcdef0123456789abcdef0123456789abcdef0123"

static void test_cgroups_in_short_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/", "/"},
        {"/system.slice/nginx.service", "nginx"},
        {"/system.slice/my\\x2dapp@1.service", "my-app@1"},
        {"/user.slice/user-0.slice/session-3.scope", "session-3.scope"},
        {"/system.slice/docker-" ID ".scope", "docker:3f2a9c1b7d4e"},
        {"/docker/" ID, "docker:3f2a9c1b7d4e"},
        {"/machine.slice/libpod-" ID ".scope/container", "libpod:3f2a9c1b7d4e"},
        {"/kubepods.slice/cri-containerd-" ID ".scope", "containerd:3f2a9c1b7d4e"},
        {"/kubepods/pod0b1c2d3e-aaaa-bbbb-cccc-0123456789ab/" ID, "container:3f2a9c1b7d4e"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct strbuf name = {0};
        table_row_shorten_cgroup(&name, cases[i][0]);
        assert_string_equal(strbuf_text(&name), cases[i][1]);
        strbuf_free(&name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_published_figures),
        cmocka_unit_test(test_the_idle_task_does_not_inflate_rates_per_cpu_second),
        cmocka_unit_test(test_units_levels_and_titles),
        cmocka_unit_test(test_grouping),
        cmocka_unit_test(test_order_filter_and_zoom),
        cmocka_unit_test(test_a_user_without_a_name_is_its_number),
        cmocka_unit_test(test_hidden_rows_without_a_value_are_no_zero),
        cmocka_unit_test(test_rows_add_up_under_any_view),
        cmocka_unit_test(test_cgroups_in_short_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
