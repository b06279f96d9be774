#include "os/poller.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "os/os.h"

int poller_init(struct poller *poller)
{
    *poller = (struct poller){
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
        .armed_ns = POLLER_NEVER,
    };
    struct epoll_event timer = {.events = EPOLLIN};
    if (poller->epoll_fd < 0 || poller->timer_fd < 0 ||
        epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, poller->timer_fd, &timer) != 0)
        return -errno;
    return 0;
}

void poller_free(struct poller *poller)
{
    if (poller->epoll_fd >= 0)
        close(poller->epoll_fd);
    if (poller->timer_fd >= 0)
        close(poller->timer_fd);
}

int poller_add(struct poller *poller, struct watch *watch)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = watch};
    watch->active = epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, watch->fd, &event) == 0;
    return watch->active ? 0 : -errno;
}

void poller_remove(struct poller *poller, struct watch *watch)
{
    if (watch->active)
        epoll_ctl(poller->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->active = false;
}

uint64_t poller_now_ns(void)
{
    return os_now_ns(os_real(), CLOCK_MONOTONIC);
}

/* Setting the timer also clears its last expiry, so it never has to be read. */
static void arm(struct poller *poller, uint64_t deadline_ns)
{
    if (deadline_ns == poller->armed_ns)
        return;
    struct itimerspec when = {0};
    if (deadline_ns != POLLER_NEVER)
        when.it_value =
            (struct timespec){(time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S)};
    timerfd_settime(poller->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
    poller->armed_ns = deadline_ns;
}

void poller_wait(struct poller *poller, uint64_t deadline_ns)
{
    bool is_due = deadline_ns <= poller_now_ns();
    if (!is_due)
        arm(poller, deadline_ns);
    struct epoll_event ready[8];
    int count = epoll_wait(poller->epoll_fd, ready, ARRAY_COUNT(ready), is_due ? 0 : -1);
    for (int i = 0; i < count; i++) {
        struct watch *watch = ready[i].data.ptr;
        if (watch && watch->active)
            watch->on_ready(watch->context, ready[i].events & (EPOLLHUP | EPOLLERR));
    }
}
