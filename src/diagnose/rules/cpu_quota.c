/* The row's longest wait with work to do was for the next period of its cgroup's CPU quota. */
#include "diagnose/rule.h"

bool rule_cpu_quota(const struct row_waits *waits, struct finding *finding)
{
    if (!row_waits_holds_up(waits, waits->throttled_ns))
        return false;
    row_waits_set_loss(waits, FIELD_WAIT_THROTTLED, waits->throttled_ns, finding);
    finding->quota_cpus = row_waits_quota_cpus(waits);
    return true;
}
