/* The symbol layer as the sampler uses it, on this very program and on a scripted procfs. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "os/file.h"
#include "symbol/annotate.h"
#include "symbol/cfi.h"
#include "symbol/inline_table.h"
#include "symbol/state.h"
#include "tests/support/frames.h"
#include "tests/support/tree.h"

#include <cmocka.h>

enum {
    GONE_PID = INT_MAX - 9
};

struct bench {
    struct tree tree;
    struct symbols *symbols;
    struct profile *profile;
};

/* Returns an address within the line that calls it. */
__attribute__((noinline)) static uint64_t call_site(void)
{
    return (uint64_t)(uintptr_t)__builtin_return_address(0) - 1;
}

__attribute__((noinline)) static uint64_t known_function(volatile uint32_t *line)
{
    volatile uint64_t address = call_site(); /* the hot line */
    *line = __LINE__ - 1;
    return address;
}

static uint64_t known_address(void)
{
    uint32_t line;
    return known_function(&line);
}

static int set_up(void **state, bool scripted)
{
    struct bench *bench = calloc(1, sizeof *bench);
    tree_init(&bench->tree);
    bench->symbols = symbols_create(scripted ? &bench->tree.os : os_real(),
                                    &(struct symbols_config){.clock = CLOCK_MONOTONIC});
    bench->profile = profile_create(&(struct profile_setup){.event = "cpu-clock"});
    *state = bench;
    return 0;
}

static int set_up_real(void **state)
{
    return set_up(state, false);
}

static int set_up_scripted(void **state)
{
    return set_up(state, true);
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    symbols_destroy(bench->symbols);
    profile_destroy(bench->profile);
    tree_free(&bench->tree);
    free(bench);
    return 0;
}

static void await_worker(struct bench *bench)
{
    struct pollfd ready = {.fd = symbols_ready_fd(bench->symbols), .events = POLLIN};
    assert_int_equal(poll(&ready, 1, 30000), 1);
    symbols_acknowledge(bench->symbols);
}

/* `pid` 0 stands for the kernel. */
static struct profile_site site_at(struct bench *bench, pid_t pid, uint64_t address)
{
    uint32_t site = symbols_locate(bench->symbols, bench->profile, pid, address, pid == 0);
    while (!symbols_name_sites(bench->symbols, bench->profile))
        await_worker(bench);
    return bench->profile->sites.items[site];
}

static const struct profile_object *check_site(struct bench *bench, pid_t pid, uint64_t address,
                                               const char *symbol)
{
    struct profile_site site = site_at(bench, pid, address);
    assert_string_equal(site.symbol ? site.symbol : "-", symbol);
    return &bench->profile->objects.items[site.object];
}

/* Our own code's mapping, as a record would announce it. */
static struct mapping own_mapping(struct bench *bench)
{
    struct mapped_process *self = processes_get(&bench->symbols->processes, getpid());
    return processes_locate(&bench->symbols->processes, self, known_address()).origin->mapping;
}

static void follows_fork_and_exec_of_processes_that_are_gone(void **state)
{
    struct bench *bench = *state;
    struct mapping mapping = own_mapping(bench);
    uint64_t address = known_address() - mapping.start + 0x10000;
    mapping.start = 0x10000;
    symbols_note_exec(bench->symbols, GONE_PID);
    symbols_note_mapping(bench->symbols, GONE_PID, &mapping);
    symbols_note_mapping(bench->symbols, GONE_PID, &mapping);
    symbols_note_fork(bench->symbols, GONE_PID, GONE_PID + 1);
    symbols_note_exec(bench->symbols, GONE_PID);
    symbols_note_loss(bench->symbols);
    assert_string_equal(check_site(bench, GONE_PID, address, "-")->name, "[unknown]");
    assert_string_equal(check_site(bench, GONE_PID + 1, address, "known_function")->name,
                        "test_symbols");
    symbols_forget_process(bench->symbols, GONE_PID + 1);
    check_site(bench, GONE_PID + 1, address, "-");
}

static void child_of_an_unread_parent_inherits_its_mappings(void **state)
{
    struct bench *bench = *state;
    symbols_note_fork(bench->symbols, getpid(), GONE_PID);
    check_site(bench, GONE_PID, known_address(), "known_function");
}

static void notes_hold_against_proc_until_a_loss(void **state)
{
    struct bench *bench = *state;
    struct mapping stale = {known_address(), 1, .inode = 1, .path = "/no/such/file"};
    symbols_note_mapping(bench->symbols, getpid(), &stale);
    assert_non_null(strstr(check_site(bench, getpid(), stale.start, "-")->hint, "deleted"));
    check_site(bench, getpid(), 8, "-"); /* has /proc read, which must not overrule the note */
    check_site(bench, getpid(), stale.start, "-");
    symbols_note_loss(bench->symbols);
    check_site(bench, getpid(), stale.start, "known_function");
}

/* Announces a copy of this program, as mapped at `time_ns` by a process that is gone. */
static void map_copy(struct bench *bench, const struct strbuf *bytes, int serial, uint64_t time_ns)
{
    char path[128];
    snprintf(path, sizeof path, "%s/copy%d", bench->tree.root, serial);
    tree_write_bytes(&bench->tree, strrchr(path, '/') + 1, bytes->bytes, bytes->length);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    struct mapping mapping = own_mapping(bench);
    mapping.device_major = major(status.st_dev);
    mapping.device_minor = minor(status.st_dev);
    mapping.inode = status.st_ino;
    mapping.path = path;
    mapping.time_ns = time_ns;
    symbols_note_mapping(bench->symbols, GONE_PID, &mapping);
}

static void file_written_after_it_was_mapped_is_not_believed(void **state)
{
    struct bench *bench = *state;
    struct strbuf bytes = {0};
    assert_int_equal(file_read(os_real(), &bytes, "/proc/self/exe"), 0);
    map_copy(bench, &bytes, 1, os_now_ns(os_real(), CLOCK_MONOTONIC) - NS_PER_S);
    assert_non_null(strstr(check_site(bench, GONE_PID, known_address(), "-")->hint, "overwritten"));
    map_copy(bench, &bytes, 2, 0);
    check_site(bench, GONE_PID, known_address(), "known_function");
    strbuf_free(&bytes);
}

static void damaged_files_cost_only_their_own_names(void **state)
{
    struct bench *bench = *state;
    struct strbuf bytes = {0};
    uint64_t seed = 3;
    for (int serial = 0; serial < 40; serial++) {
        assert_int_equal(file_read(os_real(), &bytes, "/proc/self/exe"), 0);
        /* The headers are at both ends. */
        for (int i = 0; i < 60; i++) {
            size_t at = frames_random_below(&seed, 3000);
            bytes.bytes[i % 8 ? bytes.length - 1 - at : at] = (char)frames_random_below(&seed, 256);
        }
        if (serial % 8 == 0)
            strbuf_set_length(&bytes, frames_random_below(&seed, bytes.length));
        map_copy(bench, &bytes, serial, 0);
        struct profile_site site = site_at(bench, GONE_PID, known_address());
        assert_true(site.symbol || bench->profile->objects.items[site.object].hint);
    }
    check_site(bench, getpid(), known_address(), "known_function");
    strbuf_free(&bytes);
}

static inline __attribute__((always_inline)) uint64_t inlined_twice(void)
{
    volatile uint64_t address = call_site();
    return address;
}

static inline __attribute__((always_inline)) uint64_t inlined_once(void)
{
    return inlined_twice();
}

__attribute__((noinline)) static uint64_t holds_inlined_code(void)
{
    return inlined_once();
}

static void inlined_functions_are_listed_from_the_innermost(void **state)
{
    struct bench *bench = *state;
    bench->profile->setup.call_graph = true;
    struct profile_site site = site_at(bench, getpid(), holds_inlined_code());
    assert_string_equal(site.symbol, "holds_inlined_code");
    assert_int_equal(bench->profile->inlines.count, 2);
    const struct profile_inline *inlines = bench->profile->inlines.items;
    assert_string_equal(inlines[site.inlined - 1].symbol, "inlined_twice");
    assert_string_equal(inlines[inlines[site.inlined - 1].caller - 1].symbol, "inlined_once");
}

static struct inline_table *own_inlines(uint64_t limit_bytes)
{
    struct inline_table *table = inline_table_create(limit_bytes);
    inline_table_open(table, file_open(os_real(), O_RDONLY, "/proc/self/exe"),
                      &(struct debug_search){0});
    return table;
}

static void the_debug_data_of_many_binaries_stays_within_one_limit(void **state)
{
    struct objects *objects = &((struct bench *)*state)->symbols->objects;
    struct inline_table *refused = own_inlines(1);
    assert_int_equal(inline_table_debug_bytes(refused), 0);
    inline_table_destroy(refused);

    uint64_t limit = objects_debug_limit(objects), offered = 0, held = 0;
    for (uint64_t id = 1; offered < 2 * limit; id++) {
        struct object *object = objects_intern(objects, OBJECT_BINARY, id, "copy");
        struct inline_table *table = own_inlines(limit);
        assert_true(inline_table_debug_bytes(table) > 0);
        offered += inline_table_debug_bytes(table);
        objects_keep_inlines(objects, object, table);
        held += inline_table_debug_bytes(table);
        /* What found no room is not read again. */
        assert_int_equal(objects_admit_inlines(objects, object), offered <= limit);
    }
    assert_in_range(held, limit / 2, limit);
    assert_int_equal(objects->debug_bytes, held);
}

static void damaged_debug_data_leaves_the_functions_own_name(void **state)
{
    struct bench *bench = *state;
    bench->profile->setup.call_graph = true;
    static const char *const sections[] = {".debug_info", ".debug_abbrev", ".debug_str",
                                           ".debug_rnglists"};
    struct elf_file self;
    assert_true(elf_file_open(&self, file_open(os_real(), O_RDONLY, "/proc/self/exe")));
    struct strbuf bytes = {0};
    uint64_t seed = 5;
    for (int serial = 0; serial < 12; serial++) {
        GElf_Shdr header;
        if (!gelf_getshdr(elf_file_section(&self, sections[serial % ARRAY_COUNT(sections)]),
                          &header))
            continue; /* the last is only in DWARF 5 */
        assert_int_equal(file_read(os_real(), &bytes, "/proc/self/exe"), 0);
        /* This file's unit comes first. */
        for (int i = 0; i < 40; i++)
            bytes.bytes[header.sh_offset +
                        frames_random_below(&seed, u64_min(header.sh_size, 20000))] =
                (char)frames_random_below(&seed, 256);
        map_copy(bench, &bytes, serial, 0);
        check_site(bench, GONE_PID, holds_inlined_code(), "holds_inlined_code");
    }
    elf_file_close(&self);
    strbuf_free(&bytes);
}

static void annotate_points_to_the_known_line(void **state)
{
    struct bench *bench = *state;
    uint32_t number;
    struct profile_site site = site_at(bench, getpid(), known_function(&number));
    uint64_t id = bench->profile->objects.items[site.object].id;
    const struct listing *listing;
    while (!(listing = symbols_annotate(bench->symbols, id, site.offset)))
        await_worker(bench);
    size_t matches = 0;
    VEC_FOREACH (line, &listing->lines) {
        if (site.offset - line->offset >= line->size)
            continue;
        matches++;
        assert_int_equal(line->line, number);
        assert_non_null(strstr(line->file, "test_symbols.c"));
        assert_non_null(strstr(line->source, "/* the hot line */"));
        if (line->instruction)
            assert_true(strstr(line->instruction, "call") || strstr(line->instruction, "bl"));
        else
            assert_non_null(strstr(listing->note, "capstone"));
    }
    assert_int_equal(matches, 1);
    assert_ptr_equal(symbols_annotate(bench->symbols, id, listing->lines.items[0].offset), listing);
    assert_non_null(symbols_annotate(bench->symbols, ~id, 0)->note);
}

static void zeroed_kallsyms_gives_a_hint_and_no_names(void **state)
{
    struct bench *bench = *state;
    tree_write(&bench->tree, "proc/kallsyms", "0000000000000000 T one\n0000000000000000 t two\n");
    tree_write(&bench->tree, "proc/modules", "ext4 8192 1 - Live 0x0000000000000000\n");
    const struct profile_object *object = check_site(bench, 0, 0xffffffff81000000, "-");
    assert_string_equal(object->name, "[kernel]");
    assert_true(object->kernel);
    assert_non_null(strstr(object->hint, "kptr_restrict"));
}

static uint64_t scripted_now_ns;

static int read_scripted_clock(void *context, clockid_t clock, uint64_t *ns)
{
    (void)context;
    (void)clock;
    *ns = scripted_now_ns;
    return 0;
}

static void pass_time(struct bench *bench, uint64_t ns)
{
    scripted_now_ns = os_now_ns(&bench->tree.os, CLOCK_MONOTONIC) + ns;
    bench->tree.os.clock_read = read_scripted_clock;
    symbols_name_sites(bench->symbols, bench->profile);
}

static void module_that_replaces_another_gets_its_own_names(void **state)
{
    struct bench *bench = *state;
    static const char *const modules[][2] = {{"ext4", "[ext4]"}, {"xfs", "[xfs]"}};
    for (size_t i = 0; i < ARRAY_COUNT(modules); i++) {
        const char *name = modules[i][0];
        tree_write(&bench->tree, "proc/kallsyms", "ffffffffc0000000 t %s\t[%s]\n", name, name);
        tree_write(&bench->tree, "proc/modules", "%s 8192 1 - Live 0xffffffffc0000000\n", name);
        assert_string_equal(check_site(bench, 0, 0xffffffffc0000010, name)->name, modules[i][1]);
        pass_time(bench, 5 * NS_PER_S);
    }
}

static void idle_objects_are_dropped(void **state)
{
    struct bench *bench = *state;
    for (uint64_t inode = 1; inode <= 2000; inode++) {
        symbols_note_mapping(bench->symbols, GONE_PID,
                             &(struct mapping){4096, 4096, .inode = inode, .path = "/no/file"});
        site_at(bench, GONE_PID, 4096);
    }
    assert_int_equal(bench->symbols->objects.by_id.count, 2000);
    pass_time(bench, 60 * NS_PER_S);
    pass_time(bench, 60 * NS_PER_S);
    assert_in_range(bench->symbols->objects.by_id.count, 1, 600);
}

static size_t loaded_bytes(const struct object *object)
{
    return image_bytes(&object->image) + cfi_bytes(object->cfi) +
           inline_table_bytes(object->inlines);
}

/* A copy of this program, with all that call stacks load. No process maps it. */
static struct object *load_program(struct objects *objects, uint64_t id)
{
    struct object *object = objects_intern(objects, OBJECT_BINARY, id, "copy");
    image_load(&object->image, file_open(os_real(), O_RDONLY, "/proc/self/exe"),
               &(struct debug_search){0});
    object->cfi = cfi_create(file_open(os_real(), O_RDONLY, "/proc/self/exe"));
    objects_keep_inlines(objects, object, own_inlines(objects_debug_limit(objects)));
    object->state = OBJECT_LOADED;
    return object;
}

/* Three times the limit is loaded, and then left unused for half the time that makes it idle. */
static size_t bytes_kept_of_ended_programs(struct bench *bench)
{
    struct objects *objects = &bench->symbols->objects;
    struct object *running = object_retain(load_program(objects, 1));
    size_t each = loaded_bytes(running), kept = 0;
    uint64_t end_id = 3 + 3 * OBJECTS_ENDED_BYTES_LIMIT / each;
    for (uint64_t id = 2; id < end_id; id++)
        load_program(objects, id);
    for (int second = 0; second < 5; second++)
        pass_time(bench, NS_PER_S);
    assert_int_equal(loaded_bytes(running), each);
    object_release(running);
    for (uint64_t id = 2; id < end_id; id++)
        kept += loaded_bytes(map_pointer(&objects->by_id, id));
    return kept;
}

static void programs_that_have_ended_share_one_limit(void **state)
{
    assert_in_range(bytes_kept_of_ended_programs(*state), 1, OBJECTS_ENDED_BYTES_LIMIT);
}

static void a_chosen_targets_ended_programs_stay_until_they_are_idle(void **state)
{
    symbols_allow_large_debug_data(((struct bench *)*state)->symbols);
    assert_true(bytes_kept_of_ended_programs(*state) > 3 * OBJECTS_ENDED_BYTES_LIMIT);
}

#define REAL_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_real, tear_down)
#define SCRIPTED_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_scripted, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        REAL_TEST(follows_fork_and_exec_of_processes_that_are_gone),
        REAL_TEST(child_of_an_unread_parent_inherits_its_mappings),
        REAL_TEST(notes_hold_against_proc_until_a_loss),
        REAL_TEST(file_written_after_it_was_mapped_is_not_believed),
        REAL_TEST(damaged_files_cost_only_their_own_names),
        REAL_TEST(inlined_functions_are_listed_from_the_innermost),
        REAL_TEST(the_debug_data_of_many_binaries_stays_within_one_limit),
        REAL_TEST(damaged_debug_data_leaves_the_functions_own_name),
        REAL_TEST(annotate_points_to_the_known_line),
        SCRIPTED_TEST(zeroed_kallsyms_gives_a_hint_and_no_names),
        SCRIPTED_TEST(module_that_replaces_another_gets_its_own_names),
        SCRIPTED_TEST(idle_objects_are_dropped),
        SCRIPTED_TEST(programs_that_have_ended_share_one_limit),
        SCRIPTED_TEST(a_chosen_targets_ended_programs_stay_until_they_are_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
