/*
 * One interval while the sources are still adding to it: cells by slot, for each task and CPU and
 * for the total. Adding a cell without a value records a gap; sealing (seal.h) then makes whatever
 * was counted an estimate, and leaves nothing counted as no value.
 */
#pragma once

#include "collect/measure.h"
#include "collect/task.h"

#define CELL_GAP ((struct cell){0, QUALITY_NOT_COUNTED})
#define CELL_DOUBT ((struct cell){0, QUALITY_ESTIMATED})

enum ledger_remark {
    REMARK_GOVERNED = 1 << 0,
    REMARK_LOST = 1 << 1,
    REMARK_THROTTLED = 1 << 2,
    REMARK_CPU_REOPENED = 1 << 3,
    REMARK_OUTSIDE_NAMESPACE = 1 << 4,
    REMARK_PROC_UNREADABLE = 1 << 5,
};

/* What /proc/stat says of one CPU's interval. */
struct cpu_ticks {
    bool known;
    bool hides_tasks; /* some ran there that no record names */
    uint64_t busy_ns;
    double system_share; /* negative where no tick fell in busy time */
};

struct ledger {
    uint64_t serial; /* consecutive ledgers differ in its lowest bit */
    uint64_t start_ns, end_ns;
    uint64_t start_error_ns, end_error_ns;
    struct clock_pair clocks[FRAME_CLOCK_COUNT];
    uint64_t suspended_ns;
    uint64_t own_cpu_ns, induced_cpu_ns;
    struct cell spawns;

    struct cell total[SLOT_LIMIT];
    struct cell idle[SLOT_LIMIT];
    uint64_t enabled_ns[SLOT_LIMIT], running_ns[SLOT_LIMIT];
    size_t width;
    task_list tasks;
    VEC(struct cell) task_cells;
    VEC(struct cell) cpu_cells;      /* by CPU number */
    VEC(struct cpu_ticks) cpu_ticks; /* likewise */

    unsigned missed_by; /* the providers that some task's work escaped */
    unsigned remarks;
    struct profile *profile; /* its hits refer to `tasks` */
};

struct ledger *ledger_create(uint64_t serial, size_t width);
void ledger_destroy(struct ledger *ledger);
void ledger_widen(struct ledger *ledger, size_t width);
/* For a slot that passes to another event, whose total must not be raised to cover old rows. */
void ledger_clear_tasks(struct ledger *ledger, size_t slot);

bool ledger_has_task(const struct ledger *ledger, const struct task *task);
/* Each adds the row if it is new. Cells move when the next row of their kind is added. */
uint32_t ledger_task_index(struct ledger *ledger, struct task *task);
struct cell *ledger_task(struct ledger *ledger, struct task *task);
struct cell *ledger_cpu(struct ledger *ledger, int cpu);
struct cpu_ticks *ledger_cpu_ticks(struct ledger *ledger, int cpu);

static inline void ledger_add(struct cell *cell, struct cell more)
{
    cell->value = u64_sum(cell->value, more.value);
    cell->quality = quality_worse(cell->quality, more.quality);
}
