/* The kernel's structures for sockets and interfaces. bpf/kernel/types.h has the rules. */
#pragma once

#include "collect/bpf/kernel/types.h"

enum {
    NET_AF_INET = 2,
    NET_AF_INET6 = 10,
    NET_STREAM = 1,
    NET_TCP = 6,
    NET_UDP = 17,
    NET_MSG_PEEK = 0x2,
    NET_MSG_ERRQUEUE = 0x2000,
    NET_INDEX_BUCKETS = 256,
    NET_DEVICE_ALIGNMENT = 32,
};

enum socket_state {
    SOCKET_ESTABLISHED = 1,
    SOCKET_SYN_SENT = 2,
    SOCKET_SYN_RECV = 3,
    SOCKET_CLOSED = 7,
    SOCKET_LISTENING = 10,
};

enum sock_flags___net {
    SOCK_DONE___net
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct net___net {
    struct {
        unsigned inum;
    } ns;
    void **dev_index_head;
};

struct rtnl_link_ops___net {
    const char *kind;
};

struct net_device___net {
    char name[16];
    int ifindex;
    struct {
        void *next;
    } index_hlist;
    struct {
        struct net___net *net;
    } nd_net;
    const struct rtnl_link_ops___net *rtnl_link_ops;
};

struct dst_entry___net {
    struct net_device___net *dev;
};

struct sk_buff___net {
    struct sock___net *sk;
    struct net_device___net *dev;
    int skb_iif;
};

struct proto___net {
    void *sendpage; /* before Linux 6.5 */
};

struct sock___net {
    struct {
        __u16 skc_dport;
        unsigned short skc_family;
        unsigned char skc_state;
        int skc_bound_dev_if;
        struct proto___net *skc_prot;
        struct {
            struct net___net *net;
        } skc_net;
        unsigned long skc_flags;
    } __sk_common;
    struct {
        int counter;
    } sk_drops;
    struct {
        struct sk_buff___net *prev;
    } sk_receive_queue;
    struct dst_entry___net *sk_dst_cache;
    __u16 sk_type, sk_protocol;
    void *sk_user_data;
};

struct socket___net {
    struct sock___net *sk;
};

struct tcp_sock___net {
    struct {
        struct {
            __u16 inet_sport;
        } icsk_inet;
        const void *icsk_ulp_ops;
    } inet_conn;
    __u64 bytes_received;
    __u32 rcv_nxt, copied_seq;
    __u32 data_segs_out, total_retrans;
};

struct nsproxy___net {
    struct net___net *net_ns;
};

struct task_struct___net {
    struct nsproxy___net *nsproxy;
};

#pragma clang attribute pop

/* The arguments of an iterator over open files. */
struct file_step {
    void *meta;
    struct task_struct *task;
    __u64 fd;
    void *file;
};

static __always_inline bool is_ip_socket(const struct sock___net *sk)
{
    int family = sk->__sk_common.skc_family;
    return family == NET_AF_INET || family == NET_AF_INET6;
}

static __always_inline bool is_tcp_socket(const struct sock___net *sk)
{
    return is_ip_socket(sk) && sk->sk_type == NET_STREAM && sk->sk_protocol == NET_TCP;
}

/* NULL for any other kind of socket. New kernels allow this only for a hook's own argument. */
static __always_inline struct tcp_sock___net *as_tcp(const struct sock___net *sk)
{
    return (struct tcp_sock___net *)bpf_skc_to_tcp_sock((void *)sk);
}
