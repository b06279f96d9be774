/*
 * Fails each call to the kernel in turn, under each source. A count may then be missing or marked,
 * but one that claims to be exact must be right, none may be a spike, and nothing may leak. Two
 * intervals after the failure, whatever was not refused with a reason must be exact again.
 */
#include <errno.h>

#include "os/file.h"
#include "tests/support/machines.h"
#include "tests/support/watch.h"

enum {
    INTERVALS = 2,
    RECOVERY_INTERVALS = 2,
    FAULTS = 100,
    CYCLES = 7000,
    ENERGY = 300,
    RUN_MS = 40,
};

struct trial {
    enum source_kind source;
    bool attached;
    enum kernel_call call;
    size_t number;
    int code;
};

static size_t count_descriptors(void)
{
    pid_list fds = {0};
    assert_int_equal(file_list_ids(os_real(), &fds, "/proc/self/fd"), 0);
    size_t count = fds.count;
    vec_free(&fds);
    return count;
}

static void check_cell(const struct trial *trial, const char *what, struct cell cell,
                       uint64_t truth)
{
    bool wrong =
        cell.quality <= QUALITY_USER_ONLY ? cell.value != truth : cell.value > truth * 3 / 2;
    if (wrong)
        fail_msg("source %d, attached %d, call %d number %zu, errno %d: %s is %ju (%s), not %ju",
                 trial->source, trial->attached, trial->call, trial->number, trial->code, what,
                 (uintmax_t)cell.value, quality_word(cell.quality), (uintmax_t)truth);
}

static void check_interval(const struct trial *trial, struct watch *watch)
{
    watch_run(watch, 0, APP, FAULTS, RUN_MS);
    kernel_count(&watch->kernel, 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, CYCLES);
    kernel_count(&watch->kernel, 0, MACHINE_POWER_TYPE, 2, ENERGY);
    watch_run(watch, 0, 0, 0, RUN_MS);
    const struct frame *frame = watch_cut(watch);
    check_cell(trial, "the total of faults", frame->total.counts[0], FAULTS);
    check_cell(trial, "the total of CPU time", frame->total.cpu_ns, RUN_MS * NS_PER_MS);
    check_cell(trial, "the total of cycles", frame->total.counts[2], CYCLES);
    check_cell(trial, "the total of energy", frame->total.counts[3], ENERGY);
    VEC_FOREACH (task, &frame->tasks) {
        bool busy = task->info.tid == APP;
        check_cell(trial, "a row's faults", task->row.counts[0], busy ? FAULTS : 0);
        check_cell(trial, "a row's CPU time", task->row.cpu_ns, busy ? RUN_MS * NS_PER_MS : 0);
        check_cell(trial, "a row's switches", task->row.counts[1], busy);
        check_cell(trial, "a row's cycles", task->row.counts[2], busy ? CYCLES : 0);
    }
    assert_false(collector_target_ended(watch->collector));
}

static void check_recovery(const struct trial *trial, const struct watch *watch)
{
    const struct frame *frame = watch->frame;
    const struct row *row = watch_row(watch, APP);
    const struct cell cells[] = {row->counts[0],         row->counts[1],         row->counts[2],
                                 frame->total.counts[3], frame->total.counts[0], row->cpu_ns};
    for (size_t i = 0; i < ARRAY_COUNT(cells); i++) {
        const struct frame_event *event = &frame->events[i % frame->event_count];
        bool explained =
            i < ARRAY_COUNT(cells) - 1 && event->why && (event->state != QUALITY_EXACT || i >= 2);
        if (cells[i].quality != QUALITY_EXACT && !explained)
            fail_msg("source %d, attached %d, call %d number %zu, errno %d: cell %zu is still %s",
                     trial->source, trial->attached, trial->call, trial->number, trial->code, i,
                     quality_word(cells[i].quality));
    }
}

/* Returns whether the call that was to fail was reached. */
static bool run_trial(const struct trial *trial, struct watch *watch)
{
    struct kernel *kernel = &watch->kernel;
    kernel->calls[trial->call] = 0;
    kernel->failure.call = trial->call;
    kernel->failure.number = trial->number;
    kernel->failure.code = trial->code;
    bool opened = watch_try(watch, NULL);
    if (opened) {
        for (int i = 0; i < INTERVALS; i++) {
            check_interval(trial, watch);
            if (i == 0)
                collector_toggle_sampling(watch->collector, NULL);
        }
    } else {
        assert_int_not_equal(watch->error.message[0], 0);
    }
    bool reached = kernel->calls[trial->call] >= trial->number;
    kernel->failure.number = 0;
    for (int i = 0; opened && i < RECOVERY_INTERVALS; i++)
        check_interval(trial, watch);
    if (opened)
        check_recovery(trial, watch);
    collector_close(watch->collector);
    watch->collector = NULL;
    assert_int_equal(kernel->events.count + kernel->mapped_rings, 0);
    return reached;
}

static void sweep(enum source_kind source, bool attached)
{
    static const int codes[] = {EMFILE, EACCES, ENOMEM, EINVAL};
    size_t descriptors = count_descriptors();
    struct watch *watch = watch_create("0");
    machine_add_core(&watch->kernel.tree, "cpu", PERF_TYPE_RAW, NULL);
    machine_add_devices(&watch->kernel.tree);
    tree_write(&watch->kernel.tree, PMUS "power/cpumask", "0\n");
    watch->kernel.hardware_counters = 2;
    watch->config.source = source;
    if (attached)
        watch_attach(watch, APP);
    watch_parse(watch, "page-faults,context-switches,cycles,power/energy-pkg/");
    watch_sample(watch, "page-faults", FAULTS + 1);
    watch->sampling.ring_pages = 1;
    size_t trials = 0;
    for (enum kernel_call call = 0; call < CALL_KIND_COUNT; call++)
        for (size_t i = 0; i < ARRAY_COUNT(codes); i++)
            for (size_t number = 1;
                 run_trial(&(struct trial){source, attached, call, number, codes[i]}, watch);
                 number++)
                trials++;
    watch_destroy(watch);
    assert_true(trials > INTERVALS * ARRAY_COUNT(codes));
    assert_int_equal(count_descriptors(), descriptors);
}

static void the_cpu_source_survives_any_failure(void **state)
{
    (void)state;
    sweep(SOURCE_CPU, false);
    sweep(SOURCE_CPU, true);
}

static void the_task_source_survives_any_failure_on_a_process(void **state)
{
    (void)state;
    sweep(SOURCE_TASK, true);
}

static void the_task_source_survives_any_failure_on_the_machine(void **state)
{
    (void)state;
    sweep(SOURCE_TASK, false);
}

static void the_proc_source_survives_any_failure(void **state)
{
    (void)state;
    sweep(SOURCE_PROC, false);
    sweep(SOURCE_PROC, true);
}

static void the_bpf_source_survives_any_failure(void **state)
{
    (void)state;
    sweep(SOURCE_BPF, false);
    sweep(SOURCE_BPF, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bpf_source_survives_any_failure),
        cmocka_unit_test(the_cpu_source_survives_any_failure),
        cmocka_unit_test(the_task_source_survives_any_failure_on_a_process),
        cmocka_unit_test(the_task_source_survives_any_failure_on_the_machine),
        cmocka_unit_test(the_proc_source_survives_any_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
