#include "collect/ledger.h"

#include <string.h>

#include "base/mem.h"

struct ledger *ledger_create(uint64_t serial, size_t width)
{
    struct ledger *ledger = mem_zeroed(1, sizeof *ledger);
    ledger->serial = serial;
    ledger->width = width;
    return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
    if (!ledger)
        return;
    task_list_free(&ledger->tasks);
    vec_free(&ledger->task_cells);
    vec_free(&ledger->cpu_cells);
    vec_free(&ledger->cpu_ticks);
    if (ledger->profile)
        profile_destroy(ledger->profile);
    free(ledger);
}

#define EXTEND_WITH_ZEROES(vec, wanted)                                                            \
    do {                                                                                           \
        size_t new_count = (wanted);                                                               \
        if (new_count > (vec)->count) {                                                            \
            vec_reserve(vec, new_count);                                                           \
            memset((vec)->items + (vec)->count, 0,                                                 \
                   (new_count - (vec)->count) * vec_item_size(vec));                               \
            (vec)->count = new_count;                                                              \
        }                                                                                          \
    } while (0)

static void spread_rows(struct cell *cells, size_t row_count, size_t narrow, size_t wide)
{
    for (size_t row = row_count; row-- > 0;) {
        memmove(cells + row * wide, cells + row * narrow, narrow * sizeof *cells);
        memset(cells + row * wide + narrow, 0, (wide - narrow) * sizeof *cells);
    }
}

void ledger_widen(struct ledger *ledger, size_t width)
{
    size_t cpu_count = ledger->cpu_cells.count / ledger->width;
    EXTEND_WITH_ZEROES(&ledger->task_cells, ledger->tasks.count * width);
    EXTEND_WITH_ZEROES(&ledger->cpu_cells, cpu_count * width);
    spread_rows(ledger->task_cells.items, ledger->tasks.count, ledger->width, width);
    spread_rows(ledger->cpu_cells.items, cpu_count, ledger->width, width);
    ledger->width = width;
}

void ledger_clear_tasks(struct ledger *ledger, size_t slot)
{
    for (size_t i = 0; i < ledger->tasks.count; i++)
        ledger->task_cells.items[i * ledger->width + slot] = (struct cell){0};
}

bool ledger_has_task(const struct ledger *ledger, const struct task *task)
{
    return task->rows[ledger->serial & 1].ledger_serial == ledger->serial;
}

uint32_t ledger_task_index(struct ledger *ledger, struct task *task)
{
    __typeof__(&task->rows[0]) row = &task->rows[ledger->serial & 1];
    if (!ledger_has_task(ledger, task)) {
        row->ledger_serial = ledger->serial;
        row->index = (uint32_t)ledger->tasks.count;
        vec_push(&ledger->tasks, task_retain(task));
        EXTEND_WITH_ZEROES(&ledger->task_cells, ledger->tasks.count * ledger->width);
    }
    return row->index;
}

struct cell *ledger_task(struct ledger *ledger, struct task *task)
{
    size_t index = ledger_task_index(ledger, task);
    return ledger->task_cells.items + index * ledger->width;
}

struct cell *ledger_cpu(struct ledger *ledger, int cpu)
{
    EXTEND_WITH_ZEROES(&ledger->cpu_cells, ((size_t)cpu + 1) * ledger->width);
    return ledger->cpu_cells.items + (size_t)cpu * ledger->width;
}

struct cpu_ticks *ledger_cpu_ticks(struct ledger *ledger, int cpu)
{
    EXTEND_WITH_ZEROES(&ledger->cpu_ticks, (size_t)cpu + 1);
    return &ledger->cpu_ticks.items[cpu];
}
