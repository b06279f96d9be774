/*
 * Runs COMMAND while its CPU takes 20,000 timer interrupts a second. QEMU notices that a general
 * counter has overflowed only when the kernel is entered, so this keeps such samples on time.
 */
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "../../workloads/workload.h"

int main(int argc, char **argv)
{
    if (argc < 2)
        usage("ticker COMMAND [ARG...]");
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 50000,
    };
    if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
        die("perf_event_open");
    execvp(argv[1], argv + 1);
    die(argv[1]);
}
