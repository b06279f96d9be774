#include "symbol/worker.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/mem.h"
#include "os/file.h"

/* A thread outlasts the usual refresh interval, so that each tick does not start one. */
#define LINGER_NS (3 * NS_PER_S)

struct job_list {
    struct job *first, *last;
};

/* Lives as long as its thread. */
struct queue {
    struct worker *worker;
    uint64_t key;
    struct job_list waiting;
    pthread_cond_t has_work;
    pthread_t thread;
    pid_t tid;
    bool busy;                         /* a job is running */
    uint64_t seen_cpu_ns, progress_ns; /* its CPU time, and when that was last seen to move */
};

struct worker {
    pthread_mutex_t lock;
    pthread_cond_t job_done;
    struct map queues;
    struct job_list finished;
    bool abandoned; /* by its owner; the last thread frees it */
    int ready_fd;
};

static void list_push(struct job_list *list, struct job *job)
{
    job->next = NULL;
    *(list->first ? &list->last->next : &list->first) = job;
    list->last = job;
}

static struct job *list_pop(struct job_list *list)
{
    struct job *job = list->first;
    if (job)
        list->first = job->next;
    return job;
}

static uint64_t now_ns(void)
{
    return os_now_ns(os_real(), CLOCK_MONOTONIC);
}

static void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* False once the deadline has passed. */
static bool wait_until(struct worker *worker, pthread_cond_t *condition, uint64_t deadline_ns)
{
    struct timespec deadline = {(time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S)};
    return pthread_cond_timedwait(condition, &worker->lock, &deadline) == 0;
}

struct worker *worker_create(void)
{
    struct worker *worker = mem_zeroed(1, sizeof *worker);
    pthread_mutex_init(&worker->lock, NULL);
    condition_init(&worker->job_done);
    worker->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return worker;
}

static void unlock_and_free_if_last(struct worker *worker)
{
    bool last = worker->abandoned && !worker->queues.count;
    pthread_mutex_unlock(&worker->lock);
    if (!last)
        return;
    for (struct job *job; (job = list_pop(&worker->finished));)
        job->destroy(job);
    map_free(&worker->queues);
    pthread_cond_destroy(&worker->job_done);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

void worker_destroy(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->abandoned = true;
    MAP_FOREACH (entry, &worker->queues)
        pthread_cond_signal(&((struct queue *)entry->pointer)->has_work);
    if (worker->ready_fd >= 0)
        close(worker->ready_fd);
    worker->ready_fd = -1;
    unlock_and_free_if_last(worker);
}

/* With the lock held. */
static void finish(struct worker *worker, struct job *job)
{
    job->done = true;
    if (job->awaited) {
        pthread_cond_signal(&worker->job_done);
    } else if (!job->deliver) {
        job->destroy(job);
    } else {
        list_push(&worker->finished, job);
        if (worker->ready_fd >= 0)
            eventfd_write(worker->ready_fd, 1);
    }
}

static struct job *await_job(struct queue *queue)
{
    uint64_t deadline_ns = now_ns() + LINGER_NS;
    while (!queue->waiting.first && !queue->worker->abandoned &&
           wait_until(queue->worker, &queue->has_work, deadline_ns))
        continue;
    return list_pop(&queue->waiting);
}

static void *serve(void *context)
{
    struct queue *queue = context;
    struct worker *worker = queue->worker;
    pthread_mutex_lock(&worker->lock);
    queue->tid = (pid_t)syscall(SYS_gettid);
    for (struct job *job; (job = await_job(queue));) {
        if (!worker->abandoned) {
            queue->busy = true;
            queue->progress_ns = now_ns();
            pthread_mutex_unlock(&worker->lock);
            job->run(job);
            pthread_mutex_lock(&worker->lock);
            queue->busy = false;
        }
        finish(worker, job);
    }
    map_remove(&worker->queues, queue->key);
    pthread_cond_destroy(&queue->has_work);
    free(queue);
    unlock_and_free_if_last(worker);
    return NULL;
}

/* With the lock held. NULL if no thread can be had. */
static struct queue *queue_for(struct worker *worker, const struct job *job)
{
    uint64_t key = hash_mix(job->kind, job->device);
    struct queue *queue = map_pointer(&worker->queues, key);
    if (queue || worker->ready_fd < 0)
        return queue;
    queue = mem_zeroed(1, sizeof *queue);
    *queue = (struct queue){.worker = worker, .key = key};
    condition_init(&queue->has_work);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&queue->thread, NULL, serve, queue) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started) {
        pthread_cond_destroy(&queue->has_work);
        free(queue);
        return NULL;
    }
    pthread_detach(queue->thread);
    map_insert(&worker->queues, key, NULL)->pointer = queue;
    return queue;
}

static void enqueue(struct worker *worker, struct queue *queue, struct job *job)
{
    if (queue) {
        list_push(&queue->waiting, job);
        pthread_cond_signal(&queue->has_work);
    } else { /* out of threads or descriptors, a late tick is better than no names */
        job->run(job);
        finish(worker, job);
    }
}

void worker_submit(struct worker *worker, struct job *job)
{
    pthread_mutex_lock(&worker->lock);
    enqueue(worker, queue_for(worker, job), job);
    pthread_mutex_unlock(&worker->lock);
}

/* On a busy machine a thread may get no CPU for long, and be none the worse. */
static bool is_runnable(pid_t tid)
{
    struct strbuf text = {0};
    file_read(os_real(), &text, "/proc/self/task/%d/stat", tid);
    const char *name_end = strrchr(strbuf_text(&text), ')');
    bool runnable = name_end && strncmp(name_end, ") R", 3) == 0;
    strbuf_free(&text);
    return runnable;
}

/* With the lock held. */
static bool has_slept_for(struct queue *queue, uint64_t ns)
{
    clockid_t clock;
    if (!queue || !queue->busy || pthread_getcpuclockid(queue->thread, &clock) != 0)
        return false;
    uint64_t cpu_ns = os_now_ns(os_real(), clock), time_ns = now_ns();
    if (cpu_ns != queue->seen_cpu_ns ||
        (time_ns - queue->progress_ns >= ns && is_runnable(queue->tid)))
        queue->progress_ns = time_ns;
    queue->seen_cpu_ns = cpu_ns;
    return time_ns - queue->progress_ns >= ns;
}

bool worker_try_now(struct worker *worker, struct job *job, uint64_t limit_ns)
{
    pthread_mutex_lock(&worker->lock);
    struct queue *queue = queue_for(worker, job);
    job->awaited = !queue || (!queue->busy && !queue->waiting.first);
    enqueue(worker, queue, job);
    uint64_t deadline_ns = now_ns() + limit_ns;
    while (job->awaited && !job->done) {
        wait_until(worker, &worker->job_done,
                   u64_min(deadline_ns, now_ns() + WORKER_PATIENCE_NS / 4));
        if (!job->done && (now_ns() >= deadline_ns || has_slept_for(queue, WORKER_PATIENCE_NS)))
            job->awaited = false;
    }
    bool done = job->awaited;
    pthread_mutex_unlock(&worker->lock);
    return done;
}

bool worker_is_stuck(struct worker *worker, enum job_kind kind, uint64_t device)
{
    pthread_mutex_lock(&worker->lock);
    bool stuck =
        has_slept_for(map_pointer(&worker->queues, hash_mix(kind, device)), WORKER_STUCK_NS);
    pthread_mutex_unlock(&worker->lock);
    return stuck;
}

struct closing {
    struct job job;
    int fd;
};

static void run_closing(struct job *job)
{
    close(((struct closing *)job)->fd);
}

static void destroy_closing(struct job *job)
{
    free(job);
}

void worker_close(struct worker *worker, int fd, uint64_t device)
{
    if (fd < 0)
        return;
    struct closing *closing = mem_zeroed(1, sizeof *closing);
    *closing = (struct closing){
        {.run = run_closing, .destroy = destroy_closing, .kind = JOB_BINARIES, .device = device},
        fd};
    worker_submit(worker, &closing->job);
}

void worker_collect(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    struct job_list finished = worker->finished;
    worker->finished = (struct job_list){0};
    pthread_mutex_unlock(&worker->lock);
    for (struct job *job; (job = list_pop(&finished));) {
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
