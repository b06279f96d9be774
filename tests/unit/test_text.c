/* Any bytes become text that is safe to show, and whose width is known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <locale.h>

#include "base/text.h"
#include "tests/support/frames.h"

static void assert_safe(const char *text, bool ascii, const char *expected)
{
    struct strbuf out = {0};
    text_append_safe(&out, text, ascii);
    assert_string_equal(strbuf_text(&out), expected);
    strbuf_free(&out);
}

static void test_controls_become_visible(void **state)
{
    (void)state;
    assert_safe("a) R 1 (b", false, "a) R 1 (b");
    assert_safe("\033[31mred", false, "␛[31mred");
    assert_safe("a\nb\tc", false, "a␊b␉c");
    assert_safe("\x7f\xc2\x9b", false, "��");
    assert_safe((const char[]){'a', '\xe2', '\x80', '\xae', 'b', 0}, false, "a�b");
    assert_safe("\xcc\x81x\xcc\x81", false, "�x\xcc\x81");
}

static void test_malformed_utf8_is_replaced_byte_by_byte(void **state)
{
    (void)state;
    assert_safe("a日本語日\xe6\x9c", false, "a日本語日��");
    assert_safe("\xc0\xaf", false, "��");           /* overlong */
    assert_safe("\xed\xa0\x80", false, "���");      /* a surrogate */
    assert_safe("\xf4\x90\x80\x80", false, "����"); /* beyond Unicode */
}

static void test_ascii_keeps_the_ascii_parts(void **state)
{
    (void)state;
    assert_safe("a日本b\033\xff", true, "a??b??");
}

static void test_wide_characters_are_never_split(void **state)
{
    (void)state;
    assert_int_equal(text_width("日本語", false), 6);
    assert_int_equal(text_width("🚀x", false), 3);
    struct strbuf out = {0};
    text_append_fitted(&out, "日本語", 4, TEXT_LEFT, false);
    text_append_fitted(&out, "日本語", 7, TEXT_RIGHT, false);
    text_append_fitted(&out, "abcdef", 3, TEXT_RIGHT, true);
    assert_string_equal(strbuf_text(&out), "日…  日本語ab+");
    strbuf_free(&out);
}

static void test_any_bytes_fit_any_width_exactly(void **state)
{
    (void)state;
    static const char *const pieces[] = {"a", " ", "\n", "\033", "日", "🚀", "\xe6", "\x97", "é"};
    uint64_t random = 1;
    for (int round = 0; round < 2000; round++) {
        struct strbuf text = {0}, out = {0};
        for (uint64_t left = frames_random_below(&random, 12); left > 0; left--)
            strbuf_puts(&text, pieces[frames_random_below(&random, ARRAY_COUNT(pieces))]);
        size_t width = frames_random_below(&random, 16);
        text_append_fitted(&out, strbuf_text(&text), width, round % 2, round % 3 == 0);
        assert_int_equal(text_width(strbuf_text(&out), false), width);
        assert_safe(strbuf_text(&out), false, strbuf_text(&out));
        strbuf_free(&text);
        strbuf_free(&out);
    }
}

static void test_json_strings_are_exact_and_valid(void **state)
{
    (void)state;
    struct strbuf out = {0};
    text_append_json(&out, "\"\\\n\033\xc2\x9b日\xff!");
    text_append_json(&out, NULL);
    assert_string_equal(strbuf_text(&out), "\"\\\"\\\\\\u000a\\u001b\\u009b日�!\"null");
    strbuf_free(&out);
}

static void test_typos_are_near_and_other_names_far(void **state)
{
    (void)state;
    assert_int_equal(text_distance("page-fautls", "PAGE-FAULTS"), 1);
    assert_int_equal(text_distance("kitten", "sitting"), 3);
    assert_int_equal(text_distance("", "abc"), 3);
    assert_true(text_is_typo_of("cycels", "cycles"));
    assert_false(text_is_typo_of("cycles", "faults"));
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_controls_become_visible),
        cmocka_unit_test(test_malformed_utf8_is_replaced_byte_by_byte),
        cmocka_unit_test(test_ascii_keeps_the_ascii_parts),
        cmocka_unit_test(test_wide_characters_are_never_split),
        cmocka_unit_test(test_any_bytes_fit_any_width_exactly),
        cmocka_unit_test(test_json_strings_are_exact_and_valid),
        cmocka_unit_test(test_typos_are_near_and_other_names_far),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
