#include "collect/cpu/turns.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define SHORTEST_TURN_NS (2 * NS_PER_MS)
#define USUAL_TURN_NS (20 * NS_PER_MS)
#define ROUNDS_PER_INTERVAL 4

/*
 * A change of turns is some calls for each CPU. It may take 1% of our time, or 5% if each event
 * would otherwise miss whole intervals.
 */
static uint64_t turn_length_ns(const struct turns *turns, uint64_t interval_ns, size_t turn_count,
                               uint64_t cost_ns)
{
    uint64_t once_an_interval_ns = interval_ns / turn_count / 2;
    uint64_t wanted_ns = u64_min(USUAL_TURN_NS, interval_ns / turn_count / ROUNDS_PER_INTERVAL);
    /* The first rounds are quick, so that a short command is seen by every event. */
    wanted_ns = u64_min(wanted_ns, SHORTEST_TURN_NS * (1 + turns->taken / turn_count / 2));
    uint64_t affordable_ns = u64_max(u64_min(100 * cost_ns, once_an_interval_ns), 20 * cost_ns);
    uint64_t length_ns = u64_max(u64_max(wanted_ns, SHORTEST_TURN_NS), affordable_ns);
    /* From 0.6 to 1.4 of that, so that turns do not keep step with periodic work. */
    uint64_t thousandths = 600 + (turns->taken * UINT64_C(2654435761) >> 8) % 800;
    return length_ns * thousandths / 1000;
}

static void schedule(struct turns *turns, const struct context *context,
                     const attribution_list *cpus, uint64_t cost_ns)
{
    size_t most = 0;
    OPEN_CPUS_FOREACH (split, cpus)
        most = u64_max(most, split->group.layout.turn_count);
    turns->next_ns = UINT64_MAX;
    if (!most || !context->run->running)
        return;
    if (turns->timer_fd < 0) {
        turns->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
        epoll_ctl(context->stream.epoll_fd, EPOLL_CTL_ADD, turns->timer_fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    }
    uint64_t wait_ns = turn_length_ns(turns, context->run->interval_ns, most, cost_ns);
    /* A little early, since the run's clock need not keep pace with the timer's. */
    turns->next_ns = context_now_ns(context) + wait_ns - wait_ns / 16;
    struct itimerspec timer = {
        .it_value = {(time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S)}};
    timerfd_settime(turns->timer_fd, 0, &timer, NULL);
}

void turns_update(struct turns *turns, const struct context *context, const attribution_list *cpus)
{
    schedule(turns, context, cpus, 0);
}

void turns_take_if_due(struct turns *turns, const struct context *context, attribution_list *cpus)
{
    if (turns->next_ns == UINT64_MAX || context_now_ns(context) < turns->next_ns)
        return;
    uint64_t before_ns = os_now_ns(context->port.os, CLOCK_THREAD_CPUTIME_ID);
    OPEN_CPUS_FOREACH (split, cpus)
        if (split->group.layout.turn_count)
            cpu_group_next_turn(&split->group);
    turns->taken++;
    schedule(turns, context, cpus,
             os_now_ns(context->port.os, CLOCK_THREAD_CPUTIME_ID) - before_ns);
}

void turns_free(struct turns *turns)
{
    if (turns->timer_fd >= 0)
        close(turns->timer_fd);
}
