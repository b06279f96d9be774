/* From a sample's record to the addresses of its stack. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "collect/sample/trace.h"

static struct trace capture(uint16_t cpu_mode, const uint64_t *chain, size_t length, bool user_only)
{
    struct record record = {.sample = {.ip = 0x1000, .cpu_mode = cpu_mode}};
    struct trace trace;
    trace_capture(&trace, NULL, &record, &(struct sample){.chain = chain, .chain_length = length},
                  1, user_only);
    return trace;
}

static void a_callers_address_is_moved_into_its_call(void **state)
{
    (void)state;
    const uint64_t chain[] = {PERF_CONTEXT_KERNEL, 0x900, 0x800, PERF_CONTEXT_USER, 0x200, 0x100};
    const uint64_t expected[] = {0x900, 0x7ff, 0x200, 0xff};
    struct trace whole = capture(PERF_RECORD_MISC_KERNEL, chain, ARRAY_COUNT(chain), false);
    assert_int_equal(whole.depth, 4);
    assert_int_equal(whole.kernel_depth, 2);
    assert_memory_equal(whole.addresses, expected, sizeof expected);

    struct trace user = capture(PERF_RECORD_MISC_KERNEL, chain, ARRAY_COUNT(chain), true);
    assert_int_equal(user.depth, 2);
    assert_int_equal(user.kernel_depth, 0);
    assert_int_equal(user.addresses[0], 0x200);
}

static void a_guests_sample_counts_without_its_address(void **state)
{
    (void)state;
    assert_int_equal(capture(PERF_RECORD_MISC_USER, NULL, 0, false).addresses[0], 0x1000);
    struct trace guest = capture(PERF_RECORD_MISC_GUEST_KERNEL, NULL, 0, false);
    assert_int_equal(guest.depth, 1);
    assert_int_equal(guest.kernel_depth, 0);
    assert_int_equal(guest.addresses[0], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_callers_address_is_moved_into_its_call),
        cmocka_unit_test(a_guests_sample_counts_without_its_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
