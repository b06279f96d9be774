/* The row's longest wait with work to do was for the disk. */
#include "diagnose/rule.h"

bool rule_disk(const struct row_waits *waits, struct finding *finding)
{
    if (!row_waits_holds_up(waits, waits->disk_ns))
        return false;
    row_waits_set_loss(waits, FIELD_WAIT_DISK, waits->disk_ns, finding);
    finding->call = row_waits_main_call(waits, FIELD_WAIT_DISK);
    return true;
}
