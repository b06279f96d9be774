/*
 * Another user of the PMU: pins the cycle counter and COUNT general counters of CPU 0, then prints
 * the pid of a child that holds them until it is killed.
 */
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "../../workloads/workload.h"

static void pin(uint64_t config)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof attr,
        .config = config,
        .pinned = true,
    };
    if (syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0) < 0)
        die("perf_event_open");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        usage("hog COUNT");
    pin(PERF_COUNT_HW_CPU_CYCLES);
    for (uint64_t i = 0; i < number(argv[1]); i++)
        pin(PERF_COUNT_HW_INSTRUCTIONS);
    pid_t holder = fork();
    if (holder < 0)
        die("fork");
    if (holder == 0) {
        close(STDOUT_FILENO);
        pause();
    }
    printf("%d\n", holder);
    return 0;
}
