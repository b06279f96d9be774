/* Where a command line is cut. */
#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/text.h"
#include "table/command_line.h"

#define BACKEND "postgres: 15/main: shop web 10.0.0.7(41872) idle in transaction"

static void a_line_loses_what_says_least(void **state)
{
    (void)state;
    static const struct {
        const char *command;
        size_t width;
        const char *fitted;
    } cases[] = {
        {BACKEND, 80, BACKEND},
        {BACKEND, 44, "postgres: 15/main: shop… idle in transaction"},
        {BACKEND, 19, "idle in transaction"},
        {BACKEND, 12, "idle in tra…"},
        {"/usr/local/bin/app --config=/etc/app/main.conf", 30, "…/app --config=…/main.conf"},
        {"java -Xmx2g -cp lib.jar -Dlog=debug com.shop.Main 80", 24, "java … com.shop.Main 80"},
        {"pgbench -c 8 -T 600 shop", 16, "pgbench -c 8 -T…"},
        {"cc1 -quiet -I src main.c", 18, "cc1 -quiet -I src…"},
        {"curl http://example.org/a/b", 20, "curl http://example…"},
    };
    struct strbuf text = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const char *command = cases[i].command;
        strbuf_clear(&text);
        command_line_fit(&text, command, command, cases[i].width, false);
        assert_string_equal(strbuf_text(&text), cases[i].fitted);
    }
    strbuf_free(&text);
}

static void any_line_fits_any_width_as_safe_text(void **state)
{
    (void)state;
    static const char *const commands[] = {
        BACKEND,
        "",
        ":",
        "a: ",
        "a:  \033[1m 日本語  b ",
        " -a -cp ",
        "x -cp",
        "/ // /a/日本語/ =/",
    };
    struct strbuf text = {0};
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        for (size_t width = 0; width < 70; width++) {
            bool ascii = width % 2;
            strbuf_clear(&text);
            command_line_fit(&text, commands[i], commands[i], width, ascii);
            assert_true(text_width(strbuf_text(&text), ascii) <= width);
            assert_null(strchr(strbuf_text(&text), '\033'));
        }
    }
    strbuf_free(&text);
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_loses_what_says_least),
        cmocka_unit_test(any_line_fits_any_width_as_safe_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
