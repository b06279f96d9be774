/* Names to attributes, against scripted sysfs and tracefs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/mem.h"
#include "event/catalog.h"
#include "tests/support/machines.h"
#include "tests/support/processors.h"

struct bench {
    struct tree tree;
    struct catalog *catalog;
    event_list events;
};

static int set_up(void **state)
{
    struct bench *bench = *state = mem_zeroed(1, sizeof *bench);
    tree_init(&bench->tree);
    bench->catalog = catalog_create(&bench->tree.os);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    event_list_free(&bench->events);
    catalog_destroy(bench->catalog);
    tree_free(&bench->tree);
    free(bench);
    return 0;
}

static void add(struct bench *bench, const char *text)
{
    struct error error;
    if (!catalog_parse(bench->catalog, text, &bench->events, &error))
        fail_msg("%s: %s", text, error.message);
}

static const struct event *parse(struct bench *bench, const char *text)
{
    event_list_free(&bench->events);
    add(bench, text);
    return bench->events.items;
}

static void assert_refused(struct bench *bench, const char *text, const char *expected)
{
    struct error error = {0};
    size_t before = bench->events.count;
    if (catalog_parse(bench->catalog, text, &bench->events, &error) ||
        !strstr(error.message, expected))
        fail_msg("%s: wanted '%s', got '%s'", text, expected, error.message);
    assert_int_equal(error.kind, ERROR_USAGE);
    assert_int_equal(bench->events.count, before);
}

static void assert_part(const struct event *event, size_t index, uint32_t type, uint64_t config,
                        const char *cpus)
{
    assert_true(index < event->parts.count);
    const struct event_part *part = &event->parts.items[index];
    assert_int_equal(part->attr.type, type);
    assert_int_equal(part->attr.config, config);
    struct cpulist expected;
    assert_true(cpulist_parse(&expected, cpus));
    assert_memory_equal(&part->cpus, &expected, sizeof expected);
}

static void generic_names_and_aliases(void **state)
{
    static const struct {
        const char *name;
        uint32_t type;
        uint64_t config;
        enum event_kind kind;
        enum event_role role;
    } table[] = {
        {"CS", 1, 3, EVENT_SOFTWARE, ROLE_SWITCHES},
        {"migrations", 1, 4, EVENT_SOFTWARE, ROLE_MIGRATIONS},
        {" Page-Faults\t", 1, 2, EVENT_SOFTWARE, ROLE_FAULTS},
        {"page-faults:u", 1, 2, EVENT_SOFTWARE, ROLE_NONE},
        {"task-clock", 1, 1, EVENT_CLOCK, ROLE_CPU_TIME},
        {"cpu-cycles", 0, 0, EVENT_HARDWARE, ROLE_NONE},
        {"branch-misses", 0, 5, EVENT_HARDWARE, ROLE_NONE},
        {"branch-load-misses", 3, 0x10005, EVENT_HARDWARE, ROLE_NONE},
        {"l1d-write-miss", 3, 0x10100, EVENT_HARDWARE, ROLE_NONE},
        {"LLC-misses", 3, 0x10002, EVENT_HARDWARE, ROLE_NONE},
        {"r1A8", 4, 0x1a8, EVENT_HARDWARE, ROLE_NONE},
    };
    for (size_t i = 0; i < ARRAY_COUNT(table); i++) {
        const struct event *event = parse(*state, table[i].name);
        assert_int_equal(event->parts.count, 1);
        assert_part(event, 0, table[i].type, table[i].config, "");
        assert_int_equal(event->kind, table[i].kind);
        assert_int_equal(event->role, table[i].role);
    }
}

static void generic_names_agree_with_libpfm(void **state)
{
    struct bench *bench = *state;
    machine_add_hybrid(&bench->tree);
    assert_int_equal(parse(bench, "perf::cycles")->parts.count, 2);
    assert_int_equal(parse(bench, "perf::PERF_COUNT_SW_CPU_CLOCK")->role, ROLE_CPU_TIME);
    size_t count, compared = 0;
    const struct catalog_entry *entries = catalog_entries(bench->catalog, &count);
    for (size_t i = 0; i < count; i++) {
        char both[600];
        snprintf(both, sizeof both, "%s,perf::%s", entries[i].name, entries[i].name);
        event_list_free(&bench->events);
        if ((strcmp(entries[i].family, "software") != 0 &&
             strcmp(entries[i].family, "hardware") != 0 &&
             strcmp(entries[i].family, "cache") != 0) ||
            !catalog_parse(bench->catalog, both, &bench->events, NULL))
            continue;
        if (!event_same(&bench->events.items[0], &bench->events.items[1]))
            fail_msg("%s differ", both);
        compared++;
    }
    assert_true(compared >= 45);
}

static void modifiers(void **state)
{
    static const struct {
        const char *name;
        bool no_user, no_kernel, no_hypervisor, typed;
        unsigned precise;
    } table[] = {
        {"cycles", false, false, false, false, 0},
        {"cycles:u", false, true, true, true, 0},
        {"cycles : K", true, false, true, true, 0},
        {"cycles:uk", false, false, true, true, 0},
        {"cycles:u:k", false, false, true, true, 0},
        {"cycles:pp", false, false, false, false, 2},
        {"cycles:upp", false, true, true, true, 2},
        {"cycles:u=1", false, true, true, true, 0},
        {"cycles:k=1", true, false, true, true, 0},
        {"cycles:u=1:k=1", false, false, true, true, 0},
        {"cpu/event=1/k", true, false, true, true, 0},
        {"cpu/event=1/:u", false, true, true, true, 0},
    };
    struct bench *bench = *state;
    machine_add_core(&bench->tree, "cpu", PERF_TYPE_RAW, NULL);
    for (size_t i = 0; i < ARRAY_COUNT(table); i++) {
        const struct event *event = parse(bench, table[i].name);
        const struct perf_event_attr *attr = &event->parts.items[0].attr;
        assert_int_equal(attr->exclude_user, table[i].no_user);
        assert_int_equal(attr->exclude_kernel, table[i].no_kernel);
        assert_int_equal(attr->exclude_hv, table[i].no_hypervisor);
        assert_int_equal(attr->precise_ip, table[i].precise);
        assert_int_equal(attr->exclude_guest, 0);
        assert_int_equal(event->privilege_typed, table[i].typed);
    }
    assert_part(parse(bench, "branch-misses:u=1"), 0, PERF_TYPE_HARDWARE, 5, "");
    assert_part(parse(bench, "instructions:k=1"), 0, PERF_TYPE_HARDWARE, 1, "");
    assert_non_null(strstr(parse(bench, "cs:u")->unavailable, "always read 0"));
    assert_refused(bench, "cycles:x", "'x' is no modifier");
    assert_refused(bench, "cycles:pppp", "no modifier");
    assert_refused(bench, "cycles:period=5", "-c PERIOD");
    assert_refused(bench, "cycles/period=5/", "-c PERIOD");
    assert_non_null(strstr(parse(bench, "cycles:u=0")->unavailable, "neither"));
}

static void lists_and_groups(void **state)
{
    struct bench *bench = *state;
    machine_add_core(&bench->tree, "cpu", PERF_TYPE_RAW, NULL);
    const struct event *events = parse(bench, "cs, { cycles , cpu/event=1, umask=2/ }:u ,CS,,r1");
    assert_int_equal(bench->events.count, 4);
    assert_string_equal(events[1].name, "cycles:u");
    assert_string_equal(events[2].name, "cpu/event=1,umask=2/:u");
    assert_true(events[2].parts.items[0].attr.exclude_kernel);
    assert_true(events[1].group && events[1].group == events[2].group);
    assert_true(!events[0].group && !events[3].group);

    add(bench, "{r1,r2}");
    add(bench, "{r3,r2}");
    events = bench->events.items;
    assert_true(events[3].group && events[3].group != events[1].group);
    assert_int_equal(events[4].group, events[3].group);
    assert_int_not_equal(events[5].group, events[3].group);
    add(bench, "{r1}");
    assert_int_equal(events[4].group, events[3].group);
    add(bench, "{r3,r2,r1}");
    assert_true(events[4].group == events[3].group && events[5].group == events[3].group);

    assert_refused(bench, "{r7,r8", "closing }");
    assert_refused(bench, "r7}", "opening {");
    assert_refused(bench, "{r7,{r8}}", "nested");
    assert_refused(bench, "{r7}x", "no modifier");
    assert_refused(bench, " , ", "no event");
}

static void typos_get_the_nearest_names(void **state)
{
    struct bench *bench = *state;
    machine_add_devices(&bench->tree);
    machine_add_tracefs(&bench->tree);
    assert_refused(bench, "cs,page-fautls:u",
                   "unknown event 'page-fautls'; did you mean page-faults");
    assert_refused(bench, "page faults", "page-faults");
    assert_refused(bench, "msr/tcs/", "msr/tsc/");
    assert_refused(bench, "mrs/tsc/", "msr/tsc/");
    assert_refused(bench, "sched:sched_swtich", "sched:sched_switch");
    assert_refused(bench, "sched_switch", "sched:sched_switch");
    assert_refused(bench, "iTLB-stores", "unknown event");
    assert_refused(bench, "zzzzqqqq", "--list");
}

static void limits(void **state)
{
    struct strbuf text = {0};
    for (int i = 0; i <= 64; i++)
        strbuf_printf(&text, "r%x,", i);
    assert_refused(*state, text.bytes, "the limit is 64");
    strbuf_clear(&text);
    strbuf_printf(&text, "%0*d", EVENT_NAME_LIMIT + 1, 0);
    assert_refused(*state, text.bytes, "limit of 256");
    strbuf_free(&text);
}

static void terms_fill_their_bits(void **state)
{
    struct bench *bench = *state;
    machine_add_core(&bench->tree, "cpu", PERF_TYPE_RAW, NULL);
    assert_part(parse(bench, "CPU/Event=0x1d0,umask=010,edge/"), 0, 4, 0x100040ad0, "");
    assert_part(parse(bench, "cpu/config=0x1234/"), 0, 4, 0x1234, "");
    assert_part(parse(bench, "cpu/r1a8/"), 0, 4, 0x1a8, "");
    const struct event *event = parse(bench, "cpu/mem-loads,ldlat=30/");
    assert_part(event, 0, 4, 0x1cd, "");
    assert_int_equal(event->parts.items[0].attr.config1, 30);
    assert_refused(bench, "cpu/umask=256/", "does not fit its 8 bits");
    assert_refused(bench, "cpu/event=-1/", "number");
    assert_refused(bench, "cpu/evnt=1/", "it has cmask, edge, event");
    assert_refused(bench, "cpu/ldlat=30,mem-loads/", "must come first");
    assert_refused(bench, "cpu/event=1", "both slashes");
}

static void hybrid_has_a_part_for_each_core_pmu(void **state)
{
    struct bench *bench = *state;
    machine_add_hybrid(&bench->tree);
    const uint64_t atom = MACHINE_ATOM_TYPE, core = PERF_TYPE_RAW;
    const struct event *event = parse(bench, "instructions");
    assert_int_equal(event->parts.count, 2);
    assert_part(event, 0, PERF_TYPE_HARDWARE, atom << 32 | 1, "2-3");
    assert_part(event, 1, PERF_TYPE_HARDWARE, core << 32 | 1, "0-1");
    assert_int_not_equal(event->parts.items[0].pmu, event->parts.items[1].pmu);
    assert_part(parse(bench, "LLC-loads"), 0, PERF_TYPE_HW_CACHE, atom << 32 | 2, "2-3");
    assert_part(parse(bench, "rc0"), 0, MACHINE_ATOM_TYPE, 0xc0, "2-3");
    assert_int_equal(parse(bench, "cpu/event=0xc0/")->parts.count, 2);
    assert_int_equal(parse(bench, "mem-loads")->parts.count, 2);
    assert_int_equal(parse(bench, "page-faults")->parts.count, 1);
    assert_part(parse(bench, "slots"), 0, PERF_TYPE_RAW, 0x400, "0-1");
    event = parse(bench, "cpu_atom/cycles/");
    assert_int_equal(event->parts.count, 1);
    assert_part(event, 0, PERF_TYPE_HARDWARE, atom << 32, "2-3");
}

static void big_little_uses_the_codes_that_each_core_lists(void **state)
{
    struct bench *bench = *state;
    machine_add_core(&bench->tree, "armv8_cortex_a55", 8, "0-3");
    machine_add_core(&bench->tree, "armv8_cortex_a76", 9, "4-7");
    tree_write(&bench->tree, PMUS "armv8_cortex_a55/events/inst_retired", "event=0x0008\n");
    const struct event *event = parse(bench, "instructions");
    assert_part(event, 0, 8, 0x08, "0-3");
    assert_part(event, 1, PERF_TYPE_HARDWARE, UINT64_C(9) << 32 | 1, "4-7");
}

static void devices(void **state)
{
    struct bench *bench = *state;
    machine_add_devices(&bench->tree);
    const struct event *event = parse(bench, "power/energy-pkg/");
    assert_part(event, 0, MACHINE_POWER_TYPE, 2, "0,2");
    assert_int_equal(event->kind, EVENT_DEVICE);
    assert_string_equal(event->unit, "Joules");
    assert_true(event->scale * 4294967296.0 == 1.0);

    event = parse(bench, "i915/vcs0-busy/");
    assert_part(event, 0, MACHINE_I915_TYPE, 0x2000, "1");
    assert_string_equal(event->unit, "ns");

    event = parse(bench, "imc/cas_count_read/");
    assert_part(event, 0, MACHINE_IMC_TYPE, 0x304, "0,2");
    assert_part(event, 1, MACHINE_IMC_TYPE + 1, 0x304, "0,2");
    assert_int_equal(parse(bench, "uncore_imc_1/cas_count_read/")->parts.count, 1);
    assert_int_equal(parse(bench, "cas_count_read")->parts.count, 2);

    event = parse(bench, "TSC");
    assert_true(event->kind == EVENT_FREE_RUNNING && event->needs_kernel && !event->level);
    event = parse(bench, "msr/cpu_thermal_margin/");
    assert_true(event->kind == EVENT_DEVICE && event->level && event->averaged);
    assert_part(event, 0, MACHINE_MSR_TYPE, 7, "0-3");

    assert_non_null(parse(bench, "msr/tsc/u")->unavailable);
    assert_non_null(parse(bench, "power/energy-ram/")->unavailable);
    assert_non_null(strstr(parse(bench, "cpu/event=1/")->unavailable, "no PMU named 'cpu'"));
}

/* Forms that sysfs allows and that the drivers of machines.h do not use. */
static void parameters_and_per_package_events(void **state)
{
    struct bench *bench = *state;
    machine_add_devices(&bench->tree);
    tree_write(&bench->tree, PMUS "other/type", "30\n");
    tree_write(&bench->tree, PMUS "other/format/event", "config:0-7\n");
    tree_write(&bench->tree, PMUS "other/format/node", "config:8-15\n");
    tree_write(&bench->tree, PMUS "other/events/reads", "event=0xb0,node=?\n");
    tree_write(&bench->tree, PMUS "other/events/occupancy", "event=1\n");
    tree_write(&bench->tree, PMUS "other/events/occupancy.per-pkg", "1\n");
    assert_part(parse(bench, "other/reads,node=4/"), 0, 30, 0x4b0, "");
    assert_refused(bench, "other/reads/", "needs a value for 'node'");
    assert_part(parse(bench, "other/occupancy/"), 0, 30, 1, "0,2");
}

static void cache_misses_say_which_cache(void **state)
{
    static const struct {
        enum processor_id processor;
        const char *cache;
    } table[] = {{ICE_LAKE, "last-level"}, {ZEN_4, "level 2"}, {NEOVERSE_V2, "level 1"}};
    struct bench *bench = *state;
    for (size_t i = 0; i < ARRAY_COUNT(table); i++) {
        tree_remove(&bench->tree, "sys");
        processor_write_sysfs(&bench->tree, table[i].processor);
        catalog_destroy(bench->catalog);
        bench->catalog = catalog_create(&bench->tree.os);
        const char *caveat = parse(bench, "cache-misses")->caveat;
        assert_true(i == 0 ? !caveat : caveat && strstr(caveat, table[i].cache));
        size_t count;
        const struct catalog_entry *entry = catalog_entries(bench->catalog, &count);
        while (strcmp(entry->name, "cache-misses") != 0)
            entry++;
        assert_non_null(strstr(entry->description, table[i].cache));
    }
}

static void tracepoints(void **state)
{
    struct bench *bench = *state;
    machine_add_tracefs(&bench->tree);
    const struct event *event = parse(bench, "SCHED:Sched_Switch");
    assert_part(event, 0, PERF_TYPE_TRACEPOINT, MACHINE_SWITCH_ID, "");
    assert_true(event->kind == EVENT_TRACEPOINT && event->needs_kernel);
    assert_false(parse(bench, "syscalls:sys_enter_getppid")->needs_kernel);
    event = parse(bench, "sched:*wak*:k");
    assert_int_equal(bench->events.count, 2);
    assert_string_equal(event[1].name, "sched:sched_waking:k");
    assert_string_equal(parse(bench, "sched:sched_wak??p")->name, "sched:sched_wakeup");
    parse(bench, "*:*");
    assert_int_equal(bench->events.count, 4);
    assert_refused(bench, "block:*", "no tracepoint matches");
    assert_refused(bench, "sched:enable", "unknown event");
}

static void without_tracefs_a_tracepoint_is_no_typo(void **state)
{
    const struct event *event = parse(*state, "sched:sched_switch,sched:*");
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(event[i].parts.count, 0);
        assert_non_null(strstr(event[i].unavailable, "mount -t tracefs"));
        assert_false(event[i].denied);
    }
}

static void copies_are_independent(void **state)
{
    struct bench *bench = *state;
    machine_add_devices(&bench->tree);
    struct event copy;
    event_copy(&copy, parse(bench, "power/energy-pkg/"));
    const struct event *events = parse(bench, "energy-pkg,cs,context-switches,faults,faults:u");
    assert_true(event_same(&copy, &events[0]) && event_same(&events[1], &events[2]));
    assert_false(event_same(&events[1], &events[3]) || event_same(&events[3], &events[4]));
    assert_string_equal(copy.unit, "Joules");
    event_free(&copy);
}

/* Expected codes are from Intel's and AMD's event tables. */
static void intel_and_amd_encodings(void **state)
{
#if defined(__x86_64__) || defined(__i386__)
    static const struct {
        const char *name;
        uint64_t config;
    } table[] = {
        {"skl::INST_RETIRED:ANY_P", 0xc0},
        {"skl::mem_load_retired.l3_miss", 0x20d1},
        {"skl::CYCLE_ACTIVITY:STALLS_TOTAL", 0x40004a3},
        {"skl::UOPS_ISSUED:ANY:c=1:i=1", 0x180010e},
        {"icl::LONGEST_LAT_CACHE:MISS:u", 0x412e},
        {"icl::TOPDOWN:SLOTS", 0x400},
        {"icl::TOPDOWN:SLOTS_P", 0x1a4},
        {"icl::TOPDOWN:BR_MISPREDICT_SLOTS", 0x8a4},
        {"amd64_fam17h_zen2::RETIRED_INSTRUCTIONS", 0xc0},
        {"amd64_fam19h_zen3::CYCLES_NOT_IN_HALT", 0x76},
        {"amd64_fam19h_zen3::RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED:k", 0xc3},
        {"amd64_fam19h_zen3::RETIRED_FUSED_INSTRUCTIONS", 0x1000000d0},
    };
    struct bench *bench = *state;
    for (size_t i = 0; i < ARRAY_COUNT(table); i++) {
        const struct event *event = parse(bench, table[i].name);
        assert_part(event, 0, PERF_TYPE_RAW, table[i].config, "");
        assert_int_equal(event->kind, EVENT_HARDWARE);
        assert_false(event->parts.items[0].attr.exclude_guest);
    }
    assert_int_equal(
        parse(bench, "skl::MEM_LOAD_RETIRED:L3_MISS:pp")->parts.items[0].attr.precise_ip, 2);
    assert_refused(bench, "skl::MEM_LOAD_RETIRED:L9_MISS", "L3_MISS");
#else
    (void)state;
    print_message("libpfm4 has the x86 tables only when built for x86\n");
    skip();
#endif
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

/* libpfm4 chooses its model once, so each has a process. A forced one hides its perf:: names. */
static bool passes_with_libpfm_taking_the_host_for(const char *model)
{
    const struct CMUnitTest tests[] = {
        TEST(generic_names_and_aliases),
        TEST(modifiers),
        TEST(lists_and_groups),
        TEST(terms_fill_their_bits),
        TEST(hybrid_has_a_part_for_each_core_pmu),
        TEST(big_little_uses_the_codes_that_each_core_lists),
        TEST(devices),
    };
    pid_t child = fork();
    if (child == 0) {
        setenv("LIBPFM_FORCE_PMU", model, true);
        exit(cmocka_run_group_tests_name(model, tests, NULL, NULL));
    }
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

int main(void)
{
    static const char *const models[] = {"skl", "spr", "amd64_fam19h_zen4", "arm_n1", "perf"};
    int failures = 0;
    for (size_t i = 0; i < ARRAY_COUNT(models); i++)
        failures += !passes_with_libpfm_taking_the_host_for(models[i]);

    unsetenv("LIBPFM_FORCE_PMU");
    setenv("LIBPFM_ENCODE_INACTIVE", "1", true);
    const struct CMUnitTest tests[] = {
        TEST(generic_names_and_aliases),
        TEST(generic_names_agree_with_libpfm),
        TEST(modifiers),
        TEST(typos_get_the_nearest_names),
        TEST(limits),
        TEST(parameters_and_per_package_events),
        TEST(cache_misses_say_which_cache),
        TEST(tracepoints),
        TEST(without_tracefs_a_tracepoint_is_no_typo),
        TEST(copies_are_independent),
        TEST(intel_and_amd_encodings),
    };
    return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
