#include "diagnose/notable.h"

#define NOTABLE_WAIT_PERCENT 10
#define NEAR_LIMIT_PERCENT 80

bool notable_wait(enum field_id field, double percent)
{
    bool is_wait = field == FIELD_RUNQ_NS || field == FIELD_WAIT_QUEUED ||
                   field == FIELD_WAIT_THROTTLED || field == FIELD_WAIT_DISK;
    return field == FIELD_THROTTLED_PERIODS || (is_wait && percent >= NOTABLE_WAIT_PERCENT);
}

bool notable_use_of_limit(enum field_id field, double percent)
{
    return (field == FIELD_FD_PCT || field == FIELD_CGROUP_MEMORY_CHARGED_BYTES) &&
           percent >= NEAR_LIMIT_PERCENT;
}
