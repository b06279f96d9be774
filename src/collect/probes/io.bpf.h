/* Counts and times each task's reads and writes, by the file, pipe or socket that they go to. */
#pragma once

#include "collect/bpf/kernel/tallies.h"
#include "collect/probes/io_disks.h"
#include "collect/probes/io_slots.h"
#include "collect/probes/io_uring.h"

#define MOST_MESSAGES 1024
#define MESSAGE_WORDS 8 /* of a struct mmsghdr, the last of which is its length */

#define IO_FMODE_WRITE 0x2

struct io_settings io_settings;

/* A system call may make its own records. */
static __always_inline void io_prepare(__u64 task)
{
}

static __always_inline void io_forget(__u64 task)
{
    delete_record(&io_table, task);
    delete_record(&io_more, task);
    delete_record(&io_disks, task);
}

static __always_inline bool io_send_changed(struct seq_file *walk, const struct totals *totals,
                                            bool *changed, struct report *report, __u32 size)
{
    if (!*changed)
        return true;
    *changed = false;
    if (send_part(walk, totals, REPORT_IO_SLOTS, report, size))
        return true;
    *changed = true;
    return false;
}

/* The call in progress goes last: a call that ends meanwhile must not be in a slot as well. */
static __always_inline bool io_report(struct seq_file *walk, struct task_struct *task,
                                      const struct totals *totals)
{
    struct task_disks *disks = find_record(&io_disks, (__u64)task);
    if (disks && disks->is_set_up) {
        disks->write_bytes = totals->write_bytes;
        if (!send_part(walk, totals, REPORT_DISKS, &disks->report, sizeof *disks))
            return false;
    }
    struct task_io *own = find_record(&io_table, (__u64)task);
    if (!own)
        return true;
    own->walked_ns = totals->report.time_ns;
    own->names = 0;
    struct more_io_slots *more = find_record(&io_more, (__u64)task);
    if (!io_send_changed(walk, totals, &own->changed, &own->slots.report, sizeof own->slots) ||
        (more && !io_send_changed(walk, totals, &own->more_changed, &more->report, sizeof *more)))
        return false;
    struct io_in_progress progress = {.slots = {own->current[SIDE_READ], own->current[SIDE_WRITE]}};
    barrier();
    progress.began_ns = own->began_ns;
    return progress.began_ns < settings.probes[PROBE_IO].since_ns ||
           send_part(walk, totals, REPORT_IO_IN_PROGRESS, &progress.report, sizeof progress);
}

/* NULL if the task has no such descriptor. */
static __always_inline struct file___probe *io_file_of(struct task_struct *task,
                                                       struct io_draft *draft, __u32 descriptor)
{
    /* The pointer is tagged __rcu. Once it has been in a map, it is a plain number. */
    draft->descriptors = more_of(task)->files->fdt;
    const struct fdtable___probe *table = (const void *)draft->copy;
    copy_start(draft, draft->descriptors, most(END_OF(table->max_fds), END_OF(table->fd)));
    struct file___probe *file = NULL;
    if (descriptor < table->max_fds)
        bpf_probe_read_kernel(&file, sizeof(void *), table->fd + descriptor);
    return file;
}

static __always_inline void io_read_arguments(struct task_struct *task, bool narrow, __u64 *values)
{
    struct pt_regs___probe *regs = (void *)bpf_task_pt_regs(task);
    if (bpf_core_field_exists(regs->regs)) {
        bpf_core_read(values, IO_ARGUMENTS * sizeof *values, &regs->regs);
    } else if (bpf_core_field_exists(regs->r10)) {
        const __u64 wide[] = {regs->di, regs->si, regs->dx, regs->r10, regs->r8, regs->r9};
        const __u32 short_ones[] = {regs->bx, regs->cx, regs->dx, regs->si, regs->di, regs->bp};
        for (int i = 0; i < IO_ARGUMENTS; i++)
            values[i] = narrow ? short_ones[i] : wide[i];
    }
}

/* On 32-bit x86 one call stands for all those on sockets, whose arguments are then in memory. */
static __always_inline struct io_call io_unpack_socket_call(__u64 *values)
{
    struct io_call call = io_settings.socket_calls[values[0] % SOCKET_CALL_LIMIT];
    __u32 packed[IO_ARGUMENTS] = {0};
    bpf_probe_read_user(packed, sizeof packed, (const void *)values[1]);
    for (int i = 0; i < IO_ARGUMENTS; i++)
        values[i] = packed[i];
    return call;
}

/* Only the first four arguments are asked for by number. */
static __always_inline __u64 io_argument(const struct io_draft *draft, __u8 number)
{
    return draft->arguments[(number - 1U) % 4];
}

/* A hash of the port and the IP address, or of the start of the path, that a message goes to. */
CHECKED_ONCE __u64 io_destination_hash(__u64 message, __u64 word_bytes)
{
    __u64 address = 0, words[3] = {0};
    bpf_probe_read_user(&address, word_bytes == 4 ? 4 : 8, (const void *)message);
    bpf_probe_read_user(words, sizeof *words, (const void *)address);
    if ((__u16)words[0] != AF_INET)
        bpf_probe_read_user(words, sizeof words, (const void *)address);
    return io_mix(io_mix(io_mix(0, words[0]), words[1]), words[2]);
}

CHECKED_ONCE int io_have_one_destination(__u64 messages, __u64 count, __u64 word_bytes)
{
    __u64 first = io_destination_hash(messages, word_bytes);
    for (__u64 i = 1; i < MOST_MESSAGES && i < count; i++)
        if (io_destination_hash(messages + MESSAGE_WORDS * i * word_bytes, word_bytes) != first)
            return false;
    return true;
}

/* Messages to several peers in one call count under the socket's own port. */
static __always_inline void io_find_destination(struct task_io *own, struct io_draft *draft,
                                                struct io_call call, bool narrow)
{
    draft->destination = NULL;
    if (call.form == FORM_SENDTO) {
        draft->destination = (const void *)draft->arguments[4];
        draft->destination_length = (__u32)draft->arguments[5];
    } else if (call.descriptors[SIDE_WRITE] &&
               (call.form == FORM_SENDMSG || call.form == FORM_MESSAGES)) {
        __u32 head[3] = {0};
        bpf_probe_read_user(head, sizeof head, (const void *)draft->arguments[1]);
        draft->destination = (const void *)(narrow ? head[0] : (__u64)head[1] << 32 | head[0]);
        draft->destination_length = narrow ? head[1] : head[2];
        if (call.form == FORM_MESSAGES && draft->destination &&
            !io_have_one_destination(draft->arguments[1], (__u32)draft->arguments[2],
                                     narrow ? 4 : 8)) {
            draft->destination = NULL;
            own->last_destination.inode = 0;
        }
    }
}

/* The descriptor is looked up as the call begins: by its end another thread may have reused it. */
SEC("raw_tp/sys_enter")
int io_enter(const __u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 key = call_key_of(task, (__u32)arguments[1]);
    if ((key & KEY_NUMBER) >= IO_CALL_LIMIT)
        return 0;
    __u64 narrow = key / KEY_32_BIT % 2;
    struct io_call call = io_settings.calls[narrow][key % IO_CALL_LIMIT];
    struct io_draft *draft = call.form ? io_draft_of(IO_HOOK_CALL) : NULL;
    struct task_io *own = draft ? io_of_current_task() : NULL;
    if (!own)
        return 0;
    own->began_ns = 0;
    own->narrow = narrow;
    io_read_arguments(task, narrow, draft->arguments);
    if (call.form == FORM_SOCKETCALL)
        call = io_unpack_socket_call(draft->arguments);
    io_find_destination(own, draft, call, narrow);
    own->form = call.form;
    own->messages = (const void *)draft->arguments[1];
    own->peeks = call.receive_flags && (io_argument(draft, call.receive_flags) & IO_LEAVES_DATA);
    draft->call = call;
    own->current[SIDE_READ] = own->current[SIDE_WRITE] = NO_IO_SLOT;
#pragma nounroll
    for (__u64 side = 0; side < IO_SIDES; side++) {
        __u8 number = draft->call.descriptors[side];
        struct file___probe *file =
            number ? io_file_of(task, draft, io_argument(draft, number)) : NULL;
        if (!file || (own->form == FORM_VMSPLICE &&
                      side != (BPF_CORE_READ(file, f_mode) & IO_FMODE_WRITE) / IO_FMODE_WRITE))
            continue;
        own->current[side] = io_slot_of(own, draft, file);
        if (own->current[SIDE_READ] != own->current[SIDE_WRITE])
            io_count(own, own->current[side], IO_CALLS, 1);
    }
    own->began_ns = bpf_ktime_get_ns();
    return 0;
}

CHECKED_ONCE __u64 io_bytes_of_messages(__u64 messages, __u64 count, __u64 word_bytes)
{
    __u64 bytes = 0;
    for (__u64 i = 0; i < MOST_MESSAGES && i < count; i++) {
        __u32 length;
        bpf_probe_read_user(&length, sizeof length,
                            (const void *)(messages + (MESSAGE_WORDS * (i + 1) - 1) * word_bytes));
        bytes += length;
    }
    return bytes;
}

SEC("raw_tp/sys_exit")
int io_exit(const __u64 *arguments)
{
    struct task_io *own = find_record(&io_table, bpf_get_current_task());
    __u64 began_ns = own ? own->began_ns : 0;
    if (!began_ns)
        return 0;
    own->began_ns = 0;
    if (began_ns < settings.probes[PROBE_IO].since_ns)
        return 0;
    __u64 ns = bpf_ktime_get_ns() - began_ns;
    __u64 bytes =
        (__s64)arguments[1] < 0 || own->peeks || own->form == FORM_SYNC ? 0 : arguments[1];
    if (own->form == FORM_MESSAGES)
        bytes = io_bytes_of_messages((__u64)own->messages, bytes, own->narrow ? 4 : 8);
    for (int side = 0; side < IO_SIDES; side++) {
        struct io_slot *slot = io_slot_at(own, own->current[side]);
        if (!slot)
            continue;
        slot->values[side] += bytes;
        if (side == SIDE_READ || own->current[SIDE_READ] != own->current[SIDE_WRITE])
            slot->values[IO_NS] += ns;
        io_note_changed(own, own->current[side]);
    }
    return 0;
}
