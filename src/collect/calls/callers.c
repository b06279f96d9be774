#include "collect/calls/callers.h"

#include <math.h>

#include "base/mem.h"

#define QUEUE_SPAN_NS (30 * NS_PER_MS)
#define MOST_QUEUED_SHARE 0.8

static uint64_t id_of(uint32_t pid, uint32_t tid)
{
    return (uint64_t)pid << 32 | tid;
}

static struct caller *caller_of(struct callers *callers, struct tally_key key)
{
    struct map_entry *entry = map_insert(&callers->by_id, id_of(key.pid, key.tid), NULL);
    if (!entry->pointer) {
        struct caller *caller = entry->pointer = mem_zeroed(1, sizeof *caller);
        *caller = (struct caller){.pid = key.pid, .tid = key.tid, .is_new = true};
    }
    return entry->pointer;
}

static struct caller_cpu *cpu_of(struct caller *caller, uint32_t cpu)
{
    VEC_FOREACH (known, &caller->cpus)
        if (known->cpu == cpu)
            return known;
    return vec_push(&caller->cpus, (struct caller_cpu){.cpu = cpu});
}

/* New threads may have run one after another, as a script's commands do. */
static uint64_t most_hits(const struct callers *callers)
{
    uint64_t most = 0, of_new = 0, of_all = 0;
    MAP_FOREACH (entry, &callers->by_id) {
        const struct caller *caller = entry->pointer;
        most = u64_max(most, caller->new_hits);
        of_new += caller->is_new ? caller->new_hits : 0;
        of_all += caller->new_hits;
    }
    size_t cpu_count = u64_max(cpulist_count(&callers->context->run->topology.online), 1);
    return u64_max(u64_max(most, of_new), of_all / cpu_count);
}

static void follow_busiest(struct callers *callers)
{
    uint64_t now_ns = context_now_ns(callers->context);
    uint64_t span_ns = now_ns - callers->busiest.read_ns;
    const struct caller *busiest = NULL;
    MAP_FOREACH (entry, &callers->by_id) {
        const struct caller *caller = entry->pointer;
        if (caller->tid && caller->new_hits > (busiest ? busiest->new_hits : 0))
            busiest = caller;
    }
    struct proc_schedstat stat;
    if (!busiest || span_ns < QUEUE_SPAN_NS ||
        !procfs_read_schedstat(&callers->context->procfs, (pid_t)busiest->pid, (pid_t)busiest->tid,
                               &stat))
        return;
    if (busiest->tid == callers->busiest.tid)
        callers->busiest.queued_share =
            fmin((double)u64_excess(stat.runq_ns, callers->busiest.runq_ns) / (double)span_ns,
                 MOST_QUEUED_SHARE);
    callers->busiest.tid = busiest->tid;
    callers->busiest.runq_ns = stat.runq_ns;
    callers->busiest.read_ns = now_ns;
}

uint64_t callers_read(struct callers *callers, bool counts)
{
    MAP_FOREACH (entry, &callers->by_id) {
        struct caller *caller = entry->pointer;
        caller->new_hits = 0;
        caller->is_new = false;
    }
    callers->read_failed |= !tally_read(&callers->tally);
    for (size_t i = 0; i < callers->tally.keys.count; i++) {
        struct tally_key key = callers->tally.keys.items[i];
        uint64_t total = callers->tally.totals.items[i];
        if (!total || (pid_t)key.pid == callers->ignored_pid)
            continue;
        struct caller *caller = caller_of(callers, key);
        struct caller_cpu *cpu = cpu_of(caller, key.cpu);
        uint64_t hits = u64_excess(total, cpu->total);
        cpu->total = total;
        caller->new_hits += hits;
        cpu->open_hits += counts ? hits : 0;
        caller->open_hits += counts ? hits : 0;
    }
    follow_busiest(callers);
    return most_hits(callers);
}

void callers_add_cpu_ns(struct callers *callers, const struct task *task, uint64_t cpu_ns)
{
    struct caller *caller =
        map_pointer(&callers->by_id, id_of((uint32_t)task->process->pid, (uint32_t)task->tid));
    if (caller)
        caller->open_cpu_ns += cpu_ns;
}

static void free_caller(struct caller *caller)
{
    vec_free(&caller->cpus);
    free(caller);
}

static void forget_ended(struct callers *callers)
{
    VEC(struct caller *) ended = {0};
    MAP_FOREACH (entry, &callers->by_id) {
        struct caller *caller = entry->pointer;
        const struct task *task = registry_find(&callers->context->registry, (pid_t)caller->tid);
        if (caller->tid && !caller->closed_hits && !caller->pace.hits && (!task || task->ended_ns))
            vec_push(&ended, caller);
    }
    VEC_FOREACH (caller, &ended) {
        VEC_FOREACH (cpu, &(*caller)->cpus)
            tally_forget(&callers->tally,
                         (struct tally_key){(*caller)->tid, (*caller)->pid, cpu->cpu});
        map_remove(&callers->by_id, id_of((*caller)->pid, (*caller)->tid));
        free_caller(*caller);
    }
    vec_free(&ended);
}

void callers_close_interval(struct callers *callers)
{
    /* The edge of a window says too little about a whole interval, so it adds to the last. */
    bool brief = callers->open_present_ns < NS_PER_MS && callers->open_absent_ns;
    MAP_FOREACH (entry, &callers->by_id) {
        struct caller *caller = entry->pointer;
        struct duty_window before = brief ? caller->pace : (struct duty_window){0};
        caller->pace = (struct duty_window){before.hits + caller->open_hits,
                                            before.elapsed_ns + callers->open_present_ns,
                                            before.cpu_ns + caller->open_cpu_ns};
        if (brief && !before.hits)
            caller->pace.hits = 0;
        caller->closed_hits = caller->open_hits;
        VEC_FOREACH (cpu, &caller->cpus) {
            cpu->closed_hits = brief && !caller->open_hits ? cpu->closed_hits : cpu->open_hits;
            cpu->open_hits = 0;
        }
        caller->open_hits = caller->open_cpu_ns = 0;
    }
    callers->closed_present_ns = callers->open_present_ns;
    callers->closed_absent_ns = callers->open_absent_ns;
    callers->closed_read_failed = callers->read_failed;
    callers->open_present_ns = callers->open_absent_ns = 0;
    callers->read_failed = false;
    forget_ended(callers);
}

/* The share of its hits that were on the target's CPUs. */
static double counted_share(const struct callers *callers, const struct caller *caller)
{
    uint64_t all = 0, counted = 0;
    if (!target_names_cpus(callers->context->scope.target))
        return 1;
    VEC_FOREACH (cpu, &caller->cpus) {
        all += cpu->closed_hits;
        if (cpulist_has(&callers->context->run->counted_cpus, (int)cpu->cpu))
            counted += cpu->closed_hits;
    }
    return all ? (double)counted / (double)all : 0;
}

static struct task *task_in_target(const struct callers *callers, const struct caller *caller,
                                   const struct interval *interval)
{
    struct context *context = callers->context;
    struct task *task = registry_find(&context->registry, (pid_t)caller->tid);
    if (!task && caller->tid && caller->closed_hits && !scope_is_named(&context->scope))
        task = registry_get(&context->registry, (pid_t)caller->pid, (pid_t)caller->tid,
                            interval->end_ns);
    return task && scope_contains(&context->scope, task, interval->end_ns) ? task : NULL;
}

void callers_add_rows(struct callers *callers, struct interval *interval)
{
    MAP_FOREACH (entry, &callers->by_id) {
        const struct caller *caller = entry->pointer;
        struct task *task = caller->closed_hits && counted_share(callers, caller) > 0
                                ? task_in_target(callers, caller, interval)
                                : NULL;
        if (task && !task->end_reported)
            interval_row_index(interval, task);
    }
}

/* Whether every task that has the breakpoints is in the target, also one whose birth was missed. */
static bool counts_every_hit(const struct scope *scope)
{
    return scope_is_machine(scope) ||
           (scope_is_named(scope) && !scope->target->tids.count && scope->target->follow_children);
}

static struct duty_estimate extrapolate(const struct callers *callers, const struct caller *caller,
                                        const struct interval *interval,
                                        const struct interval_row *account, const struct cell *row,
                                        uint64_t hit_ns)
{
    uint64_t absent_ns = callers->closed_absent_ns;
    uint64_t cpu_ns = row ? row[SLOT_CPU].value : 0;
    if (!absent_ns || (!cpu_ns && !caller->closed_hits && !caller->short_lived))
        return (struct duty_estimate){0};
    double busy = caller->closed_hits && caller->pace.cpu_ns
                      ? (double)u64_excess(cpu_ns, caller->pace.cpu_ns) / (double)absent_ns
                      : (double)cpu_ns / (double)interval_elapsed_ns(interval);
    double queued = account ? (double)account->usage.of[USAGE_RUNQ_NS].value /
                                  (double)interval_elapsed_ns(interval)
                            : 0;
    return duty_extrapolate(caller->pace, hit_ns, absent_ns, busy, queued);
}

static void add_to_cpus(const struct callers *callers, const struct caller *caller,
                        struct interval *interval, size_t slot, double calls)
{
    uint64_t all = 0;
    VEC_FOREACH (cpu, &caller->cpus)
        all += cpu->closed_hits;
    VEC_FOREACH (cpu, &caller->cpus)
        if (cpu->closed_hits && cpulist_has(&callers->context->run->counted_cpus, (int)cpu->cpu))
            interval_cpu_counts(interval, (int)cpu->cpu)[slot].value +=
                (uint64_t)llround(calls * (double)cpu->closed_hits / (double)all);
}

struct call_counts callers_count(struct callers *callers, struct interval *interval, size_t slot,
                                 uint64_t hit_ns)
{
    struct call_counts counts = {.total.quality = callers->closed_read_failed ? QUALITY_ESTIMATED
                                                  : callers->closed_absent_ns ? QUALITY_SCALED
                                                                              : QUALITY_EXACT};
    MAP_FOREACH (entry, &callers->by_id) {
        struct caller *caller = entry->pointer;
        struct task *task = task_in_target(callers, caller, interval);
        caller->short_lived |= task && task->ended_ns && task->born_ns > interval->start_ns;
        if (!task && !counts_every_hit(&callers->context->scope)) {
            if (!caller->tid && caller->closed_hits)
                cell_merge(&counts.total, CELL_DOUBT);
            continue;
        }
        struct cell *row = task && !task->end_reported && interval_has_task(interval, task)
                               ? interval_task_counts(interval, task)
                               : NULL;
        struct duty_estimate absent = extrapolate(
            callers, caller, interval, row ? interval_row(interval, task) : NULL, row, hit_ns);
        double share = counted_share(callers, caller);
        double calls = (double)caller->closed_hits + absent.calls;
        counts.total.value += (uint64_t)llround(calls * share);
        counts.may_be_short |= absent.may_be_short;
        if (slot == SLOT_LIMIT)
            continue;
        bool brief = caller->short_lived;
        if (row)
            row[slot].value +=
                (uint64_t)llround((brief ? (double)caller->closed_hits : calls) * share);
        if (row && brief && callers->closed_absent_ns)
            cell_merge(&row[slot], CELL_DOUBT);
        add_to_cpus(callers, caller, interval, slot, calls);
    }
    return counts;
}

void callers_free(struct callers *callers)
{
    MAP_FOREACH (entry, &callers->by_id)
        free_caller(entry->pointer);
    map_free(&callers->by_id);
    tally_close(&callers->tally);
}
