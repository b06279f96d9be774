/*
 * Sleeps in ways that a call's number does not tell. `odd` has a thread for each, named after it.
 * `aio N` and `uring N` each make N direct reads of a file in the working folder, one at a time.
 * `dozers N` has N processes that work for 1 to 9 ms every 3 s, twelve at a time.
 */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "workload.h"

#define BLOCK_BYTES (1 << 20)
#define NS_PER_MS 1000000

static const struct timespec long_time = {.tv_sec = 1000};

struct uring {
    long fd;
    struct io_uring_params layout;
    char *rings;
    struct io_uring_sqe *entry;
};

static void *map_ring(long fd, off_t offset)
{
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, (int)fd, offset);
}

static struct uring uring_open(void)
{
    struct uring ring = {0};
    ring.fd = syscall(SYS_io_uring_setup, 1, &ring.layout);
    if (ring.fd < 0)
        die("io_uring_setup");
    ring.rings = map_ring(ring.fd, IORING_OFF_SQ_RING);
    ring.entry = map_ring(ring.fd, IORING_OFF_SQES);
    return ring;
}

/* Submits the request, and waits for it also through a stop. */
static void uring_do(struct uring *ring, struct io_uring_sqe request)
{
    unsigned *done = (unsigned *)(ring->rings + ring->layout.cq_off.tail);
    unsigned *taken = (unsigned *)(ring->rings + ring->layout.cq_off.head);
    *ring->entry = request;
    __atomic_add_fetch((unsigned *)(ring->rings + ring->layout.sq_off.tail), 1, __ATOMIC_RELEASE);
    for (int count = 1; __atomic_load_n(done, __ATOMIC_ACQUIRE) == *taken; count = 0)
        syscall(SYS_io_uring_enter, ring->fd, count, 1, IORING_ENTER_GETEVENTS, NULL, 0);
    __atomic_add_fetch(taken, 1, __ATOMIC_RELEASE);
}

static void *sleep_as_named(void *name)
{
    prctl(PR_SET_NAME, name);
    int word = 0, ends[2];
    if (strcmp(name, "poll") == 0) {
        poll(NULL, 0, 1000000);
    } else if (strcmp(name, "futex") == 0) {
        syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &long_time, NULL, 0);
    } else if (strcmp(name, "nap") == 0) {
        nanosleep(&long_time, NULL);
    } else if (strcmp(name, "fifo") == 0) {
        open("unwritten", O_RDONLY);
    } else if (strcmp(name, "recv") == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0) {
        struct uring ring = uring_open();
        uring_do(&ring,
                 (struct io_uring_sqe){
                     .opcode = IORING_OP_RECV, .fd = ends[0], .addr = (uintptr_t)&word, .len = 1});
    }
    die(name);
}

/* The child never gets to its exec, since nobody opens the fifo's other end. */
static void hang_in_spawn(void)
{
    prctl(PR_SET_NAME, "spawn");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, "unwritten", O_RDONLY, 0);
    posix_spawn(&(pid_t){0}, "/bin/true", &actions, NULL, (char *[]){"true", NULL}, environ);
    die("posix_spawn");
}

static void sleep_oddly(bool with_uring)
{
    static const char *const names[] = {"poll", "futex", "nap", "fifo", "recv"};
    mkfifo("unwritten", 0600);
    if (fork() == 0)
        hang_in_spawn();
    for (size_t i = 0; i < sizeof names / sizeof names[0] - !with_uring; i++)
        start_thread(sleep_as_named, (void *)names[i]);
    say_ready();
    pause();
}

static void read_directly(bool with_uring, uint64_t count)
{
    static char block[BLOCK_BYTES] __attribute__((aligned(4096)));
    int fd = open(".", O_TMPFILE | O_RDWR | O_DIRECT, 0600);
    aio_context_t context = 0;
    if (pwrite(fd, block, sizeof block, 0) < 0 || syscall(SYS_io_setup, 1, &context) != 0)
        die("pwrite");
    struct uring ring = with_uring ? uring_open() : (struct uring){0};
    struct iocb request = {
        .aio_fildes = (uint32_t)fd, .aio_buf = (uintptr_t)block, .aio_nbytes = sizeof block};
    while (count--)
        if (with_uring)
            uring_do(&ring, (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                                  .fd = fd,
                                                  .addr = (uintptr_t)block,
                                                  .len = sizeof block});
        else if (syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}) != 1 ||
                 syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, NULL) != 1)
            die("io_submit");
    _exit(0);
}

static void doze(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        if (fork() != 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, "dozer");
        for (sleep_until(now_ns() + i / 12 * 400 * NS_PER_MS);; sleep(3))
            for (uint64_t end_ns = now_ns() + (1 + i % 9) * NS_PER_MS; now_ns() < end_ns;)
                continue;
    }
    say_ready();
    pause();
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    uint64_t count = argc > 2 ? number(argv[2]) : 0;
    if (strcmp(way, "odd") == 0)
        sleep_oddly(argc > 2);
    else if (strcmp(way, "aio") == 0 || strcmp(way, "uring") == 0)
        read_directly(way[0] == 'u', count);
    else if (strcmp(way, "dozers") == 0)
        doze(count);
    usage("sleeper odd [uring] | aio N | uring N | dozers N");
}
