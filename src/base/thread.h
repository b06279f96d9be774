/* A thread that takes no signals, with the lock and the condition that it shares with its owner. */
#pragma once

#include <pthread.h>

#include "base/common.h"

#define THREAD_FOREVER UINT64_MAX

struct thread {
    pthread_t id;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

/* False if there is no thread to be had; nothing is then left to free. */
bool thread_start(struct thread *thread, void *(*run)(void *context), void *context);
/* For work that can hang, so nobody joins it. It needs a lock of its own. `id` may be NULL. */
bool thread_start_detached(void *(*run)(void *context), void *context, pthread_t *id);
/* Waits for its end, and frees the rest. */
void thread_join(struct thread *thread);

void thread_lock(struct thread *thread);
void thread_unlock(struct thread *thread);
/* These two need the lock. A wait returns false if the deadline, by thread_now_ns, has passed. */
void thread_wake(struct thread *thread);
bool thread_wait(struct thread *thread, uint64_t deadline_ns);
uint64_t thread_now_ns(void);
