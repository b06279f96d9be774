/* collect/bpf/program.h on the scripted kernel. Each call of bpf(2) in the real one can fail. */
#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/ring.h"
#include "tests/support/kernel_bpf.h"

/* Switches since boot, which the script does not play. */
#define PAST_SWITCHES 1000000

/* Sets errno if the call fails. */
static bool call(struct kernel *kernel, enum kernel_call kind)
{
    errno = -kernel_enter(kernel, kind);
    return !errno;
}

bool program_may_load(const struct os *os, struct error *error)
{
    const struct kernel *kernel = os->context;
    return (kernel && kernel->bpf.allowed) || error_fail(error, "this kernel has no BPF");
}

static void add_tasks(struct program *program)
{
    struct kernel *kernel = program->kernel;
    for (size_t i = 0; i < SCRIPTED_ADDRESSES + kernel->bpf.sleepers; i++)
        vec_push(&program->tasks, (struct traced_task){0});
    for (struct kernel_task *task = kernel->tasks; task < kernel->tasks + KERNEL_TASK_LIMIT; task++)
        if (task->tid)
            traced_add(program, task, task->start_ns);
    for (size_t i = 0; i < kernel->bpf.sleepers; i++) {
        struct traced_task *sleeper = &program->tasks.items[SCRIPTED_ADDRESSES + i];
        sleeper->last = (struct kernel_task){.pid = 1, .tid = 2 + (pid_t)i, .name = "sleeper"};
        sleeper->task = &sleeper->last;
    }
}

struct program *program_load(const struct os *os, unsigned likely_hooks, struct error *error)
{
    struct kernel *kernel = os->context;
    if (!program_may_load(os, error))
        return NULL;
    if (!call(kernel, CALL_BPF) || (kernel->bpf.refused_hooks & 1U << HOOK_LIVES)) {
        error_fail(error, "the kernel refused the BPF program");
        return NULL;
    }
    struct program *program = kernel->program = mem_zeroed(1, sizeof *program);
    program->kernel = kernel;
    program->loaded =
        1U << HOOK_LIVES | (likely_hooks & kernel->bpf.refused_hooks ? 0 : likely_hooks);
    program->ring_fd = eventfd(0, EFD_CLOEXEC);
    program->facts.knows_io = program->facts.knows_calls = true;
    program->facts.delays_dequeue = kernel->version >= 612;
    add_tasks(program);
    return program;
}

void program_close(struct program *program)
{
    if (!program)
        return;
    VEC_FOREACH (cpu, &program->cpus)
        for (size_t i = 0; i < EVENTS_PER_CPU; i++)
            if (cpu->events[i])
                kernel_release_event(program->kernel, cpu->events[i]);
    program->kernel->program = NULL;
    close(program->ring_fd);
    vec_free(&program->tasks);
    vec_free(&program->cpus);
    vec_free(&program->ring);
    vec_free(&program->sums);
    free(program);
}

bool program_load_hook(struct program *program, enum hook hook, struct error *error)
{
    unsigned bit = 1U << hook;
    if (!((program->loaded | program->refused) & bit)) {
        bool loads = call(program->kernel, CALL_BPF) && !(program->kernel->bpf.refused_hooks & bit);
        *(loads ? &program->loaded : &program->refused) |= bit;
    }
    return (program->loaded & bit) || error_fail(error, "the kernel refused the hook %d", hook);
}

bool program_load_ahead(struct program *program, unsigned hooks)
{
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        if (hooks & 1U << hook)
            program_load_hook(program, hook, NULL);
    return true;
}

int program_load_fd(const struct program *program)
{
    return program->ring_fd;
}

bool program_has_hook(const struct program *program, enum hook hook)
{
    return program->attached & 1U << hook;
}

bool program_set_hook(struct program *program, enum hook hook, bool wanted, struct error *error)
{
    if (!wanted)
        program->attached &= ~(1U << hook);
    if (wanted == program_has_hook(program, hook))
        return true;
    if (!program_load_hook(program, hook, error))
        return false;
    if (!call(program->kernel, CALL_BPF))
        return error_fail(error, "the kernel refused the hook %d", hook);
    program->attached |= 1U << hook;
    return true;
}

struct settings *program_settings(struct program *program)
{
    return &program->settings;
}

void *program_variable(struct program *program, const char *name)
{
    (void)name;
    return program->probe_variable;
}

const struct kernel_facts *program_look_around(struct program *program)
{
    if (!call(program->kernel, CALL_BPF))
        return NULL;
    program->facts.now_ns = traced_clock_ns(program);
    return &program->facts;
}

unsigned program_take_misses(struct program *program)
{
    unsigned misses = program->misses;
    program->misses = 0;
    return misses;
}

/* A walk goes by pid, and the script reaps a task as it exits. */
static bool is_walked(const struct traced_task *traced)
{
    return traced->task && !traced->task->gone;
}

void program_prepare_tasks(struct program *program)
{
    if (!call(program->kernel, CALL_BPF))
        return;
    VEC_FOREACH (traced, &program->tasks)
        if (is_walked(traced))
            traced_prepare(program, traced);
}

int program_run(struct program *program, const char *name, uint64_t argument)
{
    (void)name;
    (void)argument;
    return call(program->kernel, CALL_BPF) ? 0 : -1;
}

bool program_pause(struct program *program, const char *name, bool paused)
{
    (void)name;
    return paused || call(program->kernel, CALL_BPF);
}

void program_enrol(struct program *program, uint64_t task, bool with_threads)
{
    struct ledger *ledger = &traced_task_at(program, task)->ledger;
    if (!call(program->kernel, CALL_BPF) || !ledger->exists)
        return;
    ledger->target_id = program->settings.target_id;
    ledger->enrols_threads = with_threads;
}

int program_ring_fd(const struct program *program)
{
    return program->ring_fd;
}

void program_drain(struct program *program, report_list *reports)
{
    REPORTS_FOREACH (report, &program->ring)
        reports_add(reports, report);
    program->ring.count = 0;
}

bool program_walk(struct program *program, report_list *reports)
{
    if (!call(program->kernel, CALL_BPF_WALK))
        return false;
    VEC_FOREACH (traced, &program->tasks) {
        if (!is_walked(traced))
            continue;
        struct long_totals whole = traced_totals(program, traced, REPORT_WALKED);
        reports_add(reports, &whole.totals.report);
        if (whole.totals.flags & TOTALS_UNCOUNTED)
            traced_prepare(program, traced);
        if (!traced->ledger.exists && program->settings.rations.brief_since_ns)
            program->settings.rations.brief_since_ns = whole.totals.report.time_ns;
        traced_note_reported(program, traced, &whole);
    }
    return true;
}

bool program_fetch_task(struct program *program, uint64_t task, bool counted, report_list *reports)
{
    if (!call(program->kernel, CALL_BPF_FETCH))
        return false;
    struct traced_task *traced = traced_task_at(program, task);
    struct long_totals whole = traced_totals(program, traced, REPORT_FETCHED);
    if (counted)
        traced_note_reported(program, traced, &whole);
    if (!counted || traced->ledger.exists || !(whole.totals.flags & TOTALS_EXITING))
        reports_add(reports, &whole.totals.report);
    return true;
}

bool program_take_sums(struct program *program, work_list *sums)
{
    if (!call(program->kernel, CALL_BPF))
        return false;
    VEC_FOREACH (sum, &program->sums)
        vec_push(sums, *sum);
    program->sums.count = 0;
    return true;
}

void program_take_woken(struct program *program, uint8_t flags[WOKEN_FLAGS])
{
    memcpy(flags, program->woken_flags, WOKEN_FLAGS);
    memset(program->woken_flags, 0, WOKEN_FLAGS);
}

/* Each fault has mapped one page. */
bool program_read_holdings(struct program *program, uint64_t task, uint64_t born_ns,
                           struct holdings *held)
{
    const struct kernel *kernel = program->kernel;
    const struct traced_task *traced = traced_task_at(program, task);
    bool alive = call(program->kernel, CALL_BPF) && is_walked(traced) && traced->born_ns == born_ns;
    *held = (struct holdings){0};
    for (size_t i = 0; alive && i < KERNEL_TASK_LIMIT; i++)
        if (kernel->tasks[i].pid == traced->task->pid)
            held->resident += kernel->tasks[i].faults * ring_page_size(&kernel->tree.os);
    return alive;
}

const struct cpu_totals *program_read_cpu(struct program *program, int cpu, bool governed)
{
    struct kernel *kernel = program->kernel;
    if (!call(kernel, CALL_BPF) || !cpulist_has(&kernel->online, cpu))
        return NULL;
    traced_charge_counters(program, cpu);
    traced_cpu_at(program, cpu)->governed = governed;
    struct cpu_totals *answer = &program->cpu_answer;
    *answer = traced_cpu_at(program, cpu)->totals;
    answer->switches = PAST_SWITCHES + kernel->cpus[cpu].switches;
    answer->idle_switches = PAST_SWITCHES / 2 + kernel->cpus[cpu].idle_switches;
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        struct counter_value faults;
        traced_read_event(program, cpu, COUNTER_LIMIT + kind, &faults);
        answer->faults[kind] = faults.count;
    }
    return answer;
}

/* Emptying a place takes no memory, and cannot fail. */
bool program_set_event(struct program *program, int cpu, unsigned index, int fd)
{
    if (fd >= 0 && !call(program->kernel, CALL_BPF))
        return false;
    struct kernel_event **place = &traced_cpu_at(program, cpu)->events[index], *old = *place;
    *place = fd < 0 ? NULL : kernel_event_of(program->kernel, fd);
    if (*place)
        (*place)->holders++;
    if (old)
        kernel_release_event(program->kernel, old);
    return true;
}

bool program_handle_faults(struct program *program, enum fault_kind kind, int fd)
{
    if (!program_load_hook(program, HOOK_FAULTS, NULL)) {
        errno = EINVAL;
        return false;
    }
    if (!call(program->kernel, CALL_BPF))
        return false;
    kernel_event_of(program->kernel, fd)->fault_handler = kind + 1;
    return true;
}
