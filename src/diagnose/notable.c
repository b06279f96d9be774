#include "diagnose/notable.h"

#define NOTABLE_WAIT_PERCENT 10

bool notable_wait(enum field_id field, double percent)
{
    bool is_wait = field == FIELD_RUNQ_NS || field == FIELD_WAIT_QUEUED ||
                   field == FIELD_WAIT_THROTTLED || field == FIELD_WAIT_DISK;
    return field == FIELD_THROTTLED_PERIODS || (is_wait && percent >= NOTABLE_WAIT_PERCENT);
}
