#include "collect/seal.h"

#include <string.h>

#include "model/fold.h"
#include "model/rate.h"

/* A row that misses more than this share of its task's life in the interval is an estimate. */
#define LATE_START_SHARE 100
/* A multiplexed group that waited less than this may just not have had its turn. */
#define LONGER_THAN_A_TURN_NS (40 * NS_PER_MS)

static const struct {
    enum ledger_remark remark;
    const char *note;
} remark_notes[] = {
    {REMARK_GOVERNED, "a CPU switches so often that its tasks are estimated from a timer, to keep "
                      "overhead low; --exact counts them exactly"},
    {REMARK_LOST, "task records were lost, and what they hid is unattributed; ratetop was stopped "
                  "or short of CPU"},
    {REMARK_THROTTLED, "the kernel throttled a CPU's counters; raise the sysctl "
                       "kernel.perf_event_max_sample_rate"},
    {REMARK_CPU_REOPENED, "a CPU went offline, came back or lost its counters, so part of its "
                          "interval was not counted"},
    {REMARK_PROC_UNREADABLE, "part of /proc could not be read, so some counts are missing; "
                             "ratetop may be short of descriptors or memory"},
    {REMARK_OUTSIDE_NAMESPACE, "tasks outside this pid namespace are unattributed; run in the "
                               "host's namespace to see them"},
};

/* Counted in spite of a gap is an estimate. */
static struct cell closed(struct cell cell)
{
    if (cell.value && !quality_has_value(cell.quality))
        cell.quality = QUALITY_ESTIMATED;
    return cell;
}

static bool started_late(const struct ledger *ledger, const struct task *task)
{
    uint64_t from_ns = u64_max(ledger->start_ns, task->born_ns);
    uint64_t to_ns = task->ended_ns ? u64_min(task->ended_ns, ledger->end_ns) : ledger->end_ns;
    return u64_excess(task->counted_ns, from_ns) > u64_excess(to_ns, from_ns) / LATE_START_SHARE;
}

/* What its providers can claim for a task's cell, even one that they never added to. */
static enum quality task_quality(const struct ledger *ledger, const struct measure *measure,
                                 const struct task *task)
{
    if (measure->rows_from & FROM_GROUP)
        return ledger->missed_by & FROM_GROUP ? QUALITY_ESTIMATED : QUALITY_EXACT;
    if ((measure->rows_from & FROM_THREADS) && task->counted_ns &&
        task->counted_ns < ledger->end_ns) {
        if (started_late(ledger, task))
            return QUALITY_ESTIMATED;
        return measure->user_only && measure->event.kind != EVENT_CLOCK ? QUALITY_USER_ONLY
                                                                        : QUALITY_EXACT;
    }
    bool vanished = task->ended_ns && task->ended_ns <= ledger->end_ns && !task->polled_to_end;
    bool read = !vanished && !(ledger->remarks & REMARK_PROC_UNREADABLE);
    return (measure->rows_from & FROM_PROC) && read ? QUALITY_EXACT : QUALITY_NOT_COUNTED;
}

/* The two are read at different instants, so rows can lead; the next total pays that back. */
static uint64_t cover_rows(struct measure *measure, uint64_t total, uint64_t parts)
{
    uint64_t reported = u64_max(parts, u64_excess(total, measure->excess));
    measure->excess = u64_excess(parts, total);
    return reported;
}

/* Makes the slot's cells final, and returns what is unattributed. */
static struct cell balance(struct collection *collection, struct ledger *ledger, size_t slot)
{
    struct measure *measure = &collection->measures.slots[slot];
    struct cell *total = &ledger->total[slot];
    struct cell *idle = &ledger->idle[slot];
    struct cell rows = {0};
    for (size_t i = 0; i < ledger->tasks.count; i++) {
        struct cell *cell = &ledger->task_cells.items[i * ledger->width + slot];
        ledger_add(cell, (struct cell){0, task_quality(ledger, measure, ledger->tasks.items[i])});
        *cell = closed(*cell);
        ledger_add(&rows, *cell);
    }
    if (slot != SLOT_CPU && measure->total_from != FROM_GROUP &&
        scope_is_machine(&collection->scope))
        *idle = CELL_GAP;

    if (measure->total_from == FROM_ROWS) {
        *total = rows;
        if (ledger->missed_by & measure->rows_from)
            ledger_add(total, CELL_GAP);
    }
    if (measure->partial_total)
        ledger_add(total, CELL_DOUBT);
    uint64_t parts = u64_sum(rows.value, idle->value);
    total->value = cover_rows(measure, total->value, parts);
    *total = closed(*total);

    struct cell rest = {total->value - parts, total->quality};
    if (ledger->missed_by & measure->rows_from & FROM_GROUP)
        ledger_add(&rest, CELL_DOUBT);
    return rest;
}

static struct cell system_part(struct cell system_ns, struct cell cpu_ns)
{
    if (system_ns.quality != QUALITY_ESTIMATED || !quality_has_value(cpu_ns.quality))
        return CELL_GAP;
    return (struct cell){u64_min(system_ns.value, cpu_ns.value), QUALITY_ESTIMATED};
}

static void fill_row(const struct measures *measures, struct row *row, const struct cell *cells)
{
    row->cpu_ns = closed(cells[SLOT_CPU]);
    row->system_ns = system_part(cells[SLOT_SYSTEM], row->cpu_ns);
    for (size_t i = 0; i < measures->shown_count; i++) {
        size_t slot = measures->shown_slots[i];
        struct cell cell = closed(cells[measures_values_slot(measures, slot)]);
        cell.quality = quality_worse(cell.quality, measures->slots[slot].state);
        row->counts[i] = quality_has_value(cell.quality) ? cell : (struct cell){0, cell.quality};
    }
}

static void add_cpu_rows(struct collection *collection, struct ledger *ledger, struct frame *frame)
{
    const struct measures *measures = &collection->measures;
    CPULIST_FOREACH (cpu, &collection->shown_cpus) {
        struct cell *cells = ledger_cpu(ledger, cpu);
        const struct cpu_ticks *ticks = ledger_cpu_ticks(ledger, cpu);
        struct cpu_row *row = frame_add_cpu(frame, cpu);
        row->core_type = topology_core_type(&collection->topology, cpu);
        row->offline = !cpulist_has(&collection->topology.online, cpu);
        MEASURES_FOREACH (slot, measures) {
            bool per_cpu = measures->slots[slot].total_from & (FROM_GROUP | FROM_CPUS);
            if (row->offline || !(per_cpu || (slot == SLOT_CPU && ticks->known)))
                ledger_add(&cells[slot], CELL_GAP);
        }
        if (ticks->known && ticks->system_share >= 0) {
            double system_ns = (double)cells[SLOT_CPU].value * ticks->system_share;
            cells[SLOT_SYSTEM] = (struct cell){(uint64_t)system_ns, QUALITY_ESTIMATED};
            ledger_add(&ledger->total[SLOT_SYSTEM], cells[SLOT_SYSTEM]);
        }
        fill_row(measures, &row->row, cells);
    }
}

static void add_notes(const struct collection *collection, const struct ledger *ledger,
                      struct frame *frame)
{
    for (size_t i = 0; i < ARRAY_COUNT(remark_notes); i++)
        if (ledger->remarks & remark_notes[i].remark)
            frame_add_note(frame, remark_notes[i].note);
    for (size_t i = 0; i < collection->notes.count; i++)
        frame_add_note(frame, collection->notes.lines[i]);
}

static struct frame *begin_frame(struct collection *collection, const struct ledger *ledger)
{
    struct measures *measures = &collection->measures;
    measures_describe(measures);
    struct frame *frame = frame_create(measures->shown, measures->shown_count);
    frame->interval_count = 1;
    frame->start_ns = ledger->start_ns;
    frame->elapsed_ns = u64_max(u64_excess(ledger->end_ns, ledger->start_ns), 1);
    frame->read_error_ns = u64_max(ledger->start_error_ns, ledger->end_error_ns);
    frame->interval_ns = collection->interval_ns;
    for (size_t i = 0; i < FRAME_CLOCK_COUNT; i++)
        frame->clocks[i] = ledger->clocks[i];
    frame->suspended_ns = ledger->suspended_ns;
    frame->spawns = closed(ledger->spawns);
    frame->own_cpu_ns = ledger->own_cpu_ns;
    frame->induced_cpu_ns = ledger->induced_cpu_ns;
    for (size_t i = 0; i < measures->shown_count; i++) {
        frame->events[i].enabled_ns = ledger->enabled_ns[measures->shown_slots[i]];
        frame->events[i].running_ns = ledger->running_ns[measures->shown_slots[i]];
        if (!frame->events[i].enabled_ns || frame->events[i].running_ns)
            continue;
        frame->events[i].why = "its group never got a hardware counter; count fewer events "
                               "together, or stop whatever else holds the counters";
        if (frame->events[i].enabled_ns >= LONGER_THAN_A_TURN_NS)
            frame_add_note(frame, "a group of events never got the hardware counters; count fewer "
                                  "together, or stop whatever else holds them");
    }
    return frame;
}

static void remember_rates(struct measures *measures, const struct frame *frame)
{
    for (size_t i = 0; i < measures->shown_count; i++) {
        struct measure *measure = &measures->slots[measures->shown_slots[i]];
        measure->per_s = rate_over(frame->total.counts[i], frame->elapsed_ns).value;
        measure->per_cpu_s = rate_over(frame->total.counts[i], frame->total.cpu_ns.value).value;
    }
}

/* A short-lived task may have been folded, and its last few microseconds would count it twice. */
static void drop_stragglers(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->tasks.count; i++) {
        const struct task *task = ledger->tasks.items[i];
        if (task->end_reported && task->born_ns && task->ended_ns &&
            task->ended_ns - task->born_ns < FOLD_LIFETIME_NS)
            memset(ledger->task_cells.items + i * ledger->width, 0,
                   ledger->width * sizeof(struct cell));
    }
}

/* Records from after the interval have been read too, but a task ends in its last frame. */
static struct task_info describe(struct collection *collection, const struct ledger *ledger,
                                 struct task *task)
{
    struct task_info info = identity_describe(&collection->identity, task, ledger->end_ns);
    if (collection->open && ledger_has_task(collection->open, task)) {
        info.ended_ns = 0;
        info.process_exited = false;
    }
    task->end_reported = info.ended_ns != 0;
    return info;
}

struct frame *seal_ledger(struct collection *collection, struct ledger *ledger)
{
    struct measures *measures = &collection->measures;
    struct frame *frame = begin_frame(collection, ledger);
    struct cell unattributed[SLOT_LIMIT] = {0};
    drop_stragglers(ledger);
    MEASURES_FOREACH (slot, measures)
        unattributed[slot] = balance(collection, ledger, slot);
    if (collection_has_cpu_rows(collection))
        add_cpu_rows(collection, ledger, frame);
    fill_row(measures, &frame->total, ledger->total);
    fill_row(measures, &frame->idle, ledger->idle);
    fill_row(measures, &frame->unattributed, unattributed);
    for (size_t i = 0; i < ledger->tasks.count; i++) {
        struct task_info info = describe(collection, ledger, ledger->tasks.items[i]);
        fill_row(measures, &frame_add_task(frame, &info)->row,
                 ledger->task_cells.items + i * ledger->width);
    }
    frame->profile = ledger->profile;
    ledger->profile = NULL;
    add_notes(collection, ledger, frame);
    frame_seal(frame);
    remember_rates(measures, frame);
    return frame;
}
