#include "collect/sample/idle_cpus.h"

#include <sys/epoll.h>

/* Long beside the moment that it takes to start again, which goes unsampled. */
#define QUIET_NS (200 * NS_PER_MS)
#define QUIET_PERIODS 20

static void drop(struct idle_cpus *idle, const struct context *context, size_t index)
{
    struct quiet_cpu *quiet = &idle->quiet.items[index];
    if (quiet->alarm.control)
        ring_unmap(&quiet->alarm, context->port.os);
    perf_close(&context->port, &quiet->alarm_fd);
    vec_remove_unordered(&idle->quiet, index);
}

/* NULL where no alarm can be had: the sampler then just runs on. */
static struct quiet_cpu *quiet_cpu_of(struct idle_cpus *idle, const struct context *context,
                                      const struct record_fd *sampler)
{
    VEC_FOREACH (known, &idle->quiet)
        if (known->cpu == sampler->cpu)
            return known;
    struct perf_event_attr attr = perf_software_attr(PERF_COUNT_SW_CONTEXT_SWITCHES);
    /* A sample is of the task that leaves; the other record is also of the one that comes. */
    attr.sample_period = 1;
    attr.disabled = attr.context_switch = attr.watermark = true;
    attr.wakeup_watermark = 1;
    struct quiet_cpu *quiet = vec_push(
        &idle->quiet,
        (struct quiet_cpu){sampler->cpu, sampler->fd,
                           .alarm_fd = perf_open(&context->port, &attr, -1, sampler->cpu, -1)});
    if (quiet->alarm_fd >= 0 && ring_map(&quiet->alarm, context->port.os, quiet->alarm_fd, 1) == 0)
        return quiet;
    drop(idle, context, idle->quiet.count - 1);
    return NULL;
}

static void arm(const struct context *context, struct quiet_cpu *quiet)
{
    ring_refresh(&quiet->alarm);
    quiet->alarm.tail = quiet->alarm.head;
    ring_release(&quiet->alarm);
    quiet->armed = perf_set_enabled(&context->port, quiet->alarm_fd, true) == 0;
}

static void stop(const struct context *context, struct quiet_cpu *quiet)
{
    quiet->stopped = epoll_ctl(context->stream.epoll_fd, EPOLL_CTL_ADD, quiet->alarm_fd,
                               &(struct epoll_event){.events = EPOLLIN}) == 0;
    if (quiet->stopped)
        perf_set_enabled(&context->port, quiet->sampler_fd, false);
}

static void add_busy_time(struct idle_cpus *idle, const struct record_event *sampler,
                          struct interval *interval)
{
    VEC_FOREACH (event, &sampler->events) {
        const struct interval_cpu *cpu = interval_cpu(interval, event->cpu);
        vec_extend_zeroed(&idle->busy_ns, (size_t)event->cpu + 1);
        idle->busy_ns.items[event->cpu] +=
            cpu->ticks_known ? cpu->busy_ns + cpu->stolen_ns : interval_elapsed_ns(interval);
    }
}

void idle_cpus_review(struct idle_cpus *idle, const struct record_event *sampler,
                      struct interval *interval)
{
    const struct context *context = sampler->context;
    add_busy_time(idle, sampler, interval);
    uint64_t now_ns = context_now_ns(context), quiet_ns = now_ns - idle->since_ns;
    if (idle->since_ns &&
        (quiet_ns < QUIET_NS || quiet_ns / QUIET_PERIODS < sampler->attr.sample_period))
        return;
    idle_cpus_check(idle, context);
    /*
     * Without a switch a CPU is idle or busy throughout. Samples alone cannot tell which: a task
     * gives none while it is in the mode that the clock leaves out.
     */
    VEC_FOREACH (event, &sampler->events) {
        bool silent = idle->since_ns && !cpulist_has(&idle->sampled, event->cpu) &&
                      idle->busy_ns.items[event->cpu] < quiet_ns / 2;
        struct quiet_cpu *quiet = silent ? quiet_cpu_of(idle, context, event) : NULL;
        if (quiet && !quiet->armed)
            arm(context, quiet);
        else if (quiet && !quiet->stopped)
            stop(context, quiet);
    }
    idle->sampled = (struct cpulist){0};
    idle->busy_ns.count = 0;
    idle->since_ns = now_ns;
}

void idle_cpus_check(struct idle_cpus *idle, const struct context *context)
{
    VEC_FOREACH (quiet, &idle->quiet) {
        if (!quiet->armed || !ring_refresh(&quiet->alarm) ||
            (quiet->stopped && perf_set_enabled(&context->port, quiet->sampler_fd, true) < 0))
            continue;
        if (quiet->stopped)
            epoll_ctl(context->stream.epoll_fd, EPOLL_CTL_DEL, quiet->alarm_fd, NULL);
        perf_set_enabled(&context->port, quiet->alarm_fd, false);
        quiet->armed = quiet->stopped = false;
    }
}

void idle_cpus_forget(struct idle_cpus *idle, const struct context *context)
{
    while (idle->quiet.count)
        drop(idle, context, idle->quiet.count - 1);
    vec_free(&idle->quiet);
    vec_free(&idle->busy_ns);
    idle->since_ns = 0;
}
