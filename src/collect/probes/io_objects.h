/* What an open file is: its kind, a key that is quick to work out, and its name. */
#pragma once

#include "collect/bpf/kernel/state.h"
#include "collect/probes/io_records.h"
#include "collect/probes/kernel_types.h"

#define IO_ARGUMENTS 6
#define COPY_BYTES 2048
#define MOST_PATH_STEPS 64
#define UNIX_PATH_BYTES 108
#define UNIX_PATH_WORDS 14

enum {
    IO_BOUND_BY_CALL = 4 | 8, /* SOCK_BINDADDR_LOCK and SOCK_BINDPORT_LOCK */
    IO_LEAVES_DATA = MSG_PEEK | MSG_ERRQUEUE,
    IO_ANON_INODE_MAGIC = 0x09041934,
};

struct io_peer {
    __u64 address[2]; /* IPv6, or IPv4 mapped into it */
    __u64 port;
};

/* Where a task last sent from a socket that has no peer. Replies are taken to come from there. */
struct last_destination {
    __u64 inode;
    struct io_peer peer;
};

/* A hook's work space. The verifier does not follow values in a map, which keeps loops cheap. */
struct io_draft {
    struct io_call call;
    __u64 arguments[IO_ARGUMENTS];
    __u64 key;
    const void *destination; /* the call's sockaddr in user memory, or NULL */
    __u64 destination_length;
    struct dentry___probe *dentry;
    struct mount___probe *mount;
    const void *volatile descriptors;
    bool lasts; /* it is a socket whose name will not change */
    __u64 copy[COPY_BYTES / sizeof(__u64)];
    struct io_name name;
};

struct open_file {
    struct inode___probe *inode;
    struct dentry___probe *dentry;
    struct vfsmount___probe *mount;
    __u64 number; /* of the inode */
    unsigned type;
};

#define END_OF(member) (bpf_core_field_offset(member) + bpf_core_field_size(member))

static __always_inline __u64 most(__u64 a, __u64 b)
{
    return a > b ? a : b;
}

/*
 * Each read of the kernel's memory costs a tenth of a plain system call, whatever its size. So this
 * reads the start of a structure in one go, into `copy`.
 */
static __always_inline void copy_start(struct io_draft *draft, const void *address, __u64 size)
{
    bpf_probe_read_kernel(draft->copy, least(size, sizeof draft->copy), address);
}

static __always_inline __u64 io_mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static __always_inline void name_by_number(struct io_draft *draft, enum io_name_form form,
                                           __u64 number)
{
    draft->name.form = form;
    draft->name.number = number;
    draft->key = io_mix(io_mix(draft->name.kind, form), number);
}

static __always_inline void name_by_peer(struct io_draft *draft, const struct io_peer *peer)
{
    name_by_number(draft, NAME_PEER, peer->port);
    draft->name.words[0] = peer->address[0];
    draft->name.words[1] = peer->address[1];
    draft->name.length = sizeof peer->address;
    draft->key = io_mix(io_mix(draft->key, peer->address[0]), peer->address[1]);
}

static __always_inline void set_ipv4(struct io_peer *peer, __u32 address)
{
    peer->address[0] = 0;
    peer->address[1] = (__u64)address << 32 | 0xffff0000;
}

static __always_inline bool read_destination(const struct io_draft *draft, struct io_peer *peer)
{
    struct {
        __u16 family, port;
        __u32 ipv4;
    } head;
    if (!draft->destination || bpf_probe_read_user(&head, sizeof head, draft->destination))
        return false;
    peer->port = __builtin_bswap16(head.port);
    set_ipv4(peer, head.ipv4);
    if (head.family == AF_INET6)
        bpf_probe_read_user(peer->address, sizeof peer->address, draft->destination + sizeof head);
    return true;
}

/*
 * An accepted socket has a copy of its listener's backlog. For a backlog of 0, the interface that
 * its first packet came by tells: TCP keeps that where UDP has its multicast interface.
 */
static __always_inline bool was_accepted(struct sock___probe *sock, int family)
{
    struct inet_sock___probe *inet = (void *)sock;
    return BPF_CORE_READ(sock, sk_max_ack_backlog) || BPF_CORE_READ(inet, mc_index) ||
           (bpf_core_field_exists(inet->pinet6) && family == AF_INET6 &&
            BPF_CORE_READ(inet, pinet6, mcast_oif));
}

/* The draft has a copy of the socket's start. */
static __always_inline void identify_ip(struct io_draft *draft, struct sock___probe *sock,
                                        int family, __u64 inode, struct last_destination *last)
{
    bool is_tcp = draft->name.kind == IO_TCP;
    const struct sock___probe *start = (const void *)draft->copy;
    struct io_peer peer = {.port = __builtin_bswap16(start->__sk_common.skc_dport)};
    draft->lasts = is_tcp && peer.port;
    if (is_tcp && was_accepted(sock, family)) {
        peer.port = 0;
    } else if (peer.port) {
        if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr) && family == AF_INET6)
            bpf_core_read(peer.address, sizeof peer.address, &sock->__sk_common.skc_v6_daddr);
        else
            set_ipv4(&peer, start->__sk_common.skc_daddr);
        if (!is_tcp)
            read_destination(draft, &peer);
    } else if (is_tcp || !(BPF_CORE_READ_BITFIELD_PROBED(sock, sk_userlocks) & IO_BOUND_BY_CALL)) {
        if (read_destination(draft, &peer))
            *last = (struct last_destination){inode, peer};
        else if (last->inode == inode)
            peer = last->peer;
    }
    if (peer.port)
        name_by_peer(draft, &peer);
    else
        name_by_number(draft, NAME_PORT, start->__sk_common.skc_num);
}

/* An accepted socket has its listener's address, and so a client finds that at its peer. */
static __always_inline void identify_unix(struct io_draft *draft, struct unix_sock___probe *sock,
                                          __u64 inode)
{
    struct unix_address___probe *address = NULL;
    if (bpf_core_field_exists(sock->addr)) {
        struct unix_sock___probe *peer = (void *)BPF_CORE_READ(sock, peer);
        struct sock___probe *plain = (void *)sock;
        draft->lasts = peer && BPF_CORE_READ(plain, sk_type) != SOCK_DGRAM;
        address = BPF_CORE_READ(sock, addr);
        if (!address && peer)
            address = BPF_CORE_READ(peer, addr);
    }
    if (!address && !draft->destination) {
        name_by_number(draft, NAME_INODE, inode);
        return;
    }
    const __u64 family_bytes = sizeof(short);
    __u64 length = address ? BPF_CORE_READ(address, len) : draft->destination_length;
    length = least(length - family_bytes, UNIX_PATH_BYTES);
    __builtin_memset(draft->name.words, 0, UNIX_PATH_WORDS * sizeof(__u64));
    if (address)
        bpf_probe_read_kernel(draft->name.text, length,
                              (void *)address + bpf_core_field_offset(address->name) +
                                  family_bytes);
    else
        bpf_probe_read_user(draft->name.text, length, draft->destination + family_bytes);
    draft->name.length = length;
    name_by_number(draft, NAME_UNIX, 0);
    for (int i = 0; i < UNIX_PATH_WORDS; i++)
        draft->key = io_mix(draft->key, draft->name.words[i]);
}

static __always_inline void identify_socket(struct io_draft *draft, struct file___probe *file,
                                            __u64 inode, struct last_destination *last)
{
    struct socket___probe *socket = BPF_CORE_READ(file, private_data);
    struct sock___probe *sock = BPF_CORE_READ(socket, sk);
    const struct sock___probe *start = (const void *)draft->copy;
    copy_start(
        draft, sock,
        most(most(END_OF(start->__sk_common.skc_family), END_OF(start->__sk_common.skc_daddr)),
             most(END_OF(start->__sk_common.skc_dport), END_OF(start->__sk_common.skc_num))));
    int family = start->__sk_common.skc_family;
    bool is_ip = is_internet(family);
    int protocol = is_ip ? BPF_CORE_READ(sock, sk_protocol) : 0;
    draft->name.kind = family == AF_UNIX                                      ? IO_UNIX
                       : protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP ? IO_TCP
                       : protocol == IPPROTO_UDP                              ? IO_UDP
                                                                              : IO_OTHER;
    if (draft->name.kind == IO_UNIX)
        identify_unix(draft, (void *)sock, inode);
    else if (draft->name.kind == IO_OTHER)
        name_by_number(draft, NAME_FAMILY, family);
    else
        identify_ip(draft, sock, family, inode, last);
}

static __always_inline void read_file(struct io_draft *draft, struct file___probe *address,
                                      struct open_file *out)
{
    const struct file___probe *file = (const void *)draft->copy;
    copy_start(draft, address, most(END_OF(file->f_path), END_OF(file->f_inode)));
    *out = (struct open_file){
        .inode = file->f_inode, .dentry = file->f_path.dentry, .mount = file->f_path.mnt};
    const struct inode___probe *inode = (const void *)draft->copy;
    copy_start(draft, out->inode, most(END_OF(inode->i_mode), END_OF(inode->i_ino)));
    out->number = inode->i_ino;
    out->type = inode->i_mode & S_IFMT;
}

/* Fills in all but a path, which is slow to find. A rename or a move gives a file another key. */
static __always_inline void identify_file(struct io_draft *draft, const struct open_file *file)
{
    const struct dentry___probe *dentry = (const void *)draft->copy;
    copy_start(draft, file->dentry, most(END_OF(dentry->d_parent), END_OF(dentry->d_name)));
    bool has_folder = dentry->d_parent != file->dentry;
    draft->name.kind = file->type == S_IFIFO ? IO_PIPE : IO_FILE;
    name_by_number(draft, NAME_INODE, file->number);
    if (!has_folder && file->type == S_IFIFO)
        return;
    struct inode___probe *inode = file->inode;
    if (!has_folder && BPF_CORE_READ(inode, i_sb, s_magic) == IO_ANON_INODE_MAGIC)
        draft->name.kind = IO_OTHER;
    draft->name.form = NAME_PATH_END;
    draft->dentry = file->dentry;
    draft->mount = (void *)file->mount - bpf_core_field_offset(struct mount___probe, mnt);
    draft->key = io_mix(io_mix(draft->key, (__u64)dentry->d_parent), (__u64)file->mount);
    draft->key = io_mix(draft->key, dentry->d_name.hash_len);
}

/* Goes up to the root of the file's mount namespace, so a container's path is its own. */
static __always_inline void write_path(struct io_draft *draft)
{
    for (int step = 0; step < MOST_PATH_STEPS; step++) {
        struct dentry___probe *dentry = draft->dentry;
        struct mount___probe *mount = draft->mount;
        if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
            draft->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
            draft->mount = BPF_CORE_READ(mount, mnt_parent);
            if (draft->mount != mount)
                continue;
            draft->name.form = NAME_PATH;
            return;
        }
        __u64 at = *(volatile __u32 *)&draft->name.length;
        if (at >= IO_TEXT_BYTES)
            return;
        long size = bpf_probe_read_kernel_str(draft->name.text + at, IO_COMPONENT_BYTES,
                                              BPF_CORE_READ(dentry, d_name.name));
        if (size <= 0)
            return;
        draft->name.length = at + size;
        draft->dentry = BPF_CORE_READ(dentry, d_parent);
        if (draft->dentry == dentry) {
            draft->name.form = NAME_PSEUDO;
            return;
        }
    }
}
