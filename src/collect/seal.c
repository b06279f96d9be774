#include "collect/seal.h"

#include <string.h>

#include "collect/balance.h"
#include "collect/task_fields.h"
#include "model/fold.h"
#include "model/rate.h"

/* /proc can show a target gone before any record does, and no later frame will say so. */
void seal_add_last_rows(struct context *context, struct interval *interval)
{
    if (context->run->open || !scope_has_ended(&context->scope))
        return;
    task_list gone = {0};
    MAP_FOREACH (entry, &context->registry.tasks) {
        struct task *task = entry->pointer;
        if (task->chosen && !task->end_reported)
            vec_push(&gone, task_retain(task));
    }
    VEC_FOREACH (task, &gone) {
        registry_end(&context->registry, *task, interval->end_ns);
        if ((*task)->reported)
            interval_row_index(interval, *task);
    }
    task_list_free(&gone);
}

/* A chosen process that did nothing reads 0, and so does every task when asked for. */
void seal_add_idle_rows(struct context *context, struct interval *interval)
{
    VEC_FOREACH (task, &context->scope.named)
        if (!(*task)->ended_ns)
            interval_row_index(interval, *task);
    if (!context->run->list_idle &&
        !(fields_overlap(context->run->fields, FIELDS_WAITS) && scope_is_named(&context->scope)))
        return;
    MAP_FOREACH (entry, &context->registry.tasks) {
        struct task *task = entry->pointer;
        bool present = !task->ended_ns || task->zombie_ns >= interval->end_ns;
        if (present && task->born_ns < interval->end_ns &&
            scope_contains(&context->scope, task, interval->end_ns))
            interval_row_index(interval, task);
    }
}

/* Whether each CPU's part of it is known, and with that the idle task's. */
static bool is_split(const struct context *context, size_t slot)
{
    const struct counted_event *counted = &context->events.slots[slot];
    return context->run->abilities.splits_cpus &&
           (counted->rows_from || counted->event.role != ROLE_NONE);
}

static void fill_row(const struct context *context, const struct interval *interval,
                     struct row *row, const struct cell *cells)
{
    const struct event_table *events = &context->events;
    row->cpu_ns = cell_close(cells[SLOT_CPU]);
    for (size_t i = 0; i < interval->shown_count; i++) {
        size_t slot = interval->shown_slots[i];
        struct cell cell = cell_close(cells[event_table_values_slot(events, slot)]);
        cell.quality = quality_worse(cell.quality, events->slots[slot].state);
        row->counts[i] = quality_has_value(cell.quality) ? cell : (struct cell){0, cell.quality};
    }
}

/* Returns the system time of them all. */
static struct cell add_cpu_rows(struct context *context, struct interval *interval,
                                struct frame *frame)
{
    bool machine = scope_is_machine(&context->scope);
    struct cell all_system_ns = CELL_GAP;
    CPULIST_FOREACH (cpu, &context->run->shown_cpus) {
        struct cell *cells = interval_cpu_counts(interval, cpu);
        const struct interval_cpu *ticks = interval_cpu(interval, cpu);
        struct keyed_row *row = frame_add_cpu(frame, cpu);
        row->core_type = topology_core_type(&context->run->topology, cpu);
        row->offline = !cpulist_has(&context->run->topology.online, cpu);
        SLOTS_FOREACH (slot, &context->events) {
            bool known = is_split(context, slot) || (slot == SLOT_CPU && ticks->ticks_known) ||
                         context->events.slots[slot].total_from == FROM_CPU_COUNTERS;
            if (row->offline || !known)
                cell_merge(&cells[slot], CELL_GAP);
        }
        fill_row(context, interval, &row->row, cells);
        if (!machine || !ticks->ticks_known || ticks->system_share < 0)
            continue;
        struct cell system_ns = {(uint64_t)((double)cells[SLOT_CPU].value * ticks->system_share),
                                 QUALITY_ESTIMATED};
        task_fields_set_system_time(frame, &row->row, system_ns);
        all_system_ns = cell_add(all_system_ns, system_ns);
    }
    return all_system_ns;
}

static void add_notes(const struct context *context, const struct interval *interval,
                      struct frame *frame)
{
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
        if (interval_has_loss(interval, loss))
            frame_add_note(frame, loss_note(loss));
    for (size_t i = 0; i < context->notes.count; i++)
        frame_add_note(frame, context->notes.lines[i]);
}

static void add_coverage(const struct interval *interval, struct frame *frame)
{
    for (size_t i = 0; i < interval->shown_count; i++) {
        struct frame_event *event = &frame->events[i];
        event->enabled_ns = interval->enabled_ns[interval->shown_slots[i]];
        event->running_ns = interval->running_ns[interval->shown_slots[i]];
        if (!event->enabled_ns || event->running_ns)
            continue;
        event->why = "its group never got a hardware counter; count fewer events together, or stop "
                     "whatever else holds the counters";
        if (event->enabled_ns >= LONGER_THAN_A_TURN_NS)
            frame_add_note(frame, "a group of events never got the hardware counters; count fewer "
                                  "together, or stop whatever else holds them");
    }
}

static struct frame *begin_frame(const struct context *context, const struct interval *interval)
{
    struct frame_event events[FRAME_EVENT_LIMIT];
    for (size_t i = 0; i < interval->shown_count; i++)
        events[i] = counted_event_describe(&context->events.slots[interval->shown_slots[i]]);
    field_set fields = fields_without(context->run->fields, interval->unhooked);
    field_set unasked = fields_without(interval->unasked, fields);
    fields = fields_union(fields, fields_union(unasked, FIELDS_CPU_TIME));
    struct frame *frame = frame_create_with_fields(events, interval->shown_count, fields);
    frame->unasked = unasked;
    frame->interval_count = 1;
    frame->start_ns = interval->start_ns;
    frame->elapsed_ns = interval_elapsed_ns(interval);
    frame->read_error_ns = u64_max(interval->start_error_ns, interval->end_error_ns);
    frame->interval_ns = context->run->interval_ns;
    memcpy(frame->clocks, interval->clocks, sizeof frame->clocks);
    frame->suspended_ns = interval->suspended_ns;
    frame->spawns = cell_close(interval->spawns);
    frame->own_cpu_ns = interval->own_cpu_ns;
    frame->induced_cpu_ns = interval->induced_cpu_ns;
    add_coverage(interval, frame);
    return frame;
}

static void remember_rates(struct event_table *events, const struct interval *interval,
                           const struct frame *frame)
{
    for (size_t i = 0; i < interval->shown_count; i++) {
        struct counted_event *counted = &events->slots[interval->shown_slots[i]];
        counted->per_s = rate_over(frame->total.counts[i], frame->elapsed_ns).value;
        counted->per_cpu_s = rate_over(frame->total.counts[i], frame->total.cpu_ns.value).value;
    }
}

/* A short-lived task may have been folded, and its last few microseconds would count it twice. */
static void drop_stragglers(struct interval *interval)
{
    for (size_t i = 0; i < interval->tasks.count; i++) {
        const struct task *task = interval->tasks.items[i];
        /* A process is folded whole, even if some of its threads were still on their way out. */
        bool shown_ended =
            task->end_reported || (task->process->exit_reported && !task_is_leader(task));
        if (!shown_ended || !task->born_ns || !task->ended_ns ||
            task->ended_ns - task->born_ns >= FOLD_LIFETIME_NS)
            continue;
        memset(interval_row_counts(interval, i), 0, interval->width * sizeof(struct cell));
        interval->rows.items[i].usage = (struct usage){0};
    }
}

static void add_task(struct context *context, const struct interval *interval, size_t index,
                     struct frame *frame)
{
    struct task *task = interval->tasks.items[index];
    /* One born during the read began in this frame, or the next would count it again as new. */
    task->born_ns = u64_min(task->born_ns, interval->end_ns - 1);
    struct task_info info = labels_describe(&context->labels, task);
    /* Records from after the interval have been read too, but a task ends in its last frame. */
    if (context->run->open && interval_has_task(context->run->open, task)) {
        info.ended_ns = 0;
        info.process_exited = false;
    }
    /* A short life that an earlier frame has shown must not be folded and counted again. */
    if (task->end_reported && task->zombie_ns >= interval->end_ns)
        info.born_ns = 0;
    task->reported = true;
    task->end_reported = info.ended_ns != 0;
    task->process->exit_reported =
        info.process_exited || (task->process->exit_reported && task->process->exited);
    struct task_row *row = frame_add_task(frame, &info);
    fill_row(context, interval, &row->row, interval_row_counts(interval, index));
    task_fields_set(context, interval, index, frame);
}

/* Takes the slot's cells from the sources, and returns its unattributed part. */
static struct cell finish_slot(struct context *context, struct interval *interval, size_t slot)
{
    struct counted_event *counted = &context->events.slots[slot];
    for (size_t i = 0; i < interval->tasks.count; i++) {
        struct cell *cell = &interval_row_counts(interval, i)[slot];
        *cell = counted->rows_from ? cell_close(*cell) : CELL_GAP;
    }
    if (!counted->total_from)
        interval->total[slot] = CELL_GAP;
    if (counted->partial_total)
        cell_merge(&interval->total[slot], CELL_DOUBT);
    SOURCES_CALL(context, hand_over, interval, slot);
    return balance_slot(counted, interval, slot);
}

struct frame *seal_interval(struct context *context, struct interval *interval)
{
    SOURCES_CALL(context, qualify, interval);
    drop_stragglers(interval);
    task_fields_doubt_writes(interval);
    struct cell unattributed[SLOT_LIMIT] = {finish_slot(context, interval, SLOT_CPU)};
    for (size_t i = 0; i < interval->shown_count; i++) {
        size_t slot = interval->shown_slots[i];
        if (event_table_values_slot(&context->events, slot) != slot)
            continue;
        if (scope_is_machine(&context->scope) && !is_split(context, slot))
            interval->idle[slot] = CELL_GAP;
        unattributed[slot] = finish_slot(context, interval, slot);
    }

    struct frame *frame = begin_frame(context, interval);
    struct cell system_ns = interval->total_usage.of[USAGE_SYSTEM_NS];
    if (context->run->abilities.splits_cpus || scope_is_machine(&context->scope)) {
        struct cell of_cpus_ns = add_cpu_rows(context, interval, frame);
        system_ns = quality_has_value(of_cpus_ns.quality) ? of_cpus_ns : system_ns;
    }
    fill_row(context, interval, &frame->total, interval->total);
    fill_row(context, interval, &frame->idle, interval->idle);
    fill_row(context, interval, &frame->unattributed, unattributed);
    task_fields_set_system_time(frame, &frame->total, system_ns);
    vec_reserve(&frame->tasks, interval->tasks.count);
    for (size_t i = 0; i < interval->tasks.count; i++)
        add_task(context, interval, i, frame);
    task_fields_set_total(context, frame);
    SOURCES_CALL(context, add_fields, interval, frame);
    frame->profile = interval->profile;
    interval->profile = NULL;
    add_notes(context, interval, frame);
    if (context->before_seal.call)
        context->before_seal.call(context->before_seal.opaque, frame);
    frame_seal(frame);
    remember_rates(&context->events, interval, frame);
    return frame;
}
