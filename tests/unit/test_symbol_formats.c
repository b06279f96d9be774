/* Go's tables and jitdump, on the fuzzers' seeds, and the signatures of functions. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/file.h"
#include "symbol/go_table.h"
#include "symbol/jit_dump.h"
#include "symbol/namesakes.h"
#include "tests/support/memory_file.h"

#include <cmocka.h>

static struct strbuf read_seed(const char *name)
{
    struct strbuf bytes = {0};
    assert_int_equal(file_read(os_real(), &bytes, "tests/fuzz/seeds/%s", name), 0);
    return bytes;
}

static void go_tables_of_each_layout_are_read_whole_or_not_at_all(void **state)
{
    (void)state;
    static const char *const seeds[] = {"go_table/go1.2", "go_table/go1.16", "go_table/go1.18",
                                        "go_table/go1.20"};
    for (size_t i = 0; i < ARRAY_COUNT(seeds); i++) {
        struct strbuf bytes = read_seed(seeds[i]);
        draft_list drafts = {0};
        for (size_t size = 0; size < bytes.length - 2; size++) {
            unsigned char *part = mem_copy(bytes.bytes, size);
            assert_false(go_table_parse(part, size, 0x401000, &drafts) || drafts.count);
            free(part);
        }
        assert_true(go_table_parse((unsigned char *)bytes.bytes, bytes.length, 0x401000, &drafts));
        assert_int_equal(drafts.count, 2);
        assert_string_equal(drafts.items[1].name, "main.b");
        assert_int_equal(drafts.items[1].start, 0x401010);
        assert_int_equal(drafts.items[1].end, 0x401030);
        vec_free(&drafts);
        strbuf_free(&bytes);
    }
}

static void read_dump(struct jit_dump *dump, const char *bytes, size_t size)
{
    int fd = memory_file((const uint8_t *)bytes, size);
    jit_dump_read(dump, fd, size);
    close(fd);
}

static void check_dump(const struct jit_dump *dump, uint64_t address, uint64_t time_ns,
                       const char *expected)
{
    const char *name = jit_dump_name(dump, address, time_ns);
    assert_string_equal(name ? name : "-", expected);
}

/* "first" is loaded at time 10, replaced by "second" at 20, and that is moved at 30. */
static void a_jitdump_that_grows_by_bytes_names_each_time(void **state)
{
    (void)state;
    struct strbuf bytes = read_seed("jit_dump/replaced-and-moved");
    struct jit_dump dump = {0};
    for (size_t size = 0; size <= bytes.length; size++)
        read_dump(&dump, bytes.bytes, size);
    assert_false(dump.damaged);
    check_dump(&dump, 0x1000, 9, "first");
    check_dump(&dump, 0x1003, 19, "first");
    check_dump(&dump, 0x1004, 19, "-");
    check_dump(&dump, 0x1000, 20, "second");
    check_dump(&dump, 0x1000, 31, "-");
    check_dump(&dump, 0x2000, 31, "second");
    check_dump(&dump, 0x1000, JIT_DUMP_ANY_TIME, "-");
    check_dump(&dump, 0x2000, JIT_DUMP_ANY_TIME, "second");
    jit_dump_free(&dump);

    bytes.bytes[bytes.length - 60] = 17; /* the size of the move */
    read_dump(&dump, bytes.bytes, bytes.length);
    assert_true(dump.damaged);
    check_dump(&dump, 0x1000, 19, "first");
    jit_dump_free(&dump);
    strbuf_free(&bytes);
}

static const char *file_by_address(void *context, uint64_t start)
{
    (void)context;
    return start < 2 ? "a.c" : start < 3 ? "b.c" : NULL;
}

static void functions_of_one_short_name_have_different_signatures(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"helper", "helper", "helper [a.c #1]"},
        {"helper", "helper", "helper [a.c #2]"},
        {"helper", "helper", "helper [b.c]"},
        {"helper", "helper", "-"},
        {"_Z6encoded", "encode", "encode(double)"},
        {"_Z6encodePKc", "encode", "encode(char const*)"},
        {"_Z3maxIiET_S0_", "max<int>", "int max<int>(int)"},
        {"_ZN4core4drop17h0123456789abcdefE", "core::drop", "core::drop::h0123456789abcdef"},
        {"_RNvCs1234_5crate3hot", "crate::hot", "-"},
    };
    struct symtab table = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        symtab_append(&table, i, i + 1, cases[i][0]);
    namesakes_find(&table, file_by_address, NULL);
    symtab_seal(&table);
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct symbol symbol;
        assert_string_equal(symtab_name(&table, i, &symbol), cases[i][1]);
        assert_string_equal(symbol.signature ? symbol.signature : "-", cases[i][2]);
    }
    symtab_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(go_tables_of_each_layout_are_read_whole_or_not_at_all),
        cmocka_unit_test(a_jitdump_that_grows_by_bytes_names_each_time),
        cmocka_unit_test(functions_of_one_short_name_have_different_signatures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
