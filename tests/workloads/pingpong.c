/*
 * Two processes on one CPU pass a byte through pipes as fast as they can. The one named "pong"
 * also computes for -w steps each round. After -d seconds it prints the rounds a second.
 */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "workload.h"

#define ROUNDS_BETWEEN_CLOCK_READS 256

static void stay_on_last_cpu(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        die("sched_getaffinity");
    for (int cpu = 0; CPU_COUNT(&allowed) > 1; cpu++)
        CPU_CLR(cpu, &allowed);
    if (sched_setaffinity(0, sizeof allowed, &allowed) != 0)
        die("sched_setaffinity");
}

static void answer(int from, int to, uint64_t steps)
{
    prctl(PR_SET_NAME, "pong");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char byte;
    while (read(from, &byte, 1) == 1) {
        for (uint64_t i = 0; i < steps; i++)
            __asm__ volatile("");
        if (write(to, &byte, 1) != 1)
            break;
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    uint64_t run_ns = FOREVER, steps = 0;
    for (int option; (option = getopt(argc, argv, "d:w:")) != -1;) {
        if (option == 'd')
            run_ns = seconds_as_ns(optarg);
        else if (option == 'w')
            steps = number(optarg);
        else
            usage("pingpong [-d SECONDS] [-w STEPS]");
    }
    stay_on_last_cpu();
    int there[2], back[2];
    if (pipe(there) != 0 || pipe(back) != 0)
        die("pipe");
    if (fork() == 0)
        answer(there[0], back[1], steps);
    say_ready();

    uint64_t start_ns = now_ns(), rounds = 0;
    for (char byte = 0; now_ns() - start_ns < run_ns; rounds += ROUNDS_BETWEEN_CLOCK_READS)
        for (int i = 0; i < ROUNDS_BETWEEN_CLOCK_READS; i++)
            if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
                die("pipe");
    printf("%.0f\n", (double)rounds * NS_PER_S / (double)(now_ns() - start_ns));
    return 0;
}
