/*
 * Does what each line of its input says, and answers with the faults that it and all that it has
 * reaped have made so far.
 * self N, thread N, child N: makes N faults itself, or in a thread or a child that then ends.
 * spawn N: starts a child that makes N faults and stays. reap 0: ends the children that stayed.
 */
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "workload.h"

static struct page_pool pool;
static int leash[2];

static void *fault(void *count)
{
    touch_pages(&pool, *(const uint64_t *)count);
    return NULL;
}

static uint64_t faults_of(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (uint64_t)(usage.ru_minflt + usage.ru_majflt);
}

/* Returns the faults of one that stays, which no rusage of ours has yet. */
static uint64_t start_child(uint64_t count, bool stays)
{
    int report[2];
    uint64_t faults = 0;
    pid_t child = pipe(report) == 0 ? fork() : -1;
    if (child < 0)
        die("fork");
    if (child == 0) {
        close(leash[1]);
        fault(&count);
        /* First with no bytes, so that these calls make no faults after the last look. */
        for (size_t bytes = 0; stays && bytes <= sizeof faults; bytes += sizeof faults) {
            faults = faults_of(RUSAGE_SELF);
            if (write(report[1], &faults, bytes) < 0 || read(leash[0], &count, bytes) < 0)
                die("pipe");
        }
        _exit(0);
    }
    if (stays ? read(report[0], &faults, sizeof faults) < 0 : waitpid(child, NULL, 0) < 0)
        die("wait");
    close(report[0]);
    close(report[1]);
    return faults;
}

int main(void)
{
    char verb[8], amount[24];
    uint64_t unreaped = 0;
    pool = pool_create();
    if (pipe(leash) != 0)
        die("pipe");
    say_ready();
    while (scanf("%7s %23s", verb, amount) == 2) {
        uint64_t count = number(amount);
        pthread_t thread;
        if (strcmp(verb, "self") == 0) {
            fault(&count);
        } else if (strcmp(verb, "thread") == 0) {
            if (pthread_create(&thread, NULL, fault, &count) || pthread_join(thread, NULL))
                die("thread");
        } else if (strcmp(verb, "reap") == 0) {
            close(leash[0]);
            close(leash[1]);
            while (wait(NULL) > 0)
                continue;
            unreaped = 0;
            if (pipe(leash) != 0)
                die("pipe");
        } else {
            unreaped += start_child(count, strcmp(verb, "spawn") == 0);
        }
        dprintf(STDOUT_FILENO, "%ju\n",
                (uintmax_t)(faults_of(RUSAGE_SELF) + faults_of(RUSAGE_CHILDREN) + unreaped));
    }
    return 0;
}
