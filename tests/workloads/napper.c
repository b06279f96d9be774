/* Sleeps NAPS times for 20 ms, and prints how many ns it was away in all. */
#include "workload.h"

static uint64_t cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        usage("napper NAPS");
    uint64_t start_ns = now_ns(), start_cpu_ns = cpu_ns();
    for (uint64_t left = number(argv[1]); left > 0; left--)
        usleep(20000);
    fprintf(stderr, "away %llu\n",
            (unsigned long long)(now_ns() - start_ns - (cpu_ns() - start_cpu_ns)));
    return 0;
}
