#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/strbuf.h"
#include "tests/support/frames.h"
#include "ui/pane.h"
#include "ui/terminal/decoder.h"

static void drain(struct decoder *decoder, uint64_t now_ns, struct strbuf *keys)
{
    for (struct input input; decoder_next(decoder, now_ns, &input);) {
        if (input.key == INPUT_CLICK)
            strbuf_printf(keys, "<click %d,%d>", input.x, input.y);
        else if (input.key == INPUT_UP || input.key == INPUT_ESCAPE)
            strbuf_puts(keys, input.key == INPUT_UP ? "<up>" : "<esc>");
        else
            strbuf_printf(keys, input.key > '~' ? "<%x>" : input.pasted ? "(%c)" : "%c", input.key);
    }
}

/* Sends `bytes` in pieces of `step`, `gap_ms` apart. */
static void check(const char *bytes, size_t step, uint64_t gap_ms, const char *expected)
{
    struct decoder decoder = {0};
    struct strbuf keys = {0};
    decoder_define(&decoder, "\033A", INPUT_UP);
    decoder_define(&decoder, "\033Ox", INPUT_F10); /* as TERM=vt100 has it */
    uint64_t now_ns = 100 * NS_PER_S;
    for (size_t at = 0; at < strlen(bytes); at += step) {
        decoder_feed(&decoder, bytes + at, u64_min(step, strlen(bytes) - at), now_ns);
        drain(&decoder, now_ns += gap_ms * NS_PER_MS, &keys);
    }
    drain(&decoder, now_ns + 10 * NS_PER_S, &keys);
    assert_string_equal(strbuf_text(&keys), expected);
    assert_int_equal(decoder_deadline_ns(&decoder), UINT64_MAX);
    strbuf_free(&keys);
}

static void sequences_are_taken_whole_however_they_are_cut(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"\033Oq\033Op\033On\033Ox\033Ok\033Om\033OM", "10.8+-\n"}, /* the keypad */
        {"\033[A\033OA\033Aj", "<up><up><up>j"},
        {"\033q\033\xc3\xa9j", "j"},                                    /* Alt chords */
        {"\033[1;5q\033[113;3u\033O2q\033[3$\033[?1;2$y\033[[Zj", "j"}, /* unknown keys */
        {"\033]11;rgb:ffff/q\a\033P>|quux\033\\j", "j"},                /* replies */
        {"\033[200~q\nx\033[A\033\033[201~q", "(q)(x)q"},
        {"\033[<0;12;300M\033[<0;12;300m\033[M qq", "<click 11,299><click 80,80>"},
        {"\033[<M\033[<0;99999999999999999999;1M\033[<;;;;M", ""},
        {"\xe6\x97\xa5\xffq", "<65e5>q"},
        {"\033", "<esc>"},
        {"\033\033", "<esc><esc>"},
        {"\033[12", ""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        for (size_t step = 1; step <= strlen(cases[i][0]); step++)
            check(cases[i][0], step, 1, cases[i][1]);
}

static void a_pause_tells_esc_from_a_sequence(UNUSED void **state)
{
    check("\033q", 1, 100, "<esc>q");
    check("\033[1;5q", 2, 100, "");
    check("j\033Oq", 2, 100, "j<esc>1");
    check("\033[200~q", 6, 5000, "q"); /* a paste whose end was lost */
}

static void random_bytes_never_jam_it(UNUSED void **state)
{
    static const char alphabet[] = "\033\033\033[[O<M;;0123~$]\a\\q\xe6\x97\xff";
    struct decoder decoder = {0};
    uint64_t seed = 53;
    struct input input;
    for (uint64_t now_ns = 1; now_ns < 20000; now_ns++) {
        char bytes[32];
        size_t length = u64_min(frames_random_below(&seed, sizeof bytes), decoder_room(&decoder));
        for (size_t i = 0; i < length; i++)
            bytes[i] = alphabet[frames_random_below(&seed, sizeof alphabet)];
        decoder_feed(&decoder, bytes, length, now_ns);
        while (decoder_next(&decoder, now_ns, &input))
            assert_int_not_equal(input.key, 0);
        assert_true(decoder_room(&decoder) > 0);
    }
}

int main(void)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sequences_are_taken_whole_however_they_are_cut),
        cmocka_unit_test(a_pause_tells_esc_from_a_sequence),
        cmocka_unit_test(random_bytes_never_jam_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
