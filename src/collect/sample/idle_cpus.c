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

/* Where no alarm can be had, the sampler just runs on. */
static void set_alarm(struct idle_cpus *idle, const struct context *context,
                      const struct record_fd *sampler)
{
    struct perf_event_attr attr = perf_software_attr(PERF_COUNT_SW_CONTEXT_SWITCHES);
    /* A sample is of the task that leaves; the other record is also of the one that comes. */
    attr.sample_period = 1;
    attr.context_switch = attr.watermark = true;
    attr.wakeup_watermark = 1;
    struct quiet_cpu *quiet = vec_push(
        &idle->quiet,
        (struct quiet_cpu){sampler->cpu, sampler->fd,
                           .alarm_fd = perf_open(&context->port, &attr, -1, sampler->cpu, -1)});
    if (quiet->alarm_fd < 0 || ring_map(&quiet->alarm, context->port.os, quiet->alarm_fd, 1) < 0)
        drop(idle, context, idle->quiet.count - 1);
}

static bool stop(const struct context *context, const struct quiet_cpu *quiet)
{
    return epoll_ctl(context->stream.epoll_fd, EPOLL_CTL_ADD, quiet->alarm_fd,
                     &(struct epoll_event){.events = EPOLLIN}) == 0 &&
           perf_set_enabled(&context->port, quiet->sampler_fd, false) == 0;
}

void idle_cpus_review(struct idle_cpus *idle, const struct record_event *sampler)
{
    const struct context *context = sampler->context;
    uint64_t now_ns = context_now_ns(context), quiet_ns = now_ns - idle->since_ns;
    if (idle->since_ns &&
        (quiet_ns < QUIET_NS || quiet_ns / QUIET_PERIODS < sampler->attr.sample_period))
        return;
    idle_cpus_check(idle, context);
    /* A task that came just before the alarm was set shows in the samples since. */
    for (size_t i = idle->quiet.count; idle->since_ns && i-- > 0;) {
        struct quiet_cpu *quiet = &idle->quiet.items[i];
        if (!quiet->stopped && (cpulist_has(&idle->sampled, quiet->cpu) || !stop(context, quiet)))
            drop(idle, context, i);
        else
            quiet->stopped = true;
    }
    VEC_FOREACH (quiet, &idle->quiet)
        cpulist_add(&idle->sampled, quiet->cpu);
    VEC_FOREACH (event, &sampler->events)
        if (idle->since_ns && !event->root && !cpulist_has(&idle->sampled, event->cpu))
            set_alarm(idle, context, event);
    idle->sampled = (struct cpulist){0};
    idle->since_ns = now_ns;
}

void idle_cpus_check(struct idle_cpus *idle, const struct context *context)
{
    for (size_t i = idle->quiet.count; i-- > 0;) {
        struct quiet_cpu *quiet = &idle->quiet.items[i];
        if (ring_refresh(&quiet->alarm) &&
            (!quiet->stopped || perf_set_enabled(&context->port, quiet->sampler_fd, true) == 0))
            drop(idle, context, i);
    }
}

void idle_cpus_forget(struct idle_cpus *idle, const struct context *context)
{
    while (idle->quiet.count)
        drop(idle, context, idle->quiet.count - 1);
    vec_free(&idle->quiet);
    idle->since_ns = 0;
}
