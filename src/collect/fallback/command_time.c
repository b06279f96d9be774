/*
 * Without BPF, the CPU time of a command's children is an estimate in each interval. When the
 * command ends, the kernel has the exact time of all the descendants that were waited for. The last
 * interval is given what the earlier ones lack of that time, so that their sum is exact.
 */
#include "base/mem.h"
#include "collect/fallback/sources.h"

struct command_time {
    struct source base;
    bool whole;              /* all of the command's life has been measured, and no child ignored */
    bool inexact;            /* an interval's total was */
    bool corrected;          /* the closing interval's total has been replaced */
    uint64_t held_ns;        /* the command's CPU time before its exec */
    uint64_t shown_ns;       /* the totals of the sealed intervals */
    uint64_t stolen_ns;      /* from all CPUs */
    uint64_t interval_count; /* of the sealed intervals */
};

static void set_running(struct source *base)
{
    struct command_time *time = (struct command_time *)base;
    struct context *context = base->context;
    *time = (struct command_time){.base = *base};
    time->whole = context->run->running && context->run->command_held &&
                  procfs_read_process_cpu(&context->procfs, context->scope.named.items[0]->tid,
                                          &time->held_ns);
}

static uint64_t true_ns(const struct command_time *time)
{
    return u64_excess(time->base.context->run->command_cpu_ns, time->held_ns);
}

static void hand_over(struct source *base, struct interval *interval, size_t slot)
{
    struct command_time *time = (struct command_time *)base;
    struct context *context = base->context;
    struct cell *total = &interval->total[SLOT_CPU];
    if (slot != SLOT_CPU)
        return;
    time->whole &= !interval->children_ignored;
    VEC_FOREACH (cpu, &interval->cpus)
        time->stolen_ns += cpu->stolen_ns;
    uint64_t whole_ns = true_ns(time);
    if (!time->whole || context->run->open || !whole_ns ||
        (cell_is_exact(*total) && !time->inexact))
        return;
    /* perf's clock counts stolen time too. Any more is the work of a child that nobody reaped. */
    if (time->shown_ns + total->value >
        whole_ns + whole_ns / 100 + time->stolen_ns + context->procfs.tick_ns)
        return;
    *total = (struct cell){u64_excess(whole_ns, time->shown_ns),
                           time->inexact ? QUALITY_ESTIMATED : QUALITY_EXACT};
    context->events.slots[SLOT_CPU].excess = 0; /* shown_ns includes it */
    time->corrected = true;
}

static void add_fields(struct source *base, struct interval *interval, struct frame *frame)
{
    struct command_time *time = (struct command_time *)base;
    (void)interval;
    time->shown_ns += frame->total.cpu_ns.value;
    time->inexact |= !cell_is_exact(frame->total.cpu_ns);
    time->interval_count++;
    /* Estimated rows can have raised the totals above the true time. */
    if (time->corrected && time->shown_ns <= true_ns(time) + true_ns(time) / 100)
        frame->exact_cpu_intervals = time->interval_count;
}

static void close_source(struct source *base)
{
    free(base);
}

struct source *command_time_open(struct context *context)
{
    static const struct source_ops ops = {
        .close = close_source,
        .set_running = set_running,
        .hand_over = hand_over,
        .add_fields = add_fields,
    };
    struct command_time *time = mem_zeroed(1, sizeof *time);
    time->base =
        (struct source){.ops = &ops, .context = context, .abilities.takes_command_time = true};
    return &time->base;
}
