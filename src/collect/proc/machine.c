/* The machine's own figures in /proc: each CPU's busy time and its system share, and totals. */
#include "base/mem.h"
#include "collect/proc/device_rows.h"
#include "collect/proc/load.h"
#include "collect/proc/sources.h"

struct cpu_baseline {
    uint64_t read_ns; /* 0 until it has been read */
    struct proc_cpu_times times;
    uint64_t owed_ns; /* idle time that came to light too late for its interval */
};

struct machine_source {
    struct source base;
    struct proc_machine now;
    VEC(struct cpu_baseline) cpus; /* by CPU number */
    struct usage baseline;
    uint64_t forks;
    struct machine_load load;
    struct device_rows devices;
    struct cell iowait_ns, steal_ns;
};

/* Idle time is measured, though reported in steps; user and system time are only sampled. */
static void advance_cpu(struct machine_source *source, const struct proc_cpu_times *now,
                        uint64_t now_ns, struct interval_cpu *cpu)
{
    struct cpu_baseline *before = &source->cpus.items[now->cpu];
    if (!before->read_ns) {
        *before = (struct cpu_baseline){now_ns, *now, 0};
        return;
    }
    uint64_t user_ns = u64_excess(now->user_ns, before->times.user_ns);
    uint64_t system_ns = u64_excess(now->system_ns, before->times.system_ns);
    uint64_t absent_ns =
        before->owed_ns +
        u64_excess(now->idle_ns + now->stolen_ns, before->times.idle_ns + before->times.stolen_ns);
    uint64_t elapsed_ns = now_ns - before->read_ns;
    cpu->ticks_known = true;
    cpu->busy_ns = u64_excess(elapsed_ns, absent_ns);
    cpu->stolen_ns = u64_excess(now->stolen_ns, before->times.stolen_ns);
    cpu->system_share =
        user_ns + system_ns ? (double)system_ns / (double)(user_ns + system_ns) : -1;
    source->steal_ns.value += cpu->stolen_ns;
    source->iowait_ns.value += u64_excess(now->iowait_ns, before->times.iowait_ns);
    *before = (struct cpu_baseline){now_ns, *now, u64_excess(absent_ns, elapsed_ns)};
}

static bool read_cpus(struct machine_source *source, struct interval *interval)
{
    uint64_t forks = source->now.forks;
    bool readable = procfs_read_machine(&source->base.context->procfs, &source->now);
    interval->machine_births = readable ? u64_excess(source->now.forks, forks) : UINT64_MAX;
    uint64_t now_ns = context_now_ns(source->base.context);
    bool known = false;
    source->iowait_ns = source->steal_ns = CELL_DOUBT; /* they come in steps of a tick */
    VEC_FOREACH (times, &source->now.cpus) {
        if (!readable || !cpulist_has(&source->base.context->run->topology.online, times->cpu))
            continue;
        vec_extend_zeroed(&source->cpus, (size_t)times->cpu + 1);
        advance_cpu(source, times, now_ns, interval_cpu(interval, times->cpu));
        known |= interval_cpu(interval, times->cpu)->ticks_known;
    }
    VEC_FOREACH (cpu, &source->cpus)
        if (cpu->read_ns != now_ns) /* offline, or unread */
            cpu->read_ns = 0;
    if (!known)
        source->iowait_ns = source->steal_ns = CELL_GAP;
    return readable;
}

static void add_totals(struct machine_source *source, bool readable, struct interval *interval)
{
    struct context *context = source->base.context;
    bool all_cpus = !target_names_cpus(context->scope.target);
    struct usage now = {0};
    uint64_t faults, major_faults;
    usage_mark(&now, CELL_GAP, USAGE_ALL);
    if (readable && all_cpus)
        now.of[USAGE_SWITCHES] = (struct cell){source->now.switches, QUALITY_EXACT};
    if (all_cpus && procfs_read_machine_faults(&context->procfs, &faults, &major_faults)) {
        now.of[USAGE_FAULTS] = (struct cell){faults, QUALITY_EXACT};
        now.of[USAGE_MINOR_FAULTS] = (struct cell){u64_excess(faults, major_faults), QUALITY_EXACT};
        now.of[USAGE_MAJOR_FAULTS] = (struct cell){major_faults, QUALITY_EXACT};
    }
    struct usage added = usage_advance(&source->baseline, &now);
    added.of[USAGE_CPU_NS] = CELL_DOUBT;
    CPULIST_FOREACH (cpu, &context->run->counted_cpus) {
        const struct interval_cpu *ticks = interval_cpu(interval, cpu);
        struct cell busy =
            ticks->ticks_known ? (struct cell){ticks->busy_ns, QUALITY_ESTIMATED} : CELL_GAP;
        cell_merge(&interval_cpu_counts(interval, cpu)[SLOT_CPU], busy);
        cell_merge(&added.of[USAGE_CPU_NS], busy);
    }
    usage_merge(&interval->total_usage, &added, USAGE_ALL);

    interval->spawns = CELL_GAP;
    if (readable && source->forks && all_cpus) /* the figure includes threads */
        interval->spawns =
            (struct cell){u64_excess(source->now.forks, source->forks), QUALITY_ESTIMATED};
    source->forks = readable ? source->now.forks : 0;
}

static bool gives_totals(const struct context *context)
{
    return scope_is_machine(&context->scope) && !context->run->abilities.splits_cpus;
}

static void read_totals(struct source *base, struct interval *interval)
{
    struct machine_source *source = (struct machine_source *)base;
    if (gives_totals(base->context))
        add_totals(source, read_cpus(source, interval), interval);
}

/* Estimates, which need not widen the error of exact reads. */
static void read_rest(struct source *base, struct interval *interval)
{
    struct machine_source *source = (struct machine_source *)base;
    if (!gives_totals(base->context))
        read_cpus(source, interval);
    machine_load_read(&source->load, base->context);
    device_rows_read(&source->devices, base->context->port.os, base->context->run->fields);
}

static void add_fields(struct source *base, struct interval *interval, struct frame *frame)
{
    struct machine_source *source = (struct machine_source *)base;
    (void)interval;
    source->load.values[FIELD_IOWAIT_NS] = source->iowait_ns;
    source->load.values[FIELD_STEAL_NS] = source->steal_ns;
    FIELD_FOREACH (id, FIELDS_MACHINE)
        frame_set_machine(frame, id, source->load.values[id]);
    device_rows_add(&source->devices, frame);
}

static void close_source(struct source *base)
{
    struct machine_source *source = (struct machine_source *)base;
    machine_load_free(&source->load);
    device_rows_free(&source->devices);
    vec_free(&source->now.cpus);
    vec_free(&source->cpus);
    free(source);
}

struct source *proc_machine_open(struct context *context)
{
    static const struct source_ops ops = {
        .close = close_source,
        .read = read_totals,
        .after_read = read_rest,
        .add_fields = add_fields,
    };
    struct machine_source *source = mem_zeroed(1, sizeof *source);
    source->base = (struct source){.ops = &ops, .context = context};
    machine_load_init(&source->load, context);
    return &source->base;
}
