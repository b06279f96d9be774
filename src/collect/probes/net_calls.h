/*
 * In the BPF program: the two kinds of transfer that the hooks on sockets miss, and that only the
 * task's system call shows.
 */
#pragma once

#include "collect/probes/call_arguments.h"
#include "collect/probes/net_tasks.h"

struct net_settings net_settings;
struct splice_watch net_splices;

static __always_inline struct net_call net_call_of(__u32 key)
{
    __u64 number = key & KEY_NUMBER;
    barrier_var(number);
    if (number >= CALL_NUMBER_LIMIT)
        return (struct net_call){0};
    return key & KEY_32_BIT ? net_settings.calls[1][number] : net_settings.calls[0][number];
}

/* `position` is as in struct net_call. NULL unless that is an IP socket. */
static __always_inline struct sock___probe *socket_in_call(struct task_struct *task, __u32 key,
                                                           __u8 position)
{
    __u64 file = position == 1   ? file_of_argument(task, key, 0)
                 : position == 2 ? file_of_argument(task, key, 1)
                 : position == 3 ? file_of_argument(task, key, 2)
                                 : 0;
    struct sock___probe *sk = type_of_file(file) == S_IFSOCK ? socket_of_file(file) : NULL;
    return sk && is_internet(BPF_CORE_READ(sk, __sk_common.skc_family)) ? sk : NULL;
}

static __always_inline bool is_plain_tcp(const struct sock___probe *sk)
{
    const struct tcp_sock___probe *tcp = (const void *)sk;
    return BPF_CORE_READ(sk, sk_protocol) == IPPROTO_TCP && !BPF_CORE_READ(sk, sk_user_data) &&
           !BPF_CORE_READ(tcp, inet_conn.icsk_ulp_ops);
}

/* Splices out of a layered socket: one of MPTCP, kernel TLS or a socket map. */

/* The current task, or an interrupt on it, has taken bytes from the TCP socket under one. */
static __always_inline void note_layered_read(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    bool may_splice = !net_splices.attached && net_call_of(call_in_progress(task)).splices;
    struct task_traffic *own = may_splice ? traffic_of(task) : NULL;
    if (own) {
        note_missed_read(own);
        net_splices.was_missed = true;
    }
}

/* A protocol without a splice of its own is read in the usual way, which is counted. */
static __always_inline bool splices_unseen(const struct sock___probe *sk)
{
    return BPF_CORE_READ(sk, sk_socket, ops, splice_read) && !is_plain_tcp(sk);
}

SEC("raw_tp/sys_exit")
int net_splice(const __u64 *arguments)
{
    __s64 length = (__s64)arguments[1];
    if (length <= 0)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 key = call_in_progress(task);
    struct net_call call = net_call_of(key);
    const struct sock___probe *sk = call.splices ? socket_in_call(task, key, call.read_from) : NULL;
    struct task_traffic *own = sk && splices_unseen(sk) ? traffic_of(task) : NULL;
    if (!own)
        return 0;
    struct net___probe *net = BPF_CORE_READ(sk, __sk_common.skc_net.net);
    slot_of_interface(&own->traffic, net, BPF_CORE_READ(net, ns.inum), index_of_route(sk))
        ->bytes[TRAFFIC_RECEIVED] += length;
    own->traffic.transfers++;
    note_change(own);
    return 0;
}

/* User space runs this before a walk, if the interval had MPTCP and no hook for its splices. */
SEC("raw_tp")
int net_doubt_splices(void *unused)
{
    note_net_miss();
    return 0;
}

/* Early calls. Before Linux 6.3, the hooks see a call return only if they saw it begin. */

/* What is read from UDP, or directly from TCP, is counted at a later place. */
static __always_inline enum early_call early_call_of(struct task_struct *task)
{
    __u32 key = call_in_progress(task);
    struct net_call call = net_call_of(key);
    if (socket_in_call(task, key, call.sent_to))
        return EARLY_SEND;
    const struct sock___probe *sk = socket_in_call(task, key, call.read_from);
    return sk && BPF_CORE_READ(sk, sk_protocol) != IPPROTO_UDP && !is_plain_tcp(sk) ? EARLY_READ
                                                                                    : EARLY_NONE;
}

/* User space runs this once those hooks are attached. */
SEC("iter/task")
int net_old_find_calls(struct walk_step *step)
{
    struct task_struct *task = step->task;
    enum early_call call = task ? early_call_of(task) : EARLY_NONE;
    struct task_traffic *own = call != EARLY_NONE ? traffic_of(task) : NULL;
    if (own) {
        own->early_call = call;
        own->early_switches = switches_of(task);
    }
    return 0;
}

static __always_inline void note_early_return(struct task_traffic *own, bool may_go_on)
{
    own->traffic.missed_sends += own->early_call == EARLY_SEND;
    own->traffic.missed_reads += own->early_call == EARLY_READ;
    own->early_call = may_go_on ? own->early_call : EARLY_NONE;
    note_change(own);
}

/* The call may have returned whenever the task has run. */
static __always_inline void check_early_call(struct task_traffic *own, struct task_struct *task)
{
    bool may_go_on = !own->ended && early_call_of(task) == own->early_call;
    if (!may_go_on || own->early_switches != switches_of(task))
        note_early_return(own, may_go_on);
    own->early_switches = switches_of(task);
}
