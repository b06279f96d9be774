/* The input's first byte picks one file of a scripted machine, and the rest is its content. */
#include <assert.h>
#include <errno.h>

#include "event/catalog.h"
#include "os/file.h"
#include "os/mounts.h"
#include "os/refusal.h"
#include "os/topology.h"
#include "tests/support/machines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const files[] = {
    PMUS "power/events/energy-pkg",
    PMUS "power/events/energy-pkg.scale",
    PMUS "power/events/energy-pkg.unit",
    PMUS "power/format/event",
    PMUS "power/cpumask",
    PMUS "power/type",
    PMUS "msr/events/cpu_thermal_margin.per-pkg",
    PMUS "cpu_atom/cpus",
    "sys/devices/system/cpu/online",
    "proc/self/mountinfo",
    "proc/self/status",
    "trace fs/events/sched/sched_switch/id",
};

static struct tree tree;

static void clean_up(void)
{
    tree_free(&tree);
}

static void read_everything(const struct os *os)
{
    struct topology topology;
    topology_read(os, &topology);
    assert(cpulist_count(&topology.online) > 0);

    struct strbuf text = {0}, root = {0};
    mounts_find(os, "cgroup2", &text, &root);
    refusal_explain_task(os, EACCES, 1, &text);
    strbuf_free(&text);
    strbuf_free(&root);

    struct catalog *catalog = catalog_create(os);
    event_list events = {0};
    catalog_parse(catalog, "cycles,msr/cpu_thermal_margin/,power/energy-pkg/,sched:sched_switch",
                  &events, NULL);
    VEC_FOREACH (event, &events)
        assert(event->scale > 0 && (event->parts.count > 0 || event->unavailable));
    event_list_free(&events);
    catalog_destroy(catalog);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!*tree.root) {
        tree_init(&tree);
        machine_add_hybrid(&tree);
        machine_add_devices(&tree);
        machine_add_tracefs(&tree);
        atexit(clean_up);
    }
    if (size == 0)
        return 0;
    const char *path = files[data[0] % ARRAY_COUNT(files)];
    struct strbuf original = {0};
    file_read(&tree.os, &original, "%s/%s", tree.root, path);
    tree_write_bytes(&tree, path, data + 1, size - 1);
    read_everything(&tree.os);
    tree_write_bytes(&tree, path, strbuf_text(&original), original.length);
    strbuf_free(&original);
    return 0;
}
