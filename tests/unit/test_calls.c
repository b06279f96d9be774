/* Where a breakpoint may go, how a name is split, and the arithmetic of a probe that pauses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "collect/calls/duty.h"
#include "event/syntax.h"
#include "model/event_name.h"
#include "symbol/entry_point.h"

#define REFUSED SIZE_MAX
#define CODE(bytes) (const unsigned char *)(bytes), sizeof(bytes) - 1

static size_t distance_in(unsigned machine, const unsigned char *code, size_t size)
{
    struct entry_point entry;
    return entry_point_find(machine, code, size, &entry) ? REFUSED : entry.distance;
}

static void entries_are_passed_once_and_are_safe_to_step(void **state)
{
    (void)state;
    assert_int_equal(distance_in(EM_X86_64, CODE("\x55\xc3")), 0);
    assert_int_equal(distance_in(EM_X86_64, CODE("\xf3\x0f\x1e\xfa\x41\x57\xc3")), 4);
    assert_int_equal(distance_in(EM_X86_64, CODE("\xf3\x0f\x1e\xfa\x48\xff\xcf\x75\xfb\xc3")), 0);
    /* Go's checks of the stack, for a small frame and a large one. */
    assert_int_equal(distance_in(EM_X86_64, CODE("\x49\x3b\x66\x10\x76\x20\x55\xc3")), 6);
    assert_int_equal(
        distance_in(EM_X86_64, CODE("\x4c\x8d\x64\x24\xc0\x4d\x3b\x66\x10\x0f\x86\0\1\0\0\x55")),
        15);
    assert_int_equal(distance_in(EM_AARCH64, CODE("\x90\x0b\x40\xf9\xff\x63\x30\xeb\x09\x02\0\x54"
                                                  "\xfe\x0f\x1e\xf8")),
                     12);
    /* vpbroadcastb, which the kernel would run as jp; then the same at the head of a loop. */
    assert_int_equal(distance_in(EM_X86_64, CODE("\x62\xe2\x7d\x28\x7a\xc6\x48\x89\xf8\xc3")), 6);
    assert_int_equal(distance_in(EM_X86_64, CODE("\x62\xe2\x7d\x28\x7a\xc6\x48\xff\xcf\x75\xfb")),
                     REFUSED);
    assert_int_equal(distance_in(EM_X86_64, CODE("\xc5\xfe\x6f\x44\x24\x08\xc3")), 6);
    assert_int_equal(distance_in(EM_X86_64, CODE("\xc4\xe3")), REFUSED);
    assert_false(entry_point_is_marker(EM_X86_64, CODE("\x48\x89\xf8")));
}

static void a_functions_punctuation_stays_in_its_name(void **state)
{
    (void)state;
    static const char *const expected[] = {"call:net/http.(*conn).serve", "call:f<a,b>(c,d)",
                                           "call:m::operator<", "call:m::{{closure}}", "cs"};
    typed_names names = {0};
    assert_true(syntax_split("call:net/http.(*conn).serve,call:f<a, b>(c, d),call:m::operator<,"
                             "{call:m::{{closure}},cs}",
                             &names, NULL));
    assert_int_equal(names.count, ARRAY_COUNT(expected));
    for (size_t i = 0; i < names.count; i++)
        assert_string_equal(names.items[i].name, expected[i]);
    typed_names_free(&names);
    assert_false(event_names_equal("call:main.Run", "call:main.run"));
    assert_true(event_names_equal("call:f(a, b)", "CALL:f(a,b)"));
}

/* The share of a thread's time that a probe takes over a minute, if `load` while it is in place. */
static double slowdown(double load, unsigned *pauses)
{
    struct duty duty = duty_start();
    uint64_t now_ns = 0, cost_ns = 0;
    for (*pauses = 0; now_ns < 60 * NS_PER_S;) {
        uint64_t step_ns = duty_next_check_ns(&duty) + 15 * NS_PER_MS;
        uint64_t step_cost_ns = (uint64_t)(load * (double)step_ns);
        now_ns += step_ns;
        cost_ns += step_cost_ns;
        if (!duty_book(&duty, step_ns, step_cost_ns, 1)) {
            now_ns += duty_pause(&duty, 1);
            ++*pauses;
        }
    }
    return (double)cost_ns / (double)now_ns;
}

static void only_a_costly_probe_pauses(void **state)
{
    (void)state;
    unsigned pauses;
    slowdown(0.045, &pauses);
    assert_int_equal(pauses, 0);
    static const double loads[] = {0.06, 0.1, 0.5, 1};
    for (size_t i = 0; i < ARRAY_COUNT(loads); i++) {
        assert_true(slowdown(loads[i], &pauses) < 0.05);
        assert_true(pauses > 60);
    }
}

static void the_estimate_leaves_out_what_the_hits_cost(void **state)
{
    (void)state;
    const uint64_t hit_ns = 7000, ms = NS_PER_MS;
    /* A loop of 3 µs made 1,000 calls in 10 ms, and makes 333,333 in a second. */
    struct duty_estimate loop =
        duty_extrapolate((struct duty_window){1000, 10 * ms, 10 * ms}, hit_ns, NS_PER_S, 1, 0);
    assert_in_range((uint64_t)loop.calls, 333000, 334000);
    /* One of 30 µs had a fifth of a CPU in the window, and half of it otherwise. */
    struct duty_estimate starved = duty_extrapolate(
        (struct duty_window){100, 185 * ms / 10, 37 * ms / 10}, hit_ns, NS_PER_S, 0.5, 0.5);
    assert_in_range((uint64_t)starved.calls, 16600, 16700);
    assert_false(starved.may_be_short);
    /* A server with time to spare gets 20,000 requests a second either way. */
    struct duty_estimate paced = duty_extrapolate((struct duty_window){200, 10 * ms, 34 * ms / 10},
                                                  hit_ns, NS_PER_S, 0.2, 0);
    assert_in_range((uint64_t)paced.calls, 19990, 20010);
    assert_true(
        duty_extrapolate((struct duty_window){1425, 10 * ms, 10 * ms}, hit_ns, NS_PER_S, 1, 0)
            .may_be_short);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_are_passed_once_and_are_safe_to_step),
        cmocka_unit_test(a_functions_punctuation_stays_in_its_name),
        cmocka_unit_test(only_a_costly_probe_pauses),
        cmocka_unit_test(the_estimate_leaves_out_what_the_hits_cost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
