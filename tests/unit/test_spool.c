/* Writes to a pipe that nobody reads return, and arrive whole and in order. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/spool.h"

static void a_full_pipe_keeps_the_order_and_a_closed_one_is_reported(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_IGN);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct spool *spool = spool_create();
    spool_start(spool);
    struct strbuf block = {0}, written = {0}, arrived = {0};
    for (int i = 0; i < 20; i++) {
        strbuf_clear(&block);
        strbuf_printf(&block, "%0100000d", i);
        strbuf_puts(&written, block.bytes);
        assert_int_equal(spool_write(spool, ends[1], &block), 0);
    }
    assert_true(spool_backlog(spool) > 0);
    assert_false(spool_flush(spool, 0));

    while (arrived.length < written.length) {
        ssize_t got = read(ends[0], strbuf_reserve(&arrived, 65536), 65536);
        assert_true(got > 0);
        strbuf_set_length(&arrived, arrived.length + (size_t)got);
    }
    assert_memory_equal(arrived.bytes, written.bytes, written.length);
    assert_true(spool_flush(spool, 20 * NS_PER_S));

    close(ends[0]);
    spool_write(spool, ends[1], &block);
    assert_int_equal(spool_stop(spool), EPIPE);
    assert_int_equal(spool_write(spool, ends[1], &block), EPIPE);
    spool_destroy(spool);
    close(ends[1]);
    strbuf_free(&block);
    strbuf_free(&written);
    strbuf_free(&arrived);
}

static int gate[2];
static char replaced_with[8];

static int replace_when_let(void *file, const struct strbuf *content)
{
    (void)file;
    char byte;
    strncat(replaced_with, content->bytes, 1);
    return read(gate[0], &byte, 1) == 0 ? 0 : EIO;
}

static void a_file_that_hangs_gets_only_the_newest_content(void **state)
{
    (void)state;
    assert_int_equal(pipe(gate), 0);
    struct spool *spool = spool_create();
    spool_start(spool);
    for (char content[] = "1"; *content <= '5'; ++*content)
        spool_replace(spool, replace_when_let, NULL,
                      &(struct strbuf){.bytes = content, .length = 1});
    close(gate[1]);
    assert_int_equal(spool_stop(spool), 0);
    assert_in_range(strlen(replaced_with), 1, 2); /* the one it hung on, if it had begun */
    assert_int_equal(replaced_with[strlen(replaced_with) - 1], '5');
    spool_destroy(spool);
    close(gate[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_pipe_keeps_the_order_and_a_closed_one_is_reported),
        cmocka_unit_test(a_file_that_hangs_gets_only_the_newest_content),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
