/* Does a fixed amount of work and ends: touches PAGES fresh pages, then computes STEPS steps. */
#include "workload.h"

__attribute__((noinline)) static void compute(uint64_t steps)
{
    uint64_t state = 1;
    for (uint64_t i = 0; i < steps; i++) {
        state = state * state + i;
        __asm__ volatile("" : "+r"(state));
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        usage("work PAGES STEPS");
    struct page_pool pool = pool_create();
    touch_pages(&pool, number(argv[1]));
    compute(number(argv[2]));
    return 0;
}
