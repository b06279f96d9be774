#include "collect/stuck/looks.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/thread.h"
#include "collect/stuck/inspector.h"
#include "os/file.h"

enum {
    MOST_THREADS = 8,
    /* The budget is one part in this many of a CPU. */
    BUDGET_SHARE = 100,
    REST_AFTER_S = 5,
};

/* Enough for a first look at every thread of a large machine. */
#define MOST_SAVED_NS ((int64_t)(2 * NS_PER_S))
/* Reading /proc/locks waits for an RCU grace period, which is much shorter. */
#define HUNG_AFTER_NS (400 * NS_PER_MS)

struct looks {
    pthread_mutex_t lock;
    pthread_cond_t work;
    const struct os *os;
    struct os
        scripted; /* real calls on a test's files: its own table may be gone before a thread */
    int ready_fd;
    look_list waiting, finished; /* the next question is the last */
    int64_t credit_ns;
    uint64_t credited_ns;

    size_t thread_count;
    bool has_worker;
    pthread_t worker;       /* the others hang */
    pid_t busy_pid;         /* whom it looks at, or 0 */
    uint64_t busy_since_ns; /* when it was last seen to make progress */
    uint64_t busy_cpu_ns;   /* its CPU time then */
    pid_list hung_pids;
    bool closed; /* the last thread then frees this */
};

static uint64_t now_ns(clockid_t clock)
{
    return os_now_ns(os_real(), clock);
}

static void free_list(look_list *list)
{
    VEC_FOREACH (look, list)
        look_free(look);
    vec_free(list);
}

static void free_looks(struct looks *looks)
{
    free_list(&looks->waiting);
    free_list(&looks->finished);
    vec_free(&looks->hung_pids);
    free((char *)looks->scripted.proc_root);
    free((char *)looks->scripted.sys_root);
    free(looks);
}

static bool has_credit(struct looks *looks)
{
    uint64_t time_ns = now_ns(CLOCK_MONOTONIC);
    looks->credit_ns += (int64_t)((time_ns - looks->credited_ns) / BUDGET_SHARE);
    looks->credit_ns = looks->credit_ns < MOST_SAVED_NS ? looks->credit_ns : MOST_SAVED_NS;
    looks->credited_ns = time_ns;
    return looks->credit_ns > 0;
}

static pid_t *find_hung(const struct looks *looks, pid_t pid)
{
    VEC_FOREACH (hung, &looks->hung_pids)
        if (*hung == pid)
            return hung;
    return NULL;
}

static bool is_worker(const struct looks *looks)
{
    return !looks->closed && looks->has_worker && pthread_equal(looks->worker, pthread_self());
}

/* These two are called with the lock held, and let go of it meanwhile. */
static void await_questions(struct looks *looks, struct inspector *inspector)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += REST_AFTER_S;
    if (pthread_cond_timedwait(&looks->work, &looks->lock, &until) == 0 || looks->waiting.count ||
        looks->closed)
        return;
    inspector_rest(inspector);
    vec_free(&looks->waiting);
    pthread_cond_wait(&looks->work, &looks->lock);
}

static void answer(struct looks *looks, struct inspector *inspector, struct look *look)
{
    looks->busy_pid = look->pid;
    looks->busy_since_ns = now_ns(CLOCK_MONOTONIC);
    pthread_mutex_unlock(&looks->lock);
    uint64_t before_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    inspector_answer(inspector, look);
    uint64_t cost_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    pthread_mutex_lock(&looks->lock);
    looks->credit_ns -= (int64_t)cost_ns;
    pid_t *hung = find_hung(looks, look->pid);
    if (is_worker(looks))
        looks->busy_pid = 0;
    else if (hung)
        vec_remove_unordered(&looks->hung_pids, hung - looks->hung_pids.items);
}

static void *work(void *context)
{
    struct looks *looks = context;
    struct inspector *inspector = inspector_create(looks->os);
    pthread_mutex_lock(&looks->lock);
    while (is_worker(looks)) {
        if (!looks->waiting.count) {
            await_questions(looks, inspector);
            continue;
        }
        struct look look = looks->waiting.items[--looks->waiting.count];
        if (has_credit(looks) && !find_hung(looks, look.pid))
            answer(looks, inspector, &look);
        vec_push(&looks->finished, look);
        bool leads_on = look.depth == LOOK_BLOCKED && look.owner.pid;
        if (!looks->closed && (!looks->waiting.count || leads_on))
            eventfd_write(looks->ready_fd, 1);
    }
    inspector_destroy(inspector);
    bool last = !--looks->thread_count && looks->closed;
    pthread_mutex_unlock(&looks->lock);
    if (last)
        free_looks(looks);
    return NULL;
}

/* A search of a large machine is slow too, but a second thread would only repeat it. */
static bool worker_hangs(struct looks *looks)
{
    clockid_t clock;
    if (!looks->busy_pid || pthread_getcpuclockid(looks->worker, &clock) != 0)
        return false;
    uint64_t time_ns = now_ns(CLOCK_MONOTONIC), cpu_ns = now_ns(clock);
    if (cpu_ns != looks->busy_cpu_ns)
        looks->busy_since_ns = time_ns;
    looks->busy_cpu_ns = cpu_ns;
    return time_ns - looks->busy_since_ns > HUNG_AFTER_NS;
}

static void keep_a_worker(struct looks *looks)
{
    if (worker_hangs(looks)) {
        vec_push(&looks->hung_pids, looks->busy_pid);
        looks->busy_pid = 0;
        looks->has_worker = false;
    }
    if (!looks->has_worker && looks->waiting.count && looks->thread_count < MOST_THREADS) {
        looks->has_worker = thread_start_detached(work, looks, &looks->worker);
        looks->thread_count += looks->has_worker;
    }
}

struct looks *looks_create(const struct os *os)
{
    struct looks *looks = mem_zeroed(1, sizeof *looks);
    *looks = (struct looks){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .work = PTHREAD_COND_INITIALIZER,
                            .scripted = *os_real(),
                            .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                            .credit_ns = MOST_SAVED_NS,
                            .credited_ns = now_ns(CLOCK_MONOTONIC)};
    looks->scripted.proc_root = mem_strdup(os->proc_root);
    looks->scripted.sys_root = mem_strdup(os->sys_root);
    looks->os = os == os_real() ? os : &looks->scripted;
    return looks;
}

void looks_destroy(struct looks *looks)
{
    if (!looks)
        return;
    pthread_mutex_lock(&looks->lock);
    looks->closed = true;
    if (looks->ready_fd >= 0)
        close(looks->ready_fd);
    bool unused = !looks->thread_count;
    pthread_cond_broadcast(&looks->work);
    pthread_mutex_unlock(&looks->lock);
    if (unused)
        free_looks(looks);
}

void looks_ask(struct looks *looks, look_list *questions)
{
    if (!questions->count)
        return;
    pthread_mutex_lock(&looks->lock);
    look_list earlier = looks->waiting;
    looks->waiting = (look_list){0};
    while (questions->count)
        vec_push(&looks->waiting, questions->items[--questions->count]);
    VEC_FOREACH (look, &earlier)
        vec_push(&looks->waiting, *look);
    vec_free(&earlier);
    keep_a_worker(looks);
    pthread_cond_signal(&looks->work);
    pthread_mutex_unlock(&looks->lock);
}

void looks_take(struct looks *looks, look_list *answers)
{
    pthread_mutex_lock(&looks->lock);
    VEC_FOREACH (look, &looks->finished)
        vec_push(answers, *look);
    vec_free(&looks->finished);
    pthread_mutex_unlock(&looks->lock);
}

bool looks_are_under_way(struct looks *looks)
{
    pthread_mutex_lock(&looks->lock);
    keep_a_worker(looks);
    bool under_way =
        looks->finished.count || (looks->has_worker && (looks->busy_pid || looks->waiting.count));
    pthread_mutex_unlock(&looks->lock);
    return under_way;
}

bool looks_have_time(struct looks *looks)
{
    pthread_mutex_lock(&looks->lock);
    bool has_time = has_credit(looks);
    pthread_mutex_unlock(&looks->lock);
    return has_time;
}

int looks_fd(const struct looks *looks)
{
    return looks->ready_fd;
}
