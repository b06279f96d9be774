#include "collect/balance.h"

/*
 * Rows are read later than the total, so their sum can be larger. The total is then raised to that
 * sum, and the next total is lowered by as much. Unless rows and total count `alike`, the excess
 * may be an error of the rows, so what the next total cannot give back is forgotten.
 */
static uint64_t cover_rows(struct counted_event *counted, uint64_t total, uint64_t parts,
                           bool alike)
{
    uint64_t reported = u64_max(parts, u64_excess(total, counted->excess));
    counted->excess = u64_excess(parts + (alike ? counted->excess : 0), total);
    return reported;
}

/* Counts follow CPU time only roughly: rows that miss a quarter of it may miss most of a count. */
static bool rows_miss_most(const struct interval *interval, size_t slot)
{
    uint64_t covered_ns = 0;
    for (size_t i = 0; i < interval->tasks.count; i++) {
        const struct cell *cells = interval_row_counts(interval, i);
        covered_ns += quality_has_value(cells[slot].quality) ? cells[SLOT_CPU].value : 0;
    }
    return covered_ns < interval->total[SLOT_CPU].value / 4 * 3;
}

struct cell balance_slot(struct counted_event *counted, struct interval *interval, size_t slot)
{
    struct cell rows = interval_sum_rows(interval, slot);
    struct cell *total = &interval->total[slot];
    *total = cell_close(*total);
    if (counted->total_from == FROM_ROWS && slot != SLOT_CPU && total->value == rows.value &&
        total->quality >= QUALITY_ESTIMATED && rows_miss_most(interval, slot)) {
        counted->excess = 0;
        return *total = CELL_GAP;
    }
    uint64_t parts = u64_sum(rows.value, interval->idle[slot].value);
    bool alike =
        counted->total_from == FROM_THREAD_COUNTERS && cell_is_exact(*total) && cell_is_exact(rows);
    bool rows_lead = !cell_is_exact(rows) && parts > total->value + total->value / 100;
    uint64_t covered = cover_rows(counted, total->value, parts, alike);
    /* A total that is raised by inexact rows is inexact, and so is the one that gives that back. */
    if (rows_lead || (counted->excess_doubted && covered < total->value - total->value / 100))
        cell_merge(total, CELL_DOUBT);
    counted->excess_doubted = rows_lead;
    total->value = covered;
    *total = cell_close(*total);

    struct cell rest = {total->value - parts, total->quality};
    if (interval_misses_switches(interval))
        cell_merge(&rest, CELL_DOUBT);
    return rest;
}
