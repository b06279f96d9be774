/* Online CPUs, core types and mounts, from scripted files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "os/mounts.h"
#include "os/topology.h"
#include "tests/support/machines.h"

static void assert_core_types(const struct tree *tree, const char *expected)
{
    struct topology topology;
    topology_read(&tree->os, &topology);
    for (int cpu = 0; expected[cpu]; cpu++)
        assert_int_equal(topology_core_type(&topology, cpu),
                         expected[cpu] == '-' ? 0 : expected[cpu]);
}

static void online_cpus_may_be_sparse_or_unknown(void **state)
{
    struct tree *tree = *state;
    struct cpulist online;
    topology_read_online(&tree->os, &online);
    assert_true(cpulist_count(&online) > 0);
    tree_write(tree, "sys/devices/system/cpu/online", "0,2-3,300\n");
    topology_read_online(&tree->os, &online);
    assert_int_equal(cpulist_count(&online), 4);
    assert_true(cpulist_has(&online, 300) && !cpulist_has(&online, 1));
}

static void intel_core_types(void **state)
{
    struct tree *tree = *state;
    machine_add_devices(tree);
    assert_false(topology_has_pmu(&tree->os));
    assert_core_types(tree, "----");
    machine_add_hybrid(tree);
    assert_true(topology_has_pmu(&tree->os));
    assert_core_types(tree, "PPEE");
}

static void core_types_by_capacity(void **state)
{
    static const struct {
        int capacities[3];
        const char *types;
    } table[] = {
        {{446, 871, 1024}, "EPP"}, {{1024, 1024, 1024}, "---"}, {{1000, 1024, 990}, "---"}};
    struct tree *tree = *state;
    tree_write(tree, "sys/devices/system/cpu/online", "0-2\n");
    for (size_t i = 0; i < ARRAY_COUNT(table); i++) {
        for (int cpu = 0; cpu < 3; cpu++) {
            char path[64];
            snprintf(path, sizeof path, "sys/devices/system/cpu/cpu%d/cpu_capacity", cpu);
            tree_write(tree, path, "%d\n", table[i].capacities[cpu]);
        }
        assert_core_types(tree, table[i].types);
    }
}

static void mounts_are_found_by_type(void **state)
{
    struct tree *tree = *state;
    struct strbuf place = {0}, root = {0};
    assert_false(mounts_find(&tree->os, "cgroup2", &place, &root));
    tree_write(tree, "proc/self/mountinfo",
               "cut short\n"
               "30 1 0:2 / /sys/fs/cgroup/cpu rw - cgroup cgroup2 rw\n"
               "31 1 0:3 /pod\\134a /my\\040groups rw shared:4 master:2 - cgroup2 none rw\n");
    assert_true(mounts_find(&tree->os, "cgroup2", &place, &root));
    assert_string_equal(place.bytes, "/my groups");
    assert_string_equal(root.bytes, "/pod\\a");
    assert_false(mounts_find(&tree->os, "tracefs", &place, NULL));
    strbuf_free(&place);
    strbuf_free(&root);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, tree_setup, tree_teardown)
    const struct CMUnitTest tests[] = {
        TEST(online_cpus_may_be_sparse_or_unknown),
        TEST(intel_core_types),
        TEST(core_types_by_capacity),
        TEST(mounts_are_found_by_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
