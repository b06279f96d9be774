#include "os/uprobe_events.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/mount.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/file.h"

#define GROUP_PREFIX "ratetop_"
#define CLEANER_NAME "uprobe-cleaner"
#define NEEDS_ROOT "a uprobe needs root, to write uprobe_events in tracefs; use sudo"
#define KERNEL_ENOTSUPP 524

enum {
    /* A dying process may close its socket before its perf events. */
    BUSY_PAUSE_US = 500,
    BUSY_ATTEMPTS = 120000,
    REMOVAL_BYTES = 80,
};

/* A mount of our own is in no mount table, and ends with its descriptor. */
static int mount_tracefs(void)
{
    int setup = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (setup < 0)
        return -errno;
    int fd = syscall(SYS_fsconfig, setup, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0
                 ? (int)syscall(SYS_fsmount, setup, FSMOUNT_CLOEXEC, 0)
                 : -1;
    fd = fd < 0 ? -errno : fd;
    close(setup);
    return fd;
}

/* Takes the descriptor of tracefs. O_TRUNC would remove everybody's definitions. */
static int open_list_in(struct uprobe_events *events, int tracefs_fd)
{
    if (tracefs_fd < 0)
        return tracefs_fd;
    events->tracefs_fd = tracefs_fd;
    events->list_fd = openat(tracefs_fd, "uprobe_events", O_RDWR | O_APPEND | O_CLOEXEC);
    int status = events->list_fd < 0 ? -errno : 0;
    if (status < 0)
        close(tracefs_fd);
    return status;
}

static bool open_list(struct uprobe_events *events, const struct os *os, bool *denied,
                      struct error *error)
{
    int status = open_list_in(
        events, file_open(os, O_PATH | O_DIRECTORY, "%s/kernel/tracing", os->sys_root));
    if (status == -ENOENT || status == -EROFS)
        status = open_list_in(events, mount_tracefs());
    *denied = perf_is_denial(status);
    if (*denied && geteuid() == 0)
        return error_fail(error, "a uprobe needs tracefs, which even root is refused here: a "
                                 "container needs CAP_SYS_ADMIN, and lockdown must be off");
    if (*denied)
        return error_fail(error, NEEDS_ROOT);
    if (status == -ENOENT || status == -ENODEV)
        return error_fail(error, "this kernel has no uprobes; it needs CONFIG_UPROBE_EVENTS");
    return status == 0 || error_fail(error, "cannot open uprobe_events: %s", strerror(-status));
}

static void close_list(const struct uprobe_events *events)
{
    close(events->list_fd);
    close(events->tracefs_fd);
}

bool uprobe_events_check(const struct os *os, bool *denied, struct error *error)
{
    struct uprobe_events trial = {.tracefs_fd = -1, .list_fd = -1};
    bool opened = open_list(&trial, os, denied, error);
    if (opened)
        close_list(&trial);
    return opened;
}

static int write_line(const struct uprobe_events *events, const char *line)
{
    return write(events->list_fd, line, strlen(line)) < 0 ? -errno : 0;
}

/* The kernel refuses to remove what a live run holds. The lock covers a definition until then. */
static void remove_abandoned(const struct uprobe_events *events)
{
    if (flock(events->list_fd, LOCK_EX | LOCK_NB) != 0)
        return;
    struct strbuf text = {0};
    for (ssize_t got; (got = read(events->list_fd, strbuf_reserve(&text, BUFSIZ), BUFSIZ)) > 0;)
        strbuf_set_length(&text, text.length + (size_t)got);
    strbuf_set_length(&text, text.length);
    for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, "p:" GROUP_PREFIX, strlen("p:" GROUP_PREFIX)) != 0)
            continue;
        line[0] = '-';
        line[strcspn(line, " ")] = '\0';
        write_line(events, line);
    }
    strbuf_free(&text);
    flock(events->list_fd, LOCK_UN);
}

static void close_all_but(int first, int second, int limit)
{
    int low = first < second ? first : second, high = first < second ? second : first;
    if (syscall(SYS_close_range, high + 1, ~0U, 0) == 0)
        limit = high;
    for (int fd = 0; fd < limit; fd++)
        if (fd != low && fd != high)
            close(fd);
}

/* It has no share in what ends us: our terminal, our process group, our name, any signal but 9. */
static _Noreturn void run_cleaner(const struct uprobe_events *events, int socket_fd, int fd_limit,
                                  size_t command_bytes)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, CLEANER_NAME);
    memset(program_invocation_name, 0, command_bytes);
    snprintf(program_invocation_name, command_bytes, "%s", CLEANER_NAME);
    close_all_but(events->list_fd, socket_fd, fd_limit);
    /* Each byte stands for a definition. */
    int waiter = send(socket_fd, "", 1, MSG_NOSIGNAL) == 1 ? socket_fd : -1;
    unsigned count = 0;
    for (char byte; read(waiter, &byte, 1) == 1;)
        count++;
    for (unsigned number = 0; number < count; number++) {
        char line[REMOVAL_BYTES];
        snprintf(line, sizeof line, "-:%s/u%u", events->group, number);
        for (int left = BUSY_ATTEMPTS; left && write_line(events, line) == -EBUSY; left--)
            usleep(BUSY_PAUSE_US);
    }
    _exit(0);
}

static bool start_cleaner(struct uprobe_events *events, const struct perf_port *port,
                          struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_fail(error, "cannot make a socket: %s", strerror(errno));
    struct strbuf command = {0};
    file_read(port->os, &command, "%s/self/cmdline", port->os->proc_root);
    size_t command_bytes = command.length;
    strbuf_free(&command);
    /* With no exit signal, no wait for the launched command's orphans can reap it. */
    pid_t pid = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (pid == 0)
        run_cleaner(events, ends[1], port->descriptor_limit, command_bytes);
    int code = errno;
    close(ends[1]);
    char ready;
    if (pid < 0 || read(ends[0], &ready, 1) != 1) {
        close(ends[0]);
        return error_fail(error, "cannot start the process that removes uprobes: %s",
                          strerror(code));
    }
    events->cleaner = pid;
    events->cleaner_fd = ends[0];
    return true;
}

static bool prepare(struct uprobe_events *events, const struct perf_port *port, struct error *error)
{
    if (events->cleaner)
        return true;
    if (!open_list(events, port->os, &events->denied, error))
        return false;
    remove_abandoned(events);
    /* Another pid namespace may have the same pid. */
    snprintf(events->group, sizeof events->group, GROUP_PREFIX "%d_%" PRIx32, getpid(),
             (uint32_t)os_now_ns(port->os, CLOCK_REALTIME));
    if (start_cleaner(events, port, error))
        return true;
    close_list(events);
    return false;
}

/* A descriptor's link also reaches a file that is deleted, or in a container. */
static int add_sites(const struct uprobe_events *events, const struct os *os, unsigned number,
                     const uprobe_site_list *sites)
{
    struct strbuf line = {0};
    int status = 0;
    for (size_t i = 0; status == 0 && i < sites->count; i++) {
        const struct uprobe_site *site = &sites->items[i];
        strbuf_clear(&line);
        strbuf_printf(&line, "p:%s/u%u %s/self/fd/%d:0x%" PRIx64, events->group, number,
                      os->proc_root, site->fd, site->offset);
        if (site->semaphore)
            strbuf_printf(&line, "(0x%" PRIx64 ")", site->semaphore);
        status = write_line(events, line.bytes);
        if (status == -EEXIST) /* two paths to one file, as through an overlay */
            status = 0;
    }
    strbuf_free(&line);
    return status;
}

static int read_id(const struct uprobe_events *events, struct uprobe_definition *definition)
{
    char path[REMOVAL_BYTES], text[24] = "";
    snprintf(path, sizeof path, "events/%s/u%u/id", events->group, definition->number);
    int fd = openat(events->tracefs_fd, path, O_RDONLY | O_CLOEXEC);
    int status = fd < 0 || read(fd, text, sizeof text - 1) < 0 ? -errno : 0;
    if (fd >= 0)
        close(fd);
    definition->attr.config = strtoull(text, NULL, 10);
    return status;
}

/*
 * The kernel examines an instruction when it first sets the breakpoint. In a file that is mapped
 * later it would fail in silence, and the count would read 0. So it is tried on mappings of ours.
 */
static int try_sites(const struct perf_port *port, const struct uprobe_definition *definition,
                     const uprobe_site_list *sites)
{
    size_t page = (size_t)getpagesize();
    VEC(void *) views = {0};
    VEC_FOREACH (site, sites)
        vec_push(&views, mmap(NULL, page, PROT_READ, MAP_PRIVATE, site->fd,
                              (off_t)(site->offset / page * page)));
    int fd = perf_open(port, &definition->attr, 0, -1, -1);
    int status = fd < 0 ? fd : 0;
    perf_close(port, &fd);
    VEC_FOREACH (view, &views)
        if (*view != MAP_FAILED)
            munmap(*view, page);
    vec_free(&views);
    return status;
}

bool uprobe_events_define(struct uprobe_events *events, const struct perf_port *port,
                          const uprobe_site_list *sites, struct uprobe_definition *definition,
                          struct error *error)
{
    if (!prepare(events, port, error))
        return false;
    if (send(events->cleaner_fd, "", 1, MSG_NOSIGNAL) != 1)
        return error_fail(error, "the process that removes uprobes has ended; start ratetop anew");
    *definition = (struct uprobe_definition){
        events->count++, {.type = PERF_TYPE_TRACEPOINT, .disabled = true}, .holder_fd = -1};
    flock(events->list_fd, LOCK_SH);
    int status = add_sites(events, port->os, definition->number, sites);
    if (status == 0)
        status = read_id(events, definition);
    if (status == 0) {
        /* So flagged, it sets no breakpoint in the cleaner's own libraries as it is opened. */
        struct perf_event_attr attr = definition->attr;
        attr.enable_on_exec = true;
        definition->holder_fd = perf_open(port, &attr, events->cleaner, -1, -1);
        status = definition->holder_fd < 0 ? definition->holder_fd : 0;
    }
    flock(events->list_fd, LOCK_UN);
    if (status == 0)
        status = try_sites(port, definition, sites);
    if (status == 0)
        return true;
    uprobe_events_remove(events, port, definition);
    events->denied = perf_is_denial(status);
    if (status == -KERNEL_ENOTSUPP || status == -EOPNOTSUPP || status == -ENOEXEC)
        return error_fail(error, "the kernel cannot step over its first instruction; count a "
                                 "function that calls it");
    if (events->denied)
        return error_fail(error, "perf refuses a uprobe without CAP_PERFMON or CAP_SYS_ADMIN");
    return error_fail(error, "the kernel refuses the uprobe: %s", strerror(-status));
}

void uprobe_events_remove(struct uprobe_events *events, const struct perf_port *port,
                          struct uprobe_definition *definition)
{
    char line[REMOVAL_BYTES];
    perf_close(port, &definition->holder_fd);
    snprintf(line, sizeof line, "-:%s/u%u", events->group, definition->number);
    write_line(events, line);
}

void uprobe_events_free(struct uprobe_events *events)
{
    if (!events->cleaner)
        return;
    shutdown(events->cleaner_fd, SHUT_WR);
    waitpid(events->cleaner, NULL, __WALL);
    close(events->cleaner_fd);
    close_list(events);
    *events = (struct uprobe_events){0};
}
