/*
 * Waits in known ways. `cycle` computes for 20 ms, then spends 30 in a futex, 10 in poll and 40
 * asleep. `kinds` has a thread for each way to sleep, named after it. `syncs` writes and syncs.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

#define NS_PER_MS 1000000

static uint64_t own_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

static void wait_in_futex(const struct timespec *timeout)
{
    int word = 0;
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, timeout, NULL, 0);
}

static void cycle(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        for (uint64_t end_ns = own_cpu_ns() + 20 * NS_PER_MS; own_cpu_ns() < end_ns;)
            continue;
        wait_in_futex(&(struct timespec){.tv_nsec = 30 * NS_PER_MS});
        poll(NULL, 0, 10);
        sleep_until(now_ns() + 40 * NS_PER_MS);
    }
}

static void *sleep_as_named(void *name)
{
    prctl(PR_SET_NAME, name);
    int ends[2];
    char byte;
    if (strcmp(name, "futex") == 0)
        wait_in_futex(NULL);
    else if (strcmp(name, "flock") == 0 && flock(open(".", O_RDONLY), LOCK_EX) == 0)
        flock(open(".", O_RDONLY), LOCK_EX);
    else if (strcmp(name, "pipe") == 0 && pipe(ends) == 0 && read(ends[0], &byte, 1) < 0)
        die("read");
    else if (strcmp(name, "epoll") == 0)
        epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    else if (strcmp(name, "sleep") == 0)
        sleep_until(now_ns() + 1000 * NS_PER_S);
    else if (strcmp(name, "wait") == 0)
        wait(NULL);
    die(name);
}

static void sleep_in_each_way(void)
{
    static const char *const names[] = {"futex", "flock", "pipe", "epoll", "sleep", "wait"};
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, "stopped");
        raise(SIGSTOP);
        _exit(0);
    }
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        start_thread(sleep_as_named, (void *)names[i]);
    say_ready();
    pause();
}

static void write_and_sync(uint64_t count)
{
    static char block[1 << 16];
    int fd = open(".", O_TMPFILE | O_WRONLY, 0600);
    for (uint64_t i = 0; i < count; i++)
        if (pwrite(fd, block, sizeof block, 0) < 0 || fdatasync(fd) != 0)
            die("pwrite");
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    uint64_t count = argc > 2 ? number(argv[2]) : FOREVER;
    for (uint64_t i = 0; argc > 3 && i < number(argv[3]); i++)
        start_thread(sleep_forever, NULL);
    if (strcmp(way, "kinds") == 0)
        sleep_in_each_way();
    say_ready();
    if (strcmp(way, "cycle") == 0)
        cycle(count);
    else if (strcmp(way, "syncs") == 0)
        write_and_sync(count);
    else
        usage("waiter cycle|syncs|kinds [COUNT [IDLE_THREADS]]");
    return 0;
}
