#include "collect/bpf/fields.h"

#include "collect/bpf/edges.h"
#include "collect/bpf/ends.h"
#include "collect/bpf/probe_states.h"
#include "collect/task_fields.h"

static void add_probes(const struct rows *rows, const struct interval *interval, size_t index,
                       struct frame *frame)
{
    const struct known_task *known = rows->by_row.items[index];
    const struct probe_states *states = known->probes ? known->probes : &(struct probe_states){0};
    struct row *row = &frame->tasks.items[index].row;
    enum quality runq = cell_close(interval->rows.items[index].usage.of[USAGE_RUNQ_NS]).quality;
    /* The hooks time the sleeps themselves, also where the wait for a CPU is not known. */
    enum quality times =
        quality_worse(row->cpu_ns.quality, quality_has_value(runq) ? runq : QUALITY_ESTIMATED);
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        const struct bpf_probe *probe = bpf_probe_of(id);
        struct probed_task task = rows_describe_probed(rows, interval, known, id, times);
        if ((rows->hooks->probed & 1U << id) && fields_overlap(frame->fields, fields_of_probe(id)))
            probe->add_fields(states->of[id], &task, frame, row);
    }
    if (!quality_has_value(runq))
        row_set(frame, row, FIELD_WAIT_QUEUED, CELL_GAP);
}

void fields_add_reported(const struct rows *rows, struct interval *interval, struct frame *frame)
{
    ends_take(rows, interval, frame);
    for (size_t i = 0; i < rows->by_row.count; i++) {
        const struct known_task *known = rows->by_row.items[i];
        struct row *row = &frame->tasks.items[i].row;
        if (!known)
            continue;
        char state = totals_state_letter(&known->last);
        row_set(frame, row, FIELD_STATE, (struct cell){(uint64_t)state, QUALITY_EXACT});
        if (rows->hooks->probed)
            add_probes(rows, interval, i, frame);
    }
    edges_add(rows, interval, frame);
    if (scope_is_machine(
            &rows->view->context->scope)) /* /proc/stat has given the CPUs' system time */
        return;
    VEC_FOREACH (cpu, &frame->cpus) {
        uint64_t system_ns = hooked_cpus_at(rows->cpus, cpu->cpu)->tally.system_ns;
        task_fields_set_system_time(frame, &cpu->row, (struct cell){system_ns, QUALITY_ESTIMATED});
    }
}
