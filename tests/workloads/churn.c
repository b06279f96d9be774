/*
 * Tasks that come and go too fast for a scan of /proc, on SIGUSR1 if it says that it is ready.
 * threads N: N threads, one after another, that each make 20 faults.
 * orphan N:  as a subreaper, reaps a grandchild that has made N faults and outlived its parent.
 * forks N:   N children that exit at once.
 * It then prints its own faults and CPU time, and those of what it has reaped, and, if cued, lives
 * on.
 */
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "workload.h"

#define THREAD_FAULTS 20
#define REST_US 150000

static void *fault_briefly(void *pool)
{
    touch_pages(pool, THREAD_FAULTS);
    return NULL;
}

static void run_threads(uint64_t count)
{
    struct page_pool pool = pool_create();
    for (uint64_t i = 0; i < count; i++) {
        pthread_t thread;
        if ((errno = pthread_create(&thread, NULL, fault_briefly, &pool)))
            die("pthread_create");
        pthread_join(thread, NULL);
    }
}

static void run_orphan(uint64_t faults)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (fork() == 0) {
        if (fork() == 0) {
            struct page_pool pool = pool_create();
            touch_pages(&pool, faults);
            usleep(REST_US);
        }
        usleep(REST_US);
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
}

static void run_forks(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
    }
}

static void print_usage_since(int who, const struct rusage *before)
{
    struct rusage now;
    getrusage(who, &now);
    long us = (now.ru_utime.tv_sec + now.ru_stime.tv_sec - before->ru_utime.tv_sec -
               before->ru_stime.tv_sec) *
                  1000000 +
              now.ru_utime.tv_usec + now.ru_stime.tv_usec - before->ru_utime.tv_usec -
              before->ru_stime.tv_usec;
    dprintf(STDOUT_FILENO, "%ld %ld ", now.ru_minflt - before->ru_minflt, us * 1000);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        usage("churn threads|orphan|forks N");
    sigset_t cue;
    sigemptyset(&cue);
    sigaddset(&cue, SIGUSR1);
    sigprocmask(SIG_BLOCK, &cue, NULL);
    struct rusage own = {0}, reaped = {0};
    say_ready();
    if (getenv("WORKLOAD_SAYS_READY")) {
        while (sigwaitinfo(&cue, NULL) < 0)
            continue;
        getrusage(RUSAGE_SELF, &own);
    }
    void (*run)(uint64_t) = strcmp(argv[1], "threads") == 0  ? run_threads
                            : strcmp(argv[1], "orphan") == 0 ? run_orphan
                                                             : run_forks;
    run(number(argv[2]));
    print_usage_since(RUSAGE_SELF, &own);
    print_usage_since(RUSAGE_CHILDREN, &reaped);
    dprintf(STDOUT_FILENO, "\n");
    if (getenv("WORKLOAD_SAYS_READY"))
        sleep_forever(NULL);
    return 0;
}
