#include "doctor/trial.h"

#include <poll.h>
#include <string.h>

#include "cli/argument.h"
#include "os/child.h"

#define POLL_MS 5

static struct frame *count_child(struct collector *collector, struct child *child)
{
    collector_start(collector);
    child_release(child);
    while (!child_check(child)) {
        poll(&(struct pollfd){.fd = collector_fd(collector), .events = POLLIN}, 1, POLL_MS);
        collector_poll(collector);
    }
    collector_stop(collector);
    collector_flush(collector);
    return collector_take(collector);
}

static struct frame *measure(const struct trial *trial, const event_list *events,
                             struct child *child, struct error *error)
{
    struct target target = {.kind = TARGET_TASKS, .follow_children = true};
    vec_push(&target.pids, child->pid);
    struct collector_config config = {.os = trial->os,
                                      .target = &target,
                                      .source = trial->source,
                                      .events = events,
                                      .clock = CLOCK_MONOTONIC,
                                      .interval_ns = NS_PER_S,
                                      .exact = true};
    struct collector *collector = collector_open(&config, error);
    struct frame *frame = NULL;
    if (collector &&
        strcmp(collector_source_name(collector), argument_sources[trial->source]) != 0) {
        error_fail(error, "ratetop would use %s instead", collector_source_name(collector));
    } else if (collector && (!(frame = count_child(collector, child)) || child->exit_status)) {
        error_fail(error, "the workload failed");
        frame_release(frame);
        frame = NULL;
    }
    if (collector)
        collector_close(collector);
    vec_free(&target.pids);
    return frame;
}

struct frame *trial_run(const struct trial *trial, pid_t *pid, struct error *error)
{
    event_list events = {0};
    struct child child = {0};
    struct frame *frame = NULL;
    if (catalog_parse(trial->catalog, trial->events, &events, error) &&
        child_hold_call(&child, trial->work, trial->context, error))
        frame = measure(trial, &events, &child, error);
    *pid = child.pid;
    child_finish(&child);
    event_list_free(&events);
    return frame;
}
