/*
 * Tasks that wait for each other in known ways. For each way, the task "w-WAY" spends all its time
 * waiting for "k-WAY", which keeps it waiting for MS each time. They run until this process ends.
 * Prints the port of each way that uses TCP.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "workload.h"

#define NS_PER_MS 1000000

static const char *way;
static uint64_t delay_ns;

static bool way_has(const char *word)
{
    return strstr(way, word);
}

static void name_self(const char *role)
{
    char name[16];
    snprintf(name, sizeof name, "%s-%s", role, way);
    prctl(PR_SET_NAME, name);
}

static bool fork_as(const char *role)
{
    if (fork() != 0)
        return false;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    name_self(role);
    return true;
}

static void delay(void)
{
    sleep_until(now_ns() + delay_ns);
}

static void put(int fd)
{
    if (write(fd, "x", 1) != 1)
        _exit(0);
}

static void take(int fd)
{
    static int epoll;
    if (way_has("epoll") && !epoll) {
        epoll = epoll_create1(0);
        epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
    }
    /* With "tick" it has a timer of its own, as most event loops do. No tick meets a reply. */
    int timeout_ms = way_has("tick") ? (int)(delay_ns / NS_PER_MS * 2 / 5) : -1;
    while (epoll && epoll_wait(epoll, &(struct epoll_event){0}, 1, timeout_ms) <= 0)
        continue;
    while (!epoll && way_has("poll") &&
           !poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms))
        continue;
    if (read(fd, &(char){0}, 1) != 1)
        _exit(0);
}

static char bulk[1 << 20];

/*
 * With "full" the waiter writes, with "push" it only reads, and otherwise it asks first. With
 * "once" a connection has one request, and with "rest" it pauses for MS after each reply.
 */
static void wait_on(int fd)
{
    if (way_has("full"))
        while (write(fd, bulk, sizeof bulk) > 0)
            continue;
    do {
        if (!way_has("push") && !way_has("pipe"))
            put(fd);
        take(fd);
        if (way_has("rest"))
            poll(NULL, 0, (int)(delay_ns / NS_PER_MS));
    } while (!way_has("once"));
}

static void answer_on(int fd)
{
    do {
        if (!way_has("push") && !way_has("pipe") && !way_has("full"))
            take(fd);
        delay();
        if (way_has("full")) {
            if (read(fd, bulk, sizeof bulk) <= 0)
                _exit(0);
        } else if (!way_has("brief")) {
            put(fd);
        } else if (fork_as("b")) {
            put(fd);
            _exit(0);
        }
    } while (!way_has("once"));
}

static void ignore(int number)
{
    (void)number;
}

/* A timer's signal breaks into each wait several times. */
static void set_alarms(void)
{
    uint64_t us = delay_ns / 5000;
    struct timeval period = {(time_t)(us / 1000000), (suseconds_t)(us % 1000000)};
    signal(SIGALRM, ignore);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

static void over_pipe(void)
{
    int ends[2];
    if (pipe(ends) != 0)
        die("pipe");
    bool writes = way_has("full");
    if (fork_as("k")) {
        signal(SIGCHLD, SIG_IGN);
        close(ends[writes]);
        answer_on(ends[!writes]);
    }
    close(ends[!writes]);
    if (way_has("ring"))
        set_alarms();
    wait_on(ends[writes]);
}

static int open_socket(int family)
{
    int fd = socket(family, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){1 << 17}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){1 << 17}, sizeof(int));
    return fd;
}

static void over_socket(void)
{
    union {
        struct sockaddr any;
        struct sockaddr_in tcp;
        struct sockaddr_un local;
    } address = {.tcp = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    if (way_has("unix")) {
        address.local = (struct sockaddr_un){.sun_family = AF_UNIX};
        snprintf(address.local.sun_path, sizeof address.local.sun_path, "%s.sock", way);
        unlink(address.local.sun_path);
        size = sizeof address.local;
    }
    int listener = open_socket(address.any.sa_family);
    if (bind(listener, &address.any, size) != 0 || listen(listener, 1) != 0)
        die("bind");
    if (way_has("tcp") && getsockname(listener, &address.any, &size) == 0)
        dprintf(STDOUT_FILENO, "%s %d\n", way, ntohs(address.tcp.sin_port));
    if (fork_as("k"))
        for (int fd;; close(fd))
            answer_on(fd = accept(listener, NULL, NULL));
    close(listener);
    for (int fd;; close(fd)) {
        fd = open_socket(address.any.sa_family);
        if (connect(fd, &address.any, size) != 0)
            die("connect");
        wait_on(fd);
    }
}

/* The keeper takes the lock again only once the waiter has had it. */
static sem_t *turns;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void lock(int fd, bool taken)
{
    if (way_has("flock"))
        flock(fd, taken ? LOCK_EX : LOCK_UN);
    else if (way_has("fcntl"))
        fcntl(fd, F_SETLKW, &(struct flock){.l_type = taken ? F_WRLCK : F_UNLCK});
    else if (!taken)
        pthread_mutex_unlock(&mutex);
    else if (way_has("timed"))
        pthread_mutex_timedlock(&mutex, &(struct timespec){.tv_sec = time(NULL) + 1000});
    else
        pthread_mutex_lock(&mutex);
}

static int open_lock(void)
{
    char path[32];
    snprintf(path, sizeof path, "%s.lock", way);
    return open(path, O_CREAT | O_RDWR, 0600);
}

static void *keep_lock(void *unused)
{
    name_self("k");
    for (int fd = open_lock();; sem_wait(&turns[1])) {
        lock(fd, true);
        sem_post(&turns[0]);
        delay();
        lock(fd, false);
    }
    return unused;
}

static void over_lock(void)
{
    turns =
        mmap(NULL, 2 * sizeof *turns, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(&turns[0], true, 0);
    sem_init(&turns[1], true, 0);
    if (way_has("mutex"))
        start_thread(keep_lock, NULL);
    else if (fork_as("k"))
        keep_lock(NULL);
    for (int fd = open_lock();; sem_post(&turns[1])) {
        while (sem_trywait(&turns[0]) != 0) /* so that its only sleep is on the lock */
            sched_yield();
        lock(fd, true);
        lock(fd, false);
    }
}

static void *signal_condition(void *unused)
{
    for (name_self("k");; pthread_cond_signal(&condition))
        delay();
    return unused;
}

static void wait_briefly(pthread_cond_t *on)
{
    uint64_t until_ns = now_ns() + delay_ns / 5;
    struct timespec until = {(time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S)};
    pthread_cond_clockwait(on, &mutex, CLOCK_MONOTONIC, &until);
}

/* With "retry" its waits time out. With "pause" it also sleeps as Java does, on a condition. */
static void over_condition(void)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    start_thread(signal_condition, NULL);
    pthread_mutex_lock(&mutex);
    while (!way_has("retry")) {
        pthread_cond_wait(&condition, &mutex);
        if (way_has("pause"))
            wait_briefly(&never);
    }
    for (;;)
        wait_briefly(&condition);
}

static void over_child(void)
{
    for (;; wait(NULL)) {
        if (fork_as("k")) {
            delay();
            _exit(0);
        }
    }
}

/* These two wait for no task. */
static void time_out(void)
{
    for (;;)
        poll(NULL, 0, (int)(delay_ns / NS_PER_MS));
}

static void write_and_sync(void)
{
    int fd = open(".", O_TMPFILE | O_WRONLY, 0600);
    while (pwrite(fd, bulk, 1 << 16, 0) > 0 && fdatasync(fd) == 0)
        continue;
    die("pwrite");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *word;
        void (*run)(void);
    } kinds[] = {{"pipe", over_pipe},      {"unix", over_socket}, {"tcp", over_socket},
                 {"mutex", over_lock},     {"flock", over_lock},  {"fcntl", over_lock},
                 {"cond", over_condition}, {"child", over_child}, {"timeout", time_out},
                 {"disk", write_and_sync}};
    if (argc < 3)
        usage("couples MS WAY...");
    delay_ns = number(argv[1]) * NS_PER_MS;
    for (int i = 2; i < argc; i++) {
        way = argv[i];
        for (size_t kind = 0; kind < sizeof kinds / sizeof kinds[0]; kind++)
            if (way_has(kinds[kind].word) && fork_as("w"))
                kinds[kind].run();
    }
    say_ready();
    pause();
    return 0;
}
