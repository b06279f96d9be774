/*
 * COUNT processes that each work for a few ms ROUNDS times, in bunches, and sleep 700 ms between.
 * Each then prints its pid and the ns in which it neither ran nor meant to sleep.
 */
#include <sys/wait.h>

#include "workload.h"

#define SLEEP_US 700000
#define BUNCH 12

static uint64_t cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

static void doze(uint64_t index, uint64_t rounds, uint64_t born_ns)
{
    uint64_t asleep_us = index / BUNCH * SLEEP_US / 4;
    usleep((useconds_t)asleep_us);
    for (uint64_t round = 0; round < rounds; round++) {
        for (uint64_t end_ns = now_ns() + (1 + index % 9) * 1000000; now_ns() < end_ns;)
            continue;
        usleep(SLEEP_US);
        asleep_us += SLEEP_US;
    }
    int64_t away_ns = (int64_t)(now_ns() - born_ns - cpu_ns() - asleep_us * 1000);
    dprintf(STDOUT_FILENO, "%d %jd\n", getpid(), (intmax_t)away_ns);
    _exit(0);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        usage("dozers COUNT ROUNDS");
    for (uint64_t i = 0; i < number(argv[1]); i++) {
        uint64_t born_ns = now_ns();
        if (fork() == 0)
            doze(i, number(argv[2]), born_ns);
    }
    while (wait(NULL) > 0)
        continue;
    return 0;
}
