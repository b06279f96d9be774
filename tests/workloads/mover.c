/*
 * Reads and writes known amounts, in the current folder and over loopback.
 *
 *   mover known       every kind of call and descriptor. Leaves in ./moved a line for each object:
 *                     its kind, name, bytes read and bytes written, parted by tabs
 *   mover uring       the same through io_uring
 *   mover files N     10 bytes to each of N files, then a megabyte to ./hot among 1,000 more
 *   mover clients N   10 bytes over each of N connections to one port; also leaves ./moved
 *   mover endless     reads a byte of /dev/zero, for ever
 *   mover echo        sends itself a byte over TCP and reads it, for ever
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/io_uring.h>
#include <stddef.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "workload.h"

#define MOST_NAME_BYTES 512

static char buffer[1 << 16];
static FILE *moved;

static int checked(long result, const char *what)
{
    if (result < 0)
        die(what);
    return (int)result;
}

#define CHECKED(call) checked(call, #call)

static void expect(const char *kind, const char *name, long read, long written)
{
    fprintf(moved, "%s\t%s\t%ld\t%ld\n", kind, name, read, written);
}

/* As the kernel names it now. */
static void expect_of(const char *kind, int fd, long read, long written)
{
    char link[32], name[MOST_NAME_BYTES] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    CHECKED(readlink(link, name, sizeof name - 1));
    expect(kind, name, read, written);
}

static void expect_port(const char *kind, const char *host, int server, long read, long written)
{
    struct sockaddr_in6 address = {0};
    CHECKED(getsockname(server, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    char name[32];
    snprintf(name, sizeof name, "%s:%d", host, ntohs(address.sin6_port));
    expect(kind, name, read, written);
}

static int create(const char *name)
{
    return CHECKED(open(name, O_RDWR | O_CREAT | O_TRUNC, 0600));
}

static void use_files(void)
{
    struct iovec halves[] = {{buffer, 30}, {buffer, 70}};
    int fd = create("plain");
    CHECKED(write(fd, buffer, 1000));
    CHECKED(pwrite(fd, buffer, 200, 0));
    CHECKED(writev(fd, halves, 2));
    CHECKED(pread(fd, buffer, sizeof buffer, 100));
    CHECKED(preadv(fd, halves, 2, 0));
    CHECKED(fsync(fd));
    int copy = create("copy");
    CHECKED(copy_file_range(fd, &(off64_t){0}, copy, NULL, 300, 0));
    CHECKED(sendfile(copy, fd, &(off_t){0}, 40));
    expect_of("file", fd, 1000 + 100 + 340, 1300);
    expect_of("file", copy, 0, 340);

    close(fd);
    fd = create("before"); /* the same descriptor again */
    expect_of("file", fd, 0, CHECKED(write(fd, buffer, 11)));
    CHECKED(rename("before", "after \033[31m\"\\"));
    expect_of("file", fd, 0, CHECKED(write(fd, buffer, 12)));
    fd = create("deleted");
    expect_of("file", fd, 0, 13);
    CHECKED(unlink("deleted"));
    CHECKED(write(fd, buffer, 13));

    char long_name[NAME_MAX + 1] = "";
    memset(long_name, 'n', NAME_MAX);
    fd = create(long_name);
    expect_of("file", fd, 0, CHECKED(write(fd, buffer, 14)));
    fd = CHECKED(open("/dev/zero", O_RDONLY));
    expect_of("file", fd, CHECKED(read(fd, buffer, 15)), 0);
    if (write(fd, buffer, 16) >= 0)
        die("a write that should fail");
    fd = CHECKED(eventfd(1, 0));
    expect("other", "[eventfd]", CHECKED(read(fd, buffer, 8)), 0);
}

static void use_pipes(void)
{
    int ends[2], other[2], file = create("spliced");
    CHECKED(pipe(ends));
    CHECKED(pipe(other));
    CHECKED(write(ends[1], buffer, 100));
    CHECKED(vmsplice(ends[1], &(struct iovec){buffer, 50}, 1, 0));
    CHECKED(tee(ends[0], other[1], 20, 0));
    CHECKED(splice(ends[0], NULL, file, NULL, 60, 0));
    CHECKED(read(ends[0], buffer, sizeof buffer));
    expect_of("pipe", ends[0], 170, 150);
    expect_of("pipe", other[0], 0, 20);
    expect_of("file", file, 0, 60);
    CHECKED(mkfifo("fifo", 0600));
    int fifo = CHECKED(open("fifo", O_RDWR));
    expect_of("pipe", fifo, 0, CHECKED(write(fifo, buffer, 17)));
    unlink("fifo");
}

struct server {
    int fd;
    struct sockaddr_storage address;
    socklen_t size;
};

static struct server serve(int type, const void *address, socklen_t size)
{
    struct server server = {CHECKED(socket(*(const sa_family_t *)address, type, 0)),
                            .size = sizeof server.address};
    CHECKED(bind(server.fd, address, size));
    CHECKED(getsockname(server.fd, (struct sockaddr *)&server.address, &server.size));
    if (type == SOCK_STREAM)
        CHECKED(listen(server.fd, 0));
    return server;
}

static struct server serve_ip(int family, int type)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    return family == AF_INET ? serve(type, &ipv4, sizeof ipv4) : serve(type, &ipv6, sizeof ipv6);
}

static void connect_to(const struct server *server, int ends[2])
{
    ends[0] = CHECKED(socket(server->address.ss_family, SOCK_STREAM, 0));
    CHECKED(connect(ends[0], (const struct sockaddr *)&server->address, server->size));
    ends[1] = CHECKED(accept(server->fd, NULL, NULL));
}

/* The client sends 200 bytes and gets 7. */
static void converse(const struct server *server)
{
    int ends[2];
    struct msghdr message = {.msg_iov = &(struct iovec){buffer, 100}, .msg_iovlen = 1};
    connect_to(server, ends);
    CHECKED(send(ends[0], buffer, 100, 0));
    CHECKED(sendmsg(ends[0], &message, 0));
    CHECKED(recv(ends[1], buffer, 50, MSG_PEEK));
    CHECKED(recv(ends[1], buffer, 100, MSG_WAITALL));
    CHECKED(recvmsg(ends[1], &message, MSG_WAITALL));
    CHECKED(write(ends[1], buffer, 7));
    CHECKED(read(ends[0], buffer, sizeof buffer));
}

static void use_ip(int family, const char *host)
{
    struct server server = serve_ip(family, SOCK_STREAM);
    converse(&server);
    converse(&server);
    expect_port("tcp", host, server.fd, 14, 400);
    expect_port("tcp", "", server.fd, 400, 14);

    server = serve_ip(family, SOCK_DGRAM);
    int client = CHECKED(socket(family, SOCK_DGRAM, 0));
    struct sockaddr_storage from;
    socklen_t size = sizeof from;
    struct mmsghdr messages[2] = {
        {{&server.address, server.size, &(struct iovec){buffer, 30}, 1, NULL, 0, 0}, 0}};
    messages[1] = messages[0];
    CHECKED(sendto(client, buffer, 5, 0, (struct sockaddr *)&server.address, server.size));
    CHECKED(recvfrom(server.fd, buffer, 99, 0, (struct sockaddr *)&from, &size));
    CHECKED(sendto(server.fd, buffer, 9, 0, (struct sockaddr *)&from, size));
    CHECKED(recv(client, buffer, 99, 0));
    CHECKED(sendmmsg(client, messages, 2, 0));
    messages[0].msg_hdr.msg_name = messages[1].msg_hdr.msg_name = NULL;
    CHECKED(recvmmsg(server.fd, messages, 2, 0, NULL));

    struct server second = serve_ip(family, SOCK_DGRAM);
    messages[0].msg_hdr.msg_name = &server.address;
    messages[1].msg_hdr.msg_name = &second.address;
    CHECKED(sendmmsg(client, messages, 2, 0));
    expect_port("udp", host, server.fd, 9, 65);
    expect_port("udp", "", server.fd, 65, 9);
    expect_port("udp", "", client, 0, 60);
}

static void use_unix(void)
{
    struct sockaddr_un address = {AF_UNIX, "./stream"};
    unlink(address.sun_path);
    struct server server = serve(SOCK_STREAM, &address, sizeof address);
    converse(&server);
    expect("unix", "./stream", 207, 207);

    int length = snprintf(address.sun_path, sizeof address.sun_path, "@mover-%d", getpid());
    expect("unix", address.sun_path, 0, 21);
    address.sun_path[0] = '\0';
    server = serve(SOCK_DGRAM, &address,
                   (socklen_t)(offsetof(struct sockaddr_un, sun_path) + (size_t)length));
    CHECKED(sendto(CHECKED(socket(AF_UNIX, SOCK_DGRAM, 0)), buffer, 21, 0,
                   (struct sockaddr *)&server.address, server.size));

    int ends[2];
    CHECKED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    expect_of("unix", ends[0], 0, CHECKED(write(ends[0], buffer, 22)));
}

static void use_children(void)
{
    int fd = create("shared");
    for (int i = 0; i < 20; i++) {
        if (CHECKED(fork()) == 0)
            _exit(write(fd, buffer, 100) != 100);
        wait(NULL);
    }
    expect_of("file", fd, 0, 2000);
}

static struct {
    int fd;
    struct io_uring_params layout;
    char *queues;
    struct io_uring_sqe *request;
} ring;

static int await_result(void)
{
    CHECKED(syscall(SYS_io_uring_enter, ring.fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0));
    const struct io_uring_cqe *results = (const void *)(ring.queues + ring.layout.cq_off.cqes);
    unsigned *head = (unsigned *)(ring.queues + ring.layout.cq_off.head);
    int result = results[(*head)++ % ring.layout.cq_entries].res;
    errno = -result;
    return checked(result, "a request of io_uring");
}

static int submit(struct io_uring_sqe request)
{
    *ring.request = request;
    ++*(unsigned *)(ring.queues + ring.layout.sq_off.tail);
    CHECKED(syscall(SYS_io_uring_enter, ring.fd, 1, 0, 0, NULL, 0));
    return await_result();
}

#define SUBMIT(operation, descriptor, ...)                                                         \
    submit((struct io_uring_sqe){.opcode = IORING_OP_##operation, .fd = (descriptor), __VA_ARGS__})
#define OF_BUFFER(size) .addr = (uintptr_t)buffer, .len = (size)

static void use_uring(void)
{
    ring.fd = CHECKED(syscall(SYS_io_uring_setup, 1, &ring.layout));
    ring.queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQ_RING);
    ring.request = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQES);
    int fd = create("by-ring"), ends[2];
    SUBMIT(WRITE, fd, OF_BUFFER(1000));
    SUBMIT(WRITE, fd, OF_BUFFER(500), .flags = IOSQE_ASYNC);
    SUBMIT(FSYNC, fd, .len = 0);
    CHECKED(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_FILES, &fd, 1));
    SUBMIT(READ, 0, OF_BUFFER(5000), .flags = IOSQE_FIXED_FILE);
    expect_of("file", fd, 1000, 1500);

    struct server server = serve_ip(AF_INET, SOCK_STREAM);
    connect_to(&server, ends);
    SUBMIT(SEND, ends[0], OF_BUFFER(70));
    SUBMIT(RECV, ends[1], OF_BUFFER(70), .msg_flags = MSG_PEEK);
    SUBMIT(RECV, ends[1], OF_BUFFER(40));
    SUBMIT(PROVIDE_BUFFERS, 4, OF_BUFFER(100));
    SUBMIT(RECV, ends[1], .flags = IOSQE_BUFFER_SELECT, .ioprio = IORING_RECV_MULTISHOT,
           .user_data = 1);
    CHECKED(write(ends[0], buffer, 5));
    await_result();
    expect_port("tcp", "127.0.0.1", server.fd, 0, 75);
    expect_port("tcp", "", server.fd, 75, 0);
}

static void touch(uint64_t index)
{
    char name[32];
    snprintf(name, sizeof name, "cold-%llu", (unsigned long long)index);
    int fd = create(name);
    CHECKED(write(fd, buffer, 10));
    CHECKED(close(fd));
    CHECKED(unlink(name));
}

static void use_many_files(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        touch(i);
    int hot = create("hot");
    for (uint64_t i = 0; i < 1000; i++) {
        CHECKED(pwrite(hot, buffer, 1000, 0));
        touch(count + i);
    }
}

static void use_many_clients(uint64_t count)
{
    struct server server = serve_ip(AF_INET, SOCK_STREAM);
    for (uint64_t i = 0; i < count; i++) {
        int ends[2];
        connect_to(&server, ends);
        CHECKED(write(ends[0], buffer, 10));
        CHECKED(read(ends[1], buffer, 10));
        /* A reset leaves no socket in TIME_WAIT, so ports do not run out. */
        setsockopt(ends[0], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        CHECKED(close(ends[0]));
        CHECKED(close(ends[1]));
    }
    expect_port("tcp", "127.0.0.1", server.fd, 0, 10 * (long)count);
    expect_port("tcp", "", server.fd, 10 * (long)count, 0);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "endless") == 0) {
        int fd = CHECKED(open("/dev/zero", O_RDONLY));
        say_ready();
        for (;;)
            CHECKED(read(fd, buffer, 1));
    }
    if (strcmp(mode, "echo") == 0) {
        struct server server = serve_ip(AF_INET, SOCK_STREAM);
        int ends[2];
        connect_to(&server, ends);
        say_ready();
        for (;;) {
            CHECKED(write(ends[0], buffer, 1));
            CHECKED(read(ends[1], buffer, 1));
        }
    }
    moved = fdopen(create("moved"), "w");
    if (strcmp(mode, "known") == 0) {
        use_files();
        use_pipes();
        use_ip(AF_INET, "127.0.0.1");
        use_ip(AF_INET6, "[::1]");
        use_unix();
        use_children();
    } else if (strcmp(mode, "uring") == 0) {
        use_uring();
    } else if (strcmp(mode, "files") == 0 && argc == 3) {
        use_many_files(number(argv[2]));
    } else if (strcmp(mode, "clients") == 0 && argc == 3) {
        use_many_clients(number(argv[2]));
    } else {
        usage("mover known | uring | files N | clients N | endless | echo");
    }
    return fclose(moved) != 0;
}
