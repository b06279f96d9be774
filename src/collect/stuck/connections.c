#include "collect/stuck/connections.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/mem.h"
#include "os/sockets.h"

#define MOST_NAMESPACES 64
#define MOST_THREADS_TO_ASK 64
/* An acknowledgement is put off for at most 200 ms. */
#define LATEST_ACK_MS 250

struct socket_table {
    uint64_t namespace;
    uint64_t tcp_ns, unix_ns; /* when each list was made */
    tcp_socket_list tcp;
    unix_socket_list local;
};

struct namespace_member {
    uint64_t namespace;
    pid_t pid;
};

static void destroy_table(struct socket_table *table)
{
    vec_free(&table->tcp);
    vec_free(&table->local);
    free(table);
}

void connections_free(struct connections *connections)
{
    VEC_FOREACH (table, &connections->tables)
        destroy_table(*table);
    vec_free(&connections->tables);
    vec_free(&connections->namespaces);
    connections->listed_ns = 0;
}

static struct socket_table *table_of(struct connections *connections, uint64_t namespace)
{
    VEC_FOREACH (table, &connections->tables)
        if ((*table)->namespace == namespace)
            return *table;
    struct socket_table *table = mem_zeroed(1, sizeof *table);
    table->namespace = namespace;
    return *vec_push(&connections->tables, table);
}

static pid_t way_in(const struct os *os, struct namespace_member member)
{
    return member.namespace == sockets_namespace_of(os, OWN_NAMESPACE) ? OWN_NAMESPACE : member.pid;
}

/* sock_diag may be a module that is not there, and only root can ask it in another namespace. */
static const tcp_socket_list *list_tcp(struct connections *connections, const struct sleep *sleep,
                                       struct namespace_member member)
{
    const struct os *os = sleep->procfs->os;
    struct socket_table *table = table_of(connections, member.namespace);
    if (sleep_outdates(sleep, table->tcp_ns)) {
        table->tcp_ns = os_now_ns(os, CLOCK_MONOTONIC);
        table->tcp.count = 0;
        if (sockets_list_tcp(os, way_in(os, member), &table->tcp) < 0)
            sockets_read_tcp(os, member.pid, &table->tcp);
    }
    return &table->tcp;
}

static const unix_socket_list *list_unix(struct connections *connections, const struct sleep *sleep,
                                         struct namespace_member member)
{
    const struct os *os = sleep->procfs->os;
    struct socket_table *table = table_of(connections, member.namespace);
    if (sleep_outdates(sleep, table->unix_ns)) {
        table->unix_ns = os_now_ns(os, CLOCK_MONOTONIC);
        table->local.count = 0;
        sockets_list_unix(os, way_in(os, member), &table->local);
    }
    return &table->local;
}

static void list_namespaces(struct connections *connections, struct sleep *sleep)
{
    if (!sleep_outdates(sleep, connections->listed_ns))
        return;
    pid_list pids = {0};
    struct map seen = {0};
    connections->listed_ns = os_now_ns(sleep->procfs->os, CLOCK_MONOTONIC);
    connections->namespaces.count = 0;
    procfs_list_processes(sleep->procfs, &pids);
    VEC_FOREACH (pid, &pids) {
        bool added;
        uint64_t namespace = sockets_namespace_of(sleep->procfs->os, *pid);
        map_insert(&seen, namespace, &added);
        if (namespace && added && connections->namespaces.count < MOST_NAMESPACES)
            vec_push(&connections->namespaces, (struct namespace_member){namespace, *pid});
    }
    map_free(&seen);
    vec_free(&pids);
}

static struct namespace_member member_of(const struct sleep *sleep)
{
    return (struct namespace_member){sockets_namespace_of(sleep->procfs->os, sleep->look->tid),
                                     sleep->look->tid};
}

static void name_holder(struct sharers *sharers, struct sleep *sleep, uint64_t inode, bool listens)
{
    char link[LINK_SIZE];
    holder_list found = {0};
    snprintf(link, sizeof link, "socket:[%" PRIu64 "]", inode);
    sharers_find(sharers, sleep, link, &found);
    sharers_choose(sleep, VIA_SOCKET, &found, listens ? SHARED_MEANS_PARENT : SHARED_MEANS_UNKNOWN);
    vec_free(&found);
    if (listens) { /* another process may accept it */
        sleep->owner->link_hash = 0;
        sleep->owner->cheap = false;
    }
}

/* A server that reads the same connection has nothing to answer, and one at other work has. */
void connections_ask_server(struct sleep *sleep)
{
    struct owner *owner = sleep->owner;
    enum blocking blocking = BLOCKED;
    pid_list tids = {0};
    procfs_list_threads(sleep->procfs, owner->pid, &tids);
    if (!tids.count || tids.count > (owner->event_loop ? 1 : MOST_THREADS_TO_ASK))
        blocking = NOT_BLOCKED;
    for (size_t i = 0; i < tids.count && blocking != NOT_BLOCKED; i++) {
        struct look look = {.pid = owner->pid, .tid = tids.items[i]};
        struct sleep server;
        sleep_begin(&server, sleep->procfs, &look);
        /* A server that is running may be serving anyone, and an event loop has idle connections.
         */
        if ((!server.has_call && owner->event_loop) ||
            (sleep_is_in(&server, "read recv") && (int)server.arguments[0] == owner->fd))
            blocking = NOT_BLOCKED;
        else if (sleep_is_in(&server, CALLS_THAT_POLL))
            blocking = BLOCKED_IF_OWNER_IS;
    }
    vec_free(&tids);
    owner->blocking = blocking;
    owner->by_server = true;
}

static const struct tcp_socket *find_listener(const tcp_socket_list *sockets,
                                              const struct socket_end *end)
{
    VEC_FOREACH (socket, sockets) {
        const uint32_t *words = socket->local.address.s6_addr32;
        bool any_address = !words[0] && !words[1] && !words[3];
        if (socket->listens && socket->local.port == end->port &&
            (any_address || IN6_ARE_ADDR_EQUAL(&socket->local.address, &end->address)))
            return socket;
    }
    return NULL;
}

static bool is_loopback(const struct in6_addr *address)
{
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

static void set_address(struct sleep *sleep, const struct socket_end *end)
{
    char text[INET6_ADDRSTRLEN];
    if (IN6_IS_ADDR_V4MAPPED(&end->address))
        sleep_set_what(sleep, "%s:%u",
                       inet_ntop(AF_INET, &end->address.s6_addr32[3], text, sizeof text),
                       end->port);
    else
        sleep_set_what(sleep, "[%s]:%u", inet_ntop(AF_INET6, &end->address, text, sizeof text),
                       end->port);
}

/* Whether a client has spoken last. One that only ever sends, like a logger, awaits nothing. */
static bool awaits_reply(const struct tcp_socket *client, struct awaited awaited)
{
    const struct tcp_timing *timing = &client->timing;
    if (!client->sent_bytes)
        return false;
    if (!client->received_bytes)
        return awaited.alone || client->data_segments <= 2;
    if (timing->sent_ms_ago != timing->received_ms_ago)
        return timing->sent_ms_ago < timing->received_ms_ago;
    /* Both fell in one tick. A request without a reply gets an acknowledgement of its own. */
    uint32_t ack_delay_ms = timing->received_ms_ago - timing->acked_ms_ago;
    return (ack_delay_ms && ack_delay_ms <= LATEST_ACK_MS) ||
           (awaited.alone && client->data_segments == timing->received_segments + 1);
}

/* Returns the list that has the peer, as that of a container at the end of a veth; or NULL. */
static const tcp_socket_list *list_with_peer(struct connections *connections, struct sleep *sleep,
                                             const struct tcp_socket *socket, uint64_t namespace)
{
    list_namespaces(connections, sleep);
    VEC_FOREACH (member, &connections->namespaces) {
        const tcp_socket_list *sockets =
            member->namespace == namespace ? NULL : list_tcp(connections, sleep, *member);
        if (sockets && sockets_find_peer(sockets, socket))
            return sockets;
    }
    return NULL;
}

static void name_tcp_peer(struct connections *connections, struct sharers *sharers,
                          struct sleep *sleep, const struct tcp_socket *socket,
                          const tcp_socket_list *sockets)
{
    bool local = is_loopback(&socket->remote.address) ||
                 IN6_ARE_ADDR_EQUAL(&socket->local.address, &socket->remote.address) ||
                 sockets_find_peer(sockets, socket);
    if (!local)
        sockets = list_with_peer(connections, sleep, socket, member_of(sleep).namespace);
    if (!sockets) {
        sleep->owner->via = VIA_NETWORK;
        set_address(sleep, &socket->remote);
        return;
    }
    const struct tcp_socket *peer = sockets_find_peer(sockets, socket);
    const struct tcp_socket *listener = find_listener(sockets, &socket->remote);
    if (peer && peer->inode)
        name_holder(sharers, sleep, peer->inode, false);
    else if (listener)
        name_holder(sharers, sleep, listener->inode, true);
}

static void find_tcp_owner(struct connections *connections, struct sharers *sharers,
                           struct sleep *sleep, struct awaited awaited,
                           const struct tcp_socket *socket, const tcp_socket_list *sockets)
{
    if (socket->listens)
        return;
    const struct tcp_socket *peer = sockets_find_peer(sockets, socket);
    bool is_client = socket->timing.side != TCP_SIDE_UNKNOWN
                         ? socket->timing.side == TCP_SIDE_CLIENT
                         : !find_listener(sockets, &socket->local);
    bool unread = socket->unacked_bytes || (peer && (peer->unread_bytes || !peer->inode));
    bool blocked = awaited.output || (is_client && unread) ||
                   (is_client && socket->timing.known && awaits_reply(socket, awaited));
    bool ask_server = !blocked && is_client && peer && !socket->timing.known;
    if (!blocked && !ask_server && !awaited.alone)
        return;
    sleep->owner->blocking = blocked ? BLOCKED : NOT_BLOCKED;
    sleep->owner->plain_request = unread || !socket->received_bytes || awaited.alone;
    if (!ask_server && !sleep_wants_owner(sleep))
        return;
    sleep_set_what(sleep, "TCP port %u", is_client ? socket->remote.port : socket->local.port);
    name_tcp_peer(connections, sharers, sleep, socket, sockets);
    if (ask_server && sleep->owner->pid)
        connections_ask_server(sleep);
}

static const struct unix_socket *find_unix(const unix_socket_list *sockets, uint64_t inode)
{
    VEC_FOREACH (socket, sockets)
        if (socket->inode == inode)
            return socket;
    return NULL;
}

static void find_unix_owner(struct sharers *sharers, struct sleep *sleep, struct awaited awaited,
                            const struct unix_socket *socket, const unix_socket_list *sockets)
{
    uint64_t inode = socket->peer_inode ? socket->peer_inode : socket->listener_inode;
    const struct unix_socket *peer = find_unix(sockets, inode);
    if (!inode)
        return;
    /* An accepted socket has its listener's name, and a client's mostly has none. */
    bool is_client = !*socket->name && peer && *peer->name && !socket->datagrams;
    bool is_server = *socket->name && !socket->datagrams;
    bool unread = socket->has_unread_output || !socket->peer_inode;
    bool blocked = awaited.output || (unread && (is_client || (awaited.alone && !is_server)));
    if (!blocked && !is_client && !awaited.alone)
        return;
    sleep->owner->blocking = blocked ? BLOCKED : NOT_BLOCKED;
    sleep->owner->plain_request = true;
    if (!is_client && !sleep_wants_owner(sleep))
        return;
    sleep_set_what(sleep, "%s", peer && *peer->name ? peer->name : socket->name);
    name_holder(sharers, sleep, inode, !socket->peer_inode);
    if (!blocked && is_client && sleep->owner->pid)
        connections_ask_server(sleep);
}

void connections_find_owner(struct connections *connections, struct sharers *sharers,
                            struct sleep *sleep, struct awaited awaited, const char *link)
{
    struct namespace_member member = member_of(sleep);
    uint64_t inode = holder_of_link(link).inode;
    sleep->owner->event_loop = !awaited.alone;
    sleep->owner->socket = inode;
    if (connections->tables.count > 2 * MOST_NAMESPACES) /* most of them have gone */
        connections_free(connections);
    const unix_socket_list *locals = list_unix(connections, sleep, member);
    const struct unix_socket *local = find_unix(locals, inode);
    if (local) {
        find_unix_owner(sharers, sleep, awaited, local, locals);
        return;
    }
    const tcp_socket_list *sockets = list_tcp(connections, sleep, member);
    VEC_FOREACH (socket, sockets) {
        if (socket->inode == inode) {
            find_tcp_owner(connections, sharers, sleep, awaited, socket, sockets);
            return;
        }
    }
    if (awaited.output && awaited.alone)
        sleep->owner->blocking = BLOCKED;
}

enum service {
    SERVES_NOBODY,
    SERVES_ONE, /* an accepted connection, whose request it has read */
    SERVES_OTHERWISE,
};

static enum service tcp_service(const struct tcp_socket *socket, const tcp_socket_list *sockets)
{
    const struct tcp_timing *timing = &socket->timing;
    const struct tcp_socket *client = sockets_find_peer(sockets, socket);
    if (socket->listens)
        return SERVES_OTHERWISE;
    if (timing->side == TCP_SIDE_UNKNOWN ? !find_listener(sockets, &socket->local)
                                         : timing->side == TCP_SIDE_CLIENT)
        return SERVES_NOBODY;
    /* One that never sends takes a stream, and one that leaves data unread holds that stream up. */
    bool asked = timing->known && socket->sent_bytes && !socket->unread_bytes &&
                 (client ? awaits_reply(client, (struct awaited){.alone = true})
                         : timing->received_ms_ago < timing->sent_ms_ago);
    return asked ? SERVES_ONE : SERVES_OTHERWISE;
}

static enum service service_of(struct connections *connections, struct sleep *sleep, uint64_t inode)
{
    struct namespace_member member = member_of(sleep);
    const struct unix_socket *local = find_unix(list_unix(connections, sleep, member), inode);
    if (local)
        return !*local->name || local->datagrams      ? SERVES_NOBODY
               : local->listens || !local->peer_inode ? SERVES_OTHERWISE
                                                      : SERVES_ONE;
    const tcp_socket_list *sockets = list_tcp(connections, sleep, member);
    VEC_FOREACH (socket, sockets)
        if (socket->inode == inode)
            return tcp_service(socket, sockets);
    return SERVES_NOBODY;
}

int connections_find_only_client(struct connections *connections, struct sleep *sleep)
{
    holder_list own = {0};
    int fd = -1;
    bool several = false;
    holders_add_process(sleep->procfs->os, sleep->look->pid, &own);
    VEC_FOREACH (holder, &own) {
        enum service service = holder->kind == HELD_SOCKET && !several
                                   ? service_of(connections, sleep, holder->inode)
                                   : SERVES_NOBODY;
        several |= service == SERVES_OTHERWISE || (service == SERVES_ONE && fd >= 0);
        fd = service == SERVES_ONE ? holder->fd : fd;
    }
    vec_free(&own);
    return several ? -1 : fd;
}

void connections_find_listener(struct connections *connections, struct sharers *sharers,
                               struct sleep *sleep)
{
    struct sockaddr_un address = {0};
    sleep_read_memory(sleep, sleep->arguments[1], &address,
                      u64_min((uint32_t)sleep->arguments[2], sizeof address - 1));
    if (address.sun_family != AF_UNIX)
        return;
    address.sun_path[0] = address.sun_path[0] ? address.sun_path[0] : '@';
    sleep_set_what(sleep, "%s", address.sun_path);
    uint64_t inode = 0;
    size_t count = 0; /* containers can use one path for different sockets */
    const unix_socket_list *sockets = list_unix(connections, sleep, member_of(sleep));
    VEC_FOREACH (socket, sockets)
        if (socket->listens && strcmp(socket->name, address.sun_path) == 0 && !count++)
            inode = socket->inode;
    if (count == 1)
        name_holder(sharers, sleep, inode, true);
}
