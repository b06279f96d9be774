#include "app/alarm.h"

bool alarm_update(struct alarm *alarm, uint32_t causes, uint64_t now_ns)
{
    if (now_ns >= alarm->until_ns) {
        uint64_t rested_ns = alarm->until_ns ? now_ns - alarm->until_ns : UINT64_MAX;
        if (rested_ns >= ALARM_REST_FOR_SAME_CAUSE_NS)
            alarm->recorded = 0;
        if (rested_ns < ALARM_REST_NS || !(causes & ~alarm->recorded))
            return false;
        alarm->until_ns = now_ns + ALARM_NS;
    }
    alarm->recorded |= causes;
    return true;
}
