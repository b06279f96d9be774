/* A wait for a CPU counts in each interval that it spans, though the kernel adds it at its end. */
#include "collect/proc/runq.h"
#include "tests/support/watch.h"

struct step {
    uint64_t cpu_ms, kernel_ms, switches;
    bool slept;
    uint64_t wanted_ms;
    enum quality quality;
};

static void check(const struct step *steps, size_t count, uint64_t stolen_ms)
{
    uint64_t credit_ns = 0;
    for (const struct step *step = steps; step < steps + count; step++) {
        struct usage added = {{[USAGE_CPU_NS] = {.value = step->cpu_ms * NS_PER_MS},
                               [USAGE_RUNQ_NS] = {.value = step->kernel_ms * NS_PER_MS},
                               [USAGE_SWITCHES] = {.value = step->switches}}};
        runq_spread(
            &added,
            &(struct runq_span){NS_PER_S, stolen_ms * NS_PER_MS, true, true, step->slept, 0},
            &credit_ns);
        assert_cell(added.of[USAGE_RUNQ_NS], step->wanted_ms * NS_PER_MS, step->quality);
    }
}

static void a_starved_thread_reads_all_its_time_and_then_no_lump(void **state)
{
    static const struct step steps[] = {
        {300, 0, 1, false, 700, QUALITY_EXACT},
        {0, 0, 0, false, 1000, QUALITY_EXACT},
        {600, 2100, 0, false, 400, QUALITY_EXACT},
        {1000, 0, 0, false, 0, QUALITY_EXACT},
    };
    (void)state;
    check(steps, ARRAY_COUNT(steps), 0);
}

static void a_wait_from_before_the_baseline_is_cut_to_the_interval(void **state)
{
    (void)state;
    check(&(struct step){200, 3500, 3, false, 800, QUALITY_EXACT}, 1, 0);
    check(&(struct step){200, 3500, 3, true, 800, QUALITY_ESTIMATED}, 1, 0);
}

static void neither_sleep_nor_stolen_time_is_taken_for_a_wait(void **state)
{
    (void)state;
    check(&(struct step){100, 20, 50, true, 20, QUALITY_EXACT}, 1, 0);
    check(&(struct step){920, 1, 5, false, 1, QUALITY_EXACT}, 1, 80);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_starved_thread_reads_all_its_time_and_then_no_lump),
        cmocka_unit_test(a_wait_from_before_the_baseline_is_cut_to_the_interval),
        cmocka_unit_test(neither_sleep_nor_stolen_time_is_taken_for_a_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
