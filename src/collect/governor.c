#include "collect/governor.h"

#define ENTER_WINDOW_NS (100 * NS_PER_MS)
#define LEAVE_WINDOW_NS NS_PER_S
#define ENTER_SWITCHES (GOVERNOR_ENTER_PER_S * ENTER_WINDOW_NS / NS_PER_S)
/* A target with this share of the switches causes them, and is what the user came to measure. */
#define TARGET_SHARE 8

bool governor_observe(struct governor *governor, uint64_t clock_ns, uint64_t switches,
                      bool target_switched)
{
    uint64_t elapsed_ns = u64_excess(clock_ns, governor->window_start_ns);
    uint64_t counted = u64_excess(switches, governor->window_start_switches);
    governor->target_switches += target_switched;
    bool engaged = governor->engaged;
    if (engaged ? elapsed_ns < LEAVE_WINDOW_NS
                : elapsed_ns < ENTER_WINDOW_NS && counted < ENTER_SWITCHES)
        return false;

    double per_s = (double)counted * NS_PER_S / (double)u64_max(elapsed_ns, 1);
    bool wanted = engaged ? per_s >= GOVERNOR_LEAVE_PER_S
                          : per_s >= GOVERNOR_ENTER_PER_S &&
                                governor->target_switches < counted / TARGET_SHARE;
    *governor = (struct governor){wanted, clock_ns, switches, 0};
    return wanted != engaged;
}
