#include "base/spool.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "base/mem.h"

#define STACK_BYTES ((size_t)256 << 10)
/* A healthy write is done by then, so its failure is reported by the call that caused it. */
#define WRITE_PATIENCE_NS (2 * NS_PER_MS)

/* A descriptor, or a file to replace. */
struct destination {
    int fd;
    spool_replacer *replace;
    void *file;
};

struct spool {
    bool started;
    bool has_thread; /* from the first write on */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct destination destination;
    struct strbuf queued;
    struct strbuf writing; /* the thread swaps the two */
    bool stopping;
    int failure;
};

struct spool *spool_create(void)
{
    struct spool *spool = mem_zeroed(1, sizeof *spool);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&spool->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&spool->lock, NULL);
    return spool;
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    spool_stop(spool);
    pthread_cond_destroy(&spool->changed);
    pthread_mutex_destroy(&spool->lock);
    free(spool);
}

static int deliver(struct destination to, const struct strbuf *bytes)
{
    return to.replace ? to.replace(to.file, bytes) : strbuf_write(bytes, to.fd);
}

static void *write_queued(void *context)
{
    struct spool *spool = context;
    pthread_mutex_lock(&spool->lock);
    while (spool->queued.length || !spool->stopping) {
        if (!spool->queued.length) {
            pthread_cond_wait(&spool->changed, &spool->lock);
            continue;
        }
        struct strbuf spare = spool->writing;
        spool->writing = spool->queued;
        spool->queued = spare;
        struct destination to = spool->destination;
        pthread_mutex_unlock(&spool->lock);
        int failure = deliver(to, &spool->writing);
        pthread_mutex_lock(&spool->lock);
        strbuf_clear(&spool->writing);
        if (failure) {
            spool->failure = failure;
            strbuf_clear(&spool->queued);
        }
        pthread_cond_broadcast(&spool->changed);
    }
    pthread_mutex_unlock(&spool->lock);
    return NULL;
}

/* Where no thread can be had, writes stay ordinary ones. */
static void create_thread(struct spool *spool)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    spool->stopping = false;
    spool->started = spool->has_thread =
        pthread_create(&spool->thread, &attributes, write_queued, spool) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

void spool_start(struct spool *spool)
{
    if (spool)
        spool->started = true;
}

int spool_stop(struct spool *spool)
{
    if (!spool)
        return 0;
    spool->started = false;
    if (!spool->has_thread)
        return spool->failure;
    pthread_mutex_lock(&spool->lock);
    spool->stopping = true;
    pthread_cond_broadcast(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
    pthread_join(spool->thread, NULL);
    spool->has_thread = false;
    strbuf_free(&spool->queued);
    strbuf_free(&spool->writing);
    return spool->failure;
}

static size_t backlog(const struct spool *spool)
{
    return spool->queued.length + spool->writing.length;
}

static void wait_until_written(struct spool *spool, uint64_t patience_ns)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    uint64_t ns = (uint64_t)deadline.tv_nsec + patience_ns;
    deadline = (struct timespec){deadline.tv_sec + (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
    while (backlog(spool) && pthread_cond_timedwait(&spool->changed, &spool->lock, &deadline) == 0)
        continue;
}

static int submit(struct spool *spool, struct destination to, const struct strbuf *bytes)
{
    if (spool && spool->started && !spool->has_thread)
        create_thread(spool);
    if (!spool || !spool->started)
        return spool && spool->failure ? spool->failure : deliver(to, bytes);
    pthread_mutex_lock(&spool->lock);
    if (!spool->failure) {
        bool was_idle = !backlog(spool);
        spool->destination = to;
        if (to.replace)
            strbuf_clear(&spool->queued);
        strbuf_append(&spool->queued, bytes->bytes, bytes->length);
        pthread_cond_broadcast(&spool->changed);
        if (was_idle)
            wait_until_written(spool, WRITE_PATIENCE_NS);
    }
    int failure = spool->failure;
    pthread_mutex_unlock(&spool->lock);
    return failure;
}

int spool_write(struct spool *spool, int fd, const struct strbuf *bytes)
{
    return submit(spool, (struct destination){.fd = fd}, bytes);
}

int spool_replace(struct spool *spool, spool_replacer *replace, void *file,
                  const struct strbuf *content)
{
    return submit(spool, (struct destination){.replace = replace, .file = file}, content);
}

size_t spool_backlog(struct spool *spool)
{
    if (!spool)
        return 0;
    pthread_mutex_lock(&spool->lock);
    size_t bytes = backlog(spool);
    pthread_mutex_unlock(&spool->lock);
    return bytes;
}

bool spool_flush(struct spool *spool, uint64_t patience_ns)
{
    /* Memory can run out inside spool_write, which holds the lock. */
    struct timespec soon = {.tv_sec = time(NULL) + 2};
    if (!spool || pthread_mutex_timedlock(&spool->lock, &soon) != 0)
        return !spool;
    wait_until_written(spool, patience_ns);
    bool written = !backlog(spool);
    pthread_mutex_unlock(&spool->lock);
    return written;
}
