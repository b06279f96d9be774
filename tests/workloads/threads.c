/*
 * Starts SLEEPERS threads that never wake. -f adds a task named "worker" that makes that many
 * faults and 200 sleeps a second: a thread, or with -c a child process; at once, or with -s on each
 * SIGUSR1. -d: end after that long.
 */
#include <signal.h>
#include <sys/prctl.h>

#include "workload.h"

static void *work(void *faults_per_s)
{
    prctl(PR_SET_NAME, "worker");
    fault_steadily(*(const uint64_t *)faults_per_s, 200, FOREVER);
    return NULL;
}

static void start_worker(uint64_t *faults_per_s, bool as_child)
{
    if (!as_child) {
        start_thread(work, faults_per_s);
        return;
    }
    pid_t child = fork();
    if (child < 0)
        die("fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        work(faults_per_s);
    }
}

int main(int argc, char **argv)
{
    const char *synopsis = "threads [-f FAULTS [-c] [-s]] [-d SECONDS] SLEEPERS";
    static uint64_t faults_per_s;
    bool as_child = false;
    bool on_signal = false;
    uint64_t end_ns = FOREVER;
    for (int option; (option = getopt(argc, argv, "f:csd:")) != -1;) {
        if (option == 'f')
            faults_per_s = number(optarg);
        else if (option == 'c')
            as_child = true;
        else if (option == 's')
            on_signal = true;
        else if (option == 'd')
            end_ns = now_ns() + seconds_as_ns(optarg);
        else
            usage(synopsis);
    }
    if (optind == argc)
        usage(synopsis);

    sigset_t start_signal;
    sigemptyset(&start_signal);
    sigaddset(&start_signal, SIGUSR1);
    sigprocmask(SIG_BLOCK, &start_signal, NULL);
    for (uint64_t left = number(argv[optind]); left > 0; left--)
        start_thread(sleep_forever, NULL);
    if (faults_per_s && !on_signal)
        start_worker(&faults_per_s, as_child);
    say_ready();

    for (uint64_t at_ns; (at_ns = now_ns()) < end_ns;) {
        uint64_t left_ns = end_ns - at_ns;
        struct timespec left = {(time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S)};
        if (sigtimedwait(&start_signal, NULL, end_ns == FOREVER ? NULL : &left) == SIGUSR1)
            start_worker(&faults_per_s, as_child);
    }
    return 0;
}
