#include "base/thread.h"

#include <signal.h>
#include <time.h>

#define STACK_BYTES ((size_t)256 << 10)

static void free_shared(struct thread *thread)
{
    pthread_cond_destroy(&thread->changed);
    pthread_mutex_destroy(&thread->lock);
}

static bool create(pthread_t *id, int detach_state, void *(*run)(void *context), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, detach_state);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(id, &attributes, run, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

bool thread_start_detached(void *(*run)(void *context), void *context, pthread_t *id)
{
    pthread_t unused;
    return create(id ? id : &unused, PTHREAD_CREATE_DETACHED, run, context);
}

bool thread_start(struct thread *thread, void *(*run)(void *context), void *context)
{
    pthread_condattr_t clock;
    pthread_condattr_init(&clock);
    pthread_condattr_setclock(&clock, CLOCK_MONOTONIC);
    pthread_cond_init(&thread->changed, &clock);
    pthread_condattr_destroy(&clock);
    pthread_mutex_init(&thread->lock, NULL);

    bool started = create(&thread->id, PTHREAD_CREATE_JOINABLE, run, context);
    if (!started)
        free_shared(thread);
    return started;
}

void thread_join(struct thread *thread)
{
    pthread_join(thread->id, NULL);
    free_shared(thread);
}

void thread_lock(struct thread *thread)
{
    pthread_mutex_lock(&thread->lock);
}

void thread_unlock(struct thread *thread)
{
    pthread_mutex_unlock(&thread->lock);
}

void thread_wake(struct thread *thread)
{
    pthread_cond_broadcast(&thread->changed);
}

bool thread_wait(struct thread *thread, uint64_t deadline_ns)
{
    if (deadline_ns == THREAD_FOREVER)
        return pthread_cond_wait(&thread->changed, &thread->lock) == 0;
    struct timespec deadline = {(time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S)};
    return pthread_cond_timedwait(&thread->changed, &thread->lock, &deadline) == 0;
}

uint64_t thread_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}
