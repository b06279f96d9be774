/*
 * Splits the kernel's count of a task's storage bytes among disks. The kernel adds a read or a
 * direct write to that count just before it queues the request, and a buffered write just after
 * it marks the page dirty. Writeback and the lower layers of a stacked device add nothing.
 */
#pragma once

#include "collect/bpf/kernel/state.h"
#include "collect/probes/io_records.h"
#include "collect/probes/kernel_types.h"

#define IO_BTRFS_MAGIC 0x9123683e

TASK_TABLE(io_disks, struct task_disks, 1);

/* `name` is the address of the disk's name in the kernel, which also serves as its key. */
CHECKED_ONCE int io_disk_slot(struct task_disks *own, __u64 name, __u64 may_be_partition)
{
    for (int i = 1; own && name && i < DISK_SLOTS; i++) {
        struct disk_slot *slot = &own->slots[i];
        if (!slot->key) {
            bpf_probe_read_kernel_str(slot->name, sizeof slot->name, (const void *)name);
            slot->may_be_partition = may_be_partition;
            slot->key = name;
        }
        if (slot->key == name)
            return i;
    }
    return 0;
}

static __always_inline __u64 io_slot_of_device(struct task_disks *own,
                                               struct block_device___probe *device)
{
    struct gendisk___probe *disk = BPF_CORE_READ(device, bd_disk);
    return io_disk_slot(own, disk ? (__u64)disk + bpf_core_field_offset(disk->disk_name) : 0,
                        false);
}

/* A new record leaves `last` bytes of that side for the caller to assign. NULL without memory. */
static __always_inline struct task_disks *io_disks_of(struct task_struct *task, enum io_side side,
                                                      __u64 last)
{
    struct task_disks *own = find_record(&io_disks, (__u64)task);
    if (own)
        return own;
    struct task_disks *made = make_record(&io_disks, (__u64)task);
    if (!made) {
        note_miss(MISS_OF_PROBE + PROBE_IO);
        return NULL;
    }
    made->assigned[SIDE_READ] = excess(task->ioac.read_bytes, side == SIDE_READ ? last : 0);
    made->assigned[SIDE_WRITE] = excess(task->ioac.write_bytes, side == SIDE_WRITE ? last : 0);
    barrier();
    made->is_set_up = true;
    return made;
}

static __always_inline void io_assign(struct task_disks *own, __u64 slot, enum io_side side,
                                      __u64 up_to)
{
    __u64 bytes = excess(up_to, own->assigned[side]);
    own->assigned[side] += bytes;
    barrier();
    own->slots[slot % DISK_SLOTS].bytes[side] += bytes;
}

SEC("raw_tp/block_bio_queue")
int io_request(const __u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct bio___probe *bio = (void *)arguments[0];
    if (!bpf_core_field_exists(task->ioac.read_bytes))
        return 0;
    const __u32 direct = 1U << bpf_core_enum_value(enum req_flag_bits___probe, __REQ_SYNC___probe) |
                         1U << bpf_core_enum_value(enum req_flag_bits___probe, __REQ_IDLE___probe);
    __u32 flags = BPF_CORE_READ(bio, bi_opf);
    bool reads = (flags & REQ_OP_MASK) == REQ_OP_READ;
    if (!reads && (flags & (REQ_OP_MASK | direct)) != (REQ_OP_WRITE | direct))
        return 0;
    __u64 size = BPF_CORE_READ(bio, bi_iter.bi_size);
    __u64 counted = reads ? task->ioac.read_bytes : task->ioac.write_bytes;
    enum io_side side = reads ? SIDE_READ : SIDE_WRITE;
    struct task_disks *own = counted && size ? io_disks_of(task, side, size) : NULL;
    if (!own || counted == own->assigned[side])
        return 0;
    io_assign(own, reads ? 0 : own->last_dirtied, side, excess(counted, size));
    io_assign(own, io_slot_of_device(own, BPF_CORE_READ(bio, bi_bdev)), side, counted);
    return 0;
}

static __always_inline int io_note_dirty(const __u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct address_space___probe *mapping = (void *)arguments[1];
    if (!bpf_core_field_exists(task->ioac.read_bytes))
        return 0;
    struct task_disks *own = io_disks_of(task, SIDE_WRITE, 0);
    if (!own)
        return 0;
    io_assign(own, own->last_dirtied, SIDE_WRITE, task->ioac.write_bytes);
    struct inode___probe *inode = BPF_CORE_READ(mapping, host);
    struct super_block___probe *volume = BPF_CORE_READ(inode, i_sb);
    struct block_device___probe *device = BPF_CORE_READ(volume, s_bdev);
    if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFBLK)
        device = (void *)inode - bpf_core_field_offset(struct bdev_inode___probe, vfs_inode) +
                 bpf_core_field_offset(struct bdev_inode___probe, bdev);
    if (device)
        own->last_dirtied = io_slot_of_device(own, device);
    else if (BPF_CORE_READ(volume, s_magic) == IO_BTRFS_MAGIC) /* it only names its first device */
        own->last_dirtied =
            io_disk_slot(own, (__u64)volume + bpf_core_field_offset(volume->s_id), true);
    else
        own->last_dirtied = 0;
    return 0;
}

/* One tracepoint, before and after Linux 5.16 renamed it. */
SEC("raw_tp/writeback_dirty_page")
int io_dirty_page_if_present(const __u64 *arguments)
{
    return io_note_dirty(arguments);
}

SEC("raw_tp/writeback_dirty_folio")
int io_dirty_folio_if_present(const __u64 *arguments)
{
    return io_note_dirty(arguments);
}
