#include "app/schedule.h"

static uint64_t end_ns(const struct schedule *schedule)
{
    return schedule->duration_ns ? schedule->end_ns : UINT64_MAX;
}

void schedule_set_measured(struct schedule *schedule, uint64_t measured_ns, uint64_t now_ns)
{
    schedule->end_ns = u64_sum(now_ns, u64_excess(schedule->duration_ns, measured_ns));
}

void schedule_realign(struct schedule *schedule, uint64_t now_ns)
{
    uint64_t first_ns = schedule->quick_start ? SCHEDULE_QUICK_NS : UINT64_MAX;
    schedule->tick_ns = u64_sum(now_ns, u64_min(schedule->interval_ns, first_ns));
}

uint64_t schedule_deadline_ns(const struct schedule *schedule)
{
    return u64_min(schedule->tick_ns, end_ns(schedule));
}

enum schedule_event schedule_advance(struct schedule *schedule, uint64_t now_ns)
{
    if (now_ns >= end_ns(schedule))
        return SCHEDULE_END;
    if (now_ns < schedule->tick_ns)
        return SCHEDULE_NOTHING;
    /* After a late tick, the next point of the grid may be too near to give a fair rate. */
    uint64_t interval_ns = schedule->interval_ns;
    uint64_t late_ns = now_ns - schedule->tick_ns;
    uint64_t steps = (late_ns + interval_ns / 2) / interval_ns + 1;
    schedule->tick_ns = u64_sum(schedule->tick_ns, steps * interval_ns);
    return SCHEDULE_TICK;
}
