/* Never sleeps, and splits its CPU time 3:1 between hot_a and hot_b. -d: end after that long. */
#include "workload.h"

/* Rounds vary in length, so that no sampling period stays in step with them. */
#define LEAST_STEPS 20000

/* A chain of multiplications takes the same time wherever the loop is aligned. */
static inline __attribute__((always_inline)) uint64_t churn(uint64_t state, uint64_t steps)
{
    for (uint64_t i = 0; i < steps; i++) {
        state = state * state + i;
        __asm__ volatile("" : "+r"(state));
    }
    return state;
}

__attribute__((noinline)) static uint64_t hot_a(uint64_t state, uint64_t steps)
{
    return churn(state, 3 * steps);
}

__attribute__((noinline)) static uint64_t hot_b(uint64_t state, uint64_t steps)
{
    return churn(state, steps);
}

int main(int argc, char **argv)
{
    uint64_t end_ns = FOREVER;
    for (int option; (option = getopt(argc, argv, "d:")) != -1;) {
        if (option != 'd')
            usage("spin [-d SECONDS]");
        end_ns = now_ns() + seconds_as_ns(optarg);
    }
    say_ready();
    uint64_t state = 1;
    for (uint64_t at_ns; (at_ns = now_ns()) < end_ns;) {
        uint64_t steps = LEAST_STEPS + at_ns % LEAST_STEPS;
        state = hot_b(hot_a(state, steps), steps);
    }
    return 0;
}
