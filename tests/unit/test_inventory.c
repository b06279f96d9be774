/* Probing and --list, against a kernel that answers as each paranoid level does. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "doctor/inventory.h"
#include "tests/support/machines.h"

struct gate {
    int paranoid;
    int open_count, tracepoint_opens;
};

static int gate_open(void *context, const struct perf_event_attr *attr, pid_t tid, int cpu,
                     int group_fd)
{
    (void)cpu, (void)group_fd;
    struct gate *gate = context;
    if (gate->paranoid > 2 || (gate->paranoid > 1 && !attr->exclude_kernel) ||
        (gate->paranoid > 0 && tid < 0))
        return -EACCES;
    if (attr->type == PERF_TYPE_HW_CACHE)
        return -ENOENT;
    if (attr->type >= MACHINE_POWER_TYPE && attr->exclude_kernel)
        return -EINVAL;
    gate->tracepoint_opens += attr->type == PERF_TYPE_TRACEPOINT;
    return 100 + gate->open_count++;
}

static void gate_close(void *context, int fd)
{
    (void)fd;
    ((struct gate *)context)->open_count--;
}

static struct catalog *create_catalog(struct tree *tree, struct gate *gate)
{
    machine_add_core(tree, "cpu", PERF_TYPE_RAW, NULL);
    machine_add_devices(tree);
    machine_add_tracefs(tree);
    tree_write(tree, "proc/sys/kernel/perf_event_paranoid", "%d\n", gate->paranoid);
    tree->os.context = gate;
    tree->os.perf_open = gate_open;
    tree->os.perf_close = gate_close;
    return catalog_create(&tree->os);
}

static void probes_say_what_opens_and_why_not(void **state)
{
    static const struct {
        const char *name;
        int paranoid;
        enum event_support support;
        const char *why;
    } table[] = {
        {"cycles", 1, SUPPORT_OK, ""},
        {"cycles", 2, SUPPORT_USER_ONLY, "paranoid=1"},
        {"cycles:u", 2, SUPPORT_OK, ""},
        {"cycles:k", 2, SUPPORT_DENIED, "paranoid=1"},
        {"cycles", 3, SUPPORT_DENIED, "is 3"},
        {"LLC-loads", 2, SUPPORT_UNSUPPORTED, "no such event"},
        {"cs", 2, SUPPORT_OK, "/proc"},
        {"task-clock", 2, SUPPORT_OK, ""},
        {"msr/tsc/", 2, SUPPORT_DENIED, "paranoid=1"},
        {"power/energy-pkg/", 1, SUPPORT_DENIED, "paranoid=0"},
        {"power/energy-pkg/", 0, SUPPORT_OK, ""},
        {"sched:sched_switch", 2, SUPPORT_DENIED, "paranoid=1"},
        {"syscalls:sys_enter_getppid", 2, SUPPORT_OK, ""},
        {"nonsense", 0, SUPPORT_UNSUPPORTED, "unknown event"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(table); i++) {
        struct gate gate = {.paranoid = table[i].paranoid};
        struct catalog *catalog = create_catalog(*state, &gate);
        struct strbuf why = {0};
        enum event_support support = catalog_probe(catalog, table[i].name, &why);
        if (support != table[i].support || !strstr(strbuf_text(&why), table[i].why))
            fail_msg("%s at %d: %d, %s", table[i].name, gate.paranoid, support, strbuf_text(&why));
        assert_int_equal(gate.open_count, 0);
        strbuf_free(&why);
        catalog_destroy(catalog);
    }
}

static void assert_inventory(struct catalog *catalog, const char *pattern,
                             enum inventory_format format, size_t columns, const char *expected)
{
    struct strbuf out = {0};
    assert_true(inventory_write(catalog, pattern, format, columns, &out, NULL));
    assert_string_equal(out.bytes, expected);
    strbuf_free(&out);
}

static void formats_and_patterns(void **state)
{
    struct gate gate = {.paranoid = 1};
    struct catalog *catalog = create_catalog(*state, &gate);
    assert_inventory(catalog, "SCHED:*WAK*", INVENTORY_NAMES, 0,
                     "sched:sched_wakeup\nsched:sched_waking\n");
    assert_int_equal(gate.tracepoint_opens, 0);
    assert_inventory(catalog, "uncore_imc mib", INVENTORY_NAMES, 0, "uncore_imc/cas_count_read/\n");
    assert_inventory(
        catalog, "getppid", INVENTORY_JSON, 0,
        "{\"name\":\"syscalls:sys_enter_getppid\",\"family\":\"tracepoint\","
        "\"description\":\"Calls of the system call getppid\",\"state\":\"ok\",\"why\":null}\n");
    assert_inventory(catalog, "energy-pkg", INVENTORY_TEXT, 72,
                     "power\n"
                     "  power/energy-pkg/            denied      Energy of the CPU packages;\n"
                     "                                           its rate is watts\n"
                     "  * denied: perf_event_paranoid is 1; use sudo, or: sysctl "
                     "kernel.perf_event_paranoid=0\n\n");
    struct strbuf out = {0};
    struct error error;
    assert_false(inventory_write(catalog, "page-fautls", INVENTORY_TEXT, 0, &out, &error));
    assert_non_null(strstr(error.message, "did you mean page-faults"));
    catalog_destroy(catalog);
}

static void one_tracepoint_is_opened_for_all(void **state)
{
    struct gate gate = {.paranoid = 1};
    struct catalog *catalog = create_catalog(*state, &gate);
    struct strbuf out = {0};
    assert_true(inventory_write(catalog, NULL, INVENTORY_JSON, 0, &out, NULL));
    assert_int_equal(gate.tracepoint_opens, 1);
    assert_null(strstr(out.bytes, "unknown event"));
    strbuf_free(&out);
    catalog_destroy(catalog);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, tree_setup, tree_teardown)
    const struct CMUnitTest tests[] = {
        TEST(probes_say_what_opens_and_why_not),
        TEST(formats_and_patterns),
        TEST(one_tracepoint_is_opened_for_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
