/* Counts each task's payload over IP sockets. */
#pragma once

#include "collect/bpf/kernel/state.h"
#include "collect/probes/net.h"

#define AF_INET 2
#define AF_INET6 10
#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000

struct sock___net {
    struct {
        unsigned short skc_family;
    } __attribute__((preserve_access_index)) __sk_common;
} __attribute__((preserve_access_index));

TASK_TABLE(net_table, struct traffic, 1);

/* A system call may make its own records. */
static __always_inline void net_prepare(__u64 task)
{
}

static __always_inline void net_forget(__u64 task)
{
    delete_record(&net_table, task);
}

static __always_inline bool net_report(struct seq_file *walk, struct task_struct *task,
                                       const struct totals *totals)
{
    struct traffic *own = find_record(&net_table, (__u64)task);
    return !own || send_part(walk, totals, REPORT_TRAFFIC, &own->report, sizeof *own);
}

static __always_inline int count_traffic(const __u64 *arguments, enum direction direction)
{
    int family = ((struct sock___net *)arguments[0])->__sk_common.skc_family;
    int length = (int)arguments[1];
    if (length <= 0 || (family != AF_INET && family != AF_INET6))
        return 0;
    struct traffic *own = make_record(&net_table, bpf_get_current_task());
    if (own)
        own->bytes[direction] += length;
    else
        note_miss(MISS_OF_PROBE + PROBE_NET);
    return 0;
}

SEC("tp_btf/sock_send_length")
int net_sent(const __u64 *arguments)
{
    return count_traffic(arguments, SENT);
}

SEC("tp_btf/sock_recv_length")
int net_received(const __u64 *arguments)
{
    return arguments[2] & (MSG_PEEK | MSG_ERRQUEUE) ? 0 : count_traffic(arguments, RECEIVED);
}
