#include "collect/stuck/file_locks.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/text.h"

struct lock {
    enum {
        LOCK_FLOCK,
        LOCK_POSIX,
        LOCK_OFD
    } kind;
    bool waits;
    pid_t pid; /* of the process that took it, which may have handed it on; -1 for an OFD lock */
    uint64_t device, inode, start, end;
};

struct lock_request {
    struct lock wanted, blocker;
};

void file_locks_free(struct file_locks *locks)
{
    vec_free(&locks->requests);
    locks->made_ns = 0;
}

/* "1: -> POSIX  ADVISORY  WRITE 4711 fe:00:1234 0 EOF", with the arrow for a request that waits. */
static bool parse_lock(char *line, struct lock *lock)
{
    enum {
        KIND,
        MODE,
        ACCESS,
        PID,
        FILE_ID,
        START,
        END,
        WORDS
    };
    char *words[WORDS], *rest;
    size_t count = 0;
    *lock = (struct lock){0};
    strtok_r(line, " ", &rest);
    for (char *word; count < WORDS && (word = strtok_r(NULL, " ", &rest));) {
        if (strcmp(word, "->") == 0)
            lock->waits = true;
        else
            words[count++] = word;
    }
    const char *inode = count == WORDS ? strrchr(words[FILE_ID], ':') : NULL;
    if (!inode || !text_matches_words(words[KIND], "FLOCK POSIX OFDLCK"))
        return false;
    lock->kind = *words[KIND] == 'F' ? LOCK_FLOCK : *words[KIND] == 'P' ? LOCK_POSIX : LOCK_OFD;
    lock->pid = (pid_t)strtol(words[PID], NULL, 10);
    lock->device = strtoull(words[FILE_ID], &rest, 16) << 32;
    lock->device |= strtoull(rest + 1, NULL, 16);
    lock->inode = strtoull(inode + 1, NULL, 10);
    lock->start = strtoull(words[START], NULL, 10);
    lock->end = *words[END] == 'E' ? UINT64_MAX : strtoull(words[END], NULL, 10);
    return true;
}

/* Each lock is followed by the requests that wait for it. */
static void read_requests(struct file_locks *locks, struct procfs *procfs)
{
    struct strbuf text = {0};
    struct lock lock, held = {0};
    locks->made_ns = os_now_ns(procfs->os, CLOCK_MONOTONIC);
    locks->requests.count = 0;
    file_read(procfs->os, &text, "%s/locks", procfs->os->proc_root);
    for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
        if (!parse_lock(line, &lock))
            continue;
        if (!lock.waits)
            held = lock;
        else if (held.inode == lock.inode && held.device == lock.device)
            vec_push(&locks->requests, (struct lock_request){lock, held});
    }
    strbuf_free(&text);
}

/* What the sleeper asks for, as far as its call tells. */
struct question {
    struct lock lock; /* its inode is 0 where that is not known */
    bool knows_kind, knows_range;
    char path[LINK_SIZE]; /* or "" */
};

static void read_question(struct sleep *sleep, struct question *question)
{
    struct lock *lock = &question->lock;
    int fd = (int)sleep->arguments[0];
    *question = (struct question){.lock.end = UINT64_MAX, .knows_kind = sleep->has_call};
    if (!sleep->has_call)
        return;
    descriptor_link(sleep->procfs, sleep->look->tid, fd, question->path);
    lock->inode = descriptor_inode(sleep->procfs, sleep->look->tid, fd);
    lock->kind = sleep_is_in(sleep, "flock")           ? LOCK_FLOCK
                 : sleep->arguments[1] == F_OFD_SETLKW ? LOCK_OFD
                                                       : LOCK_POSIX;
    struct flock range;
    question->knows_range =
        lock->kind != LOCK_FLOCK && !sleep->narrow &&
        sleep_read_memory(sleep, sleep->arguments[2], &range, sizeof range) == sizeof range &&
        range.l_whence == SEEK_SET && range.l_len >= 0;
    if (question->knows_range)
        lock->start = (uint64_t)range.l_start;
}

static bool answers(const struct lock *wanted, const struct question *question, pid_t pid)
{
    const struct lock *asked = &question->lock;
    bool anonymous = question->knows_kind && asked->kind == LOCK_OFD && asked->inode;
    return (anonymous || wanted->pid == pid) &&
           (!question->knows_kind || wanted->kind == asked->kind) &&
           (!asked->inode || wanted->inode == asked->inode) &&
           (!question->knows_range || wanted->start == asked->start);
}

static bool is_same_lock(const struct lock *a, const struct lock *b)
{
    return a->kind == b->kind && a->pid == b->pid && a->device == b->device &&
           a->inode == b->inode && a->start == b->start && a->end == b->end;
}

/* NULL if there is none, or if requests that could be the sleeper's wait for different locks. */
static const struct lock *find_blocker(const struct file_locks *locks,
                                       const struct question *question, pid_t pid)
{
    const struct lock *blocker = NULL;
    VEC_FOREACH (request, &locks->requests) {
        if (!answers(&request->wanted, question, pid))
            continue;
        if (blocker && !is_same_lock(blocker, &request->blocker))
            return NULL;
        blocker = &request->blocker;
    }
    return blocker;
}

/*
 * In a pid namespace, /proc/locks leaves out a lock whose taker has ended, and the requests for it.
 * Any flock on the file then blocks an flock, and `blocker` is NULL.
 */
static bool holds(struct sleep *sleep, struct holder holder, const struct lock *blocker,
                  const struct question *question)
{
    struct lock lock;
    char *rest = descriptor_info(sleep->procfs, holder.pid, holder.fd);
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, "lock:", strlen("lock:")) != 0 || !parse_lock(line, &lock))
            continue;
        if (blocker ? is_same_lock(&lock, blocker)
                    : lock.kind == LOCK_FLOCK && lock.inode == question->lock.inode)
            return true;
    }
    return false;
}

static void choose_holder(struct sleep *sleep, holder_list *found, const struct lock *blocker,
                          const struct question *question)
{
    size_t kept = 0;
    VEC_FOREACH (holder, found)
        if (holds(sleep, *holder, blocker, question))
            found->items[kept++] = *holder;
    found->count = kept;
    sharers_choose(sleep, VIA_FILE_LOCK, found, SHARED_MEANS_ANY);
    vec_free(found);
}

static bool can_see_descriptors(struct sleep *sleep, pid_t pid)
{
    char link[LINK_SIZE];
    return task_read_link(sleep->procfs, pid, "cwd", link);
}

static void find_holder(struct sharers *sharers, struct sleep *sleep, const struct lock *blocker,
                        const struct question *question)
{
    holder_list found = {0};
    pid_t taker = blocker ? blocker->pid : 0;
    if (taker > 0 && *question->path) {
        sharers_find_in(sleep, taker, question->path, &found);
        choose_holder(sleep, &found, blocker, question);
    }
    /* A POSIX lock stays with its taker. The others go with the descriptor, to any child. */
    bool stays = blocker && blocker->kind == LOCK_POSIX;
    if (!sleep->owner->pid && !stays && *question->path) {
        sharers_find(sharers, sleep, question->path, &found);
        choose_holder(sleep, &found, blocker, question);
    }
    if (!sleep->owner->pid && (stays || !*question->path || !can_see_descriptors(sleep, taker)))
        sleep_set_process(sleep, VIA_FILE_LOCK, taker);
}

/* /proc/locks tells only the process of a request, so another of its threads may have made it. */
static bool may_have_asked(struct sleep *sleep)
{
    struct proc_stat stat;
    if (*sleep_wchan(sleep))
        return text_matches_words(sleep_wchan(sleep),
                                  "locks_lock_ flock_lock_ fcntl_setlk do_lock_file_wait");
    return procfs_read_stat(sleep->procfs, sleep->look->pid, sleep->look->pid, &stat) &&
           stat.thread_count == 1;
}

bool file_locks_find_owner(struct file_locks *locks, struct sharers *sharers, struct sleep *sleep)
{
    struct question question;
    if (!sleep->has_call && !may_have_asked(sleep))
        return false;
    read_question(sleep, &question);
    if (sleep_outdates(sleep, locks->made_ns))
        read_requests(locks, sleep->procfs);
    const struct lock *blocker = find_blocker(locks, &question, sleep->look->pid);
    if (!blocker && !sleep->has_call)
        return false;
    sleep->owner->blocking = BLOCKED;
    if (*question.path)
        sleep_set_what(sleep, "%s", question.path);
    else if (blocker)
        sleep_set_what(sleep, "inode %" PRIu64, blocker->inode);
    if (blocker || question.lock.kind == LOCK_FLOCK)
        find_holder(sharers, sleep, blocker, &question);
    return true;
}
