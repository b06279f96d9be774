/*
 * Seeded schedules under the bpf source, for each kind of target, while one trouble comes and goes.
 * A cell that claims to be exact must be the truth, and soon after the trouble all must be exact.
 */
#include <errno.h>

#include "tests/support/frames.h"
#include "tests/support/kernel_bpf.h"
#include "tests/support/machines.h"
#include "tests/support/watch.h"

#define EVENTS "page-faults,context-switches,cpu-migrations,cycles"
#define MORE_EVENTS EVENTS ",minor-faults,instructions"

enum {
    CPUS = 3,
    CHOSEN_CPU = 1, /* for -C */
    TASKS = 48,     /* by tid, from APP */
    SLEEPERS = 700, /* enough that flagging the tasks that wake is cheaper than a walk */
    SEEDS = 4,
    BOUTS = 2,
    RECOVERY_INTERVALS = 3,
    STEPS = 30,
};

/* The first four are in the order of EVENTS. */
enum measure {
    FAULTS,
    SWITCHES,
    MIGRATIONS,
    CYCLES,
    CPU_NS,
    MEASURES,
};

enum trouble {
    NO_TROUBLE,
    FULL_RING,
    SMALL_RING,
    FAILED_WALKS,
    FAILED_FETCHES,
    FAILED_BPF_CALLS,
    FAILED_PERF_CALLS,
    ONE_FAILED_CALL,
    NO_MEMORY,
    HOTPLUG,
    SKIPPED_HOOK, /* plus an `enum hook` */
};

struct truth {
    uint64_t of_task[TASKS][MEASURES];
    uint64_t of_cpu[CPUS][MEASURES];
    uint64_t total[MEASURES];
};

struct script {
    struct watch *watch;
    enum trouble trouble;
    uint64_t seed, random;
    unsigned frames;
    pid_t next_tid;
    struct truth truth; /* since the last cut */
};

static uint64_t below(struct script *script, uint64_t bound)
{
    return frames_random_below(&script->random, bound);
}

/* For the task that is on the CPU, or the idle task. */
static void tally(struct script *script, int cpu, enum measure measure, uint64_t amount)
{
    const struct target *target = &script->watch->target;
    const struct kernel_task *task = script->watch->kernel.cpus[cpu].running;
    bool watched = target->kind == TARGET_MACHINE || (task && task->tid != OTHER);
    if (!watched || (target_names_cpus(target) && cpu != CHOSEN_CPU))
        return;
    script->truth.total[measure] += amount;
    script->truth.of_cpu[cpu][measure] += amount;
    if (task)
        script->truth.of_task[task->tid - APP][measure] += amount;
}

static void tally_time(struct script *script, uint64_t ns)
{
    for (int cpu = 0; cpu < CPUS; cpu++)
        tally(script, cpu, CPU_NS, script->watch->kernel.cpus[cpu].running ? ns : 0);
}

static void pass_time(struct script *script, uint64_t ns)
{
    tally_time(script, ns);
    kernel_advance(&script->watch->kernel, ns);
}

static void switch_to(struct script *script, int cpu, pid_t tid)
{
    struct kernel *kernel = &script->watch->kernel;
    const struct kernel_task *next = kernel_find_task(kernel, tid);
    if (next && kernel->cpus[next->last_cpu].running == next)
        return;
    bool moves = next && next->last_cpu != cpu;
    tally(script, cpu, SWITCHES, 1);
    kernel_switch(kernel, cpu, tid);
    tally(script, cpu, MIGRATIONS, moves);
}

static void work(struct script *script, int cpu)
{
    struct kernel *kernel = &script->watch->kernel;
    uint64_t faults = 10 + below(script, 1000), cycles = 1 + below(script, 100000);
    tally(script, cpu, FAULTS, faults);
    kernel_fault(kernel, cpu, faults);
    tally(script, cpu, CYCLES, cycles);
    kernel_count(kernel, cpu, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, cycles);
}

static void take_step(struct script *script)
{
    struct kernel *kernel = &script->watch->kernel;
    int cpu = (int)below(script, CPUS);
    const struct kernel_task *task = kernel->cpus[cpu].running;
    uint64_t choice = below(script, 20), ns = 1 + below(script, 20 * NS_PER_MS);
    if (!cpulist_has(&kernel->online, cpu))
        return;
    if (!task || choice < 6) {
        switch_to(script, cpu, APP + (pid_t)below(script, (uint64_t)(script->next_tid - APP)));
    } else if (choice < 9 && task->tid != OTHER && script->next_tid < APP + TASKS) {
        pid_t tid = script->next_tid++;
        kernel_spawn(kernel, task->tid, task->pid == APP && choice == 6 ? APP : tid, tid, "child");
        switch_to(script, (int)below(script, 2) ? cpu : 0, tid);
    } else if (choice < 12 && task->tid >= CHILD) {
        kernel_exit(kernel, cpu);
        work(script, cpu);
        switch_to(script, cpu, 0);
    } else if (choice == 12) {
        collector_poll(script->watch->collector);
    }
    if (kernel->cpus[cpu].running)
        work(script, cpu);
    pass_time(script, ns);
}

static void check_row(const struct script *script, const char *kind, int number,
                      const struct row *row, const uint64_t truth[MEASURES], bool recovered)
{
    const struct target *target = &script->watch->target;
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        struct cell cell = measure == CPU_NS ? row->cpu_ns : row->counts[measure];
        /* The hook on switches was refused, and the event says so. */
        bool refused = measure == CYCLES && script->trouble != NO_TROUBLE &&
                       cell.quality == QUALITY_UNSUPPORTED &&
                       script->watch->frame->events[CYCLES].why;
        if (cell.quality == QUALITY_EXACT ? cell.value != truth[measure] : recovered && !refused)
            fail_msg(
                "trouble %d, target %d%s, seed %ju, frame %u: measure %d of %s %d is %ju (%s), "
                "not %ju",
                script->trouble, target->kind, target_names_cpus(target) ? " with -C" : "",
                (uintmax_t)script->seed, script->frames, measure, kind, number,
                (uintmax_t)cell.value, quality_word(cell.quality), (uintmax_t)truth[measure]);
    }
}

static void check_next_frame(struct script *script, bool recovered)
{
    struct truth truth = script->truth;
    script->truth = (struct truth){0};
    tally_time(script, WATCH_PATIENCE_MS * NS_PER_MS);
    const struct frame *frame = watch_take(script->watch);
    script->frames++;
    check_row(script, "total", 0, &frame->total, truth.total, recovered);
    VEC_FOREACH (task, &frame->tasks)
        if (task->info.tid >= APP)
            check_row(script, "task", task->info.tid - APP, &task->row,
                      truth.of_task[task->info.tid - APP], recovered);
    VEC_FOREACH (cpu, &frame->cpus)
        check_row(script, "CPU", cpu->cpu, &cpu->row, truth.of_cpu[cpu->cpu], recovered);
}

static void take_steps(struct script *script)
{
    for (int step = 0; step < STEPS; step++)
        take_step(script);
    /* With no room in the ring, what a task does after its exit is known only once it is freed. */
    if (script->trouble == FULL_RING || script->trouble == SMALL_RING)
        pass_time(script, FREE_DELAY_NS);
}

/* It ends with a cut, a change of events, or a stop and a start. */
static void run_interval(struct script *script, bool calm, bool recovered)
{
    struct watch *watch = script->watch;
    uint64_t choice = calm ? 0 : below(script, 4);
    take_steps(script);
    if (choice == 2) {
        watch_parse(watch, watch->events.count > CYCLES + 1 ? EVENTS : MORE_EVENTS);
        collector_set_events(watch->collector, &watch->events);
    } else if (choice == 3) {
        collector_stop(watch->collector);
    } else {
        assert_true(collector_cut(watch->collector));
    }
    check_next_frame(script, recovered);
    if (choice != 3)
        return;
    take_steps(script);
    collector_start(watch->collector);
    script->truth = (struct truth){0};
}

static void set_trouble(struct script *script, bool on)
{
    static const unsigned failing[SKIPPED_HOOK] = {
        [FAILED_WALKS] = 1U << CALL_BPF_WALK,
        [FAILED_FETCHES] = 1U << CALL_BPF_FETCH,
        [FAILED_BPF_CALLS] = 1U << CALL_BPF,
        [FAILED_PERF_CALLS] = 1U << CALL_READ | 1U << CALL_IOCTL,
    };
    struct kernel *kernel = &script->watch->kernel;
    enum trouble trouble = on ? script->trouble : NO_TROUBLE;
    kernel->bpf.ring_bytes = trouble == FULL_RING ? 0 : trouble == SMALL_RING ? 1500 : 1 << 20;
    kernel->bpf.no_memory = trouble == NO_MEMORY;
    kernel->bpf.skipped_hooks = trouble >= SKIPPED_HOOK ? 1U << (trouble - SKIPPED_HOOK) : 0;
    kernel->failing_calls = trouble < SKIPPED_HOOK ? failing[trouble] : 0;
    kernel->failure.call = CALL_BPF;
    kernel->failure.code = ENOMEM;
    kernel->failure.number =
        trouble == ONE_FAILED_CALL ? kernel->calls[CALL_BPF] + 1 + below(script, 12) : 0;
    if (script->trouble == HOTPLUG && on)
        switch_to(script, CHOSEN_CPU, 0);
    if (script->trouble == HOTPLUG)
        kernel_set_online(kernel, CHOSEN_CPU, !on);
}

static void run_script(enum trouble trouble, enum target_kind kind, bool some_cpus, uint64_t seed)
{
    struct watch *watch = watch_create("0-2");
    struct script script = {watch, trouble, seed, seed * 1000 + trouble, .next_tid = CHILD};
    machine_add_core(&watch->kernel.tree, "cpu", PERF_TYPE_RAW, NULL);
    watch->kernel.hardware_counters = 4;
    watch->kernel.bpf.sleepers = seed % 2 ? 0 : SLEEPERS;
    watch->config.source = SOURCE_BPF;
    watch_choose_app(watch, kind);
    if (some_cpus)
        cpulist_add(&watch->target.cpus, CHOSEN_CPU);
    watch_start(watch, EVENTS);
    for (int bout = 0; bout < BOUTS; bout++) {
        run_interval(&script, true, true);
        take_steps(&script);
        set_trouble(&script, true);
        for (uint64_t left = below(&script, 3); left > 0; left--)
            run_interval(&script, false, trouble == NO_TROUBLE);
        take_steps(&script);
        set_trouble(&script, false);
        for (int i = 0; i < RECOVERY_INTERVALS; i++)
            run_interval(&script, true, trouble == NO_TROUBLE);
    }
    run_interval(&script, true, true);
    watch_destroy(watch);
}

static void run_scripts(void **state)
{
    enum trouble trouble = *(const enum trouble *)*state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        for (enum target_kind kind = TARGET_MACHINE; kind <= TARGET_CGROUP; kind++)
            run_script(trouble, kind, false, seed);
        run_script(trouble, seed % 4 < 2 ? TARGET_MACHINE : TARGET_TASKS, true, seed);
    }
}

#define SURVIVES(name, kind)                                                                       \
    {                                                                                              \
        name, run_scripts, .initial_state = &(enum trouble)                                        \
        {                                                                                          \
            kind                                                                                   \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        SURVIVES("all_is_exact_without_trouble", NO_TROUBLE),
        SURVIVES("a_full_ring", FULL_RING),
        SURVIVES("a_small_ring", SMALL_RING),
        SURVIVES("failed_walks", FAILED_WALKS),
        SURVIVES("failed_fetches", FAILED_FETCHES),
        SURVIVES("failed_bpf_calls", FAILED_BPF_CALLS),
        SURVIVES("failed_perf_calls", FAILED_PERF_CALLS),
        SURVIVES("one_failed_call", ONE_FAILED_CALL),
        SURVIVES("no_memory_for_records", NO_MEMORY),
        SURVIVES("hotplug", HOTPLUG),
        SURVIVES("skipped_births_and_exits", SKIPPED_HOOK + HOOK_LIVES),
        SURVIVES("skipped_migrations", SKIPPED_HOOK + HOOK_MIGRATIONS),
        SURVIVES("skipped_wakeups", SKIPPED_HOOK + HOOK_WAKEUPS),
        SURVIVES("skipped_faults", SKIPPED_HOOK + HOOK_FAULTS),
        SURVIVES("skipped_counter_reads", SKIPPED_HOOK + HOOK_COUNTERS),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
