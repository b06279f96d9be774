/* The row's longest wait with work to do was in the queue of a CPU. */
#include <stdlib.h>
#include <string.h>

#include "diagnose/rule.h"
#include "table/reading.h"

/* Keys are "3 ffmpeg". NULL for any other form. */
static const char *split_key(const char *key, int *cpu)
{
    char *end;
    *cpu = (int)strtol(key, &end, 10);
    return end > key && *end == ' ' ? end + 1 : NULL;
}

/* A task on a CPU, else a task, else a CPU: the first that has more than half of the wait. */
static struct culprit find_culprit(const struct row_waits *waits)
{
    const struct breakdown_entry *longest = row_waits_longest(waits, FIELD_QUEUED_BEHIND);
    int cpu;
    const char *name = longest ? split_key(longest->key, &cpu) : NULL;
    if (!name)
        return (struct culprit){0};
    const struct breakdown *behind = row_breakdown(waits->row, FIELD_QUEUED_BEHIND);
    uint64_t same_task_ns = 0, same_cpu_ns = 0;
    for (size_t i = 0; i < behind->count; i++) {
        const struct breakdown_entry *entry = &behind->entries[i];
        int other_cpu;
        const char *other_name = split_key(entry->key, &other_cpu);
        same_task_ns += other_name && strcmp(other_name, name) == 0 ? entry->values[0] : 0;
        same_cpu_ns += other_name && other_cpu == cpu ? entry->values[0] : 0;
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
