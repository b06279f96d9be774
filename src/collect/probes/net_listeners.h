/*
 * Connections that a listening socket had no room for. No tracepoint tells of them, so the BPF
 * program keeps a table of the listeners and reads their counts of drops before each walk.
 *
 * The hook on exits runs some of this. It is loaded in every run, and each structure of the kernel
 * that it named would slow the start; so a listener's record has the addresses of its members.
 */
#pragma once

#include <bpf/bpf_endian.h>

#include "collect/probes/net_tasks.h"

/* How long an owner is trusted. A listener is often handed on: to a daemon's child, or a worker. */
#define OWNER_TRUSTED_NS 5000000000ULL
#define LISTENERS_READ_AT_EXIT 8

struct listener {
    __u64 state_address, port_address, drops_address;
    __u32 epoch;
    __u32 drops; /* as last charged */
    struct socket_owner owner;
    __u64 found_ns; /* when a search of the open files last gave the owner */
    bool sought;    /* the search is on */
    bool found, found_in_target;
};

struct task_overflows {
    __u64 listeners[LISTENERS_READ_AT_EXIT];
    __u64 next_listener;
    struct overflows overflows;
};

TASK_TABLE(net_listeners, struct listener, 8);
TASK_TABLE(net_overflows, struct task_overflows, 8);

/* Changes whenever the probe is switched on. While it was off, sockets went unseen. */
__u32 net_epoch;

static __always_inline struct task_overflows *overflows_of(struct task_traffic *own)
{
    own->listens = true;
    return make_record(&net_overflows, own->as_owner.thread.task);
}

static __always_inline void own_listener(struct listener *listener, __u64 socket,
                                         struct task_traffic *own)
{
    listener->owner = own->as_owner;
    /* The process may end without a close, and the drops since the last walk are still its own. */
    struct task_traffic *leader = follow_reference(&own->as_owner.leader);
    struct task_overflows *kept = leader ? overflows_of(leader) : NULL;
    if (kept)
        kept->listeners[kept->next_listener++ % LISTENERS_READ_AT_EXIT] = socket;
}

static __always_inline void add_listener(const struct sock___probe *sk, struct task_traffic *own)
{
    const struct tcp_sock___probe *tcp = (const void *)sk;
    struct listener *listener = make_record(&net_listeners, (__u64)sk);
    if (!listener) {
        note_net_miss();
        return;
    }
    *listener = (struct listener){
        .state_address = (__u64)&sk->__sk_common.skc_state,
        .port_address = (__u64)&tcp->inet_conn.icsk_inet.inet_sport,
        .drops_address = (__u64)&sk->sk_drops.counter,
        .epoch = net_epoch,
        .drops = sk->sk_drops.counter,
    };
    own_listener(listener, (__u64)sk, own);
}

static __always_inline bool still_listens(const struct listener *listener)
{
    return listener->epoch == net_epoch &&
           (__u8)read_word((void *)listener->state_address) == SOCKET_LISTENING;
}

static __always_inline __u32 new_drops(const struct listener *listener)
{
    return (__u32)read_word((void *)listener->drops_address) - listener->drops;
}

static __always_inline struct port_overflows *slot_of_port(struct overflows *overflows, __u16 port)
{
    for (int i = 0; i < PORT_SLOTS - 1; i++) {
        if (!overflows->ports[i].port)
            overflows->ports[i].port = port;
        if (overflows->ports[i].port == port)
            return &overflows->ports[i];
    }
    return &overflows->ports[PORT_SLOTS - 1];
}

static __noinline void charge_drops(struct listener *listener, struct task_traffic *own)
{
    __u32 drops = new_drops(listener);
    listener->drops += drops;
    if (!drops || !own)
        return;
    struct task_overflows *kept = overflows_of(own);
    if (!kept) {
        note_net_miss();
        return;
    }
    __u16 port = bpf_ntohs((__u16)read_word((void *)listener->port_address));
    __sync_fetch_and_add(&slot_of_port(&kept->overflows, port)->count, drops);
    note_change(own);
}

static __always_inline void charge_drops_at_exit(struct task_traffic *own,
                                                 const struct task_overflows *kept)
{
    for (int i = 0; i < LISTENERS_READ_AT_EXIT; i++) {
        struct listener *listener = find_record(&net_listeners, kept->listeners[i]);
        if (listener && still_listens(listener) &&
            listener->owner.leader.task == own->as_owner.thread.task)
            charge_drops(listener, own);
    }
}

/* Of those who hold a listener, the first has it, unless only a later one is in the target. */
static __always_inline void offer_holder(struct listener *listener, __u64 socket,
                                         struct task_struct *task)
{
    const struct ledger *ledger = ledger_of(task);
    bool in_target = ledger && is_enrolled(ledger);
    if (listener->found && (listener->found_in_target || !in_target))
        return;
    struct task_traffic *own = traffic_of(task);
    if (own)
        own_listener(listener, socket, own);
    listener->found = true;
    listener->found_in_target = in_target;
}

struct listener_pass {
    __u64 now_ns;
    bool after_search;
    bool wants_search;
};

static long check_listener(void *table, __u64 *socket, struct listener *listener,
                           struct listener_pass *pass)
{
    if (!still_listens(listener)) {
        delete_record(&net_listeners, *socket);
        return 0;
    }
    if (listener->sought && pass->after_search) {
        listener->sought = false;
        listener->found_ns = pass->now_ns;
    }
    if (!new_drops(listener))
        return 0;
    struct task_traffic *own = traffic_of_owner(&listener->owner);
    bool trusted = listener->found_ns && pass->now_ns - listener->found_ns < OWNER_TRUSTED_NS &&
                   (own || !listener->found || listener->found_ns == pass->now_ns);
    if (trusted) {
        charge_drops(listener, own);
    } else if (!pass->after_search) {
        listener->sought = pass->wants_search = true;
        listener->found = false;
    }
    return 0;
}

/*
 * User space runs this before each walk. If it returns 1, user space runs net_find_holders, and
 * then this again with an argument of 1.
 */
SEC("raw_tp")
int net_check_listeners(const __u64 *after_search)
{
    struct listener_pass pass = {.now_ns = bpf_ktime_get_ns(), .after_search = *after_search};
    bpf_for_each_map_elem(&net_listeners, check_listener, &pass, 0);
    return pass.wants_search;
}

static __always_inline struct sock___probe *socket_of_step(struct file_step *step)
{
    void *file = step->file;
    struct socket___probe *socket = file ? (void *)bpf_sock_from_file(file) : NULL;
    return socket ? socket->sk : NULL;
}

SEC("iter/task_file")
int net_find_holders(struct file_step *step)
{
    struct task_struct *task = step->task;
    struct sock___probe *sk = socket_of_step(step);
    struct listener *listener = sk ? find_record(&net_listeners, (__u64)sk) : NULL;
    if (task && listener && listener->sought)
        offer_holder(listener, (__u64)sk, task);
    return 0;
}
