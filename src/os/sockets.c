#include "os/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "os/file.h"
#include "os/lines.h"

/* The kernel's numbers. <netinet/tcp.h> has them too, but with a shorter struct tcp_info. */
enum {
    STATE_SYN_RECV = 3,
    STATE_FIN_WAIT2 = 5,
    STATE_TIME_WAIT = 6,
    STATE_CLOSE_WAIT = 8,
    STATE_LAST_ACK = 9,
    STATE_LISTEN = 10,
    STATE_CLOSING = 11,
};

#define MOST_QUEUED_CLIENTS 256
#define ALL_STATES 0xffeU
#define STATES_AFTER_FIN (1U << STATE_CLOSE_WAIT | 1U << STATE_LAST_ACK | 1U << STATE_CLOSING)
#define DUMP_HEADER(request)                                                                       \
    {                                                                                              \
        .nlmsg_len = sizeof(request), .nlmsg_type = SOCK_DIAG_BY_FAMILY,                           \
        .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP                                                  \
    }

typedef void message_taker(void *list, const struct nlmsghdr *message);

static int open_namespace(const struct os *os, pid_t member)
{
    return member == OWN_NAMESPACE ? file_open(os, O_RDONLY, "%s/self/ns/net", os->proc_root)
                                   : file_open(os, O_RDONLY, "%s/%d/ns/net", os->proc_root, member);
}

uint64_t sockets_namespace_of(const struct os *os, pid_t member)
{
    int fd = open_namespace(os, member);
    struct stat status;
    if (fd < 0)
        return 0;
    uint64_t inode = fstat(fd, &status) == 0 ? status.st_ino : 0;
    close(fd);
    return inode;
}

static int open_here(void)
{
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return fd < 0 ? -errno : fd;
}

/* Replaces the namespace's descriptor with the result. */
static void *open_there(void *opaque)
{
    int *fd = opaque;
    *fd = setns(*fd, CLONE_NEWNET) == 0 ? open_here() : -errno;
    return NULL;
}

/* A thread of its own enters another namespace, since the way back could be refused. */
static int open_diag(const struct os *os, pid_t member)
{
    if (os != os_real()) /* a scripted kernel has no sockets */
        return -ENOSYS;
    if (member == OWN_NAMESPACE)
        return open_here();
    int namespace = open_namespace(os, member), fd = namespace;
    if (namespace < 0)
        return namespace;
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, open_there, &fd);
    if (!failure)
        pthread_join(thread, NULL);
    close(namespace);
    return failure ? -failure : fd;
}

static int dump(int fd, const struct nlmsghdr *request, message_taker *take, void *list)
{
    if (send(fd, request, request->nlmsg_len, 0) < 0)
        return -errno;
    for (;;) {
        _Alignas(struct nlmsghdr) char buffer[32768];
        ssize_t left = recv(fd, buffer, sizeof buffer, 0);
        if (left < 0 && errno != EINTR)
            return -errno;
        for (struct nlmsghdr *each = (void *)buffer; NLMSG_OK(each, left);
             each = NLMSG_NEXT(each, left)) {
            if (each->nlmsg_type == NLMSG_DONE || each->nlmsg_type == NLMSG_ERROR)
                return *(const int *)NLMSG_DATA(each);
            take(list, each);
        }
    }
}

/* Copies as much of an attribute as there is. They follow a header of `header_size`. */
static void copy_attribute(const struct nlmsghdr *message, size_t header_size, unsigned type,
                           void *to, size_t size)
{
    int left = (int)message->nlmsg_len - (int)NLMSG_SPACE(header_size);
    for (struct rtattr *each = (void *)((char *)message + NLMSG_SPACE(header_size));
         RTA_OK(each, left); each = RTA_NEXT(each, left))
        if (each->rta_type == type)
            memcpy(to, RTA_DATA(each), u64_min(size, RTA_PAYLOAD(each)));
}

static struct socket_end end_of(int family, const __be32 address[4], __be16 port)
{
    struct socket_end end = {.port = ntohs(port)};
    const __be32 mapped[4] = {0, 0, htonl(0xffff), address[0]};
    memcpy(&end.address, family == AF_INET ? mapped : address, sizeof end.address);
    return end;
}

static struct tcp_timing timing_of(const struct inet_diag_msg *diag, const struct tcp_info *info)
{
    /* Only the side that connects has its SYN counted as acknowledged. */
    uint64_t syn = info->tcpi_bytes_acked - (info->tcpi_bytes_sent - info->tcpi_bytes_retrans) -
                   (diag->idiag_state == STATE_FIN_WAIT2);
    return (struct tcp_timing){
        .known = true,
        .side = info->tcpi_unacked || syn > 1 ? TCP_SIDE_UNKNOWN
                : syn                         ? TCP_SIDE_CLIENT
                                              : TCP_SIDE_SERVER,
        .sent_ms_ago = info->tcpi_last_data_sent,
        .received_ms_ago = info->tcpi_last_data_recv,
        .acked_ms_ago = info->tcpi_last_ack_recv,
        .received_segments = info->tcpi_data_segs_in,
    };
}

static void take_tcp(void *list, const struct nlmsghdr *message)
{
    const struct inet_diag_msg *diag = NLMSG_DATA(message);
    struct tcp_info info = {0};
    __u32 memory[SK_MEMINFO_VARS] = {0};
    copy_attribute(message, sizeof *diag, INET_DIAG_INFO, &info, sizeof info);
    copy_attribute(message, sizeof *diag, INET_DIAG_SKMEMINFO, memory, sizeof memory);
    /* The peer's FIN counts as a byte, both received and, until it is read, queued. */
    bool has_fin = STATES_AFTER_FIN >> diag->idiag_state & 1;
    uint64_t unread = u64_max(diag->idiag_rqueue, has_fin);
    vec_push((tcp_socket_list *)list,
             (struct tcp_socket){
                 .cookie = (uint64_t)diag->id.idiag_cookie[1] << 32 | diag->id.idiag_cookie[0],
                 .inode = diag->idiag_inode,
                 .local = end_of(diag->idiag_family, diag->id.idiag_src, diag->id.idiag_sport),
                 .remote = end_of(diag->idiag_family, diag->id.idiag_dst, diag->id.idiag_dport),
                 .uid = diag->idiag_uid,
                 .listens = diag->idiag_state == STATE_LISTEN,
                 .sent_bytes = u64_excess(info.tcpi_bytes_sent, info.tcpi_bytes_retrans) +
                               info.tcpi_notsent_bytes,
                 .received_bytes = u64_excess(info.tcpi_bytes_received, unread),
                 .data_segments = info.tcpi_data_segs_out,
                 .retransmits = info.tcpi_total_retrans,
                 .drops = memory[SK_MEMINFO_DROPS],
                 .unread_bytes = (uint32_t)(unread - has_fin),
                 .unacked_bytes = diag->idiag_wqueue,
                 .timing = timing_of(diag, &info),
             });
}

static int dump_tcp(int fd, __u8 family, tcp_socket_list *sockets)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {DUMP_HEADER(request),
                 {.sdiag_family = family,
                  .sdiag_protocol = IPPROTO_TCP,
                  .idiag_ext = 1 << (INET_DIAG_INFO - 1) | 1 << (INET_DIAG_SKMEMINFO - 1),
                  .idiag_states = ALL_STATES & ~(1U << STATE_SYN_RECV | 1U << STATE_TIME_WAIT)}};
    return dump(fd, &request.header, take_tcp, sockets);
}

int sockets_list_tcp(const struct os *os, pid_t member, tcp_socket_list *sockets)
{
    int fd = open_diag(os, member);
    if (fd < 0)
        return fd;
    size_t before = sockets->count;
    int status = dump_tcp(fd, AF_INET, sockets);
    status = status ? status : dump_tcp(fd, AF_INET6, sockets);
    close(fd);
    sockets->count = status ? before : sockets->count;
    return status;
}

/* "0100007F:1F90": one or four words as they lie in memory, and the port. */
static bool take_end(char **at, struct socket_end *end)
{
    __be32 address[4] = {0};
    size_t words = strcspn(*at, ":") / 8;
    uint64_t port;
    if (words != 1 && words != ARRAY_COUNT(address))
        return false;
    for (size_t i = 0; i < words; i++, *at += 8) {
        char digits[9] = "";
        address[i] = (__be32)strtoul(memcpy(digits, *at, 8), NULL, 16);
    }
    if (*(*at)++ != ':' || !lines_take_hex(at, ' ', &port))
        return false;
    *end = end_of(words == 1 ? AF_INET : AF_INET6, address, htons((uint16_t)port));
    return true;
}

/* "0: LOCAL REMOTE STATE UNACKED:UNREAD TIMER:WHEN RETRIES UID PROBES INODE ..." */
static bool take_tcp_line(void *list, char *line)
{
    struct tcp_socket socket = {0};
    uint64_t state, unacked, unread, unused;
    char *at = strstr(line, ": ");
    if (!at)
        return true;
    at += strlen(": ");
    if (!take_end(&at, &socket.local) || !take_end(&at, &socket.remote) ||
        !lines_take_hex(&at, ' ', &state) || !lines_take_hex(&at, ':', &unacked) ||
        !lines_take_hex(&at, ' ', &unread) || !lines_take_hex(&at, ':', &unused) ||
        !lines_take_hex(&at, ' ', &unused) || !lines_take_hex(&at, ' ', &unused) ||
        state == STATE_SYN_RECV || state == STATE_TIME_WAIT)
        return true;
    socket.uid = (uint32_t)strtoul(at, &at, 10);
    (void)strtoul(at, &at, 10);
    socket.inode = strtoull(at, NULL, 10);
    socket.listens = state == STATE_LISTEN;
    socket.unacked_bytes = (uint32_t)unacked;
    socket.unread_bytes = (uint32_t)unread;
    vec_push((tcp_socket_list *)list, socket);
    return true;
}

void sockets_read_tcp(const struct os *os, pid_t member, tcp_socket_list *sockets)
{
    static const char *const names[] = {"tcp", "tcp6"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        int fd = file_open(os, O_RDONLY, "%s/%d/net/%s", os->proc_root, member, names[i]);
        if (fd < 0)
            continue;
        lines_read(fd, 0, FILE_SIZE_LIMIT, take_tcp_line, sockets);
        close(fd);
    }
}

struct unix_dump {
    unix_socket_list *sockets;
    struct map listeners; /* by the inode of each client in their queues */
};

static void take_unix(void *opaque, const struct nlmsghdr *message)
{
    struct unix_dump *found = opaque;
    const struct unix_diag_msg *diag = NLMSG_DATA(message);
    __u32 peer = 0, clients[MOST_QUEUED_CLIENTS] = {0};
    struct unix_diag_rqlen queues = {0};
    struct unix_socket *socket =
        vec_push(found->sockets, (struct unix_socket){.inode = diag->udiag_ino,
                                                      .listens = diag->udiag_state == STATE_LISTEN,
                                                      .datagrams = diag->udiag_type == SOCK_DGRAM});
    copy_attribute(message, sizeof *diag, UNIX_DIAG_PEER, &peer, sizeof peer);
    copy_attribute(message, sizeof *diag, UNIX_DIAG_RQLEN, &queues, sizeof queues);
    copy_attribute(message, sizeof *diag, UNIX_DIAG_NAME, socket->name, sizeof socket->name - 1);
    copy_attribute(message, sizeof *diag, UNIX_DIAG_ICONS, clients, sizeof clients);
    socket->peer_inode = peer;
    socket->has_unread_output = !socket->listens && queues.udiag_wqueue;
    if (!socket->name[0] && socket->name[1])
        socket->name[0] = '@';
    for (size_t i = 0; socket->listens && i < ARRAY_COUNT(clients); i++)
        if (clients[i])
            map_insert(&found->listeners, clients[i], NULL)->number = socket->inode;
}

int sockets_list_unix(const struct os *os, pid_t member, unix_socket_list *sockets)
{
    int fd = open_diag(os, member);
    if (fd < 0)
        return fd;
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        DUMP_HEADER(request),
        {.sdiag_family = AF_UNIX,
         .udiag_states = ALL_STATES,
         .udiag_show = UDIAG_SHOW_PEER | UDIAG_SHOW_NAME | UDIAG_SHOW_ICONS | UDIAG_SHOW_RQLEN}};
    size_t before = sockets->count;
    struct unix_dump found = {.sockets = sockets};
    int status = dump(fd, &request.header, take_unix, &found);
    close(fd);
    for (size_t i = before; i < sockets->count; i++) {
        const struct map_entry *listener = map_find(&found.listeners, sockets->items[i].inode);
        sockets->items[i].listener_inode = listener ? listener->number : 0;
    }
    map_free(&found.listeners);
    sockets->count = status ? before : sockets->count;
    return status;
}

static bool is_same_end(const struct socket_end *a, const struct socket_end *b)
{
    return a->port == b->port && IN6_ARE_ADDR_EQUAL(&a->address, &b->address);
}

const struct tcp_socket *sockets_find_peer(const tcp_socket_list *sockets,
                                           const struct tcp_socket *socket)
{
    VEC_FOREACH (other, sockets)
        if (is_same_end(&other->local, &socket->remote) &&
            is_same_end(&other->remote, &socket->local))
            return other;
    return NULL;
}
