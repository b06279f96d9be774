#include "symbol/worker.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/mem.h"

struct job_queue {
    struct job *first, *last;
};

struct lane_state {
    struct worker *worker;
    struct job_queue waiting;
    bool running;
};

struct worker {
    pthread_mutex_t lock;
    struct lane_state lanes[LANE_COUNT];
    struct job_queue finished;
    size_t users; /* the owner and each running thread; the last one frees it */
    int ready_fd;
};

static void queue_push(struct job_queue *queue, struct job *job)
{
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

static struct job *queue_pop(struct job_queue *queue)
{
    struct job *job = queue->first;
    if (job)
        queue->first = job->next;
    return job;
}

static void queue_discard(struct job_queue *queue)
{
    for (struct job *job; (job = queue_pop(queue));)
        job->destroy(job);
}

struct worker *worker_create(void)
{
    struct worker *worker = mem_zeroed(1, sizeof *worker);
    pthread_mutex_init(&worker->lock, NULL);
    for (size_t i = 0; i < LANE_COUNT; i++)
        worker->lanes[i].worker = worker;
    worker->users = 1;
    worker->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return worker;
}

static void leave_and_unlock(struct worker *worker)
{
    bool last = --worker->users == 0;
    pthread_mutex_unlock(&worker->lock);
    if (last) {
        queue_discard(&worker->finished);
        pthread_mutex_destroy(&worker->lock);
        free(worker);
    }
}

void worker_destroy(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    for (size_t i = 0; i < LANE_COUNT; i++)
        queue_discard(&worker->lanes[i].waiting);
    queue_discard(&worker->finished);
    if (worker->ready_fd >= 0)
        close(worker->ready_fd);
    worker->ready_fd = -1;
    leave_and_unlock(worker);
}

static void *run_lane(void *context)
{
    struct lane_state *lane = context;
    struct worker *worker = lane->worker;
    pthread_mutex_lock(&worker->lock);
    for (struct job *job; (job = queue_pop(&lane->waiting));) {
        pthread_mutex_unlock(&worker->lock);
        job->run(job);
        pthread_mutex_lock(&worker->lock);
        queue_push(&worker->finished, job);
        if (worker->ready_fd >= 0)
            eventfd_write(worker->ready_fd, 1);
    }
    lane->running = false;
    leave_and_unlock(worker);
    return NULL;
}

static bool start_thread(struct lane_state *lane)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run_lane, lane) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

void worker_submit(struct worker *worker, enum lane lane, struct job *job)
{
    struct lane_state *state = &worker->lanes[lane];
    pthread_mutex_lock(&worker->lock);
    queue_push(&state->waiting, job);
    bool idle = !state->running;
    state->running = true;
    worker->users += idle;
    pthread_mutex_unlock(&worker->lock);
    /* Out of threads or descriptors, a late tick is better than no names. */
    if (idle && (worker->ready_fd < 0 || !start_thread(state)))
        run_lane(state);
}

void worker_collect(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    struct job_queue finished = worker->finished;
    worker->finished = (struct job_queue){0};
    pthread_mutex_unlock(&worker->lock);
    for (struct job *job; (job = queue_pop(&finished));) {
        job->deliver(job);
        job->destroy(job);
    }
}

int worker_ready_fd(const struct worker *worker)
{
    return worker->ready_fd;
}

void worker_acknowledge(struct worker *worker)
{
    eventfd_t count;
    eventfd_read(worker->ready_fd, &count);
}
