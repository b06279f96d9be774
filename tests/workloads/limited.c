/* Ends, fails and meets limits, a known number of times. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "workload.h"

#define MIB ((size_t)1 << 20)
#define FIRST_UNUSED_CALL 700
#define MOST_CHILDREN 64

static void *touch(size_t size, int flags)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        die("mmap");
    for (size_t at = 0; at < size; at += 4096)
        ((volatile char *)memory)[at] = 1;
    return memory;
}

static void *exit_with(void *status)
{
    usleep(2000);
    _exit((int)(intptr_t)status);
}

static void *replace_process(void *unused)
{
    execl("/proc/self/exe", "limited", "exit", "4", NULL);
    return unused;
}

static void crash(void)
{
    prctl(PR_SET_DUMPABLE, 0); /* no core file */
    (void)raise(SIGSEGV);
}

static void quit(void)
{
    start_thread(exit_with, (void *)7);
}

static void be_killed(void)
{
    (void)raise(SIGKILL);
}

static void outlive_leader(void)
{
    start_thread(exit_with, (void *)3);
    syscall(SYS_exit, 9);
}

static void exec_in_thread(void)
{
    start_thread(replace_process, NULL);
}

static void eat(void)
{
    for (;;)
        touch(MIB, MAP_PRIVATE);
}

/* Each child has three more threads. */
static void supervise(const char *name, void (*end)(void), uint64_t count)
{
    prctl(PR_SET_NAME, "supervisor");
    for (; count > 0; count--) {
        if (fork() == 0) {
            prctl(PR_SET_NAME, name);
            for (int i = 0; i < 3; i++)
                start_thread(sleep_forever, NULL);
            end();
            for (;;)
                pause();
        }
        wait(NULL);
    }
}

static int wake_fd;

static void wake_reader(int number)
{
    if (write(wake_fd, &number, 1) != 1)
        _exit(97);
}

/* A signal cuts a read short. Its handler writes the byte that a restarted read will get. */
static void interrupt_read(int flags)
{
    int ends[2];
    char byte;
    if (pipe(ends) != 0)
        die("pipe");
    wake_fd = ends[1];
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake_reader, .sa_flags = flags}, NULL);
    for (;;) { /* a signal that comes before the read interrupts nothing */
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
        if (read(ends[0], &byte, 1) < 0 || flags)
            break;
    }
    close(ends[0]);
    close(ends[1]);
}

static void fail(uint64_t count)
{
    int null = open("/dev/null", O_RDONLY);
    char byte;
    for (int i = 0; i < 3; i++) {
        interrupt_read(0);
        interrupt_read(SA_RESTART);
    }
    for (long call = FIRST_UNUSED_CALL; call < FIRST_UNUSED_CALL + 40; call++)
        syscall(call);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, 1});
    for (; count > 0; count--) {
        syscall(SYS_dup, null);
        syscall(SYS_dup, -1);
        syscall(SYS_dup, -1);
        syscall(SYS_ppoll, NULL, 0, &(struct timespec){0}, NULL, 0);
        syscall(SYS_readv, null, &(struct iovec){&byte, 1}, 1);
        sched_yield();
    }
}

/* Every third descriptor is left closed. Shared memory must not count as anonymous. */
static void hold(uint64_t fds, uint64_t limit, uint64_t mib)
{
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit}) != 0)
        die("setrlimit");
    close_range(3, ~0U, 0);
    for (uint64_t i = 3; i < fds; i++)
        if (dup2(STDERR_FILENO, (int)(i + i / 2)) < 0)
            die("dup2");
    touch(mib * MIB + 1, MAP_PRIVATE);
    touch(mib * MIB / 2 + 1, MAP_SHARED);
    say_ready();
    for (;;)
        usleep(20000);
}

static void be_refused(uint64_t count)
{
    pid_t children[MOST_CHILDREN];
    size_t started = 0;
    while (count > 0 && started < MOST_CHILDREN) {
        pid_t child = fork();
        if (child == 0)
            for (;;)
                pause();
        if (child > 0)
            children[started++] = child;
        else
            count--;
    }
    while (started > 0) {
        kill(children[--started], SIGKILL);
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    uint64_t count = argc > 2 ? number(argv[2]) : 0;
    if (!strcmp(mode, "ends")) {
        supervise("worker", crash, 12);
        supervise("quitter", quit, 5);
        supervise("killed", be_killed, 2);
        supervise("headless", outlive_leader, 1);
        supervise("replaced", exec_in_thread, 1);
    } else if (!strcmp(mode, "exit")) {
        return (int)count;
    } else if (!strcmp(mode, "ooms")) {
        supervise("eater", eat, count);
    } else if (!strcmp(mode, "eat")) {
        eat();
    } else if (!strcmp(mode, "fail")) {
        fail(count);
    } else if (!strcmp(mode, "hold") && argc == 5) {
        hold(count, number(argv[3]), number(argv[4]));
    } else if (!strcmp(mode, "forks")) {
        be_refused(count);
    } else {
        usage("limited ends | exit STATUS | ooms N | eat | fail N | hold FDS LIMIT MIB | forks N");
    }
    return 0;
}
