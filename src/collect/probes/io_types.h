/* The kernel's structures that the probe behind --io reads. See collect/bpf/kernel/types.h. */
#pragma once

#include "collect/bpf/kernel/types.h"

#define IO_S_IFMT 0170000
#define IO_S_IFSOCK 0140000
#define IO_S_IFBLK 0060000
#define IO_S_IFIFO 0010000

enum req_flag_bits___io {
    __REQ_SYNC___io,
    __REQ_IDLE___io,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct gendisk___io {
    char disk_name[32];
};

struct block_device___io {
    struct gendisk___io *bd_disk;
};

struct super_block___io {
    unsigned long s_magic;
    struct block_device___io *s_bdev;
    char s_id[32];
};

struct inode___io {
    unsigned short i_mode;
    unsigned long i_ino;
    struct super_block___io *i_sb;
};

struct bdev_inode___io {
    struct block_device___io bdev;
    struct inode___io vfs_inode;
};

struct address_space___io {
    struct inode___io *host;
};

struct bio___io {
    struct block_device___io *bi_bdev;
    unsigned bi_opf;
    struct bvec_iter___io {
        unsigned bi_size;
    } bi_iter;
};

struct dentry___io {
    struct dentry___io *d_parent;
    struct qstr___io {
        __u64 hash_len;
        const char *name;
    } d_name;
};

struct vfsmount___io {
    struct dentry___io *mnt_root;
};

struct mount___io {
    struct mount___io *mnt_parent;
    struct dentry___io *mnt_mountpoint;
    struct vfsmount___io mnt;
};

struct file___io {
    struct path___io {
        struct vfsmount___io *mnt;
        struct dentry___io *dentry;
    } f_path;
    struct inode___io *f_inode;
    unsigned f_mode;
    void *private_data;
};

struct fdtable___io {
    unsigned max_fds;
    struct file___io **fd;
};

struct files_struct___io {
    struct fdtable___io *fdt;
};

struct task_struct___io {
    struct files_struct___io *files;
};

struct sock___io {
    struct sock_common___io {
        unsigned short skc_family, skc_dport, skc_num;
        __u32 skc_daddr;
        struct in6_addr___io {
        } skc_v6_daddr;
    } __sk_common;
    __u16 sk_type, sk_protocol;
    __u8 sk_userlocks;
    __u32 sk_max_ack_backlog;
};

struct socket___io {
    struct sock___io *sk;
};

struct ipv6_pinfo___io {
    int mcast_oif;
};

struct inet_sock___io {
    int mc_index;
    struct ipv6_pinfo___io *pinet6;
};

struct unix_address___io {
    int len;
    struct sockaddr_un___io {
        unsigned short sun_family;
    } name[];
};

struct unix_sock___io {
    struct unix_address___io *addr;
    struct sock___io *peer;
};

struct io_kiocb___io {
    struct file___io *file;
    __u8 opcode;
    struct io_cqe___io {
        __u64 user_data;
        __s32 res;
    } cqe;
    void *ctx;
    struct task_struct *task; /* until Linux 6.13 */
};

struct io_sr_msg___io {
    unsigned msg_flags;
    __u16 flags;
};

struct pt_regs___io {
    unsigned long di, si, dx, r10, r8, r9, bx, cx, bp; /* x86 */
    __u64 regs[31];                                    /* arm64 */
};

#pragma clang attribute pop
