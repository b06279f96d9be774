/*
 * Runs INSTRUCTIONS instructions in user mode, give or take a few thousand: three quarters in hot_a
 * and one in hot_b. -n: under that name; -s: with that many sleeps on the way. arm64 only.
 */
#include <sys/prctl.h>

#include "../../workloads/workload.h"

/* Odd, so that no sampling period stays in step with the rounds. */
#define ROUNDS 97

static inline __attribute__((always_inline)) void execute(uint64_t instructions)
{
    uint64_t turns = instructions / 2;
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
}

__attribute__((noinline)) static void hot_a(uint64_t instructions)
{
    execute(3 * instructions);
}

__attribute__((noinline)) static void hot_b(uint64_t instructions)
{
    execute(instructions);
}

int main(int argc, char **argv)
{
    const char *synopsis = "loop [-n NAME] [-s SLEEPS] INSTRUCTIONS";
    uint64_t sleeps = 0;
    for (int option; (option = getopt(argc, argv, "n:s:")) != -1;) {
        if (option == 'n')
            prctl(PR_SET_NAME, optarg);
        else if (option == 's')
            sleeps = number(optarg);
        else
            usage(synopsis);
    }
    uint64_t quarter = optind < argc ? number(argv[optind]) / ROUNDS / 4 : 0;
    if (quarter < 2 || sleeps > ROUNDS)
        usage(synopsis);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        hot_a(quarter);
        hot_b(quarter);
        if (round < sleeps)
            usleep(1000);
    }
    return 0;
}
