#include "tests/support/watch.h"

#include <string.h>

#include "base/mem.h"
#include "event/catalog.h"
#include "tests/support/frames.h"

#define PAST_NS (100 * NS_PER_S)
#define PAST_FAULTS 1000000

struct watch *watch_create(const char *online_cpus)
{
    struct watch *watch = mem_zeroed(1, sizeof *watch);
    struct kernel *kernel = &watch->kernel;
    kernel_boot(kernel, online_cpus);
    /* A long past, so that a missing baseline shows as a spike. */
    for (pid_t pid = APP; pid <= OTHER; pid++) {
        struct kernel_task *task = kernel_spawn(kernel, 0, pid, pid, pid == APP ? "app" : "other");
        task->cpu_ns = PAST_NS;
        kernel->faults += task->faults = PAST_FAULTS;
    }
    kernel_advance(kernel, PAST_NS);
    watch->target.follow_children = true;
    watch->config =
        (struct collector_config){.os = &kernel->tree.os,
                                  .target = &watch->target,
                                  .events = &watch->events,
                                  .fields = fields_without(FIELDS_DEFAULT, FIELDS(FIELD_COMMAND)),
                                  .clock = CLOCK_MONOTONIC,
                                  .interval_ns = NS_PER_S};
    return watch;
}

void watch_destroy(struct watch *watch)
{
    frame_release(watch->frame);
    collector_close(watch->collector);
    if (watch->config.symbols)
        symbols_destroy(watch->config.symbols);
    size_t left_open = watch->kernel.events.count + watch->kernel.mapped_rings;
    event_list_free(&watch->events);
    event_list_free(&watch->sampled);
    vec_free(&watch->target.pids);
    vec_free(&watch->target.uids);
    kernel_halt(&watch->kernel);
    free(watch);
    assert_int_equal(left_open, 0);
}

void watch_attach(struct watch *watch, pid_t pid)
{
    watch->target.kind = TARGET_TASKS;
    vec_push(&watch->target.pids, pid);
}

void watch_choose_app(struct watch *watch, enum target_kind kind)
{
    struct tree *tree = &watch->kernel.tree;
    struct kernel_task *app = kernel_find_task(&watch->kernel, APP);
    if (kind == TARGET_TASKS || kind == TARGET_COMMAND)
        watch_attach(watch, APP);
    if (kind == TARGET_USER)
        vec_push(&watch->target.uids, ++app->uid);
    if (kind == TARGET_CGROUP) {
        tree_write(tree, "proc/self/mountinfo", "30 1 0:12 / %s/cg rw - cgroup2 none rw\n",
                   tree->root);
        tree_write(tree, "cg/app/cgroup.procs", "%d\n", APP);
        watch->target.cgroup = app->cgroup = "/app";
    }
    watch->target.kind = kind;
}

static void parse(const struct watch *watch, const char *text, event_list *list)
{
    struct catalog *catalog = catalog_create(watch->config.os);
    event_list_free(list);
    assert_true(catalog_parse(catalog, text, list, NULL));
    catalog_destroy(catalog);
}

void watch_sample(struct watch *watch, const char *event, uint64_t period)
{
    parse(watch, event, &watch->sampled);
    watch->sampling =
        (struct sampling){.event = watch->sampled.items, .mode = SAMPLE_PERIOD, .value = period};
    watch->config.sampling = &watch->sampling;
    /* Its worker thread must stay out of the script. */
    watch->config.symbols =
        symbols_create(os_real(), &(struct symbols_config){.clock = CLOCK_MONOTONIC});
}

void watch_parse(struct watch *watch, const char *events)
{
    parse(watch, events, &watch->events);
}

bool watch_try(struct watch *watch, const char *events)
{
    if (events)
        watch_parse(watch, events);
    if (watch->config.source == SOURCE_BPF)
        kernel_allow_bpf(&watch->kernel);
    watch->collector = collector_open(&watch->config, &watch->error);
    if (watch->collector)
        collector_start(watch->collector);
    return watch->collector != NULL;
}

void watch_start(struct watch *watch, const char *events)
{
    if (!watch_try(watch, events))
        fail_msg("%s", watch->error.message);
}

void watch_run(struct watch *watch, int cpu, pid_t tid, uint64_t faults, uint64_t ms)
{
    kernel_switch(&watch->kernel, cpu, tid);
    kernel_fault(&watch->kernel, cpu, faults);
    kernel_advance(&watch->kernel, ms * NS_PER_MS);
}

const struct frame *watch_take(struct watch *watch)
{
    kernel_advance(&watch->kernel, WATCH_PATIENCE_MS * NS_PER_MS);
    collector_flush(watch->collector);
    frame_release(watch->frame);
    watch->frame = collector_take(watch->collector);
    assert_non_null(watch->frame);
    assert_true(frames_rows_add_up(watch->frame));
    return watch->frame;
}

const struct frame *watch_cut(struct watch *watch)
{
    collector_cut(watch->collector);
    return watch_take(watch);
}

const struct row *watch_find_row(const struct watch *watch, pid_t tid)
{
    VEC_FOREACH (task, &watch->frame->tasks)
        if (task->info.tid == tid)
            return &task->row;
    return NULL;
}

const struct row *watch_row(const struct watch *watch, pid_t tid)
{
    const struct row *row = watch_find_row(watch, tid);
    assert_non_null(row);
    return row;
}

bool watch_has_note(const struct watch *watch, const char *part)
{
    VEC_FOREACH (note, &watch->frame->notes)
        if (strstr(*note, part))
            return true;
    return false;
}

int watch_setup(void **state)
{
    *state = watch_create("0-3");
    return 0;
}

int watch_teardown(void **state)
{
    watch_destroy(*state);
    return 0;
}
