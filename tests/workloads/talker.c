/*
 * Known traffic over loopback.
 *
 *     talker send PATH...    for each, a process s-PATH sends to a process r-PATH: see `ways`
 *     talker wait PATH...    the same, but connected first, begun at SIGUSR1, and left open
 *     talker overflow N      at SIGUSR1, has a sleeping `listener` drop N connections
 *     talker stall           has a `sender` block in one write, which is read at SIGUSR1
 *     talker retransmit      has a sleeping `sender` retransmit, and prints how often
 *     talker stream SIZE     sends messages of that size to a `sink` for ever
 *     talker echo SIZE       sends them to itself, and reads each at once
 *
 * A PATH is a protocol and a way, such as tcp4-write or udp6-uring. Family m is IPv4 over IPv6.
 * The protocol mpt is MPTCP.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

#define MESSAGES 20
#define TCP_MESSAGE_BYTES 15001
#define UDP_MESSAGE_BYTES 1001

static char buffer[1 << 16];

static long checked(long result, const char *what)
{
    if (result < 0)
        die(what);
    return result;
}

#define CHECKED(call) checked(call, #call)

struct link {
    int sender, receiver;
    struct sockaddr_in6 address; /* or a sockaddr_in */
    socklen_t address_size;
};

static int bind_loopback(struct link *link, char family, int type, int protocol)
{
    link->address = (struct sockaddr_in6){.sin6_family = AF_INET6};
    link->address_size = sizeof link->address;
    if (family == '4')
        *(struct sockaddr_in *)&link->address =
            (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    else
        inet_pton(AF_INET6, family == '6' ? "::1" : "::ffff:127.0.0.1", &link->address.sin6_addr);
    int fd = (int)CHECKED(socket(link->address.sin6_family, type, protocol));
    CHECKED(bind(fd, (struct sockaddr *)&link->address, link->address_size));
    CHECKED(getsockname(fd, (struct sockaddr *)&link->address, &link->address_size));
    return fd;
}

static struct link make_link(char family, int type, int protocol, bool connects)
{
    struct link link;
    int bound = link.receiver = bind_loopback(&link, family, type, protocol);
    link.sender = (int)CHECKED(socket(link.address.sin6_family, type, protocol));
    if (type == SOCK_STREAM)
        CHECKED(listen(bound, 1));
    if (connects || type == SOCK_STREAM)
        CHECKED(connect(link.sender, (struct sockaddr *)&link.address, link.address_size));
    if (type == SOCK_STREAM) {
        link.receiver = (int)CHECKED(accept(bound, NULL, NULL));
        close(bound);
    }
    return link;
}

static long by_write(const struct link *link, size_t size)
{
    return write(link->sender, buffer, size);
}

static long by_read(const struct link *link, size_t size)
{
    return read(link->receiver, buffer, size);
}

static long by_sendmsg(const struct link *link, size_t size)
{
    struct iovec halves[] = {{buffer, size / 2}, {buffer, size - size / 2}};
    struct msghdr message = {.msg_name = (void *)&link->address,
                             .msg_namelen = link->address_size,
                             .msg_iov = halves,
                             .msg_iovlen = 2};
    return sendmsg(link->sender, &message, 0);
}

static long by_peek_and_recv(const struct link *link, size_t size)
{
    CHECKED(recv(link->receiver, buffer, size, MSG_PEEK));
    return recv(link->receiver, buffer, size, 0);
}

static long by_sendmmsg(const struct link *link, size_t size)
{
    struct iovec halves[] = {{buffer, size / 2}, {buffer, size - size / 2}};
    struct mmsghdr two[] = {{.msg_hdr = {.msg_iov = &halves[0], .msg_iovlen = 1}},
                            {.msg_hdr = {.msg_iov = &halves[1], .msg_iovlen = 1}}};
    CHECKED(sendmmsg(link->sender, two, 2, 0));
    return (long)two[0].msg_len + two[1].msg_len;
}

static long by_recvmmsg(const struct link *link, size_t size)
{
    struct iovec all = {buffer, size};
    struct mmsghdr two[] = {{.msg_hdr = {.msg_iov = &all, .msg_iovlen = 1}},
                            {.msg_hdr = {.msg_iov = &all, .msg_iovlen = 1}}};
    CHECKED(recvmmsg(link->receiver, two, 2, MSG_WAITFORONE, NULL));
    return (long)two[0].msg_len + two[1].msg_len;
}

static long by_sendfile(const struct link *link, size_t size)
{
    int file = (int)CHECKED(memfd_create("payload", 0));
    CHECKED(write(file, buffer, size));
    long sent = sendfile(link->sender, file, &(off_t){0}, size);
    close(file);
    return sent;
}

static long by_splice_in(const struct link *link, size_t size)
{
    int ends[2];
    CHECKED(pipe(ends));
    CHECKED(write(ends[1], buffer, size));
    long sent = splice(ends[0], NULL, link->sender, NULL, size, 0);
    close(ends[0]);
    close(ends[1]);
    return sent;
}

static long by_splice_out(const struct link *link, size_t size)
{
    int ends[2];
    CHECKED(pipe(ends));
    long received = splice(link->receiver, NULL, ends[1], NULL, size, 0);
    close(ends[0]);
    close(ends[1]);
    return received;
}

static long by_turns(const struct link *link, size_t size)
{
    static unsigned turn;
    return turn++ % 2 ? by_read(link, size / 9) : by_splice_out(link, size / 9);
}

/* One request at a time, in a ring of one entry. */
static long through_ring(uint8_t opcode, int fd, size_t size)
{
    static struct io_uring_params layout;
    static int ring;
    static char *queues;
    static struct io_uring_sqe *request;
    if (!queues) {
        ring = (int)CHECKED(syscall(SYS_io_uring_setup, 1, &layout));
        queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
        request =
            mmap(NULL, sizeof *request, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    }
    *request = (struct io_uring_sqe){
        .opcode = opcode, .fd = fd, .addr = (uintptr_t)buffer, .len = (uint32_t)size};
    ++*(unsigned *)(queues + layout.sq_off.tail);
    CHECKED(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0));
    const struct io_uring_cqe *answers = (const void *)(queues + layout.cq_off.cqes);
    unsigned *head = (unsigned *)(queues + layout.cq_off.head);
    int result = answers[*head % layout.cq_entries].res;
    ++*head;
    errno = -result;
    return result;
}

static long by_ring_send(const struct link *link, size_t size)
{
    return through_ring(IORING_OP_SEND, link->sender, size);
}

static long by_ring_recv(const struct link *link, size_t size)
{
    return through_ring(IORING_OP_RECV, link->receiver, size);
}

typedef long mover(const struct link *link, size_t size);

static const struct way {
    const char *name;
    mover *send, *receive;
} ways[] = {
    {"write", by_write, by_read},
    {"msg", by_sendmsg, by_peek_and_recv}, /* UDP is not connected */
    {"mmsg", by_sendmmsg, by_recvmmsg},
    {"sendfile", by_sendfile, by_read},
    {"splice", by_splice_in, by_splice_out},
    {"mixed", by_write, by_turns},
    {"uring", by_ring_send, by_ring_recv},
};

/* Returns 0 in the child, which ends with its parent. */
static pid_t fork_as(const char *prefix, const char *name)
{
    char whole[32], own[16];
    snprintf(whole, sizeof whole, "%s%s", prefix, name);
    prctl(PR_GET_NAME, own);
    prctl(PR_SET_NAME, whole);
    pid_t child = (pid_t)CHECKED(fork());
    if (child)
        prctl(PR_SET_NAME, own);
    else
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static sigset_t block_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

static void await_signal(void)
{
    sigset_t set = block_signal();
    say_ready();
    sigwait(&set, &(int){0});
}

__attribute__((noreturn)) static void finish(bool stays)
{
    if (stays)
        pause();
    _exit(0);
}

/* The sender waits until `gate` is closed, if there is one. */
static void start_path(const char *path, const int *gate)
{
    const struct way *way = ways;
    while (strlen(path) < 5 || strcmp(way->name, path + 5) != 0)
        if (++way == ways + sizeof ways / sizeof *ways)
            usage("talker send|wait {tcp|udp|mpt}{4|6|m}-WAY...");
    bool tcp = path[0] != 'u';
    struct link link = make_link(path[3], tcp ? SOCK_STREAM : SOCK_DGRAM,
                                 path[0] == 'm' ? IPPROTO_MPTCP : 0, way->send != by_sendmsg);
    long size = tcp ? TCP_MESSAGE_BYTES : UDP_MESSAGE_BYTES, all = size * MESSAGES;
    if (fork_as("s-", path) == 0) {
        close(link.receiver);
        if (gate && close(gate[1]) == 0)
            CHECKED(read(gate[0], buffer, 1));
        for (long left = all; left > 0;)
            left -= CHECKED(way->send(&link, (size_t)(left < size ? left : size)));
        finish(gate);
    }
    close(link.sender);
    if (fork_as("r-", path) == 0) {
        if (gate)
            close(gate[1]);
        /* A stream is read to its end, so the FIN is taken too. */
        for (long got = 1; got && (all > 0 || tcp); all -= got)
            got = CHECKED(way->receive(&link, sizeof buffer / 2));
        finish(gate);
    }
    close(link.receiver);
}

static int reap_all(void)
{
    int status, failed = 0;
    while (wait(&status) > 0)
        failed |= status;
    return failed != 0;
}

static int send_paths(char **paths, bool waits)
{
    int gate[2], failed = 0;
    CHECKED(pipe(gate));
    for (; *paths; paths++) {
        start_path(*paths, waits ? gate : NULL);
        failed |= !waits && reap_all();
    }
    if (waits)
        await_signal();
    close(gate[1]);
    return failed | reap_all();
}

static int overflow(uint64_t count)
{
    struct link link;
    int listener = bind_loopback(&link, '4', SOCK_STREAM, 0);
    CHECKED(listen(listener, 1));
    if (fork_as("", "listener") == 0)
        finish(true);
    close(listener);
    await_signal();
    for (uint64_t i = 0; i < count + 2; i++) { /* the queue holds two */
        int client = (int)CHECKED(socket(AF_INET, SOCK_STREAM | (i < 2 ? 0 : SOCK_NONBLOCK), 0));
        if (connect(client, (struct sockaddr *)&link.address, link.address_size) && i >= 2)
            close(client); /* before it tries again */
    }
    printf("%d\n", ntohs(link.address.sin6_port));
    fflush(stdout);
    finish(true);
}

static int stall(void)
{
    static char all[1 << 20];
    struct link link = make_link('4', SOCK_STREAM, 0, true);
    CHECKED(setsockopt(link.sender, SOL_SOCKET, SO_SNDBUF, &(int){1 << 16}, sizeof(int)));
    if (fork_as("", "sender") == 0) {
        CHECKED(write(link.sender, all, sizeof all));
        finish(true);
    }
    CHECKED(recv(link.receiver, buffer, 1, MSG_PEEK));
    await_signal();
    CHECKED(recv(link.receiver, all, sizeof all, MSG_WAITALL));
    puts("read");
    fflush(stdout);
    finish(true);
}

static struct tcp_info info_of(int fd)
{
    struct tcp_info info;
    CHECKED(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
    return info;
}

static int retransmit(void)
{
    struct link link = make_link('4', SOCK_STREAM, 0, true);
    struct sock_fprog drop_all = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0)};
    CHECKED(setsockopt(link.receiver, SOL_SOCKET, SO_ATTACH_FILTER, &drop_all, sizeof drop_all));
    pid_t sender = fork_as("", "sender");
    if (sender == 0) {
        CHECKED(by_write(&link, 100));
        finish(true);
    }
    while (!info_of(link.sender).tcpi_total_retrans)
        usleep(5000);
    CHECKED(setsockopt(link.receiver, SOL_SOCKET, SO_DETACH_FILTER, &(int){0}, sizeof(int)));
    while (info_of(link.sender).tcpi_unacked)
        usleep(5000);
    fprintf(stderr, "retransmits %u\n", info_of(link.sender).tcpi_total_retrans);
    kill(sender, SIGKILL);
    reap_all();
    return 0;
}

/* A stream that outruns its sink gathers several messages in a packet. An echo never does. */
__attribute__((noreturn)) static void stream(size_t size, bool to_itself)
{
    struct link link = make_link('4', SOCK_STREAM, 0, true);
    CHECKED(setsockopt(link.sender, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
    if (!to_itself && fork_as("", "sink") == 0)
        for (;;)
            CHECKED(by_read(&link, sizeof buffer));
    say_ready();
    for (;;) {
        CHECKED(by_write(&link, size));
        if (to_itself)
            CHECKED(by_read(&link, size));
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    block_signal();
    if (strcmp(mode, "send") == 0 || strcmp(mode, "wait") == 0)
        return send_paths(argv + 2, mode[0] == 'w');
    if (strcmp(mode, "overflow") == 0 && argc == 3)
        return overflow(number(argv[2]));
    if (strcmp(mode, "stall") == 0)
        return stall();
    if (strcmp(mode, "retransmit") == 0)
        return retransmit();
    bool echoes = strcmp(mode, "echo") == 0;
    if ((echoes || strcmp(mode, "stream") == 0) && argc == 3 && number(argv[2]) <= sizeof buffer)
        stream(number(argv[2]), echoes);
    usage("talker send|wait PATH... | overflow N | stall | retransmit | stream|echo SIZE");
}
