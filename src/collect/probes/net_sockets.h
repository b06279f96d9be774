/* In the BPF program: tells the kinds of socket apart. */
#pragma once

#include "collect/probes/kernel_types.h"

/* The arguments of an iterator over open files. */
struct file_step {
    void *meta;
    struct task_struct *task;
    __u64 fd;
    void *file;
};

static __always_inline bool is_ip_socket(const struct sock___probe *sk)
{
    return is_internet(sk->__sk_common.skc_family);
}

static __always_inline bool is_tcp_socket(const struct sock___probe *sk)
{
    return is_ip_socket(sk) && sk->sk_type == SOCK_STREAM && sk->sk_protocol == IPPROTO_TCP;
}

/* NULL for any other kind of socket. New kernels allow this only for a hook's own argument. */
static __always_inline struct tcp_sock___probe *as_tcp(const struct sock___probe *sk)
{
    return (struct tcp_sock___probe *)bpf_skc_to_tcp_sock((void *)sk);
}
