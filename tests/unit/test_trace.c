/* From a sample's record to the addresses of its stack. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "collect/sample/trace.h"

static struct trace capture(uint16_t cpu_mode, const uint64_t *chain, size_t length, uint32_t limit)
{
    struct record record = {.sample = {.ip = 0x1000, .cpu_mode = cpu_mode}};
    struct trace trace;
    trace_capture(&trace, NULL, &record, &(struct sample){.chain = chain, .chain_length = length},
                  1, limit);
    return trace;
}

static void a_callers_address_is_moved_into_its_call(void **state)
{
    (void)state;
    const uint64_t chain[] = {PERF_CONTEXT_KERNEL, 0x900, 0x800, PERF_CONTEXT_USER, 0x200, 0x100};
    const uint64_t expected[] = {0x900, 0x7ff, 0x200, 0xff};
    struct trace whole = capture(PERF_RECORD_MISC_KERNEL, chain, ARRAY_COUNT(chain), 127);
    assert_int_equal(whole.depth, 4);
    assert_int_equal(whole.kernel_depth, 2);
    assert_memory_equal(whole.addresses, expected, sizeof expected);

    assert_int_equal(whole.cut, STACK_CUT_FRAME_POINTER);
}

static void a_chain_says_which_limit_it_met(void **state)
{
    (void)state;
    uint64_t chain[PROFILE_STACK_LIMIT + 2] = {PERF_CONTEXT_KERNEL};
    for (size_t i = 1; i < ARRAY_COUNT(chain); i++)
        chain[i] = 0x900 + i;
    assert_int_equal(capture(PERF_RECORD_MISC_KERNEL, chain, 127, 127).cut, STACK_WHOLE);
    assert_int_equal(capture(PERF_RECORD_MISC_KERNEL, chain, 128, 127).cut, STACK_CUT_KERNEL_LIMIT);
    assert_int_equal(capture(PERF_RECORD_MISC_KERNEL, chain, 128, 0).cut, STACK_WHOLE);
    struct trace deep = capture(PERF_RECORD_MISC_KERNEL, chain, ARRAY_COUNT(chain), 1024);
    assert_int_equal(deep.depth, PROFILE_STACK_LIMIT);
    assert_int_equal(deep.cut, STACK_CUT_OWN_LIMIT);
}

static void a_guests_sample_counts_without_its_address(void **state)
{
    (void)state;
    assert_int_equal(capture(PERF_RECORD_MISC_USER, NULL, 0, 0).addresses[0], 0x1000);
    struct trace guest = capture(PERF_RECORD_MISC_GUEST_KERNEL, NULL, 0, 0);
    assert_int_equal(guest.depth, 1);
    assert_int_equal(guest.kernel_depth, 0);
    assert_int_equal(guest.addresses[0], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_callers_address_is_moved_into_its_call),
        cmocka_unit_test(a_chain_says_which_limit_it_met),
        cmocka_unit_test(a_guests_sample_counts_without_its_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
