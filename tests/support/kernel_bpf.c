/* The BPF program's hooks, as the script calls them. */
#include "tests/support/kernel_bpf.h"

#include <stdio.h>
#include <sys/stat.h>

#define FIRST_ADDRESS UINT64_C(0xffff888000000000)
#define TASK_BYTES 8192
#define BLOCK_COUNTERS 8

uint64_t traced_clock_ns(struct program *program)
{
    return program->clock_ns = u64_max(program->kernel->now_ns, program->clock_ns + 1);
}

struct traced_cpu *traced_cpu_at(struct program *program, int cpu)
{
    while (program->cpus.count <= (size_t)cpu)
        vec_push(&program->cpus, (struct traced_cpu){0});
    return &program->cpus.items[cpu];
}

static uint64_t address_of(const struct program *program, const struct traced_task *traced)
{
    return FIRST_ADDRESS + TASK_BYTES * (uint64_t)(traced - program->tasks.items);
}

struct traced_task *traced_task_at(struct program *program, uint64_t address)
{
    return &program->tasks.items[(address - FIRST_ADDRESS) / TASK_BYTES];
}

/* With NULL, finds the lowest free address. */
static struct traced_task *traced_of(struct program *program, const struct kernel_task *task)
{
    VEC_FOREACH (traced, &program->tasks)
        if (traced->task == task)
            return traced;
    abort();
}

struct traced_task *traced_add(struct program *program, struct kernel_task *task, uint64_t born_ns)
{
    struct traced_task *traced = traced_of(program, NULL);
    *traced = (struct traced_task){.task = task, .born_ns = born_ns};
    return traced;
}

/* Whether the hook runs now. The kernel counts a skip, and program.c makes a miss of it. */
static bool runs(struct program *program, enum hook hook)
{
    if (!program || !(program->attached & 1U << hook))
        return false;
    bool skipped = program->kernel->bpf.skipped_hooks & 1U << hook;
    program->misses |= skipped ? misses_of_skipped_hook(hook) : 0;
    return !skipped;
}

static size_t counters_in_use(const struct program *program)
{
    return program->loaded & 1U << HOOK_COUNTERS ? program->settings.counter_count : 0;
}

void traced_prepare(struct program *program, struct traced_task *traced)
{
    if (program->kernel->bpf.no_memory)
        return;
    traced->ledger.exists = true;
    traced->ledger.counter_count =
        (counters_in_use(program) + BLOCK_COUNTERS - 1) / BLOCK_COUNTERS * BLOCK_COUNTERS;
}

static bool is_enrolled(const struct program *program, const struct ledger *ledger)
{
    return program->settings.target_id && ledger->target_id == program->settings.target_id;
}

static bool is_in_target(struct program *program, struct traced_task *traced)
{
    VEC_FOREACH (leader, &program->tasks)
        if (traced->ledger.exists && leader->task && leader->task->tid == traced->task->pid &&
            leader->ledger.enrols_threads && is_enrolled(program, &leader->ledger))
            traced->ledger.target_id = leader->ledger.target_id;
    return is_enrolled(program, &traced->ledger);
}

static uint64_t cgroup_id_of(const struct kernel *kernel, const struct kernel_task *task)
{
    char path[256];
    struct stat status;
    if (!task->cgroup)
        return 1;
    snprintf(path, sizeof path, "%s/cg%s", kernel->tree.root, task->cgroup);
    return stat(path, &status) == 0 ? status.st_ino : 1;
}

static void copy_state(const struct kernel *kernel, const struct traced_task *traced,
                       struct totals *to)
{
    const struct kernel_task *task = traced->task;
    bool on_cpu = kernel->cpus[task->last_cpu].running == task;
    bool awake = !traced->dead_ns && (on_cpu || task->ready || to->report.kind == REPORT_BIRTH);
    to->state = traced->dead_ns ? STATE_DEAD | STATE_EXIT_DEAD : awake ? 0 : STATE_INTERRUPTIBLE;
    to->flags = (on_cpu ? TOTALS_ON_CPU : 0) | (awake ? TOTALS_ON_QUEUE : 0) |
                (task->gone || to->report.kind == REPORT_EXIT ? TOTALS_EXITING : 0);
    to->end.ended = (to->flags & TOTALS_EXITING) && task->tid == task->pid;
    for (size_t i = 0; task->cgroup && i < KERNEL_TASK_LIMIT; i++)
        to->threads +=
            kernel->tasks[i].pid == task->pid && kernel->tasks[i].tid && !kernel->tasks[i].gone;
}

static void copy_ledger(const struct program *program, const struct ledger *ledger,
                        struct long_totals *to)
{
    struct totals *totals = &to->totals;
    totals->report.size =
        (__u32)(sizeof *totals + program->settings.counter_count * sizeof(struct counter_value));
    if (!ledger->exists || ledger->counter_count < counters_in_use(program))
        totals->flags |= TOTALS_UNCOUNTED;
    totals->flags |= (is_enrolled(program, ledger) ? TOTALS_IN_TARGET : 0) |
                     (ledger->summed ? TOTALS_SUMMED : 0);
    totals->unchecked_sleeps = ledger->unchecked_sleeps;
    memcpy(totals->faults, ledger->faults, sizeof totals->faults);
    memcpy(to->counters, ledger->counters, sizeof to->counters);
}

struct long_totals traced_totals(struct program *program, struct traced_task *traced,
                                 enum report_kind kind)
{
    const struct kernel_task *task = traced->task ? traced->task : &traced->last;
    struct traced_task seen = {(struct kernel_task *)task, .dead_ns = traced->dead_ns};
    uint64_t now_ns = traced_clock_ns(program);
    struct long_totals whole = {.totals = {.report = {kind, 0, address_of(program, traced), now_ns},
                                           .born_ns = traced->born_ns,
                                           .pid = (__u32)task->pid,
                                           .tid = (__u32)task->tid,
                                           .ppid = (__u32)task->ppid,
                                           .uid = task->uid,
                                           .cpu = (__u32)task->last_cpu,
                                           .cgroup_id = cgroup_id_of(program->kernel, task),
                                           .cpu_ns = task->cpu_ns,
                                           .billed_until_ns = now_ns - task->unbilled_ns,
                                           .runq_ns = task->runq_ns,
                                           .user_tick_ns = task->cpu_ns,
                                           .switches = task->switches,
                                           .migrations = task->migrations,
                                           .minor_faults = task->faults}};
    memcpy(whole.totals.name, task->name, sizeof whole.totals.name);
    copy_state(program->kernel, &seen, &whole.totals);
    copy_ledger(program, &traced->ledger, &whole);
    return whole;
}

static void settle_count(__u64 *reported, uint64_t now, __u64 *sum)
{
    *sum += u64_excess(now, *reported);
    *reported = u64_max(now, *reported);
}

static void settle(const struct long_totals *whole, struct ledger *ledger, struct ended_work *sum)
{
    const struct totals *totals = &whole->totals;
    uint64_t now[WORK_KINDS] = {[WORK_CPU_NS] = totals->cpu_ns,
                                [WORK_RUNQ_NS] = totals->runq_ns,
                                [WORK_SWITCHES] = totals->switches,
                                [WORK_MIGRATIONS] = totals->migrations};
    memcpy(now + WORK_FAULTS, totals->faults, sizeof totals->faults);
    for (size_t kind = 0; ledger->exists && kind < WORK_KINDS; kind++)
        settle_count(&ledger->reported.of[kind], now[kind], &sum->of[kind]);
    for (size_t i = 0; i < ledger->counter_count; i++)
        settle_count(&ledger->reported.counters[i], whole->counters[i].count, &sum->counters[i]);
}

static uint64_t sum_key_of(const struct program *program, const struct totals *totals)
{
    const uint64_t keys[] = {[SUM_BY_ENROLMENT] = !!(totals->flags & TOTALS_IN_TARGET),
                             [SUM_BY_USER] = totals->uid,
                             [SUM_BY_CGROUP] = totals->cgroup_id};
    return keys[program->settings.sum_key];
}

static void add_to_sum(struct program *program, const struct long_totals *whole,
                       struct ledger *ledger)
{
    if (whole->totals.flags & TOTALS_UNCOUNTED)
        program->misses |= 1U << MISS_EXIT;
    if (!ledger->exists)
        return;
    if (!ledger->summed)
        ledger->sum_key = sum_key_of(program, &whole->totals);
    ledger->summed = true;
    settle(whole, ledger,
           &vec_push(&program->sums, (struct keyed_work){.key = ledger->sum_key})->work);
}

void traced_note_reported(struct program *program, struct traced_task *traced,
                          const struct long_totals *whole)
{
    if (traced->ledger.summed)
        add_to_sum(program, whole, &traced->ledger);
    else
        settle(whole, &traced->ledger, &(struct ended_work){0});
}

static size_t ring_bytes_used(const struct program *program)
{
    return program->ring.count * sizeof *program->ring.items;
}

static bool send(struct program *program, const struct long_totals *whole)
{
    bool fits =
        ring_bytes_used(program) + whole->totals.report.size <= program->kernel->bpf.ring_bytes;
    if (fits)
        reports_add(&program->ring, &whole->totals.report);
    return fits;
}

static void send_end(struct program *program, struct traced_task *traced, enum report_kind kind)
{
    struct long_totals whole = traced_totals(program, traced, kind);
    if (send(program, &whole)) {
        traced_note_reported(program, traced, &whole);
        return;
    }
    add_to_sum(program, &whole, &traced->ledger);
    program->misses |= 1U << MISS_EXIT_REPORT;
}

static bool take_ration(struct program *program, int cpu, enum ration ration, uint64_t times)
{
    const struct ration_settings *settings = &program->settings.rations;
    struct meter *meter = &traced_cpu_at(program, cpu < 0 ? 0 : cpu)->rations[ration];
    if (!settings->allowances[ration])
        return true;
    if (meter->grant != settings->grant)
        *meter = (struct meter){settings->grant, 0};
    return (meter->events += times) <= settings->allowances[ration];
}

static bool is_brief_thread(const struct program *program, const struct traced_task *traced)
{
    const struct ration_settings *settings = &program->settings.rations;
    return !traced->ledger.exists && traced->task->tid != traced->task->pid &&
           traced->born_ns > settings->brief_since_ns && traced->born_ns < settings->brief_until_ns;
}

static uint64_t key_of_brief(const struct traced_task *traced)
{
    return KEY_OF_BRIEF_THREADS | (uint64_t)traced->task->pid;
}

static void sum_brief_counts(struct program *program, const struct traced_task *traced)
{
    struct keyed_work *sum =
        vec_push(&program->sums, (struct keyed_work){.key = key_of_brief(traced)});
    sum->work.of[WORK_SWITCHES] = traced->task->switches + 1;
    sum->work.of[WORK_FAULTS + FAULTS_ALL] = traced->task->faults;
    sum->work.of[WORK_FAULTS + FAULTS_MINOR] = traced->task->faults;
}

static void sum_brief_times(struct program *program, struct traced_task *traced)
{
    struct long_totals whole = traced_totals(program, traced, REPORT_FREED);
    whole.totals.switches = 0;
    settle(&whole, &(struct ledger){.exists = true},
           &vec_push(&program->sums, (struct keyed_work){.key = key_of_brief(traced)})->work);
}

void kernel_bpf_birth(struct kernel *kernel, const struct kernel_task *creator,
                      struct kernel_task *task)
{
    struct program *program = kernel->program;
    struct traced_task *traced =
        program ? traced_add(program, task, traced_clock_ns(program)) : NULL;
    if (!runs(program, HOOK_LIVES))
        return;
    if (task->tid != task->pid && creator && program->settings.rations.brief_since_ns &&
        !take_ration(program, creator->last_cpu, RATION_THREADS, 1)) {
        program->settings.rations.brief_until_ns = traced->born_ns + 1;
        program->misses |= 1U << MISS_WAKEUP;
        return;
    }
    traced_prepare(program, traced);
    bool inherits = task->tid != task->pid || program->settings.follows_children;
    if (!traced->ledger.exists)
        program->misses |= 1U << MISS_WAKEUP;
    else if (inherits && creator && is_in_target(program, traced_of(program, creator)))
        traced->ledger.target_id = program->settings.target_id;
    struct long_totals whole = traced_totals(program, traced, REPORT_BIRTH);
    if (program->settings.reports_births && !send(program, &whole))
        program->misses |= 1U << MISS_WAKEUP;
}

void kernel_bpf_exit(struct kernel *kernel, const struct kernel_task *task)
{
    struct program *program = kernel->program;
    if (!runs(program, HOOK_LIVES))
        return;
    if (is_brief_thread(program, traced_of(program, task))) {
        sum_brief_counts(program, traced_of(program, task));
        return;
    }
    is_in_target(program, traced_of(program, task));
    send_end(program, traced_of(program, task), REPORT_EXIT);
}

void kernel_bpf_death(struct kernel *kernel, const struct kernel_task *task)
{
    if (!kernel->program)
        return;
    struct traced_task *traced = traced_of(kernel->program, task);
    traced->last = *task;
    traced->task = &traced->last;
    traced->dead_ns = kernel->now_ns;
}

void kernel_bpf_free_dead(struct kernel *kernel)
{
    struct program *program = kernel->program;
    if (!program)
        return;
    VEC_FOREACH (traced, &program->tasks) {
        if (!traced->task || !traced->dead_ns || kernel->now_ns < traced->dead_ns + FREE_DELAY_NS)
            continue;
        if (is_brief_thread(program, traced)) {
            sum_brief_times(program, traced);
        } else if (runs(program, HOOK_LIVES)) {
            if (traced->ledger.exists || ring_bytes_used(program) < kernel->bpf.ring_bytes / 2)
                send_end(program, traced, REPORT_FREED);
            traced->ledger = (struct ledger){0};
        }
        traced->task = NULL;
    }
}

void kernel_bpf_wake(struct kernel *kernel, const struct kernel_task *task, int cpu)
{
    struct program *program = kernel->program;
    if (!program)
        return;
    struct traced_task *traced = traced_of(program, task);
    if (task->last_cpu != cpu && runs(program, HOOK_MIGRATIONS) &&
        take_ration(program, cpu, RATION_MIGRATIONS, 1) && !traced->ledger.summed &&
        !is_brief_thread(program, traced) &&
        ring_bytes_used(program) <= kernel->bpf.ring_bytes / 2) {
        struct long_totals whole = traced_totals(program, traced, REPORT_MIGRATION);
        if (send(program, &whole))
            traced_note_reported(program, traced, &whole);
    }
    if (!task->ready && runs(program, HOOK_WAKEUPS))
        program->woken_flags[woken_flag_of(address_of(program, traced))] = 1;
}

void kernel_bpf_fault(struct kernel *kernel, int cpu, unsigned kind, uint64_t times)
{
    struct program *program = kernel->program;
    const struct kernel_task *task = kernel->cpus[cpu].running;
    if (kernel->bpf.skipped_hooks & 1U << HOOK_FAULTS) /* the kernel does not count this skip */
        return;
    if (task && traced_of(program, task)->ledger.exists)
        traced_of(program, task)->ledger.faults[kind] += times;
    traced_cpu_at(program, cpu)->totals.charged_faults[kind] += times;
    if (!take_ration(program, cpu, RATION_FAULTS, times))
        program->settings.rations.faults_spent[cpu] = 1;
}

bool traced_read_event(struct program *program, int cpu, unsigned index,
                       struct counter_value *value)
{
    const struct kernel_event *event = traced_cpu_at(program, cpu)->events[index];
    *value = (struct counter_value){0};
    if (!event || event->failed)
        return false;
    value->count = event->count;
    if (!program->kernel->bpf.no_counter_times)
        *value = (struct counter_value){event->count, event->enabled_ns, event->running_ns};
    return true;
}

void traced_charge_counters(struct program *program, int cpu)
{
    struct traced_cpu *state = traced_cpu_at(program, cpu);
    const struct kernel_task *task = program->kernel->cpus[cpu].running;
    struct ledger *ledger = task ? &traced_of(program, task)->ledger : NULL;
    for (unsigned i = 0; i < counters_in_use(program); i++) {
        struct counter_value now, *before = &state->last_read[i];
        struct counter_value *sum = ledger ? &ledger->counters[i] : &state->totals.idle_counters[i];
        if (traced_read_event(program, cpu, i, &now) && !state->governed &&
            (!ledger || i < ledger->counter_count)) {
            sum->count += now.count - before->count;
            sum->enabled_ns += now.enabled_ns - before->enabled_ns;
            sum->running_ns += now.running_ns - before->running_ns;
        }
        *before = now;
    }
}

void kernel_bpf_switch(struct kernel *kernel, int cpu)
{
    if (runs(kernel->program, HOOK_COUNTERS) && !traced_cpu_at(kernel->program, cpu)->governed)
        traced_charge_counters(kernel->program, cpu);
}
