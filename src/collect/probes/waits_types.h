/* The kernel's structures that only the waits probe reads. See kernel/types.h. */
#pragma once

#include "collect/bpf/kernel/types.h"

#define PF_WQ_WORKER 0x20

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct signal_set___waits {
    unsigned long sig[1];
};

struct pending___waits {
    struct signal_set___waits signal;
};

struct signal_struct___waits {
    struct pending___waits shared_pending;
};

struct fdtable___waits {
    struct file___waits **fd;
};

struct files_struct___waits {
    struct fdtable___waits *fdt;
};

struct task_struct___waits {
    struct {
        int preempt_count; /* arm64 */
    } thread_info;
    unsigned in_memstall : 1;
    int softirq_disable_cnt; /* PREEMPT_RT */
    unsigned long jobctl;
    struct signal_set___waits blocked;
    struct pending___waits pending;
    struct signal_struct___waits *signal;
    struct files_struct___waits *files;
};

struct pt_regs___waits {
    unsigned long di, si, dx, bx, cx; /* x86 */
    __u64 orig_x0, regs[3];           /* arm64 */
};

struct hrtimer_cpu_base___waits {
    struct {
        void *running;
    } clock_base[8];
};

struct timer_base___waits {
    void *running_timer;
};

struct gendisk___waits {
    char disk_name[16];
};

struct block_device___waits {
    struct gendisk___waits *bd_disk;
};

struct xa_node___waits {
    __u8 shift;
    void *slots[1];
};

struct address_space___waits {
    struct {
        void *xa_head;
    } i_pages;
};

struct folio___waits {
    struct address_space___waits *mapping;
    unsigned long index;
};

struct bio_vec___waits {
    struct folio___waits *bv_page;
};

struct bio___waits {
    __u32 bi_opf;
    struct {
        __u32 bi_size;
    } bi_iter;
    struct bio_vec___waits *bi_io_vec;
    struct block_device___waits *bi_bdev;
};

struct dentry___waits {
    struct dentry___waits *d_parent;
    struct {
        __u64 hash_len;
        const char *name;
    } d_name;
};

struct mount___waits {
    struct mount___waits *mnt_parent;
    struct dentry___waits *mnt_mountpoint;
    struct {
        struct dentry___waits *mnt_root;
    } mnt;
};

struct inode___waits {
    __u16 i_mode;
};

struct file___waits {
    struct inode___waits *f_inode;
    void *private_data;
    struct {
        void *mnt;
        struct dentry___waits *dentry;
    } f_path;
};

struct eventpoll___waits {
    struct {
        void *next;
    } rdllist;
};

struct epitem___waits {
    struct {
        void *next;
    } rdllink;
    struct {
        struct file___waits *file;
    } ffd;
};

struct socket___waits {
    unsigned long flags;
    struct sock___waits *sk;
};

struct sock___waits {
    struct {
        __u32 skc_daddr;
        int skc_incoming_cpu;
        __u16 skc_dport, skc_num, skc_family;
        struct {
            union {
                __u32 u6_addr32[4];
            } in6_u;
        } skc_v6_daddr;
    } __sk_common;
    struct {
        struct {
            struct {
                void *owner; /* PREEMPT_RT */
            } lock;
        } slock;
    } sk_lock;
    struct {
        __u32 qlen;
    } sk_receive_queue;
    __u16 sk_protocol;
    __u32 sk_max_ack_backlog;
    struct socket___waits *sk_socket;
};

struct tcp_sock___waits {
    __u32 rcv_nxt, snd_nxt, snd_una, data_segs_in, data_segs_out, lsndtime;
    __u64 bytes_received, tcp_mstamp, first_tx_mstamp;
    struct {
        struct {
            __u32 lrcvtime;
        } icsk_ack;
    } inet_conn;
};

struct unix_address___waits {
    int len;
    struct {
        char sun_path[1];
    } name[1];
};

struct unix_sock___waits {
    struct unix_address___waits *addr;
    struct unix_sock___waits *peer;
};

struct sk_buff___waits {
    struct sock___waits *sk;
    unsigned char *head;
    __u16 transport_header;
    char cb[8];
};

#pragma clang attribute pop

static __always_inline struct task_struct___waits *more_of(struct task_struct *task)
{
    return (void *)task;
}
