/*
 * In the BPF program: the paths of locked files and Unix sockets. A path is copied while a task
 * waits on it, since the file may be gone by the next reading. Edges hold only its id.
 */
#pragma once

#include "collect/probes/waits_edges.h"

#define PATH_SLOTS 512
#define MOST_CLIMBS 16
#define MOST_NAME_BYTES 128
#define MOST_SOCKET_PATH_BYTES 108
#define SOCKET_PATH_WORDS 14

struct kept_path {
    __u64 used_ns;
    struct wait_path path;
    char overflow[MOST_NAME_BYTES]; /* the verifier wants room for a whole name at any place */
};

SHARED_TABLE(waits_paths, struct kept_path, PATH_SLOTS);

/* A path has two slots to choose from. Returns the one that has it, or else the less used. */
static __always_inline struct kept_path *path_slot(__u64 id)
{
    __u32 slots[] = {(id >> 8) % PATH_SLOTS, (id >> 40) % PATH_SLOTS};
    struct kept_path *first = bpf_map_lookup_elem(&waits_paths, &slots[0]);
    struct kept_path *second = bpf_map_lookup_elem(&waits_paths, &slots[1]);
    if (!first || !second || first->path.id == id)
        return first;
    return second->path.id == id || second->used_ns < first->used_ns ? second : first;
}

static __always_inline void set_path(struct cause *cause, struct kept_path *kept, __u64 id)
{
    cause->what.path_id = id;
    cause->flags |= WHAT_PATH;
    if (kept->used_ns != facts.now_ns) /* a write would take the cache line from the other CPUs */
        kept->used_ns = facts.now_ns;
}

struct path_walk {
    __u64 dentry, mount;
};

/* Goes up by one folder or mount. Returns whether there is more. */
CHECKED_ONCE int climb_path(struct kept_path *kept, struct path_walk *walk)
{
    if (!kept || !walk)
        return false;
    struct dentry___probe *dentry = (void *)walk->dentry;
    struct mount___probe *mount = (void *)walk->mount;
    if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        walk->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
        if (walk->mount == (__u64)mount)
            kept->path.form = PATH_OF_FILE;
        return walk->mount != (__u64)mount;
    }
    const char *name = BPF_CORE_READ(dentry, d_name.name);
    __u64 at = kept->path.length;
    barrier_var(at);
    if (at >= WAIT_PATH_BYTES)
        return false;
    long size = bpf_probe_read_kernel_str(kept->path.text + at, MOST_NAME_BYTES, name);
    if (size <= 0 || size == MOST_NAME_BYTES || at + size > WAIT_PATH_BYTES)
        return false;
    kept->path.length = at + size;
    walk->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
    return walk->dentry != (__u64)dentry;
}

CHECKED_ONCE int name_file(struct cause *cause, __u64 address)
{
    struct file___probe *file = (void *)address;
    struct dentry___probe *dentry = BPF_CORE_READ(file, f_path.dentry);
    __u64 mount = (__u64)BPF_CORE_READ(file, f_path.mnt) -
                  bpf_core_field_offset(((struct mount___probe *)0)->mnt);
    /* A dentry's address is soon another file's, and a folder may be renamed between readings. */
    __u64 id = mix(mix((__u64)dentry, BPF_CORE_READ(dentry, d_name.hash_len)), mount);
    id = mix(mix(id, BPF_CORE_READ(file, f_inode, i_generation)), facts.now_ns) | 1;
    struct kept_path *kept = path_slot(id);
    if (!cause || !kept || !dentry)
        return 0;
    set_path(cause, kept, id);
    if (kept->path.id == id)
        return 0;
    kept->path.id = kept->path.length = 0;
    kept->path.form = PATH_CUT;
    struct path_walk walk = {(__u64)dentry, mount};
    for (int i = 0; i < MOST_CLIMBS && climb_path(kept, &walk); i++)
        continue;
    kept->path.id = id;
    return 0;
}

CHECKED_ONCE int name_unix_address(struct cause *cause, __u64 pointer)
{
    struct unix_address___probe *address = (void *)pointer;
    const char *text = (void *)address + bpf_core_field_offset(address->name) + sizeof(__u16);
    __u64 length = BPF_CORE_READ(address, len) - sizeof(__u16), words[SOCKET_PATH_WORDS] = {0};
    barrier_var(length);
    if (!cause || length > MOST_SOCKET_PATH_BYTES + 1)
        return 0;
    /* Only the text tells: the next socket to be bound often gets the same address. */
    bpf_probe_read_kernel(words, length, text);
    __u64 id = 0;
    for (int i = 0; i < SOCKET_PATH_WORDS; i++)
        id = mix(id, words[i]);
    id |= 1;
    struct kept_path *kept = path_slot(id);
    if (!kept)
        return 0;
    set_path(cause, kept, id);
    if (kept->path.id == id)
        return 0;
    kept->path.id = 0;
    kept->path.form = PATH_OF_SOCKET;
    kept->path.length = length;
    bpf_probe_read_kernel(kept->path.text, sizeof words, words);
    kept->path.id = id;
    return 0;
}

/* Returns whether it went. One that another has replaced is left out. */
static __noinline bool send_path(struct seq_file *walk, const struct totals *totals, __u64 id)
{
    const struct kept_path *kept = path_slot(id);
    if (!kept || kept->path.id != id)
        return true;
    struct wait_path copy;
    bpf_probe_read_kernel(&copy, sizeof copy, &kept->path);
    barrier();
    return kept->path.id != id ||
           send_part(walk, totals, REPORT_WAIT_PATH, &copy.report, sizeof copy);
}
