/* The row's longest wait with work to do was in the queue of a CPU. */
#include <string.h>

#include "diagnose/rule.h"
#include "table/reading.h"

static int cpu_of(const struct breakdown_entry *entry)
{
    return entry->key.members[0].number;
}

static const char *name_of(const struct breakdown_entry *entry)
{
    return entry->key.members[1].task->name;
}

/* A task on a CPU, else a task, else a CPU: the first that has more than half of the wait. */
static struct culprit find_culprit(const struct row_waits *waits)
{
    const struct breakdown_entry *longest = row_waits_longest(waits, FIELD_QUEUED_BEHIND);
    if (!longest || cpu_of(longest) < 0)
        return (struct culprit){0};
    int cpu = cpu_of(longest);
    const char *name = name_of(longest);
    const struct breakdown *behind = row_breakdown(waits->row, FIELD_QUEUED_BEHIND);
    uint64_t same_task_ns = 0, same_cpu_ns = 0;
    for (size_t i = 0; i < behind->count; i++) {
        const struct breakdown_entry *entry = &behind->entries[i];
        same_task_ns += strcmp(name_of(entry), name) == 0 ? entry->values[0] : 0;
        same_cpu_ns += cpu_of(entry) == cpu ? entry->values[0] : 0;
    }
    uint64_t half_ns = row_get(waits->frame, waits->row, FIELD_WAIT_QUEUED).value / 2;
    if (longest->values[0] > half_ns)
        return (struct culprit){.name = name, .cpu = cpu};
    if (same_task_ns > half_ns)
        return (struct culprit){.name = name, .cpu = -1};
    if (same_cpu_ns > half_ns)
        return (struct culprit){.name = name, .cpu = cpu, .with_others = true};
    return (struct culprit){0};
}

bool rule_cpu_contention(const struct row_waits *waits, struct finding *finding)
{
    if (!row_waits_holds_up(waits, waits->queued_ns))
        return false;
    row_waits_set_loss(waits, FIELD_RUNQ_NS, waits->queued_ns, finding);
    /* Without --waits, throttled time counts as queued. A quota that often ran out may explain it.
     */
    bool throttling_measured =
        value_is_known(value_of_field(waits->frame, waits->row, FIELD_WAIT_THROTTLED));
    double periods_pct =
        value_shown(waits->frame, waits->quota_row, FIELD_THROTTLED_PERIODS).number;
    if (throttling_measured || periods_pct < 100 * HELD_UP_BUSY_SHARE) {
        finding->culprit = find_culprit(waits);
    } else {
        finding->throttled_periods_pct = periods_pct;
        finding->quota_cpus = row_waits_quota_cpus(waits);
    }
    return true;
}
