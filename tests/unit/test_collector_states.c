/*
 * Seeded walks through the collector's states under each source: stops, starts, changes of events,
 * forks, exits and hotplug. Totals are checked against the scripted kernel's own.
 */
#include "tests/support/frames.h"
#include "tests/support/watch.h"

enum {
    CPUS = 3,
    MOST_TASKS = 24,
    SEEDS = 6,
    MOVES = 40,
    STEPS = 12,
};

struct walk {
    struct watch *watch;
    enum source_kind source;
    uint64_t seed, random;
    pid_t next_tid;
    bool running;
    bool replugged; /* a birth on a new CPU has no record, so an orphan from it cannot be found */
    bool disturbed; /* by an exit or a CPU, since the last frame */
    uint64_t faults, cpu_ns; /* of the target, since the last frame */
    unsigned exact_frames;
};

static uint64_t below(struct walk *walk, uint64_t bound)
{
    return frames_random_below(&walk->random, bound);
}

static bool is_watched(const struct walk *walk, const struct kernel_task *task)
{
    return task && walk->running && (task->tid != OTHER || !walk->watch->target.pids.count);
}

static void run_some_task(struct walk *walk, int cpu)
{
    struct kernel *kernel = &walk->watch->kernel;
    pid_t tid = APP + (pid_t)below(walk, (uint64_t)(walk->next_tid - APP));
    struct kernel_task *task = kernel_find_task(kernel, tid);
    if (!task || !cpulist_has(&kernel->online, cpu))
        return;
    uint64_t faults = below(walk, 1000), ms = 1 + below(walk, 30), choice = below(walk, 12);
    watch_run(walk->watch, cpu, tid, faults, ms);
    walk->faults += is_watched(walk, task) ? faults : 0;
    walk->cpu_ns += is_watched(walk, task) ? ms * NS_PER_MS : 0;
    if (choice < 2 && tid != OTHER && walk->next_tid < APP + MOST_TASKS) {
        pid_t child = walk->next_tid++;
        kernel_spawn(kernel, tid, task->pid == APP && choice ? APP : child, child, "child");
    } else if (choice == 2 && tid >= CHILD && !walk->replugged) {
        kernel_exit(kernel, cpu);
        walk->disturbed = true;
    }
    kernel_switch(kernel, cpu, 0);
    if (below(walk, 2))
        collector_poll(walk->watch->collector);
}

static void check_total(const struct walk *walk, const char *what, struct cell cell, uint64_t truth,
                        uint64_t slack)
{
    bool right = cell.value + slack >= truth && cell.value <= truth + slack;
    bool excused = walk->disturbed && cell.quality != QUALITY_EXACT && cell.value <= truth + slack;
    if (!right && !excused)
        fail_msg("source %d, %s, seed %ju: %s is %ju (%s), not %ju", walk->source,
                 walk->watch->target.pids.count ? "attached" : "machine", (uintmax_t)walk->seed,
                 what, (uintmax_t)cell.value, quality_word(cell.quality), (uintmax_t)truth);
}

static void check_frame(struct walk *walk)
{
    const struct frame *frame = watch_take(walk->watch);
    struct cell faults = frame->total.counts[frame_find_event(frame, "page-faults")];
    /* /proc/stat counts each CPU's time in ticks. */
    uint64_t slack_ns = frame->total.cpu_ns.quality == QUALITY_EXACT ? 0 : CPUS * (20 * NS_PER_MS);
    check_total(walk, "the total of faults", faults, walk->faults, 0);
    check_total(walk, "the total of CPU time", frame->total.cpu_ns, walk->cpu_ns, slack_ns);
    assert_null(collector_take(walk->watch->collector));
    walk->exact_frames += faults.quality == QUALITY_EXACT;
    walk->faults = walk->cpu_ns = 0;
    walk->disturbed = walk->replugged = false;
}

static void change_events(struct walk *walk)
{
    static const char *const lists[] = {"page-faults", "context-switches,page-faults",
                                        "page-faults,minor-faults,cpu-migrations"};
    watch_parse(walk->watch, lists[below(walk, ARRAY_COUNT(lists))]);
    collector_set_events(walk->watch->collector, &walk->watch->events);
    assert_int_equal(collector_pending(walk->watch->collector), walk->running);
    if (walk->running)
        check_frame(walk);
}

static void move(struct walk *walk)
{
    struct collector *collector = walk->watch->collector;
    struct kernel *kernel = &walk->watch->kernel;
    uint64_t choice = below(walk, 10);
    if (choice < 2 && walk->running) {
        collector_stop(collector);
        check_frame(walk);
        walk->running = false;
    } else if (choice < 5 && !walk->running) {
        collector_start(collector);
        walk->running = true;
        walk->disturbed = walk->replugged = false;
    } else if (choice == 5) {
        change_events(walk);
    } else if (choice == 6) {
        int cpu = 1 + (int)below(walk, CPUS - 1);
        kernel_set_online(kernel, cpu, !cpulist_has(&kernel->online, cpu));
        walk->disturbed = walk->replugged = true;
    } else if (walk->running) {
        assert_true(collector_cut(collector));
        check_frame(walk);
    }
}

static void walk_under(enum source_kind source)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct walk walk = {watch_create("0-2"), source, seed, seed, CHILD, .running = true};
        walk.watch->config.source = source;
        if (seed % 2)
            watch_attach(walk.watch, APP);
        watch_start(walk.watch, "page-faults");
        for (int i = 0; i < MOVES; i++) {
            for (int step = 0; step < STEPS; step++)
                run_some_task(&walk, (int)below(&walk, CPUS));
            move(&walk);
        }
        assert_in_range(walk.exact_frames, 3, MOVES);
        watch_destroy(walk.watch);
    }
}

static void the_cpu_source_is_right_in_every_state(void **state)
{
    (void)state;
    walk_under(SOURCE_CPU);
}

static void the_task_source_is_right_in_every_state(void **state)
{
    (void)state;
    walk_under(SOURCE_TASK);
}

static void the_proc_source_is_right_in_every_state(void **state)
{
    (void)state;
    walk_under(SOURCE_PROC);
}

static void the_bpf_source_is_right_in_every_state(void **state)
{
    (void)state;
    walk_under(SOURCE_BPF);
}

/* Each call returns with the scan unfinished, and the frames still come out right and in order. */
static void changes_wait_for_a_long_scan_and_their_caller_does_not(void **state)
{
    enum {
        CROWD = 50
    };
    (void)state;
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_PROC; source++) {
        struct watch *watch = watch_create("0-1");
        struct kernel *kernel = &watch->kernel;
        watch->config.source = source;
        for (pid_t pid = CHILD; pid < CHILD + CROWD; pid++)
            kernel_spawn(kernel, 0, pid, pid, "crowd");
        watch_start(watch, "page-faults,cpu-migrations");
        for (pid_t pid = CHILD; pid < CHILD + CROWD; pid++)
            watch_run(watch, 0, pid, 3, 400);
        kernel_switch(kernel, 0, 0);
        kernel->file_open_ns = NS_PER_MS / 4;
        assert_true(collector_cut(watch->collector));

        size_t opened = kernel->calls[CALL_FILE_OPEN];
        watch_parse(watch, "context-switches,page-faults");
        for (int repeat = 0; repeat < 9; repeat++) { /* one cut serves them all */
            collector_set_events(watch->collector, &watch->events);
            collector_cut_soon(watch->collector);
        }
        for (int repeat = 0; repeat < 9; repeat++) {
            collector_stop(watch->collector);
            collector_start(watch->collector);
        }
        assert_int_equal(kernel->calls[CALL_FILE_OPEN], opened);
        assert_null(collector_take(watch->collector));
        assert_int_equal(collector_pending(watch->collector), 3);

        kernel->file_open_ns = 0;
        assert_exact(watch_take(watch)->total.counts[0], 3 * CROWD);
        assert_string_equal(watch_take(watch)->events[1].name, "cpu-migrations");
        assert_string_equal(watch_take(watch)->events[1].name, "page-faults");
        assert_exact(watch->frame->total.counts[1], 0);
        assert_int_equal(collector_pending(watch->collector), 0);
        watch_run(watch, 1, APP, 9, 400);
        assert_exact(watch_cut(watch)->total.counts[1], 9);
        assert_null(
            kernel_find_counter(kernel, 0, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS));
        watch_destroy(watch);
    }
}

/* The key that asks for them returns at once, and the next frame still has them all. */
static void idle_tasks_are_listed_a_slice_at_a_time(void **state)
{
    enum {
        PROCESSES = 10,
        THREADS = 44
    };
    (void)state;
    struct watch *watch = watch_create("0-1");
    struct kernel *kernel = &watch->kernel;
    watch->config.source = SOURCE_CPU;
    for (pid_t pid = CHILD; pid < CHILD + PROCESSES; pid++)
        kernel_spawn(kernel, 0, pid, pid, "asleep");
    for (pid_t tid = CHILD + PROCESSES; tid < CHILD + PROCESSES + THREADS; tid++)
        kernel_spawn(kernel, 0, CHILD, tid, "asleep");
    watch_start(watch, "page-faults");
    kernel->file_open_ns = NS_PER_MS / 4;

    size_t opened = kernel->calls[CALL_FILE_OPEN];
    collector_list_idle_tasks(watch->collector, true);
    assert_int_equal(kernel->calls[CALL_FILE_OPEN], opened);
    assert_true(collector_cut(watch->collector));
    assert_in_range(kernel->calls[CALL_FILE_OPEN] - opened, 0, THREADS / 2);
    assert_null(collector_take(watch->collector));

    watch_take(watch);
    for (pid_t tid = CHILD; tid < CHILD + PROCESSES + THREADS; tid++)
        assert_exact(watch_row(watch, tid)->counts[0], 0);
    watch_destroy(watch);
}

static void a_second_command_is_counted_without_what_the_first_left_behind(void **state)
{
    (void)state;
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_BPF; source++) {
        struct watch *watch = watch_create("0-1");
        watch->config.source = source;
        watch_attach(watch, APP);
        watch->target.kind = TARGET_COMMAND;
        watch_start(watch, "page-faults");
        watch_run(watch, 0, APP, 11, 500);
        collector_stop(watch->collector);
        assert_exact(watch_take(watch)->total.counts[0], 11);
        kernel_spawn(&watch->kernel, 0, CHILD, CHILD, "second");
        assert_true(collector_set_command(watch->collector, CHILD, NULL));
        collector_start(watch->collector);
        watch_run(watch, 0, APP, 1000, 100);
        watch_run(watch, 0, CHILD, 22, 500);
        assert_exact(watch_cut(watch)->total.counts[0], 22);
        assert_exact(watch->frame->total.cpu_ns, 500 * NS_PER_MS);
        assert_null(watch_find_row(watch, APP));
        watch_destroy(watch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpu_source_is_right_in_every_state),
        cmocka_unit_test(the_task_source_is_right_in_every_state),
        cmocka_unit_test(the_proc_source_is_right_in_every_state),
        cmocka_unit_test(the_bpf_source_is_right_in_every_state),
        cmocka_unit_test(changes_wait_for_a_long_scan_and_their_caller_does_not),
        cmocka_unit_test(idle_tasks_are_listed_a_slice_at_a_time),
        cmocka_unit_test(a_second_command_is_counted_without_what_the_first_left_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
