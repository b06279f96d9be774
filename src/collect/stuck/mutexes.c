#include "collect/stuck/mutexes.h"

#include <inttypes.h>
#include <linux/futex.h>

#define FUTEX_LOCK_PI_2 13 /* from Linux 5.14 */
#define LOCK_CONTENDED 2
/* A mutex's type, and its flags for robustness, priorities, sharing and elision. */
#define MUTEX_KIND_BITS 0x3f3U
#define MUTEX_CEILING_BITS 0xfff80000U
#define MOST_MUTEX_USERS (1 << 20)
#define RWLOCK_WRITTEN 3U /* in its write phase and locked; of its futexes, taken and awaited */
#define THREAD_RECORD_BYTES 1024

/* The start of pthread_mutex_t. 32-bit targets have the last two the other way round. */
struct glibc_mutex {
    uint32_t lock, count;
    int32_t owner;
    uint32_t users, kind;
};

struct glibc_rwlock {
    uint32_t readers, writers, phase_futex, writers_futex, unused[2];
    int32_t writer;
};

static bool name_thread_of(struct sleep *sleep, pid_t pid, pid_t own_id)
{
    pid_t tid = thread_with_own_id(sleep->procfs, pid, own_id);
    if (!tid)
        return false;
    sleep->owner->via = VIA_FUTEX;
    sleep->owner->pid = pid;
    sleep->owner->tid = tid;
    return true;
}

/* The id is one of the sleeper's pid namespace, which is the most that can be assumed. */
static void name_thread_of_any_process(struct sleep *sleep, pid_t own_id)
{
    char ours[LINK_SIZE], theirs[LINK_SIZE];
    struct proc_status status;
    if (task_own_id(sleep->procfs, sleep->look->tid) == sleep->look->tid) {
        if (procfs_read_status(sleep->procfs, own_id, &status))
            name_thread_of(sleep, status.pid, own_id);
        return;
    }
    pid_list pids = {0};
    sleep->owner->cheap = false;
    if (task_read_link(sleep->procfs, sleep->look->tid, "ns/pid", ours))
        procfs_list_processes(sleep->procfs, &pids);
    VEC_FOREACH (pid, &pids)
        if (task_read_link(sleep->procfs, *pid, "ns/pid", theirs) && strcmp(ours, theirs) == 0 &&
            name_thread_of(sleep, *pid, own_id))
            break;
    vec_free(&pids);
}

static bool name_holder(struct sleep *sleep, pid_t own_id)
{
    bool shared = !(sleep->arguments[1] & FUTEX_PRIVATE_FLAG);
    if (own_id > 0 && !name_thread_of(sleep, sleep->look->pid, own_id) && shared)
        name_thread_of_any_process(sleep, own_id);
    return sleep->owner->pid;
}

static void set_lock(struct sleep *sleep, const char *kind, uint64_t address)
{
    sleep->owner->blocking = BLOCKED;
    sleep_set_what(sleep, "%s 0x%" PRIx64, kind, address);
}

static void find_pi_holder(struct sleep *sleep)
{
    uint32_t word;
    set_lock(sleep, "mutex", sleep->arguments[0]);
    if (sleep_read_memory(sleep, sleep->arguments[0], &word, sizeof word) == sizeof word)
        name_holder(sleep, (pid_t)(word & FUTEX_TID_MASK));
}

/* Any futex can have these values, so the rest of the structure must fit too. */
static bool find_mutex_holder(struct sleep *sleep, uint32_t awaited)
{
    struct glibc_mutex mutex;
    bool contended = (awaited & ~MUTEX_CEILING_BITS) == LOCK_CONTENDED;
    if ((!contended && !(awaited & FUTEX_WAITERS)) ||
        sleep_read_memory(sleep, sleep->arguments[0], &mutex, sizeof mutex) != sizeof mutex)
        return false;
    uint32_t users = sleep->narrow ? mutex.kind : mutex.users;
    uint32_t kind = sleep->narrow ? mutex.users : mutex.kind;
    bool robust = !contended;
    if (!mutex.lock || mutex.owner <= 0 || !users || users > MOST_MUTEX_USERS ||
        (kind & ~(MUTEX_KIND_BITS | MUTEX_CEILING_BITS)) ||
        (robust && (mutex.lock & FUTEX_TID_MASK) != (uint32_t)mutex.owner))
        return false;
    /* A holder may have ended without unlocking. Only pthread_mutex_lock's own call proves that. */
    if (!name_holder(sleep, mutex.owner) &&
        (sleep->arguments[1] != FUTEX_WAIT_PRIVATE || sleep->arguments[3] || mutex.count > 1))
        return false;
    set_lock(sleep, "mutex", sleep->arguments[0]);
    return true;
}

static bool find_rwlock_writer(struct sleep *sleep, uint32_t awaited, size_t futex_at)
{
    struct glibc_rwlock lock;
    uint64_t address = sleep->arguments[0] - futex_at;
    if (awaited != RWLOCK_WRITTEN || sleep->narrow ||
        sleep_read_memory(sleep, address, &lock, sizeof lock) != sizeof lock ||
        (lock.readers & RWLOCK_WRITTEN) != RWLOCK_WRITTEN || (lock.phase_futex | 2) != 3 ||
        (lock.writers_futex | 2) != 3 || lock.unused[0] || lock.unused[1] ||
        !name_holder(sleep, lock.writer))
        return false;
    set_lock(sleep, "rwlock", address);
    return true;
}

/* glibc's record of a thread has pointers into itself just after the id, unlike a mere number. */
static bool is_thread_record(const struct sleep *sleep, uint32_t id)
{
    uint32_t words[THREAD_RECORD_BYTES / sizeof(uint32_t)];
    uint64_t address = sleep->arguments[0];
    size_t count = sleep_read_memory(sleep, address, words, sizeof words) / sizeof *words;
    for (size_t i = 1; i + 1 < count && words[0] == id; i++) {
        uint64_t pointer = sleep->narrow ? words[i] : (uint64_t)words[i + 1] << 32 | words[i];
        if (pointer - address < sizeof words)
            return true;
    }
    return false;
}

static void find_joined_thread(struct sleep *sleep, uint32_t awaited)
{
    if (!(sleep->arguments[1] & FUTEX_PRIVATE_FLAG) && awaited && awaited <= FUTEX_TID_MASK &&
        sleep_wants_owner(sleep) && is_thread_record(sleep, awaited) &&
        name_thread_of(sleep, sleep->look->pid, (pid_t)awaited))
        sleep_set_what(sleep, "join");
}

void mutexes_find_owner(struct sleep *sleep)
{
    int operation = (int)sleep->arguments[1] & FUTEX_CMD_MASK;
    uint32_t awaited = (uint32_t)sleep->arguments[2];
    sleep->owner->cheap = true;
    if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI_2) {
        find_pi_holder(sleep);
        return;
    }
    if ((operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET) ||
        find_mutex_holder(sleep, awaited) ||
        find_rwlock_writer(sleep, awaited, offsetof(struct glibc_rwlock, phase_futex)) ||
        find_rwlock_writer(sleep, awaited, offsetof(struct glibc_rwlock, writers_futex)))
        return;
    find_joined_thread(sleep, awaited);
}
