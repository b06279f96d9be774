/* The fields of a frame that only this source's reports have. */
#include "collect/bpf/probe_states.h"
#include "collect/bpf/state.h"
#include "collect/task_fields.h"

static uint64_t time_lived_ns(const struct bpf_source *source, const struct interval *interval,
                              const struct account *account)
{
    uint64_t start_ns = interval->start_ns + source->kernel_lead_ns;
    uint64_t end_ns = interval->end_ns + source->kernel_lead_ns;
    if (account->exited_ns)
        end_ns = u64_min(end_ns, account->exited_ns);
    return u64_excess(end_ns, u64_max(start_ns, account->last.born_ns));
}

static void add_probes(const struct bpf_source *source, const struct interval *interval,
                       size_t index, struct frame *frame)
{
    const struct account *account = source->by_row.items[index];
    const struct probe_states *states =
        account->probes ? account->probes : &(struct probe_states){0};
    struct row *row = &frame->tasks.items[index].row;
    enum quality runq = interval->rows.items[index].usage.of[USAGE_RUNQ_NS].quality;
    struct probed_task task = {.lived_ns = time_lived_ns(source, interval, account),
                               .cpu_ns = states->cpu_ns,
                               .runq_ns = states->runq_ns,
                               .times = quality_worse(row->cpu_ns.quality, runq),
                               .slack_ns = interval->start_error_ns + interval->end_error_ns,
                               .kernel = &source->findings};
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        const struct bpf_probe *probe = bpf_probe_of(id);
        unsigned harmful = 1U << (MISS_OF_PROBE + id) | MISSES_OF_EXITS;
        bool missed = source->reader.failed || (source->reader.misses & harmful);
        task.reports = missed ? QUALITY_ESTIMATED : QUALITY_EXACT;
        if ((source->probed & 1U << id) && (frame->fields & probe->fields))
            probe->add_fields(states->of[id], &task, frame, row);
    }
}

void bpf_add_fields(struct source *base, struct interval *interval, struct frame *frame)
{
    struct bpf_source *source = (struct bpf_source *)base;
    for (size_t i = 0; i < source->by_row.count; i++) {
        const struct account *account = source->by_row.items[i];
        struct row *row = &frame->tasks.items[i].row;
        if (!account)
            continue;
        char state = totals_state_letter(&account->last);
        row_set(frame, row, FIELD_STATE, (struct cell){(uint64_t)state, QUALITY_EXACT});
        if (source->probed)
            add_probes(source, interval, i, frame);
    }
    VEC_FOREACH (cpu, &frame->cpus) {
        uint64_t *system_ns = &hooked_cpus_at(&source->cpus, cpu->cpu)->system_ns;
        if (!scope_is_machine(&base->context->scope)) /* or /proc/stat has given it */
            task_fields_set_system_time(frame, &cpu->row,
                                        (struct cell){*system_ns, QUALITY_ESTIMATED});
        *system_ns = 0;
    }
    if (source->rss_followed)
        bpf_add_memory(source, frame);
}
