#include "os/fork_server.h"

#include <alloca.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_STACK_BYTES ((size_t)64 << 10)

/* The answer to a child_config. With a child, its gate travels beside it. */
struct reply {
    pid_t pid; /* 0 after a failure */
    struct error error;
};

union gate_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static void answer(int fd, struct child_loan *loan)
{
    struct reply reply = {0};
    struct child child;
    union gate_space space = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&reply, sizeof reply}, .msg_iovlen = 1};
    if (child_hold_sibling(&child, loan, &reply.error)) {
        reply.pid = child.pid;
        space.header.cmsg_len = CMSG_LEN(sizeof(int));
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&space.header), &child.gate_fd, sizeof(int));
        message.msg_control = &space;
        message.msg_controllen = sizeof space;
    }
    sendmsg(fd, &message, MSG_NOSIGNAL);
    if (reply.pid)
        close(child.gate_fd);
}

/* The loan lasts until the next order, which comes only when that child has ended. */
static void fill_order(int fd, const struct child_config *config)
{
    size_t stack_bytes = CHILD_STACK_BYTES;
    for (char *const *word = config->argv; *word; word++)
        stack_bytes += 2 * sizeof *word; /* execvp copies them for a script without #! */
    struct child_loan loan = {.config = *config};
    loan.stack_end = (char *)alloca(stack_bytes) + stack_bytes;
    answer(fd, &loan);
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1));
    strbuf_free(&loan.path);
}

/* Ends when we do, however that happens, since its socket closes. */
__attribute__((noreturn)) static void serve(int fd)
{
    struct child_config config;
    while (TEMP_FAILURE_RETRY(read(fd, &config, sizeof config)) == sizeof config)
        fill_order(fd, &config);
    _exit(0);
}

bool fork_server_start(struct fork_server *server, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_fail(error, "cannot start a process: %s", strerror(errno));
    pid_t pid = fork();
    int code = errno;
    close(ends[pid != 0]);
    if (pid == 0)
        serve(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_fail(error, "cannot start a process: %s", strerror(code));
    }
    *server = (struct fork_server){pid, ends[0]};
    return true;
}

void fork_server_order(const struct fork_server *server, const struct child_config *config)
{
    send(server->fd, config, sizeof *config, MSG_NOSIGNAL); /* if it has gone, no reply comes */
}

bool fork_server_take(const struct fork_server *server, struct child *child, struct error *error)
{
    struct reply reply;
    union gate_space space;
    struct msghdr message = {
        .msg_iov = &(struct iovec){&reply, sizeof reply},
        .msg_iovlen = 1,
        .msg_control = &space,
        .msg_controllen = sizeof space,
    };
    if (TEMP_FAILURE_RETRY(recvmsg(server->fd, &message, MSG_CMSG_CLOEXEC)) != sizeof reply)
        return error_fail(error, "the process that starts the runs has been ended");
    if (!reply.pid) {
        *error = reply.error;
        return false;
    }
    *child = (struct child){.pid = reply.pid, .gate_fd = -1, .server_pid = server->pid};
    if (!CMSG_FIRSTHDR(&message)) {
        child_finish(child);
        return error_fail(error, "cannot start a process: too many open files; raise ulimit -n");
    }
    memcpy(&child->gate_fd, CMSG_DATA(&space.header), sizeof(int));
    return true;
}

void fork_server_stop(struct fork_server *server)
{
    if (!server->pid)
        return;
    kill(server->pid, SIGKILL); /* first, so that it frees no loan of a child still held */
    close(server->fd);
    TEMP_FAILURE_RETRY(waitpid(server->pid, NULL, 0));
    server->pid = 0;
}
