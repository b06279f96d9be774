/* What the BPF program keeps of each task's traffic, and how it names an interface. */
#pragma once

#include "collect/bpf/kernel/state.h"
#include "collect/probes/net_records.h"
#include "collect/probes/net_sockets.h"

#define LONGEST_INDEX_CHAIN 16
#define NET_INDEX_BUCKETS 256
#define NET_DEVICE_ALIGNMENT 32

/* An address alone could be a later task's. */
struct task_reference {
    __u64 task;
    __u64 stamp;
};

/* Whom a socket's troubles are charged to: the thread, and its process's leader after its end. */
struct socket_owner {
    struct task_reference thread, leader;
};

enum early_call {
    EARLY_NONE,
    EARLY_SEND,
    EARLY_READ,
};

struct task_traffic {
    struct socket_owner as_owner;
    bool changed; /* since the report was last sent */
    bool ended;
    bool listens;
    /* See net_read. */
    __u64 first_read_socket;
    __u64 first_read_bytes;
    /* It was in this call when the hooks came, and had so many switches when last seen. */
    enum early_call early_call;
    __u64 early_switches;
    /* The last datagram that it sent without a connection. */
    __u64 routed_socket;
    __u32 routed_index;
    struct traffic traffic;
};

TASK_TABLE(net_tasks, struct task_traffic, 1);

__u64 net_own_namespace; /* its address */
struct traffic_mix net_mix;

static __always_inline void note_net_miss(void)
{
    note_miss(MISS_OF_PROBE + PROBE_NET);
}

static __always_inline struct task_traffic *make_stamped(__u64 task)
{
    struct task_traffic *own = make_record(&net_tasks, task);
    if (own && !own->as_owner.thread.stamp)
        own->as_owner.thread = (struct task_reference){task, bpf_ktime_get_ns()};
    return own;
}

/* Makes the record if there is none. NULL, and a miss, if there is no memory for it. */
static __always_inline struct task_traffic *traffic_of(struct task_struct *task)
{
    struct task_traffic *own = find_record(&net_tasks, (__u64)task);
    if (own && own->as_owner.leader.stamp)
        return own;
    struct task_traffic *leader = make_stamped((__u64)task->group_leader);
    own = make_stamped((__u64)task);
    if (!own)
        note_net_miss();
    else if (leader)
        own->as_owner.leader = leader->as_owner.thread;
    return own;
}

static __always_inline struct task_traffic *follow_reference(const struct task_reference *reference)
{
    struct task_traffic *own = find_record(&net_tasks, reference->task);
    return own && own->as_owner.thread.stamp == reference->stamp && !own->ended ? own : NULL;
}

/* NULL once the owner has ended. */
static __always_inline struct task_traffic *traffic_of_owner(const struct socket_owner *owner)
{
    struct task_traffic *thread = follow_reference(&owner->thread);
    return thread ? thread : follow_reference(&owner->leader);
}

/* A report clears the flag and then copies the counts, so the counts must come first. */
static __always_inline void note_change(struct task_traffic *own)
{
    barrier();
    own->changed = true;
}

static __always_inline void note_missed_read(struct task_traffic *own)
{
    own->traffic.missed_reads++;
    note_change(own);
}

static __always_inline __u64 read_word(const void *address)
{
    __u64 word; /* 0 if the read fails */
    bpf_probe_read_kernel(&word, sizeof word, address);
    return word;
}

static __always_inline struct net_device___probe *find_device(struct net___probe *net, int index)
{
    __u64 link = read_word(BPF_CORE_READ(net, dev_index_head) + (__u32)index % NET_INDEX_BUCKETS);
    for (int i = 0; link && i < LONGEST_INDEX_CHAIN; i++) {
        struct net_device___probe *device =
            (void *)(link - bpf_core_field_offset(struct net_device___probe, index_hlist));
        if (BPF_CORE_READ(device, ifindex) == index)
            return device;
        link = read_word((void *)link);
    }
    return NULL;
}

/* A veth's own data follow the device, and start with its peer. NULL for any other device. */
static __always_inline struct net_device___probe *peer_of_veth(struct net_device___probe *device)
{
    char kind[5];
    bpf_probe_read_kernel(kind, sizeof kind, BPF_CORE_READ(device, rtnl_link_ops, kind));
    if (kind[0] != 'v' || kind[1] != 'e' || kind[2] != 't' || kind[3] != 'h' || kind[4])
        return NULL;
    __u32 size = bpf_core_type_size(struct net_device___probe);
    return (void *)read_word((void *)device +
                             ((size + NET_DEVICE_ALIGNMENT - 1) & -NET_DEVICE_ALIGNMENT));
}

/* A container's eth0 is not ours: it goes by the name of its veth's end here, if it has one. */
static __always_inline bool name_interface(struct interface_traffic *slot, struct net___probe *net,
                                           int index)
{
    struct net_device___probe *device = find_device(net, index);
    if (!device)
        return false;
    slot->foreign_namespace = 0;
    if ((__u64)net != net_own_namespace) {
        struct net_device___probe *peer = peer_of_veth(device);
        if (peer && (__u64)BPF_CORE_READ(peer, nd_net.net) == net_own_namespace)
            device = peer;
        else
            slot->foreign_namespace = BPF_CORE_READ(net, ns.inum);
    }
    bpf_core_read(slot->name, sizeof slot->name, &device->name);
    return true;
}

static __always_inline struct interface_traffic *
slot_of_interface(struct traffic *traffic, struct net___probe *net, __u32 inode, int index)
{
    struct interface_traffic *rest = &traffic->interfaces[INTERFACE_SLOTS - 1];
    if (!index)
        return rest;
    __u64 key = (__u64)index << 32 | inode;
    __u64 i = 0;
    for (; i < INTERFACE_SLOTS - 1 && traffic->interfaces[i].key; i++)
        if (traffic->interfaces[i].key == key)
            return &traffic->interfaces[i];
    if (i == INTERFACE_SLOTS - 1 || !name_interface(&traffic->interfaces[i], net, index))
        return rest;
    traffic->interfaces[i].key = key;
    return &traffic->interfaces[i];
}

static __always_inline int index_of_route(const struct sock___probe *sk)
{
    int index = BPF_CORE_READ(sk, sk_dst_cache, dev, ifindex);
    return index ? index : BPF_CORE_READ(sk, __sk_common.skc_bound_dev_if);
}

/* Only for the current task. `index` is the interface's, or 0 where that is not known. */
static __always_inline void add_bytes(struct task_traffic *own, const struct sock___probe *sk,
                                      int index, enum traffic_direction direction, __u32 bytes)
{
    struct net___probe *net = sk->__sk_common.skc_net.net;
    slot_of_interface(&own->traffic, net, net->ns.inum, index)->bytes[direction] += bytes;
    own->traffic.transfers++;
    if (sk->sk_type == SOCK_STREAM) {
        if (net_mix.stream_transfers < MANY_STREAM_TRANSFERS)
            net_mix.stream_transfers++;
    } else if (sk->__sk_common.skc_state == SOCKET_CLOSED &&
               net_mix.loose_datagrams < MANY_LOOSE_DATAGRAMS) {
        net_mix.loose_datagrams++;
    }
    note_change(own);
}
