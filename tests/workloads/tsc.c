/* Prints the frequency of x86's time stamp counter in Hz, measured without perf. */
#include "workload.h"

#if defined(__x86_64__) || defined(__i386__)
#include <x86intrin.h>

struct reading {
    uint64_t ticks, ns;
};

/* Tries again if it was interrupted between the two clocks. */
static struct reading read_both(void)
{
    for (;;) {
        struct reading reading = {.ns = now_ns()};
        reading.ticks = __rdtsc();
        if (now_ns() - reading.ns < 50000)
            return reading;
    }
}

int main(void)
{
    struct reading first = read_both();
    sleep_until(first.ns + NS_PER_S / 10);
    struct reading last = read_both();
    printf("%.0f\n", (double)(last.ticks - first.ticks) * 1e9 / (double)(last.ns - first.ns));
    return 0;
}
#else
int main(void)
{
    usage("tsc, on x86 only");
}
#endif
