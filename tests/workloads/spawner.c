/*
 * Forks CHILDREN processes named "spawned", one after another, that each touch FAULTS fresh pages.
 * -r: that many a second, not as fast as it can; -s: begin only on SIGUSR1.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

static void spawn(struct page_pool *pool, uint64_t faults)
{
    pid_t child = fork();
    if (child < 0)
        die("fork");
    if (child == 0) {
        prctl(PR_SET_NAME, "spawned");
        touch_pages(pool, faults);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    const char *synopsis = "spawner [-r PER_SECOND] [-s] CHILDREN FAULTS";
    uint64_t per_s = 0;
    bool on_signal = false;
    for (int option; (option = getopt(argc, argv, "r:s")) != -1;) {
        if (option == 'r')
            per_s = number(optarg);
        else if (option == 's')
            on_signal = true;
        else
            usage(synopsis);
    }
    if (optind + 2 != argc)
        usage(synopsis);

    sigset_t start_signal;
    sigemptyset(&start_signal);
    sigaddset(&start_signal, SIGUSR1);
    sigprocmask(SIG_BLOCK, &start_signal, NULL);
    struct page_pool pool = pool_create();
    say_ready();
    while (on_signal && sigwaitinfo(&start_signal, NULL) != SIGUSR1)
        continue;

    uint64_t start_ns = now_ns();
    for (uint64_t i = 0; i < number(argv[optind]); i++) {
        if (per_s)
            sleep_until(start_ns + i * NS_PER_S / per_s);
        spawn(&pool, number(argv[optind + 1]));
    }
    return 0;
}
