#include "collect/stuck/channels.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/text.h"
#include "os/lines.h"

/* Of a server with more, only so many are looked at. */
#define MOST_AWAITED 512
#define EPOLL_LINE_BYTES 96
/* A parent that collects a child's stdout and stderr waits for that child alone. */
#define MOST_PIPES_TO_ONE_OWNER 3
/* One that waits for more is an event loop, and no worker for one client. */
#define MOST_AWAITED_BY_WORKER 4

typedef VEC(struct awaited) awaited_list;

struct search {
    struct connections *connections;
    struct sharers *sharers;
    struct sleep *sleep;
};

static void add_events(awaited_list *list, int fd, bool input, bool output)
{
    if (fd >= 0 && (input || output) && list->count < MOST_AWAITED)
        vec_push(list, (struct awaited){fd, output, .alone = false});
}

static void list_polled(const struct sleep *sleep, awaited_list *list)
{
    struct pollfd fds[MOST_AWAITED];
    size_t size = u64_min((uint32_t)sleep->arguments[1], MOST_AWAITED) * sizeof *fds;
    size_t count = sleep_read_memory(sleep, sleep->arguments[0], fds, size) / sizeof *fds;
    for (size_t i = 0; i < count; i++)
        add_events(list, fds[i].fd, fds[i].events & POLLIN, fds[i].events & POLLOUT);
}

static void list_selected(const struct sleep *sleep, awaited_list *list)
{
    uint8_t sets[2][FD_SETSIZE / 8] = {0};
    int count = (int)u64_min((uint32_t)sleep->arguments[0], FD_SETSIZE);
    for (size_t i = 0; i < ARRAY_COUNT(sets); i++)
        if (sleep->arguments[1 + i])
            sleep_read_memory(sleep, sleep->arguments[1 + i], sets[i], (size_t)(count + 7) / 8);
    for (int fd = 0; fd < count; fd++)
        add_events(list, fd, sets[0][fd / 8] >> fd % 8 & 1, sets[1][fd / 8] >> fd % 8 & 1);
}

/* "tfd:        5 events:       19 data: ...". An edge-triggered wait for room may have room. */
static bool take_epoll_line(void *list, char *line)
{
    const char *events = strstr(line, "events:");
    if (strncmp(line, "tfd:", strlen("tfd:")) != 0 || !events)
        return true;
    unsigned long bits = strtoul(events + strlen("events:"), NULL, 16);
    add_events(list, (int)strtol(line + strlen("tfd:"), NULL, 10), bits & (EPOLLIN | EPOLLOUT),
               (bits & EPOLLOUT) && !(bits & EPOLLET));
    return true;
}

static void list_epolled(const struct sleep *sleep, awaited_list *list)
{
    const struct os *os = sleep->procfs->os;
    int fd = file_open(os, O_RDONLY, "%s/%d/fdinfo/%d", os->proc_root, sleep->look->tid,
                       (int)sleep->arguments[0]);
    if (fd < 0)
        return;
    lines_read(fd, 0, (uint64_t)MOST_AWAITED * EPOLL_LINE_BYTES, take_epoll_line, list);
    close(fd);
}

/* Takes an fdinfo. */
static int access_mode(const char *info)
{
    const char *flags = strstr(info, "flags:");
    return flags ? (int)strtol(flags + strlen("flags:"), NULL, 8) & O_ACCMODE : -1;
}

static void find_pipe_end(const struct search *search, struct awaited awaited, const char *link)
{
    struct sleep *sleep = search->sleep;
    sleep->owner->blocking = awaited.output ? BLOCKED : NOT_BLOCKED;
    if (!sleep_wants_owner(sleep))
        return;
    if (*link == '/')
        sleep_set_what(sleep, "%s", link);
    uint64_t inode = descriptor_inode(sleep->procfs, sleep->look->tid, awaited.fd);
    holder_list found = {0};
    sharers_find(search->sharers, sleep, link, &found);
    size_t kept = 0;
    VEC_FOREACH (holder, &found) {
        int mode = access_mode(descriptor_info(sleep->procfs, holder->pid, holder->fd));
        if (descriptor_inode(sleep->procfs, holder->pid, holder->fd) == inode &&
            (mode == O_RDWR || mode == (awaited.output ? O_RDONLY : O_WRONLY)))
            found.items[kept++] = *holder;
    }
    found.count = kept;
    sharers_choose(sleep, VIA_PIPE, &found, SHARED_MEANS_UNKNOWN);
    vec_free(&found);
    /* A process that holds both ends awaits a signal, or a child that is yet to come. */
    if (sleep->owner->tid == sleep->look->tid && !awaited.output) {
        free(sleep->owner->what);
        *sleep->owner = (struct owner){.via = VIA_UNKNOWN};
    }
}

static bool sleeps_on_pipe(struct sleep *sleep)
{
    return text_matches_words(sleep_wchan(sleep), "pipe_ anon_pipe_ fifo_pipe_");
}

static void find_end(const struct search *search, struct awaited awaited)
{
    struct sleep *sleep = search->sleep;
    char link[LINK_SIZE];
    if (!descriptor_link(sleep->procfs, sleep->look->tid, awaited.fd, link))
        return;
    enum held_kind kind = holder_of_link(link).kind;
    if (kind == HELD_SOCKET) {
        connections_find_owner(search->connections, search->sharers, sleep, awaited, link);
    } else if (kind == HELD_PIPE || (awaited.alone && sleeps_on_pipe(sleep))) {
        if (awaited.output || awaited.alone)
            find_pipe_end(search, awaited, link);
    } else if (awaited.alone && strcmp(link, "anon_inode:[timerfd]") == 0) {
        sleep->owner->via = VIA_TIMER;
    } else if (awaited.alone && *link == '/') {
        sleep_set_what(sleep, "%s", link);
        sleep->owner->blocking = awaited.output ? BLOCKED : NOT_BLOCKED;
    }
}

static struct owner take_owner(struct sleep *sleep)
{
    struct owner owner = *sleep->owner;
    *sleep->owner = (struct owner){.via = VIA_UNKNOWN};
    return owner;
}

static void find_common_writer(const struct search *search, const awaited_list *list)
{
    struct sleep *sleep = search->sleep;
    char link[LINK_SIZE];
    VEC_FOREACH (awaited, list)
        if (!descriptor_link(sleep->procfs, sleep->look->tid, awaited->fd, link) ||
            holder_of_link(link).kind != HELD_PIPE)
            return;
    pid_t writer = 0;
    VEC_FOREACH (awaited, list) {
        free(take_owner(sleep).what);
        find_end(search, (struct awaited){awaited->fd, .alone = true});
        if (!sleep->owner->pid || (writer && writer != sleep->owner->pid)) {
            free(take_owner(sleep).what);
            return;
        }
        writer = sleep->owner->pid;
    }
}

/* Of many descriptors, the first that has work waiting on it names the owner. */
static void find_among(const struct search *search, awaited_list *list)
{
    struct sleep *sleep = search->sleep;
    struct owner doubtful = {.via = VIA_UNKNOWN};
    if (list->count == 1) {
        list->items[0].alone = true;
        find_end(search, list->items[0]);
        return;
    }
    VEC_FOREACH (awaited, list) {
        find_end(search, *awaited);
        if (sleep->owner->blocking == BLOCKED) {
            free(doubtful.what);
            return;
        }
        struct owner owner = take_owner(sleep);
        if (owner.blocking == BLOCKED_IF_OWNER_IS && !doubtful.pid)
            doubtful = owner;
        else
            free(owner.what);
    }
    *sleep->owner = doubtful;
    if (!doubtful.pid && list->count <= MOST_PIPES_TO_ONE_OWNER && sleep_wants_owner(sleep))
        find_common_writer(search, list);
}

/* Yama hides the call even of a user's own task. If it has one pipe that fits, that is the one. */
static void find_only_pipe(const struct search *search)
{
    struct sleep *sleep = search->sleep;
    bool output = strstr(sleep_wchan(sleep), "writ");
    holder_list own = {0};
    const struct holder *only = NULL;
    bool several = false;
    sleep->owner->blocking = output ? BLOCKED : NOT_BLOCKED;
    if (sleep_wants_owner(sleep))
        holders_add_process(sleep->procfs->os, sleep->look->pid, &own);
    VEC_FOREACH (holder, &own) {
        if (holder->kind != HELD_PIPE || holder->writes != output)
            continue;
        several |= only && only->inode != holder->inode;
        only = holder;
    }
    if (only && !several)
        find_end(search, (struct awaited){only->fd, output, .alone = true});
    vec_free(&own);
}

/*
 * A process that serves one client, and waits for something other than that client, has its request
 * in hand. So a database's backend waits for a lock that the kernel knows nothing of.
 */
static bool keeps_client_waiting(const struct search *search, const awaited_list *list)
{
    struct sleep *sleep = search->sleep;
    struct proc_stat stat;
    char link[LINK_SIZE];
    if (list->count > MOST_AWAITED_BY_WORKER ||
        !procfs_read_stat(sleep->procfs, sleep->look->pid, sleep->look->tid, &stat) ||
        stat.thread_count != 1)
        return false;
    int fd = connections_find_only_client(search->connections, sleep);
    if (fd < 0)
        return false;
    VEC_FOREACH (awaited, list)
        if (awaited->fd == fd ||
            !descriptor_link(sleep->procfs, sleep->look->tid, awaited->fd, link) ||
            strstr(link, "[eventpoll]") || strstr(link, "[io_uring]"))
            return false;
    /* A parent may only have kept what its child serves. */
    holder_list holders = {0};
    if (descriptor_link(sleep->procfs, sleep->look->tid, fd, link))
        sharers_find(search->sharers, sleep, link, &holders);
    bool alone = holders.count == 1;
    vec_free(&holders);
    return alone;
}

static void find_polled(const struct search *search)
{
    struct sleep *sleep = search->sleep;
    awaited_list list = {0};
    if (sleep_is_in(sleep, "epoll"))
        list_epolled(sleep, &list);
    else if (sleep_is_in(sleep, "poll ppoll") && (uint32_t)sleep->arguments[1])
        list_polled(sleep, &list);
    else if (!sleep_is_in(sleep, "poll ppoll") && (uint32_t)sleep->arguments[0])
        list_selected(sleep, &list);
    else
        sleep->owner->via = VIA_TIMER;
    if (list.count)
        find_among(search, &list);
    if (list.count && sleep->look->depth >= LOOK_OWNER && !sleep->owner->pid &&
        sleep->owner->blocking == NOT_BLOCKED && keeps_client_waiting(search, &list))
        sleep->owner->blocking = BLOCKED;
    vec_free(&list);
}

void channels_find_owner(struct connections *connections, struct sharers *sharers,
                         struct sleep *sleep)
{
    const struct search search = {connections, sharers, sleep};
    struct awaited first = {(int)sleep->arguments[0], .alone = true};
    if (!sleep->has_call) {
        if (sleeps_on_pipe(sleep))
            find_only_pipe(&search);
    } else if (sleep_is_in(sleep, CALLS_THAT_POLL)) {
        find_polled(&search);
    } else if (sleep_is_in(sleep, "read. readv. preadv2. recv")) {
        find_end(&search, first);
    } else if (sleep_is_in(sleep, "write. writev. pwritev2. send connect. vmsplice.")) {
        first.output = true;
        find_end(&search, first);
        if (sleep_is_in(sleep, "connect.") && !sleep->owner->pid)
            connections_find_listener(connections, sharers, sleep);
    } else if (sleep_is_in(sleep, "splice. copy_file_range.") && sleeps_on_pipe(sleep)) {
        first.output = strstr(sleep_wchan(sleep), "writ");
        first.fd = (int)sleep->arguments[first.output ? 2 : 0];
        find_end(&search, first);
    }
}
