/*
 * Tellers move money between two accounts, each under a mutex, and print a line for each transfer.
 * SIGUSR1 starts one more thread: `audit` sleeps while it holds an account, `log` writes to a slow
 * reader while it does, and `refund` locks the accounts in the other order.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TELLERS 3

static struct account {
    pthread_mutex_t lock;
    long balance;
} savings = {PTHREAD_MUTEX_INITIALIZER, 0}, checking = {PTHREAD_MUTEX_INITIALIZER, 0};

static void transfer(struct account *from, struct account *to, useconds_t approval_us)
{
    pthread_mutex_lock(&from->lock);
    if (approval_us)
        usleep(approval_us);
    pthread_mutex_lock(&to->lock);
    from->balance--;
    to->balance++;
    pthread_mutex_unlock(&to->lock);
    pthread_mutex_unlock(&from->lock);
}

static void *teller(void *unused)
{
    while (puts("") != EOF && fflush(stdout) == 0) {
        transfer(&savings, &checking, 0);
        usleep(5000);
    }
    return unused;
}

static void act(const char *role)
{
    if (strcmp(role, "refund") == 0) {
        transfer(&checking, &savings, 20000);
        return;
    }
    pthread_mutex_lock(&savings.lock);
    if (strcmp(role, "audit") == 0)
        usleep(200000);
    else
        dprintf(3, "%32767ld\n", savings.balance);
    pthread_mutex_unlock(&savings.lock);
}

static void *clerk(void *role)
{
    pthread_setname_np(pthread_self(), role);
    do
        act(role);
    while (usleep(2000) == 0);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: bank audit|log|refund\n", stderr);
        return 2;
    }
    alarm(120);
    sigset_t start;
    sigemptyset(&start);
    sigaddset(&start, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &start, NULL);
    pthread_t thread;
    for (int i = 0; i < TELLERS; i++)
        pthread_create(&thread, NULL, teller, NULL);
    sigwaitinfo(&start, NULL);
    pthread_create(&thread, NULL, clerk, argv[1]);
    return pthread_join(thread, NULL);
}
