/* The machine's own figures in /proc: each CPU's busy time and its system share, and totals. */
#include "base/mem.h"
#include "collect/sources.h"
#include "collect/usage.h"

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
};

/* Idle time is measured, though reported in steps; user and system time are only sampled. */
static struct cpu_ticks advance_cpu(struct cpu_baseline *before, const struct proc_cpu_times *now,
                                    uint64_t now_ns)
{
    uint64_t user_ns = u64_excess(now->user_ns, before->times.user_ns);
    uint64_t system_ns = u64_excess(now->system_ns, before->times.system_ns);
    uint64_t absent_ns =
        before->owed_ns +
        u64_excess(now->idle_ns + now->stolen_ns, before->times.idle_ns + before->times.stolen_ns);
    uint64_t elapsed_ns = now_ns - before->read_ns;
    struct cpu_ticks ticks = {
        .known = before->read_ns != 0,
        .busy_ns = u64_excess(elapsed_ns, absent_ns),
        .system_share =
            user_ns + system_ns ? (double)system_ns / (double)(user_ns + system_ns) : -1,
    };
    *before =
        (struct cpu_baseline){now_ns, *now, ticks.known ? u64_excess(absent_ns, elapsed_ns) : 0};
    return ticks;
}

static void read_cpus(struct machine_source *source, struct ledger *ledger)
{
    uint64_t now_ns = collection_now_ns(source->base.collection);
    VEC_FOREACH (times, &source->now.cpus) {
        if (!cpulist_has(&source->base.collection->counted_cpus, times->cpu))
            continue;
        while (source->cpus.count <= (size_t)times->cpu)
            vec_push(&source->cpus, (struct cpu_baseline){0});
        struct cpu_ticks ticks = advance_cpu(&source->cpus.items[times->cpu], times, now_ns);
        ticks.hides_tasks = ledger_cpu_ticks(ledger, times->cpu)->hides_tasks;
        if (ticks.known)
            *ledger_cpu_ticks(ledger, times->cpu) = ticks;
    }
    VEC_FOREACH (cpu, &source->cpus)
        if (cpu->read_ns != now_ns) /* offline */
            cpu->read_ns = 0;
}

static void add_totals(struct machine_source *source, bool readable, struct ledger *ledger)
{
    struct collection *collection = source->base.collection;
    struct usage now = {0};
    uint64_t faults, major_faults;
    usage_limit_quality(&now, QUALITY_NOT_COUNTED);
    if (readable)
        now.of[USAGE_SWITCHES] = (struct cell){source->now.switches, QUALITY_EXACT};
    if (procfs_read_machine_faults(&collection->procfs, &faults, &major_faults)) {
        now.of[USAGE_MINOR_FAULTS] = (struct cell){u64_excess(faults, major_faults), QUALITY_EXACT};
        now.of[USAGE_MAJOR_FAULTS] = (struct cell){major_faults, QUALITY_EXACT};
    }
    struct usage added = usage_advance(&source->baseline, &now);
    added.of[USAGE_CPU_NS] = readable ? CELL_DOUBT : CELL_GAP;
    CPULIST_FOREACH (cpu, &collection->counted_cpus) {
        const struct cpu_ticks *ticks = ledger_cpu_ticks(ledger, cpu);
        struct cell busy =
            ticks->known ? (struct cell){ticks->busy_ns, QUALITY_ESTIMATED} : CELL_GAP;
        ledger_add(&ledger_cpu(ledger, cpu)[SLOT_CPU], busy);
        ledger_add(&added.of[USAGE_CPU_NS], busy);
    }
    usage_add_to_total(&added, &collection->measures, ledger);

    ledger->spawns = CELL_GAP;
    /* The figure includes threads. */
    if (readable && source->forks && !target_names_cpus(collection->scope.target))
        ledger->spawns =
            (struct cell){u64_excess(source->now.forks, source->forks), QUALITY_ESTIMATED};
    source->forks = readable ? source->now.forks : 0;
}

static void read_machine(struct source *base, struct ledger *ledger)
{
    struct machine_source *source = (struct machine_source *)base;
    bool readable = procfs_read_machine(&base->collection->procfs, &source->now);
    if (!readable) /* so that every CPU starts from a new baseline */
        source->now.cpus.count = 0;
    read_cpus(source, ledger);
    if (base->collection->kind != SOURCE_CPU)
        add_totals(source, readable, ledger);
}

static void close_source(struct source *base)
{
    struct machine_source *source = (struct machine_source *)base;
    vec_free(&source->now.cpus);
    vec_free(&source->cpus);
    free(source);
}

struct source *source_machine_open(struct collection *collection)
{
    static const struct source_ops for_totals = {.close = close_source, .read = read_machine};
    /* The system's share is an estimate, and need not widen the error of exact reads. */
    static const struct source_ops for_shares = {.close = close_source, .after_read = read_machine};
    struct machine_source *source = mem_zeroed(1, sizeof *source);
    source->base =
        (struct source){collection->kind == SOURCE_CPU ? &for_shares : &for_totals, collection};
    return &source->base;
}
