/* The files of cgroup v2's I/O limits, which no guest has a disk for, and sums of limits and ends.
 */
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "model/cgroup_rows.h"
#include "model/exits.h"
#include "model/row_sum.h"
#include "os/cgroup_limits.h"
#include "tests/support/tree.h"
#include "tests/support/watch.h"

static void assert_io_limit(const struct io_limit *limit, const char *device, const char *kind,
                            uint64_t per_second, uint64_t used)
{
    assert_string_equal(limit->device, device);
    assert_string_equal(limit->kind, kind);
    assert_int_equal(limit->per_second, per_second);
    assert_cell(limit->used, used, QUALITY_EXACT);
}

static void each_io_limit_has_the_use_of_its_own_device(void **state)
{
    const struct tree *files = *state;
    tree_write(files, "sys/a/io.max",
               "8:16 rbps=max wbps=1000 riops=max wiops=max\n"
               "8:1 rbps=max wbps=2000 riops=30 wiops=max\n"
               "9:0 rbps=max wbps=max riops=max wiops=40\n");
    tree_write(files, "sys/a/io.stat",
               "9:0 \n"
               "8:16 rbytes=1 wbytes=2 rios=3 wios=4 dbytes=0 dios=0\n"
               "8:1 rbytes=5 wbytes=6 rios=7 wios=8 dbytes=0 dios=0\n");
    tree_write(files, "sys/b/io.max", "%s", "");
    struct cgroups tree = {.os = &files->os, .mounted = true};
    strbuf_puts(&tree.place, files->sys_root);
    struct strbuf text = {0};
    struct limit_reading reading;
    assert_false(cgroup_read_limit(&tree, CONTROLLER_IO, "/b", &text, &reading));
    assert_true(cgroup_read_limit(&tree, CONTROLLER_IO, "/a", &text, &reading));
    assert_int_equal(reading.io_count, 4);
    assert_io_limit(&reading.io[0], "8:16", "wbps", 1000, 2);
    assert_io_limit(&reading.io[1], "8:1", "wbps", 2000, 6);
    assert_io_limit(&reading.io[2], "8:1", "riops", 30, 7);
    assert_io_limit(&reading.io[3], "9:0", "wiops", 40, 0);
    strbuf_free(&text);
    cgroups_free(&tree);
}

static struct row *add_task(struct frame *frame)
{
    uint64_t id = frame->tasks.count + 1;
    return &frame_add_task(frame, &(struct task_info){.id = id, .process_id = id, .pid = 1})->row;
}

static void set(struct frame *frame, struct row *row, enum field_id id, uint64_t value)
{
    row_set(frame, row, id, (struct cell){value, QUALITY_EXACT});
}

static void add_limited(struct frame *frame, const char *path, uint64_t charged, uint64_t limit,
                        uint64_t throttled)
{
    struct row *row = add_task(frame);
    frame_cgroup_row(frame, path);
    set(frame, row, FIELD_MEMORY_CGROUP, cgroup_row_id(path));
    set(frame, row, FIELD_CGROUP_MEMORY_CHARGED_BYTES, charged);
    set(frame, row, FIELD_CGROUP_MEMORY_LIMIT_BYTES, limit);
    set(frame, row, FIELD_QUOTA_CGROUP, cgroup_row_id(path));
    set(frame, row, FIELD_QUOTA_PERIODS, 10);
    set(frame, row, FIELD_THROTTLED_PERIODS, throttled);
}

static void a_group_has_the_nearest_limit_of_each_kind(void **state)
{
    (void)state;
    struct frame *frame = frame_create_with_fields(NULL, 0, FIELDS_DEFAULT);
    add_limited(frame, "/throttled", 500, 1000, 9);
    add_limited(frame, "/full", 90, 100, 1);
    add_task(frame);
    struct arena arena = {0};
    struct row group = row_of_tasks(frame, (uint32_t[]){0, 1, 2}, 3, &arena);
    assert_string_equal(row_cgroup(frame, &group, FIELD_MEMORY_CGROUP)->key.text, "/full");
    assert_string_equal(row_cgroup(frame, &group, FIELD_QUOTA_CGROUP)->key.text, "/throttled");
    assert_cell(row_get(frame, &group, FIELD_CGROUP_MEMORY_LIMIT_BYTES), 100, QUALITY_EXACT);
    assert_null(row_cgroup(frame, &group, FIELD_IO_CGROUP));
    arena_free(&arena);
    frame_release(frame);
}

static void ends_are_told_gravest_first_and_only_if_all_are_known(void **state)
{
    (void)state;
    struct frame *frame = frame_create_with_fields(NULL, 0, FIELDS_DEFAULT);
    struct row *row = add_task(frame);
    set(frame, row, FIELD_EXITS, 0);
    for (int i = 0; i < 5; i++)
        row_add_exit(frame, row, W_EXITCODE(i % 2, 0), OOM_NO);
    row_add_exit(frame, row, W_EXITCODE(0, SIGSEGV) | WCOREFLAG, OOM_NO);
    row_add_exit(frame, row, W_EXITCODE(0, SIGKILL), OOM_YES);
    struct strbuf text = {0};
    row_describe_exits(row, true, false, &text);
    assert_string_equal(strbuf_text(&text), "1 OOM-killed, 1 SIGSEGV, 2 exit 1");

    row_set(frame, add_task(frame), FIELD_EXITS, (struct cell){0, QUALITY_UNSUPPORTED});
    struct arena arena = {0};
    struct row group = row_of_tasks(frame, (uint32_t[]){0, 1}, 2, &arena);
    assert_cell(row_get(frame, &group, FIELD_EXITS), 0, QUALITY_UNSUPPORTED);
    strbuf_free(&text);
    arena_free(&arena);
    frame_release(frame);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_io_limit_has_the_use_of_its_own_device, tree_setup,
                                        tree_teardown),
        cmocka_unit_test(a_group_has_the_nearest_limit_of_each_kind),
        cmocka_unit_test(ends_are_told_gravest_first_and_only_if_all_are_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
