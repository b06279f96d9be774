/*
 * Plays one unusual life; if it says that it is ready, then on SIGUSR1. In each of two acts a task
 * takes the act's name, "first" or "second", and makes ACT_FAULTS faults.
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

#define ACT_FAULTS 4000
#define ACT_NS (NS_PER_S / 10)
#define REST_US 60000

static void act(const char *name)
{
    prctl(PR_SET_NAME, name);
    usleep(REST_US);
    fault_steadily(ACT_FAULTS * NS_PER_S / ACT_NS, 200, ACT_NS);
    usleep(REST_US);
}

static void await_cue(void)
{
    sigset_t cue;
    sigemptyset(&cue);
    sigaddset(&cue, SIGUSR1);
    say_ready();
    while (getenv("WORKLOAD_SAYS_READY") && sigwaitinfo(&cue, NULL) < 0)
        continue;
}

static pthread_t start_joinable(void *(*run)(void *))
{
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, run, NULL)))
        die("pthread_create");
    return thread;
}

static void exec_second(void)
{
    execl("/proc/thread-self/exe", "lives", "second", NULL);
    _exit(99);
}

static void second(void)
{
    act("second");
}

static void *cued_first_then_exec(void *unused)
{
    await_cue();
    act("first");
    exec_second();
    return unused;
}

static void thread_execs(void)
{
    pthread_join(start_joinable(cued_first_then_exec), NULL);
}

static void *late_second(void *unused)
{
    act("second");
    return unused;
}

static void leader_leaves(void)
{
    await_cue();
    act("first");
    start_joinable(late_second);
    pthread_exit(NULL);
}

static void *cued_first_then_thread(void *unused)
{
    usleep(REST_US);
    await_cue();
    act("first");
    start_joinable(late_second);
    return unused;
}

static void leader_has_left(void)
{
    start_joinable(cued_first_then_thread);
    pthread_exit(NULL);
}

static void vforks(void)
{
    await_cue();
    act("first");
    if (vfork() == 0)  /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        exec_second(); /* NOLINT(clang-analyzer-unix.Vfork): it only execs or exits */
    wait(NULL);
    usleep(REST_US);
}

/* Waits without reaping, for all who hold the pipe. */
static void outlive(void (*child)(void))
{
    int ends[2];
    char byte;
    if (pipe(ends) != 0)
        die("pipe");
    if (fork() == 0) {
        child();
        _exit(0);
    }
    close(ends[1]);
    if (read(ends[0], &byte, 1) != 0)
        die("read");
    usleep(REST_US);
}

static void orphan_second(void)
{
    if (fork() == 0)
        second();
}

static void daemonizes(void)
{
    await_cue();
    act("first");
    outlive(orphan_second);
}

static void leaves_a_zombie(void)
{
    await_cue();
    act("first");
    outlive(second);
    wait(NULL);
    usleep(REST_US);
}

static void ignores_sigchld(void)
{
    signal(SIGCHLD, SIG_IGN);
    leaves_a_zombie();
}

static void reaps_an_older_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        act("older");
        _exit(0);
    }
    waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    await_cue();
    wait(NULL);
    act("first");
    outlive(second);
}

static void is_not_dumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    await_cue();
}

static const struct {
    const char *name;
    void (*play)(void);
} lives[] = {
    {"second", second},
    {"thread-execs", thread_execs},
    {"leader-leaves", leader_leaves},
    {"leader-has-left", leader_has_left},
    {"vforks", vforks},
    {"daemonizes", daemonizes},
    {"leaves-a-zombie", leaves_a_zombie},
    {"ignores-sigchld", ignores_sigchld},
    {"reaps-an-older-child", reaps_an_older_child},
    {"is-not-dumpable", is_not_dumpable},
};

int main(int argc, char **argv)
{
    sigset_t cue;
    sigemptyset(&cue);
    sigaddset(&cue, SIGUSR1);
    sigprocmask(SIG_BLOCK, &cue, NULL);
    for (size_t i = 0; argc == 2 && i < sizeof lives / sizeof *lives; i++) {
        if (strcmp(argv[1], lives[i].name) == 0) {
            lives[i].play();
            return 0;
        }
    }
    usage("lives LIFE");
}
