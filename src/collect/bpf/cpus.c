#include "collect/bpf/cpus.h"

#include <errno.h>

/* Faults can be on their way to the handler as a CPU is read. */
#define MOST_FAULTS_IN_FLIGHT 2

static const struct {
    enum event_role role;
    enum perf_sw_ids config;
} fault_events[FAULT_KINDS] = {
    [FAULTS_ALL] = {ROLE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS},
    [FAULTS_MINOR] = {ROLE_MINOR_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    [FAULTS_MAJOR] = {ROLE_MAJOR_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
};

struct hooked_cpu *hooked_cpus_at(struct hooked_cpus *cpus, int number)
{
    while (cpus->cpus.count <= (size_t)number)
        vec_push(&cpus->cpus,
                 (struct hooked_cpu){.counters.place = {.tid = -1, .cpu = (int)cpus->cpus.count},
                                     .fault_fds = {-1, -1, -1}});
    return &cpus->cpus.items[number];
}

static size_t lane_of(const struct hooked_cpus *cpus, size_t slot)
{
    size_t lane = 0;
    while (lane < COUNTER_LIMIT && cpus->lanes[lane] != slot)
        lane++;
    return lane;
}

size_t hooked_cpus_lanes_in_use(const struct hooked_cpus *cpus)
{
    size_t count = 0;
    for (size_t lane = 0; lane < cpus->lane_count; lane++)
        count += cpus->lanes[lane] != SLOT_CPU;
    return count;
}

struct cell hooked_cpus_scale(const struct hooked_cpus *cpus, size_t lane,
                              struct counter_value change)
{
    if (change.enabled_ns || !change.count)
        return counter_change_cell(change);
    change.enabled_ns = cpus->coverage[lane].enabled_ns;
    change.running_ns = cpus->coverage[lane].running_ns;
    struct cell cell = counter_change_cell(change);
    /* This task may have had more or less than its share of the counter's turns. */
    if (cell.quality != QUALITY_EXACT)
        cell_merge(&cell, CELL_DOUBT);
    return cell;
}

/* What the reads of one switch cost. A guest's hardware counters can take ten times as long. */
static uint64_t switch_cost_ns(const struct hooked_cpus *cpus)
{
    uint64_t ns = 0;
    for (size_t lane = 0; lane < cpus->lane_count; lane++) {
        if (cpus->lanes[lane] == SLOT_CPU)
            continue;
        bool hardware = cpus->context->events.slots[cpus->lanes[lane]].event.kind == EVENT_HARDWARE;
        ns += COST_OF_COUNTER_READ_NS + (hardware ? cpus->hardware_read_ns : 0);
    }
    return ns;
}

/* The map holds an event open. A read of the empty place makes the next one there start from 0. */
static void empty_lanes(struct hooked_cpus *cpus, struct hooked_cpu *cpu, size_t first, size_t end)
{
    for (size_t index = first; index < end; index++)
        program_set_event(cpus->program, cpu->counters.place.cpu, (unsigned)index, -1);
    program_read_cpu(cpus->program, cpu->counters.place.cpu, cpu->governed);
}

static void free_unused_lanes(struct hooked_cpus *cpus)
{
    for (size_t lane = 0; lane < cpus->lane_count; lane++) {
        const struct counted_event *counted = &cpus->context->events.slots[cpus->lanes[lane]];
        if (cpus->lanes[lane] == SLOT_CPU ||
            (counted->used && counted->rows_from == FROM_SWITCH_HOOK))
            continue;
        cpus->lanes[lane] = SLOT_CPU;
        VEC_FOREACH (cpu, &cpus->cpus)
            empty_lanes(cpus, cpu, lane, lane + 1);
    }
}

bool hooked_cpus_give_lane(struct hooked_cpus *cpus, size_t slot)
{
    free_unused_lanes(cpus);
    size_t lane = lane_of(cpus, SLOT_CPU);
    if (lane == COUNTER_LIMIT)
        return false;
    cpus->lanes[lane] = slot;
    if (cpus->context->events.slots[slot].event.kind == EVENT_HARDWARE && !cpus->hardware_read_ns)
        cpus->hardware_read_ns = perf_probe_counter(cpus->context->port.os).read_ns;
    cpus->lane_count = u64_max(cpus->lane_count, lane + 1);
    return true;
}

static bool counts_role(const struct event_table *events, enum event_role role)
{
    SLOTS_FOREACH (slot, events)
        if (events->slots[slot].event.role == role)
            return true;
    return false;
}

bool hooked_cpu_has_marks(const struct hooked_cpus *cpus, const struct hooked_cpu *cpu)
{
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        if (cpu->fault_marks[kind].quality &&
            counts_role(&cpus->context->events, fault_events[kind].role))
            return true;
    for (size_t lane = 0; lane < cpus->lane_count; lane++)
        if (cpu->lane_marks[lane].quality && cpus->lanes[lane] != SLOT_CPU)
            return true;
    return false;
}

static void note_failure(struct context *context, int status)
{
    struct error error;
    context_explain(context, status, ACCESS_CPU_WIDE, &error);
    context_note_unopened(context, &error);
}

static void open_fault_event(struct hooked_cpus *cpus, struct hooked_cpu *cpu, enum fault_kind kind)
{
    struct context *context = cpus->context;
    int number = cpu->counters.place.cpu;
    struct perf_event_attr attr = perf_software_attr(fault_events[kind].config);
    attr.sample_period = 1; /* the kernel never throttles this */
    attr.disabled = 1;
    attr.read_format = PERF_GROUP_FORMAT;
    int fd = perf_open(&context->port, &attr, -1, number, -1);
    int status = fd < 0 ? fd : 0;
    if (status == 0 && (!program_handle_faults(cpus->program, kind, fd) ||
                        !program_set_event(cpus->program, number, COUNTER_LIMIT + kind, fd)))
        status = -errno;
    if (status == 0 && context->running)
        status = perf_set_enabled(&context->port, fd, true);
    cpu->fault_fds[kind] = fd < 0 ? -1 : fd;
    cpu->last.faults[kind] = cpu->faults_enabled_ns = 0;
    if (status < 0) {
        perf_close(&context->port, &cpu->fault_fds[kind]);
        note_failure(context, status);
    }
}

static void close_fault_event(struct hooked_cpus *cpus, struct hooked_cpu *cpu,
                              enum fault_kind kind)
{
    if (cpu->fault_fds[kind] < 0)
        return;
    program_set_event(cpus->program, cpu->counters.place.cpu, COUNTER_LIMIT + kind, -1);
    cpu->faults_enabled_ns = 0;
    perf_close(&cpus->context->port, &cpu->fault_fds[kind]);
}

static void open_lanes(struct hooked_cpus *cpus, struct hooked_cpu *cpu)
{
    struct context *context = cpus->context;
    slot_list slots = {0};
    SLOTS_FOREACH (slot, &context->events)
        if (context->events.slots[slot].rows_from == FROM_SWITCH_HOOK &&
            (context->events.slots[slot].fresh || !cpu->open))
            vec_push(&slots, slot);
    counter_set_prune(&cpu->counters, &context->port, &context->events);
    size_t old_groups = cpu->counters.groups.count;
    int status =
        counter_set_add(&cpu->counters, &context->port, &context->events, &slots, context->running);
    vec_free(&slots);
    for (size_t i = old_groups; i < cpu->counters.groups.count; i++)
        VEC_FOREACH (counter, &cpu->counters.groups.items[i].counters)
            if (counter->fd >= 0 && counter->slot < SLOT_LIMIT &&
                !program_set_event(cpus->program, cpu->counters.place.cpu,
                                   (unsigned)lane_of(cpus, counter->slot), counter->fd)) {
                status = -errno;
                perf_close(&context->port, &counter->fd);
            }
    if (status < 0)
        note_failure(context, status);
}

static void update_cpu(struct hooked_cpus *cpus, struct hooked_cpu *cpu)
{
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        if (!counts_role(&cpus->context->events, fault_events[kind].role))
            close_fault_event(cpus, cpu, kind);
        else if (cpu->fault_fds[kind] < 0)
            open_fault_event(cpus, cpu, kind);
    }
    open_lanes(cpus, cpu);
    cpu->open = true;
}

static void close_cpu(struct hooked_cpus *cpus, struct hooked_cpu *cpu)
{
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        close_fault_event(cpus, cpu, kind);
    if (cpu->counters.groups.count)
        empty_lanes(cpus, cpu, 0, cpus->lane_count);
    counter_set_close(&cpu->counters, &cpus->context->port);
    cpu->open = cpu->reopen = false;
}

void hooked_cpus_free(struct hooked_cpus *cpus)
{
    VEC_FOREACH (cpu, &cpus->cpus)
        close_cpu(cpus, cpu);
    vec_free(&cpus->cpus);
}

void hooked_cpus_update(struct hooked_cpus *cpus)
{
    free_unused_lanes(cpus);
    CPULIST_FOREACH (number, &cpus->context->counted_cpus)
        update_cpu(cpus, hooked_cpus_at(cpus, number));
}

void hooked_cpus_set_running(struct hooked_cpus *cpus)
{
    const struct context *context = cpus->context;
    VEC_FOREACH (cpu, &cpus->cpus) {
        counter_set_enable(&cpu->counters, &context->port, context->running);
        for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
            if (cpu->fault_fds[kind] >= 0)
                perf_set_enabled(&context->port, cpu->fault_fds[kind], context->running);
    }
}

static void add_to_machine(const struct context *context, struct interval *interval, int cpu,
                           enum event_role role, struct cell cell)
{
    cell_merge(&interval->total_usage.of[usage_kind_of(role)], cell);
    SLOTS_FOREACH (slot, &context->events)
        if (context->events.slots[slot].event.role == role)
            cell_merge(&interval_cpu_counts(interval, cpu)[slot], cell);
}

/* A CPU that has been offline leaves all of its events frozen, so one of them tells. */
static bool faults_have_stalled(struct hooked_cpus *cpus, struct hooked_cpu *cpu,
                                uint64_t waited_ns)
{
    enum fault_kind kind = 0;
    while (kind < FAULT_KINDS && cpu->fault_fds[kind] < 0)
        kind++;
    struct perf_group_reading reading;
    if (kind == FAULT_KINDS ||
        perf_read_group(&cpus->context->port, cpu->fault_fds[kind], &reading) < 0)
        return false;
    uint64_t before_ns = cpu->faults_enabled_ns;
    cpu->faults_enabled_ns = reading.enabled_ns;
    return before_ns && perf_has_stalled(reading.enabled_ns - before_ns, waited_ns);
}

static void read_faults(struct hooked_cpus *cpus, struct hooked_cpu *cpu,
                        const struct cpu_totals *now, struct interval *interval, uint64_t waited_ns)
{
    bool stalled = faults_have_stalled(cpus, cpu, waited_ns);
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        uint64_t counted = u64_excess(now->faults[kind], cpu->last.faults[kind]);
        cpu->counted_faults[kind] = counted;
        uint64_t charged = now->charged_faults[kind] - cpu->last.charged_faults[kind];
        bool open = cpu->fault_fds[kind] >= 0;
        struct cell total = {counted, open && !stalled ? 0 : QUALITY_NOT_COUNTED};
        cpu->reopen |= stalled;
        cpu->fault_marks[kind] = (struct cell){0, total.quality};
        /* The kernel skips the handler while that CPU is in the middle of other work with BPF. */
        if (counted > charged + MOST_FAULTS_IN_FLIGHT + charged / 1000)
            cell_merge(&cpu->fault_marks[kind], CELL_DOUBT);
        interval->induced_cpu_ns += charged * COST_OF_CHARGED_FAULT_NS;
        if (scope_is_machine(&cpus->context->scope))
            add_to_machine(cpus->context, interval, cpu->counters.place.cpu,
                           fault_events[kind].role, total);
    }
}

static void read_lanes(struct hooked_cpus *cpus, struct hooked_cpu *cpu,
                       const struct cpu_totals *now, struct interval *interval, uint64_t waited_ns)
{
    struct context *context = cpus->context;
    if (!cpus->lane_count)
        return;
    struct counter_reading reading;
    const struct counter_group *first =
        cpu->counters.groups.count ? cpu->counters.groups.items : NULL;
    uint64_t enabled_ns = first ? first->enabled_ns : 0;
    counter_set_read(&cpu->counters, &context->port, &context->events, &reading);
    cpu->reopen |= enabled_ns && perf_has_stalled(first->enabled_ns - enabled_ns, waited_ns);
    for (size_t lane = 0; lane < cpus->lane_count; lane++) {
        size_t slot = cpus->lanes[lane];
        struct counter_value idled =
            counter_advance(&cpu->last.idle_counters[lane], now->idle_counters[lane]);
        if (slot == SLOT_CPU)
            continue;
        struct cell total = reading.cells[slot];
        if (cpu->reopen)
            cell_merge(&total, CELL_GAP);
        /* An event of a hybrid CPU may be missing on one type of core. */
        bool charged = reading.present[slot] && quality_has_value(total.quality) && !cpu->governed;
        cpu->lane_marks[lane] = charged ? (struct cell){0} : CELL_GAP;
        interval->enabled_ns[slot] += reading.enabled_ns[slot];
        interval->running_ns[slot] += reading.running_ns[slot];
        cpus->coverage[lane] =
            (struct counter_value){0, interval->enabled_ns[slot], interval->running_ns[slot]};
        if (!scope_is_machine(&context->scope))
            continue;
        struct cell *cell = &interval_cpu_counts(interval, cpu->counters.place.cpu)[slot];
        cell_merge(cell, reading.present[slot] ? total : (struct cell){0, QUALITY_UNSUPPORTED});
        cell_merge(&interval->total[slot], total);
        cell_merge(&interval->idle[slot],
                   charged ? hooked_cpus_scale(cpus, lane, idled) : CELL_GAP);
    }
    if (cpu->governed)
        interval_report_loss(interval, LOSS_GOVERNED);
    if (program_has_hook(cpus->program, HOOK_COUNTERS))
        interval->induced_cpu_ns +=
            cpu->switches * (COST_OF_HOOKED_SWITCH_NS + (cpu->governed ? 0 : switch_cost_ns(cpus)));
}

static void read_switches(struct hooked_cpus *cpus, struct hooked_cpu *cpu,
                          const struct cpu_totals *now, struct interval *interval)
{
    struct context *context = cpus->context;
    uint64_t idle = now->idle_switches - cpu->last.idle_switches;
    cpu->counted_switches = cpu->switches;
    if (!scope_is_machine(&context->scope))
        return;
    add_to_machine(context, interval, cpu->counters.place.cpu, ROLE_SWITCHES,
                   (struct cell){cpu->switches, QUALITY_EXACT});
    SLOTS_FOREACH (slot, &context->events)
        if (context->events.slots[slot].event.role == ROLE_SWITCHES)
            interval->idle[slot].value += idle;
}

static void mark_unread(struct hooked_cpus *cpus, struct hooked_cpu *cpu, struct interval *interval)
{
    const struct context *context = cpus->context;
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        cpu->fault_marks[kind] = CELL_GAP;
    for (size_t lane = 0; lane < COUNTER_LIMIT; lane++)
        cpu->lane_marks[lane] = CELL_GAP;
    if (!scope_is_machine(&context->scope))
        return;
    SLOTS_FOREACH (slot, &context->events) {
        const struct counted_event *counted = &context->events.slots[slot];
        if (counted->event.role != ROLE_NONE && counted->event.role != ROLE_CPU_TIME)
            cell_merge(&interval->total_usage.of[usage_kind_of(counted->event.role)], CELL_GAP);
        if (slot != SLOT_CPU)
            cell_merge(&interval_cpu_counts(interval, cpu->counters.place.cpu)[slot], CELL_GAP);
    }
    interval_mark_totals(interval, &context->events, FROM_SWITCH_HOOK, CELL_GAP);
}

void hooked_cpus_read(struct hooked_cpus *cpus, struct interval *interval,
                      struct workload *workload)
{
    struct context *context = cpus->context;
    uint64_t waited_ns =
        interval->baseline
            ? 0
            : u64_excess(context_now_ns(context), interval->start_ns + interval->start_error_ns);
    workload->switches = workload->busiest_cpu_switches = 0;
    /* Also those that are not counted: a process's memory has a share on each. */
    CPULIST_FOREACH (number, &context->topology.online) {
        struct hooked_cpu *cpu = hooked_cpus_at(cpus, number);
        const struct cpu_totals *now = program_read_cpu(cpus->program, number, cpu->governed);
        cpu->switches = now && cpu->last.switches ? now->switches - cpu->last.switches : 0;
        cpu->was_governed = cpu->governed;
        workload->switches += cpu->switches;
        workload->busiest_cpu_switches = u64_max(workload->busiest_cpu_switches, cpu->switches);
        if (cpu->open && !now) {
            mark_unread(cpus, cpu, interval);
            cpu->reopen = true;
        }
        if (!now)
            continue;
        if (cpu->open) {
            read_faults(cpus, cpu, now, interval, waited_ns);
            read_lanes(cpus, cpu, now, interval, waited_ns);
            read_switches(cpus, cpu, now, interval);
        }
        cpu->last = *now;
    }
}

void hooked_cpus_note_change(struct hooked_cpus *cpus, int number, const struct change *change)
{
    struct hooked_cpu *cpu = hooked_cpus_at(cpus, number);
    cpu->system_ns += change->usage.of[USAGE_SYSTEM_NS].value;
    cpu->reported_switches += change->usage.of[USAGE_SWITCHES].value;
    cpu->reported_faults[0] += change->own_faults[0];
    cpu->reported_faults[1] += change->own_faults[1];
}

static void fill_gap(const struct context *context, struct interval *interval, int cpu,
                     enum event_role role, uint64_t reported, uint64_t counted)
{
    if (reported > counted)
        add_to_machine(context, interval, cpu, role,
                       (struct cell){reported - counted, QUALITY_ESTIMATED});
}

void hooked_cpus_fill_gaps(struct hooked_cpus *cpus, struct interval *interval)
{
    const struct context *context = cpus->context;
    for (size_t i = 0; scope_is_machine(&context->scope) && i < cpus->cpus.count; i++) {
        const struct hooked_cpu *cpu = &cpus->cpus.items[i];
        for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
            if (!quality_has_value(cpu->fault_marks[kind].quality))
                fill_gap(context, interval, (int)i, fault_events[kind].role,
                         own_faults_of_kind(cpu->reported_faults, kind), cpu->counted_faults[kind]);
        if (!cpu->counted_switches)
            fill_gap(context, interval, (int)i, ROLE_SWITCHES, cpu->reported_switches, 0);
    }
}

void hooked_cpus_begin_interval(struct hooked_cpus *cpus)
{
    VEC_FOREACH (cpu, &cpus->cpus) {
        cpu->reported_switches = cpu->counted_switches = 0;
        memset(cpu->reported_faults, 0, sizeof cpu->reported_faults);
        memset(cpu->counted_faults, 0, sizeof cpu->counted_faults);
    }
}

/* The machine's totals need no hook. A chosen target's do, so it is never governed. */
static void govern(struct hooked_cpus *cpus, struct hooked_cpu *cpu, struct interval *interval)
{
    const struct context *context = cpus->context;
    bool governed = scope_is_machine(&context->scope) && !context->exact && !interval->baseline &&
                    counter_reads_cost_too_much(cpu->switches, interval_elapsed_ns(interval),
                                                switch_cost_ns(cpus), cpu->governed);
    if (governed != cpu->governed)
        program_read_cpu(cpus->program, cpu->counters.place.cpu, governed);
    cpu->governed = governed;
}

void hooked_cpus_maintain(struct hooked_cpus *cpus, struct interval *interval)
{
    const struct cpulist *counted = &cpus->context->counted_cpus;
    CPULIST_FOREACH (number, counted)
        hooked_cpus_at(cpus, number);
    VEC_FOREACH (cpu, &cpus->cpus) {
        bool wanted = cpulist_has(counted, cpu->counters.place.cpu);
        if (cpu->open == wanted && !cpu->reopen) {
            govern(cpus, cpu, interval);
            continue;
        }
        interval_report_loss(interval, LOSS_CPU_REOPENED);
        if (!cpu->open)
            mark_unread(cpus, cpu, interval);
        close_cpu(cpus, cpu);
        if (!wanted)
            continue;
        const struct cpu_totals *now =
            program_read_cpu(cpus->program, cpu->counters.place.cpu, false);
        cpu->governed = false;
        cpu->last = now ? *now : (struct cpu_totals){0};
        update_cpu(cpus, cpu);
    }
}
