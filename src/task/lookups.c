#include "task/lookups.h"

#include <errno.h>
#include <pthread.h>
#include <pwd.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/thread.h"
#include "base/vec.h"
#include "os/cmdline.h"

enum {
    MOST_THREADS = 8,
    FIRST_PASSWD_BYTES = 4 << 10,
    MOST_PASSWD_BYTES = 1 << 20,
    EXEC_WAIT_STEPS = 10,
    EXEC_WAIT_STEP_US = 200,
};

/* When no job has begun for this long, every thread is taken to be stuck, and one more starts. */
#define STUCK_AFTER_NS (50 * NS_PER_MS)

struct lookups {
    pthread_mutex_t lock;
    pthread_cond_t work;
    char *proc_root;
    int ready_fd;
    VEC(struct lookup_job) waiting, finished;
    size_t urgent_count;
    size_t thread_count, idle_count;
    uint64_t progress_ns;
    bool closed; /* the last thread then frees this */
};

static void free_lookups(struct lookups *lookups)
{
    VEC_FOREACH (job, &lookups->finished) {
        free(job->text);
        free(job->whole_name);
    }
    vec_free(&lookups->finished);
    vec_free(&lookups->waiting);
    if (lookups->ready_fd >= 0)
        close(lookups->ready_fd);
    free(lookups->proc_root);
    free(lookups);
}

static void find_user_name(struct lookup_job *job)
{
    struct passwd user, *found = NULL;
    struct strbuf entry = {0}, name = {0};
    for (size_t size = FIRST_PASSWD_BYTES; size <= MOST_PASSWD_BYTES; size *= 2)
        if (getpwuid_r(job->id, &user, strbuf_reserve(&entry, size), size, &found) != ERANGE)
            break;
    if (found)
        strbuf_puts(&name, found->pw_name);
    else
        strbuf_printf(&name, "%u", job->id);
    job->text = strbuf_take(&name);
    strbuf_free(&entry);
}

static void read_command(const char *proc_root, struct lookup_job *job)
{
    struct os os = *os_real(); /* the caller's own may be gone before a stuck read returns */
    os.proc_root = proc_root;
    struct strbuf words = {0};
    bool exists = cmdline_read(&os, (pid_t)job->id, &words);
    for (int i = 0; exists && !words.length && job->after_exec && i < EXEC_WAIT_STEPS; i++) {
        usleep(EXEC_WAIT_STEP_US);
        exists = cmdline_read(&os, (pid_t)job->id, &words);
    }
    job->whole_name = cmdline_whole_name(&os, (pid_t)job->id, job->short_name, &words);
    job->length = words.length;
    job->text = words.length ? mem_copy(words.bytes, words.length) : NULL;
    strbuf_free(&words);
}

static void *work(void *context)
{
    struct lookups *lookups = context;
    pthread_mutex_lock(&lookups->lock);
    while (!lookups->closed) {
        if (!lookups->waiting.count) {
            lookups->idle_count++;
            pthread_cond_wait(&lookups->work, &lookups->lock);
            lookups->idle_count--;
            continue;
        }
        struct lookup_job job = lookups->waiting.items[--lookups->waiting.count];
        lookups->progress_ns = os_now_ns(os_real(), CLOCK_MONOTONIC);
        pthread_mutex_unlock(&lookups->lock);
        if (job.kind == LOOKUP_USER_NAME)
            find_user_name(&job);
        else
            read_command(lookups->proc_root, &job);
        pthread_mutex_lock(&lookups->lock);
        vec_push(&lookups->finished, job);
        if (job.urgent && lookups->urgent_count && !--lookups->urgent_count)
            eventfd_write(lookups->ready_fd, 1);
    }
    bool last = !--lookups->thread_count;
    pthread_mutex_unlock(&lookups->lock);
    if (last)
        free_lookups(lookups);
    return NULL;
}

struct lookups *lookups_create(const char *proc_root)
{
    struct lookups *lookups = mem_zeroed(1, sizeof *lookups);
    *lookups = (struct lookups){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .work = PTHREAD_COND_INITIALIZER,
                                .proc_root = mem_strdup(proc_root),
                                .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return lookups;
}

void lookups_destroy(struct lookups *lookups)
{
    if (!lookups)
        return;
    pthread_mutex_lock(&lookups->lock);
    lookups->closed = true;
    if (lookups->ready_fd >= 0)
        close(lookups->ready_fd);
    lookups->ready_fd = -1;
    bool unused = !lookups->thread_count;
    pthread_cond_broadcast(&lookups->work);
    pthread_mutex_unlock(&lookups->lock);
    if (unused)
        free_lookups(lookups);
}

void lookups_add(struct lookups *lookups, struct lookup_job job)
{
    pthread_mutex_lock(&lookups->lock);
    vec_push(&lookups->waiting, job);
    lookups->urgent_count += job.urgent;
    pthread_mutex_unlock(&lookups->lock);
}

void lookups_dispatch(struct lookups *lookups)
{
    uint64_t now_ns = os_now_ns(os_real(), CLOCK_MONOTONIC);
    pthread_mutex_lock(&lookups->lock);
    if (lookups->waiting.count && lookups->idle_count) {
        pthread_cond_signal(&lookups->work);
    } else if (lookups->waiting.count && lookups->thread_count < MOST_THREADS &&
               now_ns - lookups->progress_ns > STUCK_AFTER_NS) {
        lookups->progress_ns = now_ns;
        lookups->thread_count += thread_start_detached(work, lookups, NULL);
    }
    pthread_mutex_unlock(&lookups->lock);
}

bool lookups_take(struct lookups *lookups, struct lookup_job *job)
{
    pthread_mutex_lock(&lookups->lock);
    bool any = lookups->finished.count > 0;
    if (any)
        *job = lookups->finished.items[--lookups->finished.count];
    pthread_mutex_unlock(&lookups->lock);
    return any;
}

bool lookups_awaited(struct lookups *lookups)
{
    pthread_mutex_lock(&lookups->lock);
    bool awaited = lookups->urgent_count > 0;
    pthread_mutex_unlock(&lookups->lock);
    return awaited;
}

void lookups_stop_waiting(struct lookups *lookups)
{
    pthread_mutex_lock(&lookups->lock);
    lookups->urgent_count = 0;
    VEC_FOREACH (job, &lookups->waiting)
        job->urgent = false;
    pthread_mutex_unlock(&lookups->lock);
}

int lookups_fd(const struct lookups *lookups)
{
    return lookups->ready_fd;
}
