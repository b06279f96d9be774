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

#include "os/file.h"

/* The kernel's numbers. <netinet/tcp.h> has them too, but with a shorter struct tcp_info. */
enum {
    STATE_SYN_RECV = 3,
    STATE_TIME_WAIT = 6,
    STATE_CLOSE_WAIT = 8,
    STATE_LAST_ACK = 9,
    STATE_LISTEN = 10,
    STATE_CLOSING = 11,
};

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
                 .bound_interface = diag->id.idiag_if,
                 .listens = diag->idiag_state == STATE_LISTEN,
                 .sent_bytes = u64_excess(info.tcpi_bytes_sent, info.tcpi_bytes_retrans) +
                               info.tcpi_notsent_bytes,
                 .received_bytes = u64_excess(info.tcpi_bytes_received, unread),
                 .data_segments = info.tcpi_data_segs_out,
                 .retransmits = info.tcpi_total_retrans,
                 .drops = memory[SK_MEMINFO_DROPS],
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

static void take_unix(void *list, const struct nlmsghdr *message)
{
    const struct unix_diag_msg *diag = NLMSG_DATA(message);
    __u32 peer = 0;
    copy_attribute(message, sizeof *diag, UNIX_DIAG_PEER, &peer, sizeof peer);
    vec_push((unix_socket_list *)list,
             (struct unix_socket){diag->udiag_ino, peer, diag->udiag_state == STATE_LISTEN});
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
        {.sdiag_family = AF_UNIX, .udiag_states = ALL_STATES, .udiag_show = UDIAG_SHOW_PEER}};
    size_t before = sockets->count;
    int status = dump(fd, &request.header, take_unix, sockets);
    close(fd);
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
