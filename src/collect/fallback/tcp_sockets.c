#include "collect/fallback/tcp_sockets.h"

#include <errno.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/holders.h"

/* How long a list of namespaces, or the answer to who holds a socket, is trusted. */
#define TRUSTED_NS (5 * NS_PER_S)
#define LONGEST_SEARCH_NS (20 * NS_PER_MS)

struct watched_socket {
    struct tcp_socket now;
    struct tcp_socket charged; /* a gain waits until a search has come to its holder */
    pid_t pid;                 /* 0 if no process of the target was found to hold it */
    uint64_t searched_ns;
};

static void forget_sockets(struct map *sockets)
{
    MAP_FOREACH (entry, sockets)
        free(entry->pointer);
    map_free(sockets);
}

void tcp_sockets_free(struct tcp_sockets *watch)
{
    VEC_FOREACH (each, &watch->namespaces)
        forget_sockets(&each->sockets);
    vec_free(&watch->namespaces);
    *watch = (struct tcp_sockets){0};
}

/* For a target that is not named, scope_contains has the last word. */
static pid_list list_candidates(struct context *context)
{
    pid_list pids = {0};
    if (!scope_is_named(&context->scope)) {
        procfs_list_processes(&context->procfs, &pids);
        return pids;
    }
    struct map seen = {0};
    VEC_FOREACH (task, &context->scope.members) {
        bool added;
        map_insert(&seen, (uint64_t)(*task)->process->pid, &added);
        if (added)
            vec_push(&pids, (*task)->process->pid);
    }
    map_free(&seen);
    return pids;
}

static void find_namespaces(struct tcp_sockets *watch, struct context *context)
{
    const struct os *os = context->port.os;
    if (!watch->namespaces.count)
        vec_push(&watch->namespaces,
                 (struct watched_namespace){.inode = sockets_namespace_of(os, OWN_NAMESPACE)});
    if (geteuid() != 0) /* others cannot enter one */
        return;
    struct map members = {0};
    pid_list pids = list_candidates(context);
    VEC_FOREACH (pid, &pids) {
        struct map_entry *entry = map_insert(&members, sockets_namespace_of(os, *pid), NULL);
        entry->number = entry->number ? entry->number : (uint64_t)*pid;
    }
    map_remove(&members, 0);
    map_remove(&members, watch->namespaces.items[0].inode);
    for (size_t i = watch->namespaces.count - 1; i > 0; i--) {
        struct watched_namespace *known = &watch->namespaces.items[i];
        const struct map_entry *member = map_find(&members, known->inode);
        if (member) {
            known->member = (pid_t)member->number;
            map_remove(&members, known->inode);
        } else {
            forget_sockets(&known->sockets);
            vec_remove_unordered(&watch->namespaces, i);
        }
    }
    MAP_FOREACH (entry, &members)
        vec_push(&watch->namespaces,
                 (struct watched_namespace){.inode = entry->key, .member = (pid_t)entry->number});
    map_free(&members);
    vec_free(&pids);
}

static int read_namespace(struct watched_namespace *namespace, const struct os *os)
{
    tcp_socket_list listed = {0};
    bool is_there = sockets_namespace_of(os, namespace->member) == namespace->inode;
    int status = is_there ? sockets_list_tcp(os, namespace->member, &listed) : -ESRCH;
    struct map current = {0};
    VEC_FOREACH (socket, &listed) {
        struct map_entry *old = map_find(&namespace->sockets, socket->cookie);
        if (map_find(&current, socket->cookie)) /* a listing in parts can repeat one */
            continue;
        struct watched_socket *watched = old ? old->pointer : mem_zeroed(1, sizeof *watched);
        if (old)
            old->pointer = NULL;
        else if (!namespace->was_read)
            watched->charged = *socket;
        watched->now = *socket;
        map_insert(&current, socket->cookie, NULL)->pointer = watched;
    }
    forget_sockets(&namespace->sockets);
    namespace->sockets = current;
    namespace->was_read = status == 0;
    vec_free(&listed);
    return status;
}

static bool take_gain(const struct watched_socket *watched, struct tcp_socket *gain)
{
    const struct tcp_socket *now = &watched->now, *charged = &watched->charged;
    *gain = *now;
    gain->sent_bytes = u64_excess(now->sent_bytes, charged->sent_bytes);
    gain->received_bytes = u64_excess(now->received_bytes, charged->received_bytes);
    gain->data_segments -= charged->data_segments;
    gain->retransmits -= charged->retransmits;
    gain->drops = now->listens ? now->drops - charged->drops : 0;
    return gain->sent_bytes || gain->received_bytes || gain->data_segments || gain->retransmits ||
           gain->drops;
}

static bool needs_search(const struct watched_socket *watched, uint64_t now_ns)
{
    struct tcp_socket gain;
    return watched->now.inode &&
           (!watched->searched_ns || now_ns - watched->searched_ns > TRUSTED_NS) &&
           take_gain(watched, &gain);
}

/* Takes those that the process holds out of `sought`. */
static void search_process(struct context *context, pid_t pid, struct map *sought, uint64_t now_ns)
{
    holder_list holders = {0};
    holders_add_process(context->port.os, pid, &holders);
    VEC_FOREACH (holder, &holders) {
        struct watched_socket *watched =
            holder->kind == HELD_SOCKET ? map_pointer(sought, holder->inode) : NULL;
        if (!watched)
            continue;
        struct task *leader = registry_get(&context->registry, pid, pid, now_ns);
        if (!scope_contains(&context->scope, leader, now_ns))
            break;
        watched->pid = pid;
        watched->searched_ns = now_ns;
        map_remove(sought, holder->inode);
    }
    vec_free(&holders);
}

/* `sought` has a struct watched_socket by inode. */
static void search_holders(struct tcp_sockets *watch, struct context *context, struct map *sought,
                           uint64_t now_ns)
{
    pid_list pids = list_candidates(context);
    size_t done = 0;
    while (done < pids.count && sought->count &&
           context_now_ns(context) - now_ns < LONGEST_SEARCH_NS)
        search_process(context, pids.items[(watch->next_process + done++) % pids.count], sought,
                       now_ns);
    bool is_cut = done < pids.count && sought->count;
    watch->next_process = is_cut ? watch->next_process + done : 0;
    MAP_FOREACH (entry, sought) {
        struct watched_socket *watched = entry->pointer;
        if (!is_cut)
            *watched = (struct watched_socket){watched->now, watched->charged, 0, now_ns};
    }
    vec_free(&pids);
}

static void take_gains(struct watched_namespace *namespace, socket_gain_list *gains)
{
    MAP_FOREACH (entry, &namespace->sockets) {
        struct watched_socket *watched = entry->pointer;
        struct socket_gain gain = {.pid = watched->pid, .foreign = namespace->member};
        if (watched->pid && take_gain(watched, &gain.socket))
            vec_push(gains, gain);
        if (watched->searched_ns)
            watched->charged = watched->now;
    }
}

int tcp_sockets_read(struct tcp_sockets *watch, struct context *context, socket_gain_list *gains)
{
    uint64_t now_ns = context_now_ns(context);
    if (!watch->namespaces.count || now_ns - watch->namespaces_ns > TRUSTED_NS) {
        find_namespaces(watch, context);
        watch->namespaces_ns = now_ns;
    }
    int status = 0;
    struct map sought = {0};
    VEC_FOREACH (each, &watch->namespaces) {
        int its_status = read_namespace(each, context->port.os);
        status = each->member == OWN_NAMESPACE ? its_status : status;
        MAP_FOREACH (entry, &each->sockets) {
            struct watched_socket *watched = entry->pointer;
            if (needs_search(watched, now_ns))
                map_insert(&sought, watched->now.inode, NULL)->pointer = watched;
        }
    }
    if (sought.count)
        search_holders(watch, context, &sought, context_now_ns(context));
    map_free(&sought);
    VEC_FOREACH (each, &watch->namespaces)
        take_gains(each, gains);
    return status;
}
