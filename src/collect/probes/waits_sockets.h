/*
 * In the BPF program: who is at the other end of a socket, and whether it owes a reply.
 *
 * A packet wakes its receiver from a softirq, which can run on any task. So the sender is noted as
 * it hands the packet to the loopback device or a veth, under the connection's ports. The tables
 * here are caches: what they have lost makes a sleep less well known, and names no other task.
 */
#pragma once

#include <bpf/bpf_endian.h>

#include "collect/probes/waits_context.h"
#include "collect/probes/waits_paths.h"

#define SENDER_SLOTS 2048
#define REQUEST_SLOTS 4096
/* Two connections may have the same ports, but hardly sequence numbers this close as well. */
#define SEQUENCE_WINDOW (1 << 24)
#define SOCKET_NO_SPACE (1 << 2)
#define NO_TRANSPORT_HEADER 0xffff

struct sender {
    __u32 ports;
    __u32 sequence, acknowledged; /* of its last packet; a SYN acknowledges 0 */
    struct task_note task;
};

struct request_state {
    __u64 socket;
    __u64 mark; /* TCP: how far it had sent when data last came. Unix: whether a reply is
                   due */
};

/* Room for two, or two busy connections with one slot would keep wiping each other out. */
struct request_slot {
    struct request_state ways[2];
    __u64 second_is_older;
};

/* The socket for which this CPU last took in a packet, as it was before that. */
struct delivery {
    __u64 socket;
    bool awaits_reply, lacks_room;
};

SHARED_TABLE(waits_senders, struct sender, SENDER_SLOTS);
SHARED_TABLE(waits_requests, struct request_slot, REQUEST_SLOTS);
PER_CPU(waits_delivery, struct delivery, 1);

static __always_inline struct sender *sender_slot(__u32 ports)
{
    __u32 slot = mix(0, ports) % SENDER_SLOTS;
    return bpf_map_lookup_elem(&waits_senders, &slot);
}

/* The socket's own state, or else the one that it may replace. */
static __always_inline struct request_state *find_request(__u64 socket)
{
    __u32 number = mix(0, socket) % REQUEST_SLOTS;
    struct request_slot *slot = bpf_map_lookup_elem(&waits_requests, &number);
    if (!slot)
        return NULL;
    bool second =
        slot->ways[1].socket == socket || (slot->ways[0].socket != socket && slot->second_is_older);
    slot->second_is_older = !second;
    return second ? &slot->ways[1] : &slot->ways[0];
}

static __always_inline bool is_near(__u32 a, __u32 b)
{
    return a - b + SEQUENCE_WINDOW <= 2 * SEQUENCE_WINDOW;
}

static __always_inline struct delivery *this_delivery(void)
{
    __u32 only = 0;
    return bpf_map_lookup_elem(&waits_delivery, &only);
}

SEC("tp_btf/netif_rx")
int waits_sender_hint(struct sk_buff___probe **argument)
{
    struct sk_buff___probe *packet = *argument;
    struct {
        __u16 source, destination;
        __u32 sequence, acknowledged;
    } header;
    __u16 offset = packet->transport_header;
    if (offset == NO_TRANSPORT_HEADER ||
        bpf_probe_read_kernel(&header, sizeof header, packet->head + offset))
        return 0;
    __u32 ports = (__u32)header.source << 16 | header.destination;
    struct sender *sender = sender_slot(ports);
    struct task_struct *current = bpf_get_current_task_btf();
    if (!sender)
        return 0;
    /* Any sender may run an interface's queue. Only a packet's own still has its socket locked. */
    struct sock___probe *socket = packet->sk;
    bool was_queued = socket && !socket->sk_lock.owned;
    if (!was_queued && !(current->flags & PF_KTHREAD) && context_of(current) == CONTEXT_TASK) {
        note_task(&sender->task, current);
        sender->ports = ports;
    } else if (sender->ports != ports || !is_near(bpf_ntohl(header.sequence), sender->sequence)) {
        return 0;
    }
    sender->sequence = bpf_ntohl(header.sequence);
    sender->acknowledged = bpf_ntohl(header.acknowledged);
    return 0;
}

/* An accepted socket inherits its listener's backlog, and one that connected has none. */
static __always_inline bool is_client(struct sock___probe *socket)
{
    return !BPF_CORE_READ(socket, sk_max_ack_backlog);
}

/* Whether it has sent data since it last got any. */
static __always_inline bool awaits_reply(__u64 address)
{
    struct tcp_sock___probe *tcp = (void *)address;
    struct request_state *state = find_request(address);
    if (!state)
        return false;
    __u32 position = BPF_CORE_READ(tcp, snd_nxt);
    bool awaits = position != state->mark;
    if (!BPF_CORE_READ(tcp, bytes_received)) {
        awaits = BPF_CORE_READ(tcp, data_segs_out);
    } else if (state->socket != address) {
        /* Only two times tell then, in ticks. Within one tick, requests and replies take turns. */
        __s32 lead = BPF_CORE_READ(tcp, lsndtime) - BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime);
        __u32 sent = BPF_CORE_READ(tcp, data_segs_out);
        awaits = sent && (lead ? lead > 0 : sent >= BPF_CORE_READ(tcp, data_segs_in));
    }
    *state = (struct request_state){address, position};
    return awaits;
}

/* An established socket is about to take in a packet. */
SEC("tp_btf/tcp_probe")
int waits_delivery_hint(void **arguments)
{
    struct sock___probe *socket = arguments[0];
    struct sk_buff___probe *packet = arguments[1];
    struct delivery *delivery = this_delivery();
    if (!delivery)
        return 0;
    /* TCP's notes on a packet begin with its first and last sequence numbers. */
    const __u32 *span = (const __u32 *)packet->cb;
    barrier_var(span);
    *(volatile __u64 *)&delivery->socket = (__u64)socket;
    __u64 address = *(volatile __u64 *)&delivery->socket; /* a plain number to the verifier */
    delivery->lacks_room = socket->sk_socket->flags & SOCKET_NO_SPACE;
    /* A retransmit of the last reply would use up the request that the next one answers. */
    __s32 new_bytes = span[1] - BPF_CORE_READ((struct tcp_sock___probe *)address, rcv_nxt);
    bool is_reply = !socket->sk_max_ack_backlog && span[0] != span[1] && new_bytes > 0;
    delivery->awaits_reply = is_reply && awaits_reply(address);
    return 0;
}

/* A handshake has ended, which wakes the listener or the one that connects. */
SEC("raw_tp/inet_sock_set_state")
int waits_handshake_hint(const __u64 *arguments)
{
    struct delivery *delivery = (int)arguments[2] == SOCKET_ESTABLISHED ? this_delivery() : NULL;
    if (delivery)
        *delivery = (struct delivery){arguments[0], is_client((void *)arguments[0]), false};
    return 0;
}

/* A packet of a Unix socket still belongs to its sender when it is read. */
SEC("tp_btf/skb_copy_datagram_iovec")
int waits_request_hint(struct sk_buff___probe **argument)
{
    struct sock___probe *sender = (*argument)->sk;
    if (!sender || sender->__sk_common.skc_family != AF_UNIX)
        return 0;
    struct unix_sock___probe *local = (void *)BPF_CORE_READ(*argument, sk);
    bool is_request = !BPF_CORE_READ(local, addr);
    __u64 client = is_request ? (__u64)local : (__u64)BPF_CORE_READ(local, peer);
    struct request_state *state = find_request(client);
    if (state && (is_request || state->socket == client))
        *state = (struct request_state){client, is_request};
    return 0;
}

/*
 * `address` is the waiter's end. A client has no address, and its peer has the listener's. Returns
 * whether the waiter is a client.
 */
CHECKED_ONCE int describe_unix_socket(struct cause *cause, __u64 address)
{
    struct unix_sock___probe *local = (void *)address;
    struct unix_address___probe *own = BPF_CORE_READ(local, addr);
    struct unix_address___probe *server = own ? own : BPF_CORE_READ(local, peer, addr);
    if (!cause || !server)
        return 0;
    struct request_state *state = own ? NULL : find_request(address);
    if (state && state->socket != address)
        *state = (struct request_state){address, false};
    if (state && state->mark)
        cause->flags |= EDGE_BLOCKED;
    name_unix_address(cause, (__u64)server);
    return !own;
}

/* Sets the inode of a Unix client's socket, if it has sent nothing since data last came. */
CHECKED_ONCE int find_quiet_client(__u64 *inode, __u64 address)
{
    if (!is_loaded(HOOK_OF_PROBE + PROBE_WAITS)) /* see rule 5 in docs/internals/bpf.md */
        return 0;
    struct sock___probe *socket = (void *)address;
    /* First, since a request that is read meanwhile moves from this count to the mark. */
    bool unread = BPF_CORE_READ(socket, sk_wmem_alloc.refs.counter) > 1;
    const struct request_state *state = find_request(address);
    if (inode && !unread && state && state->socket == address && !state->mark)
        *inode = BPF_CORE_READ(socket, sk_socket, file, f_inode, i_ino);
    return 0;
}

/* For a socket of IPv4 or IPv6 whose peer is no known task. */
CHECKED_ONCE int describe_remote_peer(struct cause *cause, __u64 address)
{
    struct sock___probe *socket = (void *)address;
    __u16 protocol = BPF_CORE_READ(socket, sk_protocol);
    if (!cause)
        return 0;
    cause->via = VIA_NETWORK;
    if (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP)
        return 0;
    __u16 port = BPF_CORE_READ(socket, __sk_common.skc_dport);
    bool serves = !port || !is_client(socket);
    cause->flags |= (protocol == IPPROTO_TCP ? WHAT_TCP : WHAT_UDP) | (serves ? EDGE_OWN_PORT : 0);
    cause->number = serves ? BPF_CORE_READ(socket, __sk_common.skc_num) : bpf_ntohs(port);
    if (!port)
        return 0;
    if (BPF_CORE_READ(socket, __sk_common.skc_family) == AF_INET) {
        cause->what.address[2] = bpf_htonl(0xffff);
        cause->what.address[3] = BPF_CORE_READ(socket, __sk_common.skc_daddr);
    } else if (bpf_core_field_exists(socket->__sk_common.skc_v6_daddr)) {
        BPF_CORE_READ_INTO(&cause->what.address, socket, __sk_common.skc_v6_daddr.in6_u.u6_addr32);
    }
    return 0;
}

/* A softirq holds the lock of a socket exactly while it works on a packet for it. */
static __always_inline bool is_being_delivered(struct sock___probe *socket,
                                               struct task_struct *current)
{
    if (bpf_core_field_exists(socket->sk_lock.slock.lock.owner))
        return ((__u64)BPF_CORE_READ(socket, sk_lock.slock.lock.owner) & ~1ULL) ==
               bpf_get_current_task();
    __u32 lock = 0;
    bpf_probe_read_kernel(&lock, sizeof lock, &socket->sk_lock.slock);
    return lock &&
           BPF_CORE_READ(socket, __sk_common.skc_incoming_cpu) == current->se.cfs_rq->rq->cpu;
}

/* For a wake-up by this packet. Returns how many µs ago a request went out, or 0. */
CHECKED_ONCE int describe_delivery(struct cause *cause, const struct delivery *delivery)
{
    if (!cause || !delivery)
        return 0;
    struct sock___probe *socket = (void *)delivery->socket;
    struct tcp_sock___probe *tcp = (void *)socket;
    __u16 far_port = BPF_CORE_READ(socket, __sk_common.skc_dport);
    __u16 own_port = BPF_CORE_READ(socket, __sk_common.skc_num);
    __u32 ports = (__u32)far_port << 16 | bpf_htons(own_port);
    const struct sender *sender = sender_slot(ports);
    if (sender && sender->ports == ports &&
        is_near(sender->sequence, BPF_CORE_READ(tcp, rcv_nxt)) &&
        (!sender->acknowledged || is_near(sender->acknowledged, BPF_CORE_READ(tcp, snd_una)))) {
        cause->task = sender->task;
        cause->via = VIA_SOCKET;
        cause->flags |= WHAT_TCP;
        cause->number = is_client(socket) ? bpf_ntohs(far_port) : own_port;
    } else {
        describe_remote_peer(cause, delivery->socket);
    }
    if (delivery->lacks_room && !BPF_CORE_READ(socket, sk_receive_queue.qlen)) {
        cause->flags |= EDGE_BLOCKED;
        return 0;
    }
    if (!delivery->awaits_reply)
        return 0;
    /* Another thread may have sent the request, long after this one fell asleep. */
    cause->flags |= EDGE_BLOCKED;
    return least(BPF_CORE_READ(tcp, tcp_mstamp) - BPF_CORE_READ(tcp, first_tx_mstamp) + 1,
                 1U << 30);
}
