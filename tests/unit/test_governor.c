/* When a CPU's switches stop being recorded one by one, and when they are again. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "collect/cpu/governor.h"

/* The rates that the manual gives. */
#define GOVERNOR_ENTER_PER_S 25000
#define GOVERNOR_LEAVE_PER_S 12500

struct cpu {
    struct governor governor;
    uint64_t clock_ns, switches;
    size_t changes;
};

/* Every `target_every`th switch is the target's; none for 0. Returns whether it ends engaged. */
static bool run(struct cpu *cpu, uint64_t per_s, uint64_t ms, uint64_t target_every)
{
    for (uint64_t i = 0; i < per_s * ms / 1000; i++) {
        cpu->clock_ns += NS_PER_S / per_s;
        cpu->changes += governor_observe(&cpu->governor, cpu->clock_ns, ++cpu->switches,
                                         target_every && i % target_every == 0);
    }
    return cpu->governor.engaged;
}

static void it_engages_soon_but_not_for_a_burst(void **state)
{
    (void)state;
    struct cpu cpu = {0};
    assert_false(run(&cpu, GOVERNOR_ENTER_PER_S * 9 / 10, 2000, 0));
    assert_false(run(&cpu, 1000, 200, 0));
    assert_false(run(&cpu, GOVERNOR_ENTER_PER_S * 3 / 2, 30, 0));
    assert_false(run(&cpu, 1000, 200, 0));
    assert_true(run(&cpu, 2 * (uint64_t)GOVERNOR_ENTER_PER_S, 125, 0));
    assert_int_equal(cpu.changes, 1);
}

static void it_returns_only_well_below_the_rate_that_engaged_it(void **state)
{
    (void)state;
    struct cpu cpu = {0};
    assert_true(run(&cpu, 2 * (uint64_t)GOVERNOR_ENTER_PER_S, 200, 0));
    assert_true(run(&cpu, GOVERNOR_LEAVE_PER_S * 11 / 10, 3000, 0));
    assert_false(run(&cpu, GOVERNOR_LEAVE_PER_S * 9 / 10, 2000, 0));
    assert_int_equal(cpu.changes, 2);
}

static void a_target_that_causes_the_switches_stays_exact(void **state)
{
    (void)state;
    struct cpu cpu = {0};
    assert_false(run(&cpu, 100000, 1000, 2));
    assert_true(run(&cpu, 100000, 200, 100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_engages_soon_but_not_for_a_burst),
        cmocka_unit_test(it_returns_only_well_below_the_rate_that_engaged_it),
        cmocka_unit_test(a_target_that_causes_the_switches_stays_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
