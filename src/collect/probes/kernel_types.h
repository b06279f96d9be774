/*
 * The kernel's structures that only probes read; bpf/kernel/types.h has the rules. libbpf searches
 * for each declaration, so all probes share these. It ignores the ending ___probe, by which
 * bpf/relocations.c knows what a program without probes can do without.
 */
#pragma once

#include "collect/bpf/kernel/types.h"

#define PF_WQ_WORKER 0x20

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFBLK 0060000
#define S_IFIFO 0010000

enum {
    AF_UNIX = 1,
    AF_INET = 2,
    AF_INET6 = 10,
    SOCK_STREAM = 1,
    SOCK_DGRAM = 2,
    IPPROTO_TCP = 6,
    IPPROTO_UDP = 17,
    IPPROTO_MPTCP = 262,
    MSG_PEEK = 0x2,
    MSG_ERRQUEUE = 0x2000,
};

enum socket_state {
    SOCKET_ESTABLISHED = 1,
    SOCKET_SYN_SENT = 2,
    SOCKET_SYN_RECV = 3,
    SOCKET_CLOSED = 7,
    SOCKET_LISTENING = 10,
};

enum {
    REQ_OP_READ = 0,
    REQ_OP_WRITE = 1,
    REQ_OP_MASK = 0xff,
};

/* libbpf puts in the running kernel's numbers for these two. */
enum req_flag_bits___probe {
    __REQ_SYNC___probe,
    __REQ_IDLE___probe,
};

enum sock_flags___probe {
    SOCK_DONE___probe
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

/* Tasks and timers. */

struct signal_set___probe {
    unsigned long sig[1];
};

struct sigpending___probe {
    struct signal_set___probe signal;
};

struct signal_struct___probe {
    struct sigpending___probe shared_pending;
};

struct fdtable___probe {
    unsigned max_fds;
    struct file___probe **fd;
};

struct files_struct___probe {
    struct fdtable___probe *fdt;
};

struct nsproxy___probe {
    struct net___probe *net_ns;
};

struct task_struct___probe {
    struct {
        struct {
            __u32 count;
        } preempt; /* arm64 */
    } thread_info;
    unsigned in_memstall : 1;
    int softirq_disable_cnt; /* PREEMPT_RT */
    unsigned long jobctl;
    struct signal_set___probe blocked;
    struct sigpending___probe pending;
    struct signal_struct___probe *signal;
    struct files_struct___probe *files;
    struct nsproxy___probe *nsproxy;
};

struct pt_regs___probe {
    unsigned long di, si, dx, r10, r8, r9, bx, cx, bp; /* x86 */
    __u64 orig_x0, regs[31];                           /* arm64 */
};

struct hrtimer_cpu_base___probe {
    struct {
        void *running;
    } clock_base[8];
};

struct timer_base___probe {
    void *running_timer;
};

/* Disks and the page cache. */

struct gendisk___probe {
    char disk_name[32];
};

struct block_device___probe {
    struct gendisk___probe *bd_disk;
};

struct xa_node___probe {
    __u8 shift;
    void *slots[1];
};

struct address_space___probe {
    struct inode___probe *host;
    struct {
        void *xa_head;
    } i_pages;
};

struct folio___probe {
    struct address_space___probe *mapping;
    unsigned long index;
};

struct bio_vec___probe {
    struct folio___probe *bv_page;
};

struct bio___probe {
    struct bio___probe *bi_next;
    struct block_device___probe *bi_bdev;
    __u32 bi_opf;
    struct {
        __u32 bi_size;
    } bi_iter;
    struct bio_vec___probe *bi_io_vec;
};

struct request___probe {
    struct bio___probe *bio;
};

/* Files. */

struct super_block___probe {
    unsigned long s_magic;
    struct block_device___probe *s_bdev;
    char s_id[32];
};

struct inode___probe {
    __u16 i_mode;
    unsigned long i_ino;
    __u32 i_generation;
    struct super_block___probe *i_sb;
};

struct bdev_inode___probe {
    struct block_device___probe bdev;
    struct inode___probe vfs_inode;
};

struct dentry___probe {
    struct dentry___probe *d_parent;
    struct {
        __u64 hash_len;
        const char *name;
    } d_name;
};

struct vfsmount___probe {
    struct dentry___probe *mnt_root;
};

struct mount___probe {
    struct mount___probe *mnt_parent;
    struct dentry___probe *mnt_mountpoint;
    struct vfsmount___probe mnt;
};

struct file___probe {
    struct {
        struct vfsmount___probe *mnt;
        struct dentry___probe *dentry;
    } f_path;
    struct inode___probe *f_inode;
    unsigned f_mode;
    void *private_data;
};

struct eventpoll___probe {
    struct {
        void *next;
    } rdllist;
};

struct epitem___probe {
    struct {
        void *next;
    } rdllink;
    struct {
        struct file___probe *file;
    } ffd;
};

struct io_kiocb___probe {
    struct file___probe *file;
    __u8 opcode;
    struct {
        __u64 user_data;
    } cqe;
    void *ctx;
    struct task_struct *task; /* until Linux 6.13 */
};

struct io_sr_msg___probe {
    unsigned msg_flags;
    __u16 flags;
};

/* Interfaces and sockets. */

struct net___probe {
    struct {
        unsigned inum;
    } ns;
    void **dev_index_head;
};

struct rtnl_link_ops___probe {
    const char *kind;
};

struct net_device___probe {
    char name[16];
    int ifindex;
    struct {
        void *next;
    } index_hlist;
    struct {
        struct net___probe *net;
    } nd_net;
    const struct rtnl_link_ops___probe *rtnl_link_ops;
};

struct dst_entry___probe {
    struct net_device___probe *dev;
};

struct sk_buff___probe {
    struct sock___probe *sk;
    struct net_device___probe *dev;
    int skb_iif;
    unsigned char *head;
    __u16 transport_header;
    char cb[8];
};

struct proto___probe {
    void *sendpage; /* before Linux 6.5 */
};

struct proto_ops___probe {
    void *splice_read;
};

struct socket___probe {
    const struct proto_ops___probe *ops;
    unsigned long flags;
    struct file___probe *file;
    struct sock___probe *sk;
};

struct sock___probe {
    struct {
        __u32 skc_daddr;
        __u16 skc_dport, skc_num, skc_family;
        unsigned char skc_state;
        int skc_bound_dev_if, skc_incoming_cpu;
        struct proto___probe *skc_prot;
        struct {
            struct net___probe *net;
        } skc_net;
        struct {
            union {
                __u32 u6_addr32[4];
            } in6_u;
        } skc_v6_daddr;
        unsigned long skc_flags;
    } __sk_common;
    struct {
        struct {
            struct {
                void *owner; /* PREEMPT_RT */
            } lock;
        } slock;
        int owned;
    } sk_lock;
    struct {
        int counter;
    } sk_drops;
    struct {
        struct {
            int counter;
        } refs;
    } sk_wmem_alloc;
    struct {
        struct sk_buff___probe *prev;
        __u32 qlen;
    } sk_receive_queue;
    struct dst_entry___probe *sk_dst_cache;
    __u16 sk_type, sk_protocol;
    __u8 sk_userlocks;
    __u32 sk_max_ack_backlog;
    struct socket___probe *sk_socket;
    void *sk_user_data;
};

struct ipv6_pinfo___probe {
    int mcast_oif;
};

struct inet_sock___probe {
    int mc_index;
    struct ipv6_pinfo___probe *pinet6;
};

struct tcp_sock___probe {
    struct {
        struct {
            __u16 inet_sport;
        } icsk_inet;
        struct {
            __u32 lrcvtime;
        } icsk_ack;
        const void *icsk_ulp_ops;
    } inet_conn;
    __u32 rcv_nxt, copied_seq, snd_nxt, snd_una;
    __u32 data_segs_in, data_segs_out, total_retrans, lsndtime;
    __u64 bytes_received, tcp_mstamp, first_tx_mstamp;
};

struct unix_address___probe {
    int len;
    struct {
        char sun_path[1];
    } name[1];
};

struct unix_sock___probe {
    struct unix_address___probe *addr;
    struct unix_sock___probe *peer;
};

#pragma clang attribute pop

static __always_inline struct task_struct___probe *more_of(struct task_struct *task)
{
    return (void *)task;
}

static __always_inline bool is_internet(int family)
{
    return family == AF_INET || family == AF_INET6;
}
