#include "collect/cpu/governor.h"

#include "collect/cost.h"

/* Two busy windows in a row: a lone burst, as from a pipeline, costs little and stays exact. */
#define ENTER_WINDOW_NS (40 * NS_PER_MS)
#define ENTER_WINDOWS 2
#define LEAVE_WINDOW_NS (500 * NS_PER_MS)
/* A target with this share of the switches causes them, and is what the user came to counted. */
#define TARGET_SHARE 8

bool governor_observe(struct governor *governor, uint64_t clock_ns, uint64_t switches,
                      bool target_switched)
{
    uint64_t elapsed_ns = u64_excess(clock_ns, governor->window_start_ns);
    bool engaged = governor->engaged;
    governor->target_switches += target_switched;
    if (elapsed_ns < (engaged ? LEAVE_WINDOW_NS : ENTER_WINDOW_NS))
        return false;

    uint64_t counted = u64_excess(switches, governor->window_start_switches);
    uint64_t cost_ns = counted * (COST_OF_SWITCH_RECORD_NS + governor->extra_ns);
    bool too_costly =
        !budget_allows(governor->budget, EXPENSE_SWITCH_RECORDS, cost_ns, elapsed_ns, engaged);
    bool busy = too_costly && governor->target_switches < counted / TARGET_SHARE;
    unsigned busy_windows = busy && !engaged ? governor->busy_windows + 1 : 0;
    *governor = (struct governor){
        .budget = governor->budget,
        .extra_ns = governor->extra_ns,
        .engaged = engaged ? too_costly : busy_windows >= ENTER_WINDOWS,
        .busy_windows = busy_windows,
        .window_start_ns = clock_ns,
        .window_start_switches = switches,
    };
    return governor->engaged != engaged;
}
