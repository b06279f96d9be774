#include "collect/bpf/cpus.h"

#include "collect/probes/probe.h"

/* Faults can be on their way to the handler as a CPU is read. */
#define MOST_FAULTS_IN_FLIGHT 2

#define READS EXPENSE_BIT(EXPENSE_COUNTER_READS)
#define FAULTS EXPENSE_BIT(EXPENSE_FAULTS)

struct hooked_cpu *hooked_cpus_at(struct hooked_cpus *cpus, int number)
{
    while (cpus->cpus.count <= (size_t)number)
        vec_push(&cpus->cpus,
                 (struct hooked_cpu){.events = cpu_events_make(cpus->view, &cpus->counters,
                                                               (int)cpus->cpus.count)});
    return &cpus->cpus.items[number];
}

void hooked_cpus_free(struct hooked_cpus *cpus)
{
    VEC_FOREACH (cpu, &cpus->cpus)
        cpu_events_close(&cpu->events);
    vec_free(&cpus->cpus);
}

static void drop_unused_counters(struct hooked_cpus *cpus)
{
    uint32_t indexes = hooked_counters_prune(&cpus->counters, &cpus->view->context->events);
    VEC_FOREACH (cpu, &cpus->cpus)
        cpu_events_drop_counters(&cpu->events, indexes);
}

bool hooked_cpus_add_counter(struct hooked_cpus *cpus, size_t slot)
{
    drop_unused_counters(cpus);
    return hooked_counters_add(&cpus->counters, cpus->view->context, slot);
}

void hooked_cpus_update(struct hooked_cpus *cpus)
{
    drop_unused_counters(cpus);
    CPULIST_FOREACH (number, &cpus->view->context->run->counted_cpus)
        cpu_events_update(&hooked_cpus_at(cpus, number)->events);
}

void hooked_cpus_set_running(struct hooked_cpus *cpus)
{
    VEC_FOREACH (cpu, &cpus->cpus)
        cpu_events_set_running(&cpu->events);
}

static bool is_machine(const struct hooked_cpus *cpus)
{
    return scope_is_machine(&cpus->view->context->scope);
}

bool hooked_cpus_count_kind(const struct hooked_cpus *cpus, enum usage_kind kind)
{
    return is_machine(cpus) && kind >= USAGE_FAULTS && kind <= USAGE_SWITCHES;
}

bool hooked_cpus_has_marks(struct hooked_cpus *cpus, int number)
{
    const struct hooked_cpu *cpu = hooked_cpus_at(cpus, number);
    const struct event_table *events = &cpus->view->context->events;
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        SLOTS_FOREACH (slot, events)
            if (cpu->fault_marks[kind].quality &&
                events->slots[slot].event.role == fault_role(kind))
                return true;
    for (size_t i = 0; i < cpus->counters.count; i++)
        if (cpu->counter_marks[i].quality && cpus->counters.slots[i] != NO_COUNTER)
            return true;
    return false;
}

void hooked_cpus_begin_interval(struct hooked_cpus *cpus)
{
    VEC_FOREACH (cpu, &cpus->cpus)
        cpu->tally = (struct cpu_tally){0};
}

/* Adds to the machine's total and to the CPU's cell. Any other target gets those from its tasks. */
static void add_to_machine(const struct hooked_cpus *cpus, struct interval *interval,
                           const struct hooked_cpu *cpu, enum event_role role, struct cell cell)
{
    const struct event_table *events = &cpus->view->context->events;
    if (!is_machine(cpus))
        return;
    cell_merge(&interval->total_usage.of[usage_kind_of(role)], cell);
    SLOTS_FOREACH (slot, events)
        if (events->slots[slot].event.role == role)
            cell_merge(&interval_cpu_counts(interval, cpu->events.cpu)[slot], cell);
}

static void add_faults(const struct hooked_cpus *cpus, struct interval *interval,
                       struct hooked_cpu *cpu, const struct cpu_reading *reading)
{
    cpu->faults_rested = reading->faults_rested;
    if (cpu->faults_rested)
        interval_report_loss(interval, LOSS_FAULTS_RESTED);
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        struct cell counted = reading->faults[kind];
        uint64_t charged = reading->charged_faults[kind];
        cpu->tally.faults[kind] = counted.value;
        cpu->fault_marks[kind] = (struct cell){0, counted.quality};
        /* The kernel skips the handler while that CPU is in the middle of other work with BPF. */
        if (counted.value > charged + MOST_FAULTS_IN_FLIGHT + charged / 1000)
            cell_merge(&cpu->fault_marks[kind], CELL_DOUBT);
        interval->induced_cpu_ns += charged * COST_OF_CHARGED_FAULT_NS;
        cpu->charged_faults += charged;
        add_to_machine(cpus, interval, cpu, fault_role(kind), counted);
    }
}

static void add_counter(struct hooked_cpus *cpus, struct interval *interval, struct hooked_cpu *cpu,
                        const struct cpu_reading *reading, size_t index)
{
    size_t slot = cpus->counters.slots[index];
    struct cell total = reading->counters.cells[slot];
    if (reading->stalled)
        cell_merge(&total, CELL_GAP);
    bool present = reading->counters.present[slot]; /* not on every type of core of a hybrid CPU */
    bool charged = present && quality_has_value(total.quality) && !cpu->was_governed;
    cpu->counter_marks[index] = charged ? (struct cell){0} : CELL_GAP;
    interval->enabled_ns[slot] += reading->counters.enabled_ns[slot];
    interval->running_ns[slot] += reading->counters.running_ns[slot];
    cpus->counters.coverage[index] =
        (struct counter_value){0, interval->enabled_ns[slot], interval->running_ns[slot]};
    if (!is_machine(cpus))
        return;
    cell_merge(&interval_cpu_counts(interval, cpu->events.cpu)[slot],
               present ? total : (struct cell){0, QUALITY_UNSUPPORTED});
    cell_merge(&interval->total[slot], total);
    struct counter_value idled = reading->idle_counters[index];
    if (!charged)
        cell_merge(&interval->idle[slot], CELL_GAP);
    else if (idled.count || idled.enabled_ns)
        cell_merge(&interval->idle[slot], hooked_counters_scale(&cpus->counters, index, idled));
}

static void add_counters(struct hooked_cpus *cpus, struct interval *interval,
                         struct hooked_cpu *cpu, const struct cpu_reading *reading)
{
    for (size_t i = 0; i < cpus->counters.count; i++)
        if (cpus->counters.slots[i] != NO_COUNTER)
            add_counter(cpus, interval, cpu, reading, i);
    if (cpu->was_governed)
        interval_report_loss(interval, LOSS_GOVERNED);
    uint64_t reads_ns = hooked_counters_read_cost_ns(&cpus->counters, &cpus->view->context->events);
    if (program_has_hook(cpus->view->program, HOOK_COUNTERS))
        interval->induced_cpu_ns +=
            reading->switches * (COST_OF_HOOKED_SWITCH_NS + (cpu->was_governed ? 0 : reads_ns));
}

static void add_switches(const struct hooked_cpus *cpus, struct interval *interval,
                         struct hooked_cpu *cpu, const struct cpu_reading *reading)
{
    const struct event_table *events = &cpus->view->context->events;
    cpu->tally.switches = reading->switches;
    add_to_machine(cpus, interval, cpu, ROLE_SWITCHES,
                   (struct cell){reading->switches, QUALITY_EXACT});
    SLOTS_FOREACH (slot, events)
        if (is_machine(cpus) && events->slots[slot].event.role == ROLE_SWITCHES)
            interval->idle[slot].value += reading->idle_switches;
}

static void mark_unread(const struct hooked_cpus *cpus, struct interval *interval,
                        struct hooked_cpu *cpu)
{
    const struct event_table *events = &cpus->view->context->events;
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        cpu->fault_marks[kind] = CELL_GAP;
    for (size_t i = 0; i < COUNTER_LIMIT; i++)
        cpu->counter_marks[i] = CELL_GAP;
    if (!is_machine(cpus))
        return;
    SLOTS_FOREACH (slot, events) {
        enum event_role role = events->slots[slot].event.role;
        if (role != ROLE_NONE && role != ROLE_CPU_TIME)
            cell_merge(&interval->total_usage.of[usage_kind_of(role)], CELL_GAP);
        if (slot != SLOT_CPU)
            cell_merge(&interval_cpu_counts(interval, cpu->events.cpu)[slot], CELL_GAP);
    }
    hooked_counters_mark(&cpus->counters, interval->total, CELL_GAP);
}

void hooked_cpus_read(struct hooked_cpus *cpus, struct interval *interval,
                      struct workload *workload)
{
    const struct context *context = cpus->view->context;
    uint64_t since_ns = interval->start_ns + interval->start_error_ns;
    uint64_t waited_ns = interval->baseline ? 0 : u64_excess(context_now_ns(context), since_ns);
    workload->switches = 0;
    /* CPUs that are not counted are read too: program_read_memory needs each one's offset. */
    CPULIST_FOREACH (number, &context->run->topology.online) {
        struct hooked_cpu *cpu = hooked_cpus_at(cpus, number);
        struct cpu_reading reading;
        bool known = cpu_events_read(&cpu->events, waited_ns, &reading);
        workload->switches += reading.switches;
        cpu->switches = reading.switches;
        cpu->standing_ns = cpu->unbilled_ns;
        cpu->unbilled_ns = cpu->charged_faults = 0;
        cpu->was_governed = cpu->events.governed;
        cpu->faults_rested = false;
        cpu->stalled = cpu->events.open && reading.stalled;
        if (cpu->events.open && known) {
            add_faults(cpus, interval, cpu, &reading);
            add_counters(cpus, interval, cpu, &reading);
            add_switches(cpus, interval, cpu, &reading);
        } else if (cpu->events.open) {
            mark_unread(cpus, interval, cpu);
        }
    }
}

void hooked_cpus_add_usage(const struct hooked_cpus *cpus, struct interval *interval, int number,
                           const struct usage *usage)
{
    const struct event_table *events = &cpus->view->context->events;
    struct cell *cells = interval_cpu_counts(interval, number);
    SLOTS_FOREACH (slot, events) {
        enum event_role role = events->slots[slot].event.role;
        if (role != ROLE_NONE && !events->slots[slot].total_from &&
            !hooked_cpus_count_kind(cpus, usage_kind_of(role)))
            cell_merge(&cells[slot], usage->of[usage_kind_of(role)]);
    }
}

void hooked_cpus_add_change(struct hooked_cpus *cpus, struct interval *interval, int number,
                            const struct change *change)
{
    struct cpu_tally *tally = &hooked_cpus_at(cpus, number)->tally;
    tally->system_ns += change->usage.of[USAGE_SYSTEM_NS].value;
    tally->task_switches += change->usage.of[USAGE_SWITCHES].value;
    tally->task_faults[0] += change->own_faults[0];
    tally->task_faults[1] += change->own_faults[1];
    hooked_cpus_add_usage(cpus, interval, number, &change->usage);
    for (size_t i = 0; !is_machine(cpus) && i < change->counter_count; i++)
        if (cpus->counters.slots[i] != NO_COUNTER && change->counters[i].count)
            cell_merge(&interval_cpu_counts(interval, number)[cpus->counters.slots[i]],
                       hooked_counters_scale(&cpus->counters, i, change->counters[i]));
}

void hooked_cpus_charge(struct hooked_cpus *cpus, struct interval *interval, int number,
                        uint64_t ns)
{
    interval->induced_cpu_ns += ns;
    if (number >= 0 && (size_t)number < cpus->cpus.count)
        cpus->cpus.items[number].unbilled_ns += ns;
}

static void fill_gap(const struct hooked_cpus *cpus, struct interval *interval,
                     const struct hooked_cpu *cpu, enum event_role role, uint64_t missing)
{
    if (missing || (role != ROLE_SWITCHES && cpu->faults_rested))
        add_to_machine(cpus, interval, cpu, role, (struct cell){missing, QUALITY_ESTIMATED});
}

void hooked_cpus_fill_gaps(struct hooked_cpus *cpus, struct interval *interval)
{
    VEC_FOREACH (cpu, &cpus->cpus) {
        const struct cpu_tally *tally = &cpu->tally;
        for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
            if (!quality_has_value(cpu->fault_marks[kind].quality))
                fill_gap(
                    cpus, interval, cpu, fault_role(kind),
                    u64_excess(own_faults_of_kind(tally->task_faults, kind), tally->faults[kind]));
        if (!tally->switches)
            fill_gap(cpus, interval, cpu, ROLE_SWITCHES, tally->task_switches);
    }
}

/* A probe that is cut off when it has spent its allowance is billed for all of that. */
static uint64_t cost_of_hook_ns(enum expense expense, uint64_t switches, uint64_t elapsed_ns)
{
    if (expense == EXPENSE_SYSCALLS || expense == EXPENSE_NET)
        return budget_limit_ns(expense, elapsed_ns);
    return switches *
           (expense == EXPENSE_WAITS ? waits_bpf_probe.switch_cost_ns : COST_OF_HOOKED_WAKEUP_NS);
}

/* While its fault events rest, its tasks' own counts tell what they would have cost. */
static uint64_t cost_of_faults_ns(const struct hooked_cpu *cpu)
{
    uint64_t faults = 0;
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        if (cpu->events.faults_wanted[kind])
            faults += own_faults_of_kind(cpu->tally.task_faults, kind);
    return u64_max(faults, cpu->charged_faults) * COST_OF_CHARGED_FAULT_NS;
}

/* What the budget drops on that CPU, of its counter reads, its faults and the `wanted` hooks. */
static expense_set drops_on(const struct hooked_cpus *cpus, const struct interval *interval,
                            const struct hooked_cpu *cpu, expense_set wanted, expense_set off)
{
    const struct context *context = cpus->view->context;
    if (interval->baseline)
        return 0;
    uint64_t end_ns = interval == context->run->open ? context_now_ns(context) : interval->end_ns;
    struct bill bill = {.budget = context->run->budget,
                        .elapsed_ns = u64_excess(end_ns, interval->start_ns),
                        .standing_ns = cpu->standing_ns,
                        .dropped = off | (cpu->was_governed ? READS : 0) |
                                   (cpu->events.faults_rest ? FAULTS : 0)};
    for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++)
        if (wanted & EXPENSE_BIT(expense))
            bill.cost_ns[expense] = cost_of_hook_ns(expense, cpu->switches, bill.elapsed_ns);
    if (faults_are_rationed(context))
        bill.cost_ns[EXPENSE_FAULTS] = cost_of_faults_ns(cpu);
    /* The machine's totals need no reads. A chosen target's do, so those are never dropped. */
    uint64_t reads_ns =
        is_machine(cpus) && cpu->events.open
            ? cpu->switches * hooked_counters_read_cost_ns(&cpus->counters, &context->events)
            : 0;
    if (!bill.budget.strict || !hooked_counters_were_asked(&cpus->counters, &context->events)) {
        bill.cost_ns[EXPENSE_COUNTER_READS] = reads_ns;
        return budget_drops(&bill);
    }
    /* Counters that the user chose take nothing from the defaults, and keep their own limit. */
    bool reads = budget_allows((struct budget){.exact = bill.budget.exact}, EXPENSE_COUNTER_READS,
                               reads_ns, bill.elapsed_ns, cpu->was_governed);
    return budget_drops(&bill) | (reads ? 0 : READS);
}

expense_set hooked_cpus_unaffordable(struct hooked_cpus *cpus, const struct interval *interval,
                                     expense_set wanted, expense_set off)
{
    expense_set drops = 0;
    CPULIST_FOREACH (number, &cpus->view->context->run->topology.online)
        drops |= drops_on(cpus, interval, hooked_cpus_at(cpus, number), wanted, off);
    return drops & wanted;
}

void hooked_cpus_maintain(struct hooked_cpus *cpus, struct interval *interval, expense_set probes)
{
    const struct cpulist *counted = &cpus->view->context->run->counted_cpus;
    CPULIST_FOREACH (number, counted)
        hooked_cpus_at(cpus, number);
    VEC_FOREACH (cpu, &cpus->cpus) {
        bool wanted = cpulist_has(counted, cpu->events.cpu);
        if (cpu->events.open == wanted && !cpu->stalled) {
            cpu_events_repair(&cpu->events);
            expense_set drops = drops_on(cpus, interval, cpu, probes, 0);
            cpu_events_set_governed(&cpu->events, drops & READS);
            cpu_events_rest_faults(&cpu->events, drops & FAULTS);
            continue;
        }
        interval_report_loss(interval, LOSS_CPU_REOPENED);
        if (!cpu->events.open)
            mark_unread(cpus, interval, cpu);
        cpu->stalled = false;
        if (wanted)
            cpu_events_reopen(&cpu->events);
        else
            cpu_events_close(&cpu->events);
    }
}
