#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/lines.h"
#include "symbol/jit_map.h"
#include "symbol/kallsyms.h"
#include "symbol/name_table.h"
#include "symbol/space.h"
#include "tests/support/frames.h"
#include "tests/support/memory_file.h"

#include <cmocka.h>

static void check_name(struct image *image, uint64_t address, const char *expected)
{
    struct symbol symbol;
    const char *name = image_name(image, address, &symbol);
    assert_string_equal(name ? name : "-", expected);
}

static void demangles_cpp_and_both_rust_schemes(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"_ZN2ns3hotEv", "ns::hot"},
        {"_ZNSt6vectorIiSaIiEE5clearEv", "std::vector<int, std::allocator<int> >::clear"},
        {"_RNvCs1234_5crate3hot", "crate::hot"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
    };
    struct strbuf out = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_true(demangle(cases[i][0], &out));
        assert_string_equal(out.bytes, cases[i][1]);
    }
    assert_false(demangle("_ZN2ns99hot", &out));
    assert_false(demangle("_Rubbish", &out));

    /* Each argument is twice the one before it. */
    struct strbuf bomb = {0};
    strbuf_puts(&bomb, "_Z1fI1AIiiE");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        strbuf_printf(&bomb, "S0_IS%c_S%c_E", *digit, *digit);
    strbuf_puts(&bomb, "Evv");
    assert_true(demangle(bomb.bytes, &out));
    assert_int_equal(out.length, SYMBOL_NAME_LIMIT);
    strbuf_free(&bomb);
    strbuf_free(&out);
}

/* More words than a lexicon has numbers for, of any bytes, in names of up to twice the limit. */
static void make_name(uint64_t seed, struct strbuf *name)
{
    strbuf_clear(name);
    size_t length = 1 + hash_mix(seed, 0) % (seed % 500 ? 40 : 2 * SYMBOL_NAME_LIMIT);
    while (name->length < length) {
        uint64_t bits = hash_mix(name->length < 8 ? seed / 4 : seed, name->length + 1);
        uint64_t letter = seed % 5 ? 'a' + bits % 26 : seed % 2 ? 1 + bits % 255 : 0xe0 + bits % 32;
        strbuf_putc(name, (char)(bits >> 32 & 7 ? letter : '_'));
    }
}

static void abbreviated_names_come_back_as_whole_ones_do(void **state)
{
    (void)state;
    enum {
        NAMES = 30000
    };
    struct symtab whole = {0}, abbreviated = {.abbreviates = true};
    struct strbuf name = {0};
    for (uint64_t i = 0; i < NAMES; i++) {
        make_name(i, &name);
        symtab_append(&whole, i, i + 1, name.bytes);
        symtab_append(&abbreviated, i, i + 1, name.bytes);
    }
    symtab_seal(&abbreviated);
    assert_int_equal(abbreviated.lexicon.starts.count, 127 * 255);
    for (uint64_t i = 0; i < NAMES; i++) {
        struct symbol expected, found;
        assert_true(symtab_find(&whole, i, &expected) && symtab_find(&abbreviated, i, &found));
        assert_string_equal(found.name, expected.name);
    }
    symtab_free(&whole);
    symtab_free(&abbreviated);
    strbuf_free(&name);
}

static void long_names_are_cut_between_characters(void **state)
{
    (void)state;
    struct strbuf name = {0};
    while (name.length < 10000)
        strbuf_puts(&name, "\xc3\xa9");
    struct image image = {.absolute = true};
    symtab_append(&image.functions, 1, 2, name.bytes);
    symtab_append(&image.functions, 2, 3, name.bytes);
    strbuf_set_length(&name, SYMBOL_NAME_LIMIT - 4);
    strbuf_puts(&name, "...");
    check_name(&image, 2, name.bytes);
    image_free(&image);
    strbuf_free(&name);
}

static void drafts_nest_and_leave_gaps(void **state)
{
    (void)state;
    draft_list drafts = {0};
    vec_push(&drafts, (struct symbol_draft){120, 130, .name = "inner"});
    vec_push(&drafts, (struct symbol_draft){100, 200, .name = "__outer"});
    vec_push(&drafts, (struct symbol_draft){100, 200, .name = "outer@@V2"});
    vec_push(&drafts, (struct symbol_draft){150, 900, "label", .unsized = true});
    vec_push(&drafts, (struct symbol_draft){300, 900, "assembly", .unsized = true});
    vec_push(&drafts, (struct symbol_draft){400, 410, "_ZN2ns1fEv", .plt = true});
    struct image image = {.absolute = true};
    symtab_append_drafts(&image.functions, &drafts);
    static const struct {
        uint64_t address;
        const char *name;
    } cases[] = {{99, "-"},  {100, "outer"},    {129, "inner"},     {130, "outer"}, {199, "outer"},
                 {200, "-"}, {399, "assembly"}, {400, "ns::f@plt"}, {410, "-"}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        check_name(&image, cases[i].address, cases[i].name);
    image_free(&image);
    vec_free(&drafts);
}

static void names_left_in_the_file_give_the_same_table(void **state)
{
    (void)state;
    struct strbuf names = {0};
    draft_list held = {0}, left = {0};
    for (uint64_t i = 0; i < 5000; i++) {
        uint64_t dice = hash_mix(1, i), start = dice % 6000 * 16;
        bool unsized = (dice >> 20) % 8 == 0;
        vec_push(&left,
                 (struct symbol_draft){start, start + (unsized ? 5000 : (dice >> 24) % 40 + 1),
                                       .name_at = (uint32_t)names.length, .unsized = unsized});
        strbuf_printf(&names, "f%0*d", (dice >> 40) % 50 ? 5 : 3000, (int)i);
        strbuf_putc(&names, '\0');
    }
    VEC_FOREACH (draft, &left)
        vec_push(&held, *draft)->name = names.bytes + draft->name_at;
    struct name_table in_file = {memory_file(names.bytes, names.length), 0, names.length};
    struct symtab expected = {0}, batched = {0};
    symtab_append_drafts(&expected, &held);
    name_table_append_drafts(&in_file, &batched, &left);
    assert_true(expected.count > 3000);
    assert_int_equal(batched.packed.length, expected.packed.length);
    assert_memory_equal(batched.packed.bytes, expected.packed.bytes, expected.packed.length);
    close(in_file.fd);
    symtab_free(&expected);
    symtab_free(&batched);
    vec_free(&held);
    vec_free(&left);
    strbuf_free(&names);
}

static void kernel_functions_end_where_they_should(void **state)
{
    (void)state;
    static const char text[] = "0000000000000000 A fixed_percpu_data\n"
                               "ffffffff81000000 T _stext\n"
                               "ffffffff81000000 T startup\n"
                               "ffffffff81000100 t __pfx_last\n"
                               "ffffffff81000110 t last\n"
                               "ffffffff81000200 T _etext\n"
                               "ffffffff82000000 D data\n"
                               "ffffffffc0002000 t second\t[ext4]\n"
                               "ffffffffc0001000 t first\t[ext4]\n"
                               "ffffffffc0100000 t bpf_prog_1\t[bpf]\n";
    struct image image;
    kallsyms_load(&image, memory_file(text, strlen(text)));
    check_name(&image, 0xffffffff810000ff, "startup");
    check_name(&image, 0xffffffff81000100, "-");
    check_name(&image, 0xffffffff810001ff, "last");
    check_name(&image, 0xffffffff81000200, "-");
    check_name(&image, 0xffffffffc0001fff, "first");
    check_name(&image, 0xffffffffc0002010, "second");
    check_name(&image, 0xffffffffc0003000, "-");
    check_name(&image, 0xffffffffc0100000, "-");
    image_free(&image);
}

static void append_and_read(struct jit_map *map, int fd, const char *text)
{
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    jit_map_check(map, fd, (uint64_t)lseek(fd, 0, SEEK_CUR));
    jit_map_read(map, fd);
}

static void jit_map_agrees_with_painting_each_byte(void **state)
{
    (void)state;
    enum {
        SPAN = 300
    };
    int painted[SPAN + 40] = {0}, fd = memory_file("", 0), serial = 0;
    struct jit_map map = {0};
    uint64_t seed = 5;
    for (int round = 0; round < 100; round++) {
        struct strbuf text = {0};
        for (uint64_t left = frames_random_below(&seed, 12); left > 0; left--) {
            unsigned start = (unsigned)frames_random_below(&seed, SPAN);
            unsigned size = (unsigned)frames_random_below(&seed, 40);
            strbuf_printf(&text, "0x%x %x %d\nnot an entry\n", start, size, ++serial);
            while (size-- > 0)
                painted[start + size] = serial;
        }
        append_and_read(&map, fd, strbuf_text(&text));
        strbuf_free(&text);
        for (size_t at = 0; at < ARRAY_COUNT(painted); at++) {
            const char *name = jit_map_name(&map, at);
            assert_int_equal(name ? strtol(name, NULL, 10) : 0, painted[at]);
        }
    }
    jit_map_free(&map);
    close(fd);
}

static void jit_map_survives_rewriting_and_endless_lines(void **state)
{
    (void)state;
    struct jit_map map = {0};
    int fd = memory_file("", 0);
    append_and_read(&map, fd, "10 8 old\n");
    lseek(fd, 0, SEEK_SET);
    struct strbuf text = {0};
    strbuf_printf(&text, "20 8 written anew\n30 8 %*s\n40 8 after\n", 2 * LINES_LENGTH_LIMIT, "x");
    append_and_read(&map, fd, text.bytes);
    assert_null(jit_map_name(&map, 0x10));
    assert_string_equal(jit_map_name(&map, 0x20), "written anew");
    assert_null(jit_map_name(&map, 0x30));
    assert_string_equal(jit_map_name(&map, 0x40), "after");
    strbuf_free(&text);
    jit_map_free(&map);
    close(fd);
}

static void later_mappings_replace_what_they_overlap(void **state)
{
    (void)state;
    uint64_t painted[140] = {0}, seed = 9;
    struct space space = {0};
    for (uint64_t inode = 1; inode < 500; inode++) {
        struct mapping mapping = {frames_random_below(&seed, 100), frames_random_below(&seed, 40),
                                  .inode = inode};
        space_map(&space, &mapping);
        for (uint64_t i = 0; i < mapping.length; i++)
            painted[mapping.start + i] = inode;
        for (size_t at = 0; at < ARRAY_COUNT(painted); at++) {
            const struct region *region = space_find(&space, at);
            assert_int_equal(region ? region->origin->mapping.inode : 0, painted[at]);
        }
    }
    space_free(&space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(demangles_cpp_and_both_rust_schemes),
        cmocka_unit_test(abbreviated_names_come_back_as_whole_ones_do),
        cmocka_unit_test(long_names_are_cut_between_characters),
        cmocka_unit_test(drafts_nest_and_leave_gaps),
        cmocka_unit_test(names_left_in_the_file_give_the_same_table),
        cmocka_unit_test(kernel_functions_end_where_they_should),
        cmocka_unit_test(jit_map_agrees_with_painting_each_byte),
        cmocka_unit_test(jit_map_survives_rewriting_and_endless_lines),
        cmocka_unit_test(later_mappings_replace_what_they_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
