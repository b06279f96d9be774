/* The fields of a frame that only this source's reports have. */
#include "collect/bpf/state.h"
#include "collect/bpf/timing.h"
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

static enum quality timing_quality(const struct bpf_source *source, enum miss miss)
{
    unsigned harmful = 1U << miss | 1U << MISS_EXIT;
    return source->reader.failed || (source->reader.misses & harmful) ? QUALITY_ESTIMATED
                                                                      : QUALITY_EXACT;
}

void bpf_add_fields(struct source *base, struct interval *interval, struct frame *frame)
{
    struct bpf_source *source = (struct bpf_source *)base;
    struct timing_trust trust = {.sleeps = source->findings.knows_calls
                                               ? timing_quality(source, MISS_WAITS)
                                               : QUALITY_ESTIMATED,
                                 .slack_ns = interval->start_error_ns + interval->end_error_ns,
                                 .throttle_clock = source->findings.throttle_clock};
    field_set timed = source->timed & frame->fields;
    for (size_t i = 0; i < source->by_row.count; i++) {
        const struct account *account = source->by_row.items[i];
        struct row *row = &frame->tasks.items[i].row;
        if (!account)
            continue;
        char state = totals_state_letter(&account->last);
        row_set(frame, row, FIELD_STATE, (struct cell){(uint64_t)state, QUALITY_EXACT});
        trust.account = row->cpu_ns.quality;
        if (timed & FIELDS_WAITS)
            task_timing_add_waits(account->timing, time_lived_ns(source, interval, account), trust,
                                  frame, row);
        if (timed & FIELDS_SYSCALLS)
            task_timing_add_calls(account->timing, timing_quality(source, MISS_CALLS), frame, row);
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
