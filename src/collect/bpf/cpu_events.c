#include "collect/bpf/cpu_events.h"

#include <errno.h>

#include "collect/bpf/known_tasks.h"

/* After this many tries in a row, the wait before each further one doubles. */
#define PROMPT_REPAIRS 4

static const struct {
    enum event_role role;
    enum perf_sw_ids config;
} fault_events[FAULT_KINDS] = {
    [FAULTS_ALL] = {ROLE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS},
    [FAULTS_MINOR] = {ROLE_MINOR_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    [FAULTS_MAJOR] = {ROLE_MAJOR_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
};

enum event_role fault_role(enum fault_kind kind)
{
    return fault_events[kind].role;
}

bool faults_are_rationed(const struct context *context)
{
    SLOTS_FOREACH (slot, &context->events) {
        const struct event *event = &context->events.slots[slot].event;
        for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
            if (event->role == fault_role(kind) && !event->unasked)
                return false;
    }
    return context->run->budget.strict && !context->run->budget.exact;
}

struct cpu_events cpu_events_make(const struct kernel_view *view,
                                  const struct hooked_counters *hooked, int cpu)
{
    return (struct cpu_events){view,
                               hooked,
                               cpu,
                               .counters.place = {.tid = -1, .cpu = cpu},
                               .fault_fds = {-1, -1, -1},
                               .pulse_fd = -1};
}

/* The program also charges the running task, and notes a count of 0 for each empty index. */
static const struct cpu_totals *run_on_cpu(struct cpu_events *events, bool governed)
{
    const struct cpu_totals *now = program_read_cpu(events->view->program, events->cpu, governed);
    if (now) {
        events->governed = governed;
        events->holds_old_counts = false;
    }
    return now;
}

static void note_failure(struct context *context, int status)
{
    struct error error;
    context_explain(context, status, ACCESS_CPU_WIDE, &error);
    context_note_unopened(context, &error);
}

static void close_fault_event(struct cpu_events *events, enum fault_kind kind)
{
    if (events->fault_fds[kind] < 0)
        return;
    program_set_event(events->view->program, events->cpu, COUNTER_LIMIT + kind, -1);
    events->faults_enabled_ns = 0;
    perf_close(&events->view->context->port, &events->fault_fds[kind]);
}

static void open_fault_event(struct cpu_events *events, enum fault_kind kind)
{
    struct context *context = events->view->context;
    struct program *program = events->view->program;
    struct perf_event_attr attr = perf_software_attr(fault_events[kind].config);
    attr.sample_period = 1; /* the kernel never throttles this */
    attr.disabled = 1;
    attr.read_format = PERF_GROUP_FORMAT;
    int fd = perf_open(&context->port, &attr, -1, events->cpu, -1);
    int status = fd < 0 ? fd : 0;
    if (status == 0 && (!program_handle_faults(program, kind, fd) ||
                        !program_set_event(program, events->cpu, COUNTER_LIMIT + kind, fd)))
        status = -errno;
    if (status == 0 && context->run->running && !events->faults_rest)
        status = perf_set_enabled(&context->port, fd, true);
    events->fault_fds[kind] = fd < 0 ? -1 : fd;
    events->last.faults[kind] = events->faults_enabled_ns = 0;
    if (status < 0) {
        close_fault_event(events, kind);
        note_failure(context, status);
    }
}

static bool wants_faults(const struct kernel_view *view, enum fault_kind kind)
{
    struct context *context = view->context;
    struct error error;
    SLOTS_FOREACH (slot, &context->events) {
        if (context->events.slots[slot].event.role != fault_role(kind))
            continue;
        if (program_load_hook(view->program, HOOK_FAULTS, &error))
            return true;
        notes_set(&context->notes, NOTE_SOURCE, "faults are estimated: %s", error.message);
    }
    return false;
}

/* The program's map holds an event open, so a counter must leave it before it is closed. */
void cpu_events_drop_counters(struct cpu_events *events, uint32_t indexes)
{
    if (!indexes || !events->counters.groups.count)
        return;
    for (unsigned i = 0; i < events->hooked->count; i++)
        if (indexes & 1U << i)
            program_set_event(events->view->program, events->cpu, i, -1);
    events->holds_old_counts = true;
    run_on_cpu(events, events->governed);
}

static void close_counters(struct cpu_events *events)
{
    cpu_events_drop_counters(events, UINT32_MAX);
    counter_set_close(&events->counters, &events->view->context->port);
}

/* Returns 0 or -errno. The hook would subtract a closed counter's last count from this one's. */
static int give_to_hook(struct cpu_events *events, const struct counter *counter)
{
    if (events->holds_old_counts && !run_on_cpu(events, events->governed))
        return -EAGAIN;
    unsigned index = (unsigned)hooked_counters_index_of(events->hooked, counter->slot);
    return program_set_event(events->view->program, events->cpu, index, counter->fd) ? 0 : -errno;
}

static void open_counters(struct cpu_events *events, bool only_fresh)
{
    struct context *context = events->view->context;
    struct counter_set *set = &events->counters;
    slot_list slots = {0};
    SLOTS_FOREACH (slot, &context->events)
        if (context->events.slots[slot].rows_from == FROM_SWITCH_HOOK &&
            (context->events.slots[slot].fresh || !only_fresh))
            vec_push(&slots, slot);
    size_t old_groups = set->groups.count;
    int status =
        counter_set_add(set, &context->port, &context->events, &slots, context->run->running);
    vec_free(&slots);
    for (size_t i = old_groups; i < set->groups.count; i++) {
        VEC_FOREACH (counter, &set->groups.items[i].counters) {
            bool usable = counter->fd >= 0 && counter->slot < SLOT_LIMIT;
            int refusal = usable ? give_to_hook(events, counter) : 0;
            if (refusal < 0) {
                status = refusal;
                perf_close(&context->port, &counter->fd);
            }
        }
    }
    if (status < 0)
        note_failure(context, status);
}

/* An event that failed earlier waits for cpu_events_repair, so that it starts with an interval. */
void cpu_events_update(struct cpu_events *events)
{
    struct context *context = events->view->context;
    if (!faults_are_rationed(context))
        cpu_events_rest_faults(events, false);
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        bool wanted = wants_faults(events->view, kind);
        if (!wanted)
            close_fault_event(events, kind);
        else if (!events->faults_wanted[kind])
            open_fault_event(events, kind);
        events->faults_wanted[kind] = wanted;
    }
    counter_set_prune(&events->counters, &context->port, &context->events);
    open_counters(events, events->open);
    events->open = true;
}

void cpu_events_close(struct cpu_events *events)
{
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        close_fault_event(events, kind);
        events->faults_wanted[kind] = false;
    }
    close_counters(events);
    perf_close(&events->view->context->port, &events->pulse_fd);
    events->open = events->faults_rest = false;
}

void cpu_events_reopen(struct cpu_events *events)
{
    cpu_events_close(events);
    const struct cpu_totals *now = run_on_cpu(events, false);
    events->has_baseline = now;
    if (now)
        events->last = *now;
    cpu_events_update(events);
}

static bool lacks_a_counter(const struct counter_set *set)
{
    VEC_FOREACH (group, &set->groups)
        VEC_FOREACH (counter, &group->counters)
            if (counter->fd < 0)
                return true;
    return false;
}

static bool lacks_fault_event(const struct cpu_events *events, enum fault_kind kind)
{
    return events->faults_wanted[kind] && events->fault_fds[kind] < 0;
}

void cpu_events_repair(struct cpu_events *events)
{
    bool broken = lacks_a_counter(&events->counters);
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        broken |= lacks_fault_event(events, kind);
    unsigned intervals = events->broken_intervals = broken ? events->broken_intervals + 1 : 0;
    if (!broken || (intervals > PROMPT_REPAIRS && (intervals & (intervals - 1))))
        return;
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        if (lacks_fault_event(events, kind))
            open_fault_event(events, kind);
    if (lacks_a_counter(&events->counters)) {
        close_counters(events);
        open_counters(events, false);
    }
}

static void enable_faults(struct cpu_events *events)
{
    const struct context *context = events->view->context;
    bool enabled = context->run->running && !events->faults_rest;
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        if (events->fault_fds[kind] >= 0 &&
            perf_set_enabled(&context->port, events->fault_fds[kind], enabled) < 0)
            close_fault_event(events, kind); /* or it would read a false 0 */
}

void cpu_events_set_running(struct cpu_events *events)
{
    const struct context *context = events->view->context;
    counter_set_enable(&events->counters, &context->port, context->run->running);
    enable_faults(events);
}

/* The pulse stays open, since closing an event can take a real-time kernel tens of ms. */
void cpu_events_rest_faults(struct cpu_events *events, bool rest)
{
    if (rest == events->faults_rest || !events->open)
        return;
    events->faults_rest = rest;
    events->faults_rested = true;
    enable_faults(events);
    if (events->pulse_fd >= 0)
        return;
    struct perf_event_attr attr = perf_software_attr(PERF_COUNT_SW_DUMMY);
    attr.read_format = PERF_GROUP_FORMAT;
    int fd = perf_open(&events->view->context->port, &attr, -1, events->cpu, -1);
    events->pulse_fd = fd < 0 ? -1 : fd;
    events->faults_enabled_ns = 0;
}

void cpu_events_set_governed(struct cpu_events *events, bool governed)
{
    if (governed != events->governed)
        run_on_cpu(events, governed);
}

/* An event that has been enabled since the last reading, or -1. */
static int steady_fd(const struct cpu_events *events)
{
    int fd = events->pulse_fd;
    for (enum fault_kind kind = 0; fd < 0 && !events->faults_rested && kind < FAULT_KINDS; kind++)
        fd = events->fault_fds[kind];
    return fd;
}

/* A CPU that has been offline leaves all of its events frozen, so one of them tells. */
static bool faults_have_stalled(struct cpu_events *events, uint64_t waited_ns)
{
    int fd = steady_fd(events);
    struct perf_group_reading reading;
    if (fd < 0 || perf_read_group(&events->view->context->port, fd, &reading) < 0)
        return false;
    uint64_t before_ns = events->faults_enabled_ns;
    events->faults_enabled_ns = reading.enabled_ns;
    return before_ns && perf_has_stalled(reading.enabled_ns - before_ns, waited_ns);
}

static void read_faults(struct cpu_events *events, const struct cpu_totals *now, uint64_t waited_ns,
                        struct cpu_reading *reading)
{
    reading->stalled = faults_have_stalled(events, waited_ns);
    reading->faults_rested = events->faults_rested;
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        bool counted = events->fault_fds[kind] >= 0 && !reading->stalled && !events->faults_rested;
        reading->faults[kind] =
            (struct cell){u64_excess(now->faults[kind], events->last.faults[kind]),
                          counted ? QUALITY_EXACT : QUALITY_NOT_COUNTED};
        reading->charged_faults[kind] =
            now->charged_faults[kind] - events->last.charged_faults[kind];
    }
    events->faults_rested = events->faults_rest;
}

static void read_counters(struct cpu_events *events, const struct cpu_totals *now,
                          uint64_t waited_ns, struct cpu_reading *reading)
{
    const struct context *context = events->view->context;
    struct counter_set *set = &events->counters;
    const struct counter_group *first = set->groups.count ? set->groups.items : NULL;
    uint64_t before_ns = first ? first->enabled_ns : 0;
    counter_set_read(set, &context->port, &context->events, &reading->counters);
    reading->stalled |= before_ns && perf_has_stalled(first->enabled_ns - before_ns, waited_ns);
    for (size_t i = 0; i < events->hooked->count; i++)
        reading->idle_counters[i] =
            counter_advance(&events->last.idle_counters[i], now->idle_counters[i]);
}

bool cpu_events_read(struct cpu_events *events, uint64_t waited_ns, struct cpu_reading *reading)
{
    const struct cpu_totals *now = run_on_cpu(events, events->governed);
    bool known = now && events->has_baseline;
    events->has_baseline = now;
    reading->stalled = !now;
    reading->switches = known ? now->switches - events->last.switches : 0;
    reading->idle_switches = known ? now->idle_switches - events->last.idle_switches : 0;
    if (!now)
        return false;
    if (events->open)
        read_faults(events, now, waited_ns, reading);
    if (events->open && events->hooked->count)
        read_counters(events, now, waited_ns, reading);
    events->last = *now;
    return known;
}
