#include "collect/bpf/cells.h"

void cells_from_accounts(struct source *source, struct interval *interval, size_t slot)
{
    enum event_role role = source->context->events.slots[slot].event.role;
    if (role == ROLE_NONE)
        return;
    enum usage_kind kind = usage_kind_of(role);
    for (size_t i = 0; i < interval->tasks.count; i++)
        interval_row_counts(interval, i)[slot] = cell_close(interval->rows.items[i].usage.of[kind]);
    /* Where the kernel hides some tasks from BPF, a counter on each CPU has the total. */
    struct cell *total = &interval->total[slot];
    struct cell account = cell_close(interval->total_usage.of[kind]);
    if (!cell_is_exact(*total) && (quality_has_value(account.quality) || !total->value))
        *total = account;
}
