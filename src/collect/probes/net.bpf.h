/*
 * Counts each task's payload over IP sockets, and its sockets' retransmits.
 *
 * Every way to send passes sock_send_length, and every way to receive but a splice from TCP passes
 * sock_recv_length. So what is read from TCP is counted from the socket's own position instead,
 * which needs a record of the socket. Before Linux 6.3, hooks on functions stand in for those two.
 *
 * The kernel skips a hook that would interrupt itself. That loses no byte in one named *_hint.
 */
#pragma once

#include "collect/bpf/kernel/totals.h"
#include "collect/probes/net_calls.h"
#include "collect/probes/net_listeners.h"

#define ARRIVAL_BITS 10

/* A TCP socket that is connected, or about to be. */
struct connection {
    __u64 identity; /* the hook on a socket's end can be skipped, and its address is used again */
    struct socket_owner owner; /* who last sent on it; before that, who made or read it */
    __u64 route;               /* the address of the route that `index` is from */
    __u32 index;
    /* As last charged. */
    __u32 read_position, new_segments, retransmits;
};

/* The interface of a socket's last datagram. Sockets share these, so one may find another's. */
struct arrival {
    __u64 socket;
    __u64 index;
};

TASK_TABLE(net_connections, struct connection, 1);

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << ARRIVAL_BITS);
    __type(key, __u32);
    __type(value, struct arrival);
} net_arrivals SEC(".maps");

bool net_first_reads; /* some task has had one; until then, a lookup is spared */
bool net_crowded;     /* some connection found no room for its record */

/* A system call may make its own records. */
static __always_inline void net_prepare(__u64 task)
{
}

static __always_inline void net_forget(__u64 task)
{
    delete_record(&net_tasks, task);
    delete_record(&net_overflows, task);
}

static __always_inline bool net_report(struct seq_file *walk, struct task_struct *task,
                                       const struct totals *totals)
{
    struct task_traffic *own = find_record(&net_tasks, (__u64)task);
    if (!own)
        return true;
    struct task_overflows *kept = own->listens ? find_record(&net_overflows, (__u64)task) : NULL;
    if (kept && !walk)
        charge_drops_at_exit(own, kept);
    own->ended |= !walk;
    if (own->early_call)
        check_early_call(own, task);
    if (own->first_read_socket) { /* it was a splice, or has not returned yet */
        own->first_read_socket = 0;
        note_missed_read(own);
    }
    if (!own->changed)
        return true;
    own->changed = false;
    if (send_part(walk, totals, REPORT_TRAFFIC, &own->traffic.report, sizeof own->traffic) &&
        (!kept || send_part(walk, totals, REPORT_OVERFLOWS, &kept->overflows.report,
                            sizeof kept->overflows)))
        return true;
    own->changed = true;
    return false;
}

/* Connections. */

static __always_inline __u64 identity_of(const struct sock___probe *sk)
{
    return (__u64)net_epoch << 32 | sk->__sk_common.skc_dport;
}

static __always_inline struct connection *find_connection(const struct sock___probe *sk)
{
    struct connection *connection = find_record(&net_connections, (__u64)sk);
    return connection && connection->identity == identity_of(sk) ? connection : NULL;
}

/* How much has been read, modulo 2^32. The peer's FIN has a sequence number but is no payload. */
static __always_inline __u32 read_position_of(const struct sock___probe *sk,
                                              const struct tcp_sock___probe *tcp, bool known)
{
    __u32 unread = GET(tcp, rcv_nxt) - GET(tcp, copied_seq);
    __u64 has_fin = sk->__sk_common.skc_flags >>
                    bpf_core_enum_value(enum sock_flags___probe, SOCK_DONE___probe);
    return (__u32)GET(tcp, bytes_received) - (unread ? unread : has_fin & 1);
}

static __always_inline __u32 new_segments_of(const struct tcp_sock___probe *tcp, bool known)
{
    return GET(tcp, data_segs_out) - GET(tcp, total_retrans);
}

/* What the socket has done so far is charged to nobody. NULL if there is no room. */
static __always_inline struct connection *add_connection(const struct sock___probe *sk)
{
    const struct tcp_sock___probe *tcp = (const void *)sk;
    struct connection *connection = make_record(&net_connections, (__u64)sk);
    if (connection)
        *connection = (struct connection){.identity = identity_of(sk),
                                          .read_position = read_position_of(sk, tcp, false),
                                          .new_segments = new_segments_of(tcp, false),
                                          .retransmits = BPF_CORE_READ(tcp, total_retrans)};
    else
        net_crowded = true;
    return connection;
}

/* Takes what a running total has gained. A retransmitted SYN makes new_segments_of go back. */
static __always_inline __u32 take_gain(__u32 *charged, __u32 now)
{
    __s32 gain = (__s32)(now - *charged);
    if (gain <= 0)
        return 0;
    *charged = now;
    return gain;
}

static __always_inline void charge_segments(struct connection *connection,
                                            const struct tcp_sock___probe *tcp)
{
    __u32 segments = take_gain(&connection->new_segments, new_segments_of(tcp, true));
    __u32 retransmits = take_gain(&connection->retransmits, tcp->total_retrans);
    struct task_traffic *own =
        segments || retransmits ? traffic_of_owner(&connection->owner) : NULL;
    if (!own)
        return;
    __sync_fetch_and_add(&own->traffic.late_segments, segments);
    __sync_fetch_and_add(&own->traffic.retransmits, retransmits);
    note_change(own);
}

/* The route's address is compared, never followed. A socket is without one between two sends. */
static __always_inline int index_of_connection(const struct sock___probe *sk,
                                               struct connection *connection)
{
    if (!connection)
        return index_of_route(sk);
    __u64 route = (__u64)sk->sk_dst_cache;
    if (route && route != connection->route) {
        connection->route = route;
        connection->index = index_of_route(sk);
    }
    return connection->index;
}

/* Sending. */

static __always_inline int note_tcp_send(struct task_traffic *own, const struct sock___probe *sk,
                                         const struct tcp_sock___probe *tcp)
{
    struct connection *connection = find_connection(sk);
    connection = connection ? connection : add_connection(sk);
    if (connection) {
        if (connection->owner.thread.stamp != own->as_owner.thread.stamp)
            connection->owner = own->as_owner;
        own->traffic.own_segments +=
            take_gain(&connection->new_segments, new_segments_of(tcp, true));
    } else {
        own->traffic.unfollowed_sends++;
    }
    return index_of_connection(sk, connection);
}

static __always_inline int count_sent(const struct sock___probe *sk, int length)
{
    if (length <= 0 || !may_spend(PROBE_NET) || !is_ip_socket(sk))
        return 0;
    struct task_traffic *own = traffic_of(bpf_get_current_task_btf());
    if (!own)
        return 0;
    if (own->early_call)
        note_early_return(own, false);
    const struct tcp_sock___probe *tcp = as_tcp(sk);
    int index = tcp                               ? note_tcp_send(own, sk, tcp)
                : own->routed_socket == (__u64)sk ? own->routed_index
                                                  : index_of_route(sk);
    own->routed_socket = 0;
    add_bytes(own, sk, index, TRAFFIC_SENT, length);
    return 0;
}

SEC("tp_btf/sock_send_length")
int net_new_sent(const __u64 *arguments)
{
    return count_sent((void *)arguments[0], (int)arguments[1]);
}

/* A socket without a connection keeps no route. Of stacked interfaces, the first is the route's. */
SEC("tp_btf/net_dev_queue")
int net_departure_hint(const __u64 *arguments)
{
    const struct sk_buff___probe *packet = (void *)arguments[0];
    const struct sock___probe *sk = packet->sk;
    if (!sk || sk->__sk_common.skc_state != SOCKET_CLOSED || sk->sk_protocol == IPPROTO_TCP ||
        !is_ip_socket(sk))
        return 0;
    struct task_traffic *own = make_record(&net_tasks, bpf_get_current_task());
    if (own && own->routed_socket != (__u64)sk) {
        own->routed_socket = (__u64)sk;
        own->routed_index = packet->dev->ifindex;
    }
    return 0;
}

/* Receiving. */

/* TLS, MPTCP, a socket map or the kernel itself may stand between the stream and the task. */
static __always_inline bool is_read_directly(const struct sock___probe *sk,
                                             const struct tcp_sock___probe *tcp)
{
    return !sk->sk_user_data && !tcp->inet_conn.icsk_ulp_ops;
}

/*
 * The kernel passes here whenever it has taken bytes from a TCP socket. Of a socket without a
 * record it is not known how many. That is a first read, and count_received makes up the rest.
 */
SEC("tp_btf/tcp_rcv_space_adjust")
int net_read(const __u64 *arguments)
{
    if (settings.probes[PROBE_NET].cut_ns)
        return 0;
    const struct sock___probe *sk = (void *)arguments[0];
    const struct tcp_sock___probe *tcp = as_tcp(sk);
    if (tcp && !is_read_directly(sk, tcp)) {
        note_layered_read();
        return 0;
    }
    struct task_traffic *own = tcp ? traffic_of(bpf_get_current_task_btf()) : NULL;
    if (!own)
        return 0;
    struct connection *connection = find_connection(sk);
    if (!connection) {
        if (own->first_read_socket && own->first_read_socket != (__u64)sk)
            note_missed_read(own);
        net_first_reads = true;
        own->first_read_socket = (__u64)sk;
        own->first_read_bytes = 0;
        add_connection(sk);
        return 0;
    }
    if (!connection->owner.thread.stamp)
        connection->owner = own->as_owner;
    __u32 bytes = take_gain(&connection->read_position, read_position_of(sk, tcp, true));
    own->first_read_bytes += bytes;
    if (bytes)
        add_bytes(own, sk, index_of_connection(sk, connection), TRAFFIC_RECEIVED, bytes);
    return 0;
}

/* What a call that read `length` bytes has beyond those that net_read counted. */
static __always_inline int rest_of_first_read(const struct sock___probe *sk, int length)
{
    struct task_traffic *own =
        net_first_reads ? find_record(&net_tasks, bpf_get_current_task()) : NULL;
    if (!own || own->first_read_socket != (__u64)sk)
        return 0;
    own->first_read_socket = 0;
    if (length > 0 &&
        (__u64)length <= own->first_read_bytes) /* so the first was an earlier splice */
        note_missed_read(own);
    return length - (int)own->first_read_bytes;
}

static __always_inline struct arrival *arrival_of(const struct sock___probe *sk)
{
    volatile __u64 address; /* the verifier allows no arithmetic on a pointer that it knows */
    bpf_probe_read_kernel((void *)&address, sizeof address, &sk);
    __u32 slot = address * 0x9e3779b97f4a7c15 >> (64 - ARRIVAL_BITS);
    return bpf_map_lookup_elem(&net_arrivals, &slot);
}

static __always_inline int index_of_arrival(const struct sock___probe *sk)
{
    const struct arrival *arrival =
        sk->sk_protocol == IPPROTO_UDP && !net_mix.packets_unseen ? arrival_of(sk) : NULL;
    return arrival && arrival->socket == (__u64)sk ? (int)arrival->index : index_of_route(sk);
}

static __always_inline int count_received(const struct sock___probe *sk, int length, int flags)
{
    if (!may_spend(PROBE_NET) || !is_ip_socket(sk) || (flags & MSG_ERRQUEUE))
        return 0;
    length = flags & MSG_PEEK ? 0 : length;
    const struct tcp_sock___probe *tcp = as_tcp(sk);
    if (tcp && is_read_directly(sk, tcp))
        length = rest_of_first_read(sk, length);
    struct task_traffic *own = length > 0 ? traffic_of(bpf_get_current_task_btf()) : NULL;
    if (!own)
        return 0;
    if (own->early_call)
        note_early_return(own, false);
    add_bytes(own, sk, index_of_arrival(sk), TRAFFIC_RECEIVED, length);
    return 0;
}

SEC("tp_btf/sock_recv_length")
int net_new_received(const __u64 *arguments)
{
    return count_received((void *)arguments[0], (int)arguments[1], (int)arguments[2]);
}

SEC("tp_btf/sk_data_ready")
int net_new_arrival_hint(const __u64 *arguments)
{
    const struct sock___probe *sk = (void *)arguments[0];
    if (sk->sk_protocol != IPPROTO_UDP)
        return 0;
    const struct sk_buff___probe *last = sk->sk_receive_queue.prev;
    struct arrival *arrival = arrival_of(sk);
    /* An empty queue points to itself: a reader has been quicker. */
    if (arrival && (void *)last != (void *)&sk->sk_receive_queue)
        *arrival = (struct arrival){(__u64)sk, last->skb_iif};
    return 0;
}

/* The stand-ins before Linux 6.3. Each gets the function's arguments, and then what it returned. */

static __always_inline struct sock___probe *socket_argument(const __u64 *arguments)
{
    return ((struct socket___probe *)arguments[0])->sk;
}

SEC("fexit/inet_sendmsg")
int net_old_sent(const __u64 *arguments)
{
    return count_sent(socket_argument(arguments), (int)arguments[3]);
}

SEC("fexit/inet6_sendmsg")
int net_old_sent6(const __u64 *arguments)
{
    return count_sent(socket_argument(arguments), (int)arguments[3]);
}

/* For a protocol that cannot send pages, the kernel goes on to one of the two above. */
SEC("fexit/inet_sendpage")
int net_old_sent_page(const __u64 *arguments)
{
    const struct sock___probe *sk = socket_argument(arguments);
    return sk->__sk_common.skc_prot->sendpage ? count_sent(sk, (int)arguments[5]) : 0;
}

/* These miss a call that was waiting before they were attached, so UDP has a later place. */
static __always_inline int count_old_received(const __u64 *arguments)
{
    const struct sock___probe *sk = socket_argument(arguments);
    return sk->sk_protocol == IPPROTO_UDP
               ? 0
               : count_received(sk, (int)arguments[4], (int)arguments[3]);
}

SEC("fexit/inet_recvmsg")
int net_old_received(const __u64 *arguments)
{
    return count_old_received(arguments);
}

SEC("fexit/inet6_recvmsg")
int net_old_received6(const __u64 *arguments)
{
    return count_old_received(arguments);
}

/* The length is negative for a peek. */
SEC("fentry/skb_consume_udp")
int net_old_datagram(const __u64 *arguments)
{
    const struct sk_buff___probe *packet = (void *)arguments[1];
    int length = (int)arguments[2];
    struct task_traffic *own = length > 0 ? traffic_of(bpf_get_current_task_btf()) : NULL;
    if (own)
        add_bytes(own, (void *)arguments[0], packet->skb_iif, TRAFFIC_RECEIVED, length);
    return 0;
}

/* Retransmits. A timer or an acknowledgement causes them, so the current task is a bystander. */

SEC("tp_btf/tcp_retransmit_skb")
int net_retransmit(const __u64 *arguments)
{
    const struct sock___probe *sk = (void *)arguments[0];
    const struct tcp_sock___probe *tcp = as_tcp(sk);
    struct connection *connection = find_connection(sk);
    if (tcp && connection)
        charge_segments(connection, tcp);
    else if (net_crowded)
        note_net_miss();
    return 0;
}

SEC("tp_btf/tcp_retransmit_synack")
int net_retransmit_synack(const __u64 *arguments)
{
    const struct listener *listener = find_record(&net_listeners, arguments[0]);
    struct task_traffic *own = listener ? traffic_of_owner(&listener->owner) : NULL;
    if (own) {
        __sync_fetch_and_add(&own->traffic.retransmits, 1);
        note_change(own);
    }
    return 0;
}

/* The lives of sockets. */

static __always_inline void change_listener(const struct sock___probe *sk, bool listens)
{
    struct task_traffic *own = traffic_of(bpf_get_current_task_btf());
    struct listener *listener = find_record(&net_listeners, (__u64)sk);
    if (listens && own) {
        add_listener(sk, own);
    } else if (listener) {
        if (listener->epoch == net_epoch)
            charge_drops(listener, own && !own->ended ? own : traffic_of_owner(&listener->owner));
        delete_record(&net_listeners, (__u64)sk);
    }
}

/* Only the changes to SYN_SENT and to or from LISTEN happen in the task that causes them. */
SEC("tp_btf/inet_sock_set_state")
int net_state_hint(const __u64 *arguments)
{
    const struct sock___probe *sk = (void *)arguments[0];
    const struct tcp_sock___probe *tcp = as_tcp(sk);
    int from = (int)arguments[1], to = (int)arguments[2];
    if (to == SOCKET_ESTABLISHED && sk->sk_protocol == IPPROTO_MPTCP)
        net_splices.has_mptcp = true;
    /* An accepted socket begins as a copy of its listener. */
    if (!tcp || to == SOCKET_SYN_RECV)
        return 0;
    if (from == SOCKET_LISTENING || to == SOCKET_LISTENING) {
        change_listener(sk, to == SOCKET_LISTENING);
        return 0;
    }
    struct connection *connection = to == SOCKET_SYN_SENT ? NULL : find_connection(sk);
    if (connection)
        charge_segments(connection, tcp);
    if (to == SOCKET_ESTABLISHED && !(from == SOCKET_SYN_SENT && connection)) {
        add_connection(sk);
    } else if (to == SOCKET_SYN_SENT) {
        struct task_traffic *own = traffic_of(bpf_get_current_task_btf());
        connection = add_connection(sk);
        if (own && connection)
            connection->owner = own->as_owner;
    }
    return 0;
}

SEC("tp_btf/tcp_destroy_sock")
int net_end_hint(const __u64 *arguments)
{
    delete_record(&net_connections, arguments[0]);
    return 0;
}

/* User space runs this once the hooks are attached, for the sockets that are open already. */
SEC("iter/task_file")
int net_adopt_sockets(struct file_step *step)
{
    struct task_struct *task = step->task;
    const struct sock___probe *sk = socket_of_step(step);
    if (sk && is_ip_socket(sk) && sk->sk_protocol == IPPROTO_MPTCP && sk->__sk_common.skc_dport)
        net_splices.has_mptcp = true;
    struct task_traffic *own = task && sk && is_tcp_socket(sk) ? traffic_of(task) : NULL;
    if (!own)
        return 0;
    if (sk->__sk_common.skc_state == SOCKET_LISTENING) {
        const struct listener *listener = find_record(&net_listeners, (__u64)sk);
        if (!listener || listener->epoch != net_epoch)
            add_listener(sk, own);
        return 0;
    }
    if (!sk->__sk_common.skc_dport)
        return 0;
    struct connection *connection = find_connection(sk);
    connection = connection ? connection : add_connection(sk);
    if (connection && !connection->owner.thread.stamp)
        connection->owner = own->as_owner;
    return 0;
}

static long forget_connection(void *table, __u64 *socket, void *connection, void *unused)
{
    delete_record(&net_connections, *socket);
    return 0;
}

/* User space runs this before the hooks are attached. */
SEC("raw_tp")
int net_begin(void *unused)
{
    struct task_struct___probe *task = (void *)bpf_get_current_task();
    net_own_namespace = (__u64)BPF_CORE_READ(task, nsproxy, net_ns);
    net_crowded = net_first_reads = false;
    net_mix = (struct traffic_mix){0};
    net_splices = (struct splice_watch){0};
    /* Those that closed while the probe was off would fill the table in the end. */
    if (net_epoch)
        bpf_for_each_map_elem(&net_connections, forget_connection, NULL, 0);
    net_epoch++;
    return 0;
}
