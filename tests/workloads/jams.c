/*
 * Waits that never end, each between processes or threads of known names. In a scene "x", the task
 * "x:waiter" sleeps until "x:holder" does something, which it never does. All end with the parent.
 * The arguments name the scenes. Without any, it stages all of those in which nothing ever wakes.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "workload.h"

#define NOT_INLINED __attribute__((noinline))

static const char *scene;

static int must(long result, const char *what)
{
    if (result < 0)
        die(what);
    return (int)result;
}

static void play(const char *role)
{
    char name[16];
    snprintf(name, sizeof name, "%s:%s", scene, role);
    prctl(PR_SET_NAME, name);
}

/* True in the child. */
static bool cast(const char *role)
{
    if (must(fork(), "fork"))
        return false;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    play(role);
    return true;
}

NOT_INLINED __attribute__((noreturn)) static void doze(void)
{
    for (;;)
        sleep(100000);
}

static char *shared_page(void)
{
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

/* Returns once this many have come. */
static void meet(int *arrivals, int count)
{
    __atomic_add_fetch(arrivals, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(arrivals, __ATOMIC_SEQ_CST) < count)
        usleep(1000);
}

/* `command` is for fcntl, or 0 for flock. */
NOT_INLINED static int lock_file(const char *suffix, int command)
{
    char path[64];
    snprintf(path, sizeof path, "%s%s.lock", scene, suffix);
    int fd = must(open(path, O_RDWR | O_CREAT, 0666), path);
    struct flock range = {.l_type = F_WRLCK, .l_start = 10, .l_len = 5};
    must(command ? fcntl(fd, command, &range) : flock(fd, LOCK_EX), "lock");
    return fd;
}

static void file_lock(int command)
{
    int *arrivals = (int *)shared_page();
    bool waits = cast("waiter");
    if (!waits)
        lock_file("", command);
    meet(arrivals, 2);
    if (waits)
        lock_file("", command);
}

/* As flock(1) does with a shell's descriptor, a child takes the lock and ends. */
static void inherited_lock(int unused)
{
    int *arrivals = (int *)shared_page();
    if (cast("waiter")) {
        meet(arrivals, 2);
        lock_file("", unused);
    }
    int fd = must(open("left.lock", O_RDWR | O_CREAT, 0666), "open");
    if (cast("taker"))
        _exit(flock(fd, LOCK_EX));
    wait(NULL);
    meet(arrivals, 2);
}

static void crossed_files(int unused)
{
    int *arrivals = (int *)shared_page();
    bool second = cast("waiter");
    lock_file(second ? "2" : "1", unused);
    meet(arrivals, 2);
    lock_file(second ? "1" : "2", unused);
}

static pthread_mutex_t mutexes[2];
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static int thread_arrivals;

NOT_INLINED static void take_mutex(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    meet(&thread_arrivals, 2);
}

static void *want_mutexes(void *own)
{
    play("waiter");
    take_mutex(own);
    take_mutex(&mutexes[0]);
    return NULL;
}

enum {
    PLAIN,
    INHERITS_PRIORITY,
    ROBUST,
    CROSSED,
    SHARED,
};

static void mutex(int kind)
{
    pthread_mutexattr_t attributes;
    pthread_mutex_t *first = kind == SHARED ? (pthread_mutex_t *)shared_page() : &mutexes[0];
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes,
                                  kind == INHERITS_PRIORITY ? PTHREAD_PRIO_INHERIT : 0);
    pthread_mutexattr_setrobust(&attributes, kind == ROBUST);
    pthread_mutexattr_setpshared(&attributes, kind == SHARED);
    pthread_mutex_init(first, &attributes);
    pthread_mutex_lock(first);
    if (kind == SHARED) {
        if (cast("waiter"))
            take_mutex(first);
        return;
    }
    start_thread(want_mutexes, &mutexes[1]);
    meet(&thread_arrivals, 2);
    if (kind == CROSSED)
        take_mutex(&mutexes[1]);
}

static void *want_rwlock(void *unused)
{
    play("waiter");
    pthread_rwlock_rdlock(&rwlock);
    return unused;
}

static void written_rwlock(__attribute__((unused)) int unused)
{
    pthread_rwlock_wrlock(&rwlock);
    start_thread(want_rwlock, NULL);
}

static void *want_signal(void *unused)
{
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    play("waiter");
    pthread_mutex_lock(&mutexes[0]);
    pthread_cond_wait(&condition, &mutexes[0]);
    return unused;
}

static void condition(__attribute__((unused)) int unused)
{
    start_thread(want_signal, NULL);
}

static void *hold_on(__attribute__((unused)) void *unused)
{
    play("holder");
    doze();
}

static void join(__attribute__((unused)) int unused)
{
    pthread_t thread;
    play("waiter");
    pthread_create(&thread, NULL, hold_on, NULL);
    pthread_join(thread, NULL);
}

static void child(__attribute__((unused)) int unused)
{
    play("waiter");
    if (!cast("holder"))
        wait(NULL);
}

static int borrow(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    hold_on(unused);
    return 0;
}

/* The parent's sleep is uninterruptible. */
static void unfinished_spawn(__attribute__((unused)) int unused)
{
    static char stack[1 << 16];
    play("waiter");
    clone(borrow, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
}

NOT_INLINED static void flood(int fd)
{
    static const char bytes[1 << 16];
    while (write(fd, bytes, sizeof bytes) > 0)
        continue;
}

NOT_INLINED static void await_byte(int fd)
{
    char byte;
    if (read(fd, &byte, 1) != 1)
        die("read");
}

enum {
    QUIET,
    FULL,
    STOPPED,
};

static void pipe_ends(int kind)
{
    int ends[2];
    must(pipe(ends), "pipe");
    bool waits = cast("waiter");
    close(ends[waits == (kind == QUIET)]);
    if (waits && kind == QUIET)
        await_byte(ends[0]);
    else if (waits)
        flood(ends[1]);
    else if (kind == STOPPED)
        raise(SIGSTOP);
}

enum {
    UNIX = 1,
    EVENT_LOOP = 2, /* the client sleeps in epoll, with a quiet pipe beside its connection */
    ANSWERED = 4,   /* the server has replied, and awaits the next request */
    UNACCEPTED = 8,
    IMPATIENT = 16, /* the client polls with a timeout, again and again */
};

static void await_in_epoll(int fd)
{
    int ends[2], poller = must(epoll_create1(0), "epoll");
    struct epoll_event event = {.events = EPOLLIN};
    must(pipe(ends), "pipe");
    epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
    epoll_wait(poller, &event, 1, -1);
}

static void say(int fd)
{
    must(write(fd, "?", 1), "write");
}

static void connection(int how)
{
    union {
        struct sockaddr any;
        struct sockaddr_in internet;
        struct sockaddr_un local;
    } address = {.internet = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
    if (how & UNIX) {
        address.local = (struct sockaddr_un){.sun_family = AF_UNIX};
        snprintf(address.local.sun_path, sizeof address.local.sun_path, "%s.socket", scene);
        unlink(address.local.sun_path);
    }
    socklen_t size = how & UNIX ? sizeof address.local : sizeof address.internet;
    int fd = must(socket(address.any.sa_family, SOCK_STREAM, 0), "socket");
    must(bind(fd, &address.any, size) || listen(fd, 1) ? -1 : getsockname(fd, &address.any, &size),
         "listen");
    if (cast("waiter")) {
        close(fd);
        fd = must(socket(address.any.sa_family, SOCK_STREAM, 0), "socket");
        must(connect(fd, &address.any, size), "connect");
        say(fd);
        while (how & IMPATIENT && !poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 130))
            continue;
        await_byte(fd);
        if (!(how & ANSWERED))
            say(fd);
        (how & EVENT_LOOP ? await_in_epoll : await_byte)(fd);
    } else if (!(how & UNACCEPTED)) {
        fd = must(accept(fd, NULL, NULL), "accept");
        await_byte(fd);
        say(fd);
        await_byte(fd);
    }
}

static const struct {
    const char *name;
    void (*stage)(int how); /* whoever returns from it dozes */
    int how;
} scenes[] = {
    {"flock", file_lock, 0},
    {"posix", file_lock, F_SETLKW},
    {"ofd", file_lock, F_OFD_SETLKW},
    {"left", inherited_lock, 0},
    {"files", crossed_files, 0},
    {"mutex", mutex, PLAIN},
    {"pi", mutex, INHERITS_PRIORITY},
    {"robust", mutex, ROBUST},
    {"cycle", mutex, CROSSED},
    {"shared", mutex, SHARED},
    {"rwlock", written_rwlock, 0},
    {"cond", condition, 0},
    {"join", join, 0},
    {"child", child, 0},
    {"vfork", unfinished_spawn, 0},
    {"quiet", pipe_ends, QUIET},
    {"full", pipe_ends, FULL},
    {"stop", pipe_ends, STOPPED},
    {"tcp", connection, 0},
    {"epoll", connection, EVENT_LOOP},
    {"queue", connection, UNACCEPTED},
    {"retry", connection, UNACCEPTED | IMPATIENT},
    {"pool", connection, EVENT_LOOP | ANSWERED},
    {"unix", connection, UNIX},
    {"uepoll", connection, UNIX | EVENT_LOOP},
    {"uqueue", connection, UNIX | UNACCEPTED},
    {"upool", connection, UNIX | EVENT_LOOP | ANSWERED},
};

int main(int count, char **words)
{
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        bool wanted = count == 1 && !(scenes[i].stage == connection && scenes[i].how & IMPATIENT);
        scene = scenes[i].name;
        for (int word = 1; word < count; word++)
            wanted |= strcmp(words[word], scene) == 0;
        if (wanted && cast("holder")) {
            scenes[i].stage(scenes[i].how);
            doze();
        }
    }
    say_ready();
    doze();
}
