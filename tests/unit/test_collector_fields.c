/* Quotas, container limits and lookups that hang, on a scripted kernel with a cgroup v2 tree. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/watch.h"

#define GIB (UINT64_C(1) << 30)

static void mount_cgroups(struct tree *tree)
{
    tree_write(tree, "proc/self/mountinfo", "30 1 0:12 / %s/cg rw - cgroup2 none rw\n", tree->root);
}

static void write_periods(struct tree *tree, const char *path, unsigned all, unsigned throttled)
{
    tree_write(tree, path, "usage_usec 1\nnr_periods %u\nnr_throttled %u\nthrottled_usec 9\n", all,
               throttled);
}

static struct cell field_of(const struct watch *watch, pid_t tid, enum field_id id)
{
    return row_get(watch->frame, watch_row(watch, tid), id);
}

static void a_row_has_the_most_throttled_quota_of_its_ancestors(void **state)
{
    struct watch *watch = *state;
    struct tree *tree = &watch->kernel.tree;
    mount_cgroups(tree);
    tree_write(tree, "cg/pod/cpu.max", "150000 100000\n");
    tree_write(tree, "cg/pod/mid/cpu.max", "max 100000\n");
    tree_write(tree, "cg/pod/mid/app/cpu.max", "50000 100000\n");
    write_periods(tree, "cg/pod/cpu.stat", 5000, 700);
    write_periods(tree, "cg/pod/mid/app/cpu.stat", 5000, 4000);
    kernel_find_task(&watch->kernel, APP)->cgroup = "/pod/mid/app";
    watch_start(watch, "page-faults");
    watch_run(watch, 0, APP, 1, 500);
    watch_run(watch, 0, OTHER, 1, 500);
    write_periods(tree, "cg/pod/cpu.stat", 5010, 708);
    write_periods(tree, "cg/pod/mid/app/cpu.stat", 5010, 4001);
    watch_cut(watch);
    assert_exact(field_of(watch, APP, FIELD_QUOTA_MILLICPUS), 1500);
    assert_exact(field_of(watch, APP, FIELD_QUOTA_PERIODS), 10);
    assert_exact(field_of(watch, APP, FIELD_THROTTLED_PERIODS), 8);
    assert_cell(field_of(watch, OTHER, FIELD_QUOTA_PERIODS), 0, QUALITY_NOT_COUNTED);
}

static void an_old_quota_that_is_met_late_brings_no_history(void **state)
{
    struct watch *watch = *state;
    struct tree *tree = &watch->kernel.tree;
    mount_cgroups(tree);
    watch_start(watch, "page-faults");
    tree_write(tree, "cg/late/cpu.max", "20000 100000\n");
    kernel_find_task(&watch->kernel, APP)->cgroup = "/late";
    for (unsigned second = 0; second < 2; second++) {
        write_periods(tree, "cg/late/cpu.stat", 9000 + 10 * second, 100 + 10 * second);
        watch_run(watch, 0, APP, 1, 1000);
        watch_cut(watch);
        assert_cell(field_of(watch, APP, FIELD_THROTTLED_PERIODS), second ? 10 : 0,
                    second ? QUALITY_EXACT : QUALITY_NOT_COUNTED);
    }
}

static void a_container_reports_its_own_limits(void **state)
{
    struct watch *watch = *state;
    struct tree *tree = &watch->kernel.tree;
    char own[64];
    snprintf(own, sizeof own, "proc/%d/cgroup", getpid());
    mount_cgroups(tree);
    tree_write(tree, own, "0::/box/shell\n");
    tree_write(tree, "proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 1024 kB\n");
    tree_write(tree, "proc/loadavg", "0.08 12.50 3.00 1/100 42\n");
    tree_write(tree, "cg/box/cpu.max", "200000 100000\n");
    tree_write(tree, "cg/box/memory.max", "%ju\n", (uintmax_t)(4 * GIB));
    tree_write(tree, "cg/box/memory.current", "%ju\n", (uintmax_t)(3 * GIB));
    tree_write(tree, "cg/box/memory.stat", "anon 1\ninactive_file %ju\n", (uintmax_t)GIB);
    tree_write(tree, "cg/box/shell/memory.max", "max\n");
    watch_start(watch, "page-faults");
    const struct frame *frame = watch_cut(watch);
    assert_exact(frame_get_machine(frame, FIELD_MEMORY_LIMIT_BYTES), 4 * GIB);
    assert_exact(frame_get_machine(frame, FIELD_MEMORY_CHARGED_BYTES), 2 * GIB);
    assert_exact(frame_get_machine(frame, FIELD_CPU_LIMIT_MILLICPUS), 2000);
    assert_exact(frame_get_machine(frame, FIELD_LOAD_1), 8);
    assert_exact(frame_get_machine(frame, FIELD_LOAD_5), 1250);
    assert_cell(frame_get_machine(frame, FIELD_PRESSURE_IO_NS), 0, QUALITY_NOT_COUNTED);
}

/* Opening a fifo hangs as a read of a stuck process's command line does. */
static void a_lookup_that_hangs_holds_up_no_frame(void **state)
{
    struct watch *watch = *state;
    char path[128];
    snprintf(path, sizeof path, "%s/%d/cmdline", watch->kernel.tree.proc_root, APP);
    assert_int_equal(mkfifo(path, 0600), 0);
    fields_add(&watch->config.fields, FIELD_COMMAND);
    watch_start(watch, "page-faults");
    for (int i = 0; i < 3; i++) {
        watch_run(watch, 0, APP, 7, 500);
        watch_cut(watch);
        assert_exact(watch_row(watch, APP)->counts[0], 7);
        assert_null(watch->frame->tasks.items[0].info.command);
    }
    int fd = open(path, O_WRONLY); /* which waits for the lookup to be there */
    assert_int_equal(write(fd, "app\0-x\0", 7), 7);
    close(fd);
    for (int i = 0; i < 10000 && !watch->frame->tasks.items[0].info.command; i++) {
        usleep(1000);
        watch_run(watch, 0, APP, 7, 1);
        watch_cut(watch);
    }
    assert_string_equal(watch->frame->tasks.items[0].info.command, "app -x");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WATCH_TEST(a_row_has_the_most_throttled_quota_of_its_ancestors),
        WATCH_TEST(an_old_quota_that_is_met_late_brings_no_history),
        WATCH_TEST(a_container_reports_its_own_limits),
        WATCH_TEST(a_lookup_that_hangs_holds_up_no_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
