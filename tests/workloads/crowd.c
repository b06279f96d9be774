/*
 * PROCESSES processes of THREADS threads that never wake, but for WAKERS of them: one in each of
 * the first processes, which are named "waker", wakes PER_SECOND times a second. Says the wakers'
 * pids once every thread exists. The processes end with their parent.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

static void live(uint64_t threads, uint64_t period_ns, uint64_t phase_ns, int done_fd)
{
    bool wakes = period_ns != 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, wakes ? "waker" : "sleeper");
    for (uint64_t i = 1; i < threads; i++)
        start_thread(sleep_forever, NULL);
    if (wakes)
        dprintf(STDOUT_FILENO, "%d\n", getpid());
    close(done_fd);
    for (;;)
        if (period_ns == 0)
            pause();
        else
            sleep_until(((now_ns() - phase_ns) / period_ns + 1) * period_ns + phase_ns);
}

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 5)
        usage("crowd PROCESSES THREADS WAKERS [PER_SECOND]");
    uint64_t period_ns = NS_PER_S / (argc > 4 ? number(argv[4]) : 50);
    uint64_t processes = number(argv[1]), wakers = number(argv[3]);
    int done[2];
    if (pipe(done) != 0)
        die("pipe");
    for (uint64_t i = 0; i < processes; i++) {
        pid_t child = fork();
        if (child < 0)
            die("fork");
        if (child == 0)
            live(number(argv[2]), i < wakers ? period_ns : 0,
                 i < wakers ? i * period_ns / wakers : 0, done[1]);
    }
    close(done[1]);
    char nothing;
    if (read(done[0], &nothing, 1) != 0)
        die("read");

    /* SIGTERM, sent to the whole group, leaves the parent to reap: its end means that all ended. */
    signal(SIGTERM, SIG_IGN);
    say_ready();
    while (wait(NULL) > 0)
        continue;
    return 0;
}
