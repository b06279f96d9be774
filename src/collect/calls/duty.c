#include "collect/calls/duty.h"

#include <math.h>

#define MOST_SLOWDOWN 0.05
/* Less, for what no hit accounts for: copied pages, cold caches and the kernel's locks. */
#define PAUSED_SLOWDOWN 0.03
#define FIRST_CREDIT_NS (10.0 * NS_PER_MS)
#define MOST_CREDIT_NS (50.0 * NS_PER_MS)
#define WINDOW_CREDIT_NS (3.0 * NS_PER_MS)
#define SHORTEST_CHECK_NS (3.0 * NS_PER_MS)
/* One slow turn of our own loop must not take the probe away for many seconds. */
#define MOST_DEBT_NS (60.0 * NS_PER_MS)
/* The cost of a hit is known to about this share, so less of a thread's own time cannot be told. */
#define HIT_COST_ERROR 0.1
/* A hit in the target can take this much longer than ours, which hides as much of its own time. */
#define HIT_COST_DOUBT 1.0
#define ALWAYS_READY_SHARE 0.9

struct duty duty_start(void)
{
    return (struct duty){FIRST_CREDIT_NS};
}

bool duty_book(struct duty *duty, uint64_t elapsed_ns, uint64_t cost_ns, double share)
{
    duty->credit_ns += MOST_SLOWDOWN * share * (double)elapsed_ns - (double)cost_ns;
    duty->credit_ns = fmax(fmin(duty->credit_ns, MOST_CREDIT_NS), -MOST_DEBT_NS);
    return duty->credit_ns > 0;
}

uint64_t duty_next_check_ns(const struct duty *duty)
{
    return (uint64_t)fmax(duty->credit_ns, SHORTEST_CHECK_NS);
}

uint64_t duty_pause(struct duty *duty, double share)
{
    double missing_ns = fmax(WINDOW_CREDIT_NS - duty->credit_ns, 0);
    duty->credit_ns += missing_ns;
    return (uint64_t)(missing_ns / (PAUSED_SLOWDOWN * share));
}

struct duty_estimate duty_extrapolate(struct duty_window window, uint64_t hit_ns,
                                      uint64_t absent_ns, double busy, double queued)
{
    if (!window.hits || !window.elapsed_ns)
        return (struct duty_estimate){0};
    double elapsed_ns = (double)window.elapsed_ns, cost_ns = (double)window.hits * (double)hit_ns;
    double cpu_ns =
        fmin(window.cpu_ns ? (double)window.cpu_ns : busy * elapsed_ns + cost_ns, elapsed_ns);
    double least_ns = fmax(HIT_COST_ERROR * fmin(cost_ns, cpu_ns), 1);
    double own_ns = fmax(cpu_ns - cost_ns, least_ns);
    /* Calls follow the thread's own CPU time, as far as the cost of the hits can explain that. */
    double speedup = fmax(fmin(busy * elapsed_ns, cpu_ns) / own_ns, 1);
    /* A thread that never sleeps may also have had more or less than its usual share of a CPU. */
    if (window.cpu_ns >= NS_PER_MS && busy + queued >= ALWAYS_READY_SHARE)
        speedup = busy * elapsed_ns / own_ns;
    return (struct duty_estimate){(double)window.hits * speedup * (double)absent_ns / elapsed_ns,
                                  speedup > 1 && own_ns < HIT_COST_DOUBT * cost_ns};
}
