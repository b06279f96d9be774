#include "collect/stuck/sharers.h"

#include "base/hash.h"

#define MOST_SHARERS 64
#define MOST_GENERATIONS 8

void sharers_free(struct sharers *sharers)
{
    vec_free(&sharers->index);
    sharers->made_ns = 0;
}

static void search(const holder_list *index, const struct procfs *procfs, const char *link,
                   holder_list *found)
{
    struct holder wanted = holder_of_link(link);
    char now[LINK_SIZE];
    VEC_FOREACH (holder, index)
        if (holder->inode == wanted.inode && holder->kind == wanted.kind &&
            descriptor_link(procfs, holder->pid, holder->fd, now) &&
            holder_of_link(now).inode == wanted.inode)
            vec_push(found, *holder);
}

void sharers_find(struct sharers *sharers, struct sleep *sleep, const char *link,
                  holder_list *found)
{
    /* An event loop asks again in each of its sleeps, and a connection seldom gains a holder. */
    if (sleep->owner->event_loop || sleep->look->had_request) {
        search(&sharers->index, sleep->procfs, link, found);
        if (found->count)
            return;
    }
    if (sleep_outdates(sleep, sharers->made_ns)) {
        sharers->made_ns = os_now_ns(sleep->procfs->os, CLOCK_MONOTONIC);
        sharers->index.count = 0;
        holders_add_all(sleep->procfs->os, &sharers->index);
    }
    search(&sharers->index, sleep->procfs, link, found);
}

void sharers_find_in(struct sleep *sleep, pid_t pid, const char *link, holder_list *found)
{
    holder_list own = {0};
    holders_add_process(sleep->procfs->os, pid, &own);
    search(&own, sleep->procfs, link, found);
    vec_free(&own);
}

struct sharer {
    struct holder holder;
    bool has_ancestor, has_descendant; /* among the others */
};

static void mark_ancestors(struct procfs *procfs, struct sharer *sharers, size_t count,
                           struct sharer *child)
{
    struct proc_stat stat = {.ppid = child->holder.pid};
    for (int i = 0; i < MOST_GENERATIONS && procfs_read_stat(procfs, stat.ppid, stat.ppid, &stat);
         i++)
        for (struct sharer *other = sharers; other < sharers + count; other++)
            if (other->holder.pid == stat.ppid)
                other->has_descendant = child->has_ancestor = true;
}

static const struct holder *choose(struct sharer *sharers, size_t count, enum sharing sharing)
{
    const struct holder *leaf = NULL, *root = NULL;
    size_t leaves = 0, roots = 0;
    for (const struct sharer *each = sharers; each < sharers + count; each++) {
        if (!each->has_descendant && !leaves++)
            leaf = &each->holder;
        if (!each->has_ancestor && !roots++)
            root = &each->holder;
    }
    if (leaves == 1)
        return leaf;
    return sharing == SHARED_MEANS_ANY || (sharing == SHARED_MEANS_PARENT && roots == 1) ? root
                                                                                         : NULL;
}

void sharers_choose(struct sleep *sleep, enum wait_via via, const holder_list *found,
                    enum sharing sharing)
{
    struct sharer sharers[MOST_SHARERS];
    size_t count = 0;
    const struct holder *chosen = NULL;
    VEC_FOREACH (holder, found) {
        if (holder->pid == sleep->look->pid)
            chosen = holder;
        else if (count < MOST_SHARERS && (!count || sharers[count - 1].holder.pid != holder->pid))
            sharers[count++] = (struct sharer){.holder = *holder};
    }
    for (size_t i = 0; count > 1 && i < count; i++)
        mark_ancestors(sleep->procfs, sharers, count, &sharers[i]);
    chosen = count ? choose(sharers, count, sharing) : chosen;
    char link[LINK_SIZE];
    if (!chosen || !descriptor_link(sleep->procfs, chosen->pid, chosen->fd, link))
        return;
    sleep_set_process(sleep, via, chosen->pid);
    if (!sleep->owner->pid)
        return;
    sleep->owner->fd = chosen->fd;
    sleep->owner->link_hash = hash_text(1, link);
    sleep->owner->cheap = true;
}

bool sharers_confirm(struct sleep *sleep)
{
    const struct owner *owner = sleep->owner;
    char link[LINK_SIZE];
    return owner->link_hash && descriptor_link(sleep->procfs, owner->pid, owner->fd, link) &&
           hash_text(1, link) == owner->link_hash &&
           (owner->via != VIA_FILE_LOCK ||
            strstr(descriptor_info(sleep->procfs, owner->pid, owner->fd), "\nlock:"));
}
