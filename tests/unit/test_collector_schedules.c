/* Random schedules from fixed seeds: rows add up, and what claims to be exact is the truth. */
#include <string.h>

#include "tests/support/frames.h"
#include "tests/support/watch.h"

enum {
    CPUS = 3,
    TASKS = 16, /* APP and what it starts, with OTHER as a bystander */
    SEEDS = 8,
    INTERVALS = 6,
    STEPS = 80,
};

struct tally {
    uint64_t faults, cpu_ns;
};

struct script {
    struct watch *watch;
    uint64_t random;
    pid_t next_tid;
    struct tally tallies[TASKS]; /* by tid, from APP, since the last cut */
};

static uint64_t below(struct script *script, uint64_t bound)
{
    return frames_random_below(&script->random, bound);
}

static void pass_time(struct script *script, uint64_t ns)
{
    struct kernel *kernel = &script->watch->kernel;
    for (int cpu = 0; cpu < CPUS; cpu++)
        if (kernel->cpus[cpu].running)
            script->tallies[kernel->cpus[cpu].running->tid - APP].cpu_ns += ns;
    kernel_advance(kernel, ns);
}

static pid_t pick_waiting_task(struct script *script)
{
    struct kernel *kernel = &script->watch->kernel;
    pid_t tid = APP + (pid_t)below(script, (uint64_t)(script->next_tid - APP));
    for (int cpu = 0; cpu < CPUS; cpu++)
        if (kernel->cpus[cpu].running && kernel->cpus[cpu].running->tid == tid)
            return 0;
    return tid;
}

static void take_step(struct script *script)
{
    struct kernel *kernel = &script->watch->kernel;
    int cpu = (int)below(script, CPUS);
    const struct kernel_task *task = kernel->cpus[cpu].running;
    uint64_t choice = below(script, 20);
    if (!task || choice < 6) {
        kernel_switch(kernel, cpu, pick_waiting_task(script));
    } else if (choice < 8 && task->tid != OTHER && script->next_tid < APP + TASKS) {
        pid_t tid = script->next_tid++;
        kernel_spawn(kernel, task->tid, task->pid == APP && choice == 6 ? APP : tid, tid, "child");
    } else if (choice == 8 && task->tid >= CHILD) {
        kernel_exit(kernel, cpu);
        kernel_switch(kernel, cpu, 0);
    } else if (choice < 11) {
        collector_poll(script->watch->collector);
    } else {
        uint64_t faults = below(script, 1000);
        script->tallies[task->tid - APP].faults += faults;
        kernel_fault(kernel, cpu, faults);
    }
    pass_time(script, 1 + below(script, 3 * NS_PER_MS));
}

static void check_frame(const struct frame *frame, const struct tally *tallies,
                        enum source_kind source)
{
    struct tally sum = {0};
    for (pid_t tid = APP; tid < APP + TASKS; tid++) {
        sum.faults += tid == OTHER ? 0 : tallies[tid - APP].faults;
        sum.cpu_ns += tid == OTHER ? 0 : tallies[tid - APP].cpu_ns;
    }
    assert_true(frames_rows_add_up(frame));
    assert_exact(frame->total.counts[0], sum.faults);
    assert_int_equal(frame->total.cpu_ns.value, sum.cpu_ns);
    if (source == SOURCE_TASK)
        return;
    assert_exact(frame->unattributed.counts[0], 0);
    VEC_FOREACH (task, &frame->tasks) {
        if (task->info.folded || !task->info.tid)
            continue;
        assert_exact(task->row.counts[0], tallies[task->info.tid - APP].faults);
        assert_cell(task->row.cpu_ns, tallies[task->info.tid - APP].cpu_ns,
                    task->info.ended_ns && source == SOURCE_CPU ? QUALITY_ESTIMATED
                                                                : QUALITY_EXACT);
    }
}

static void run_schedule(enum source_kind source, uint64_t seed)
{
    struct script script = {.watch = watch_create("0-2"), .random = seed, .next_tid = CHILD};
    struct watch *watch = script.watch;
    watch->config.source = source;
    watch_attach(watch, APP);
    watch_start(watch, "page-faults");
    struct tally closed[TASKS];
    for (int interval = 0; interval <= INTERVALS; interval++) {
        for (int step = 0; step < STEPS; step++)
            take_step(&script);
        collector_flush(watch->collector);
        struct frame *frame = collector_take(watch->collector);
        assert_int_equal(frame != NULL, interval > 0);
        if (frame)
            check_frame(frame, closed, source);
        frame_release(frame);
        collector_cut(watch->collector);
        memcpy(closed, script.tallies, sizeof closed);
        memset(script.tallies, 0, sizeof closed);
        pass_time(&script, 1);
    }
    watch_destroy(watch);
}

static void the_cpu_source_matches_any_schedule(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        run_schedule(SOURCE_CPU, seed);
}

static void the_bpf_source_matches_any_schedule(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        run_schedule(SOURCE_BPF, seed);
}

static void the_task_source_has_the_total_of_any_schedule(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        run_schedule(SOURCE_TASK, seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpu_source_matches_any_schedule),
        cmocka_unit_test(the_bpf_source_matches_any_schedule),
        cmocka_unit_test(the_task_source_has_the_total_of_any_schedule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
