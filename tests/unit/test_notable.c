/* Which single values deserve the eye, short of a finding. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "diagnose/notable.h"

static void a_wait_is_notable_from_a_tenth_and_throttling_always(void **state)
{
    (void)state;
    assert_true(notable_wait(FIELD_RUNQ_NS, 10));
    assert_false(notable_wait(FIELD_RUNQ_NS, 9.9));
    assert_true(notable_wait(FIELD_THROTTLED_PERIODS, 1));
    assert_false(notable_wait(FIELD_WAIT_TIMER, 100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_is_notable_from_a_tenth_and_throttling_always),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
