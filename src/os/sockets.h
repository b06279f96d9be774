/*
 * The sockets of a network namespace, from sock_diag. Any user may list those of their own
 * namespace; another needs CAP_SYS_ADMIN. Failures are -errno, and leave the list as it was.
 */
#pragma once

#include <netinet/in.h>

#include "base/vec.h"
#include "os/os.h"

#define OWN_NAMESPACE 0

struct socket_end {
    struct in6_addr address; /* one of IPv4 is mapped: ::ffff:127.0.0.1 */
    uint16_t port;
};

/* What tells whose turn it is on a connection. */
struct tcp_timing {
    bool known;
    enum {
        TCP_SIDE_UNKNOWN,
        TCP_SIDE_CLIENT, /* it made the connection */
        TCP_SIDE_SERVER,
    } side;
    uint32_t sent_ms_ago, received_ms_ago, acked_ms_ago; /* in steps of a tick */
    uint32_t received_segments;                          /* with data */
};

struct tcp_socket {
    uint64_t cookie; /* no other socket ever has it */
    uint64_t inode;  /* 0 before accept and after close */
    struct socket_end local, remote;
    uint32_t uid;
    bool listens;
    /* Totals since it was made. Bytes are those that its holders wrote and read. */
    uint64_t sent_bytes, received_bytes;
    uint32_t data_segments, retransmits;
    uint32_t drops; /* of a listener: the connections that it had no room for */
    uint32_t unread_bytes, unacked_bytes;
    struct tcp_timing timing;
};

struct unix_socket {
    uint64_t inode;
    uint64_t peer_inode; /* 0 if it has no peer, or that is not accepted yet */
    bool listens;
    bool datagrams;
    bool has_unread_output;
    uint64_t listener_inode; /* in whose queue its connection waits to be accepted, or 0 */
    char name[109];          /* a path, "@abstract" or "" */
};

typedef VEC(struct tcp_socket) tcp_socket_list;
typedef VEC(struct unix_socket) unix_socket_list;

/* Each appends the sockets of that process's namespace, or of OWN_NAMESPACE. */
int sockets_list_tcp(const struct os *os, pid_t member, tcp_socket_list *sockets);
int sockets_list_unix(const struct os *os, pid_t member, unix_socket_list *sockets);

/* Addresses, inodes and queues alone, from /proc. Anyone may read those of any namespace. */
void sockets_read_tcp(const struct os *os, pid_t member, tcp_socket_list *sockets);

/* The inode of that process's network namespace, or of OWN_NAMESPACE; 0 if it may not be read. */
uint64_t sockets_namespace_of(const struct os *os, pid_t member);

/* The other end of the connection, if the list has it; else NULL. */
const struct tcp_socket *sockets_find_peer(const tcp_socket_list *sockets,
                                           const struct tcp_socket *socket);
