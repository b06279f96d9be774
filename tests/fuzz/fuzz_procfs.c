/* The input is the text of any of the files of /proc that give counts; and, apart, a task's name.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"
#include "base/strbuf.h"
#include "os/devices.h"
#include "os/procfs_parse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define TICK_NS (10 * NS_PER_MS)

static void parse_as_every_file(const char *text)
{
    struct proc_stat stat;
    if (procfs_parse_stat(text, TICK_NS, &stat))
        assert(strlen(stat.name) < sizeof stat.name && stat.ppid >= 0 && stat.last_cpu >= 0);
    struct proc_status status;
    if (procfs_parse_status(text, &status))
        assert(status.pid >= 0);
    procfs_parse_sched(text, &(struct proc_sched){0});
    struct proc_machine machine = {0};
    if (procfs_parse_machine(text, TICK_NS, &machine))
        VEC_FOREACH (times, &machine.cpus)
            assert(times->cpu >= 0);
    vec_free(&machine.cpus);
    device_list devices = {0};
    devices_parse_interfaces(text, &devices);
    devices_parse_disks(text, &devices);
    vec_free(&devices);
}

static void check_name_is_harmless(const char *name)
{
    struct strbuf text = {0};
    struct proc_stat stat;
    strbuf_printf(&text, "42 (%s) S 7", name);
    for (int field = 5; field <= 52; field++)
        strbuf_printf(&text, " %d", field);
    assert(procfs_parse_stat(text.bytes, TICK_NS, &stat));
    assert(strcmp(stat.name, name) == 0 && stat.ppid == 7 && stat.own.minor_faults == 10);

    struct proc_sched sched;
    strbuf_clear(&text);
    strbuf_printf(&text,
                  "%s (42, #threads: 1)\n------------------------------\n"
                  "se.nr_migrations : 3\nnr_switches : 4\nnr_voluntary_switches : 2\n",
                  name);
    assert(procfs_parse_sched(text.bytes, &sched) && sched.migrations == 3 && sched.switches == 4 &&
           sched.sleeps == 2);
    strbuf_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = mem_strndup((const char *)data, size);
    parse_as_every_file(text);
    text[strnlen(text, PROCFS_NAME_SIZE - 1)] = '\0';
    check_name_is_harmless(text);
    free(text);
    return 0;
}
