/* For probes that count by system call. */
#pragma once

#include "collect/bpf/kernel/state.h"
#include "collect/probes/tally_records.h"

static __always_inline __u32 first_slot(__u32 key)
{
    return key * 0x9e3779b1 >> 16;
}

/* The slot that has the key or has just been given it, or -1. `slots` is a power of two. */
static __always_inline int claim_slot(struct tally *tallies, __u32 slots, __u32 tries, __u32 key)
{
    __u32 first = first_slot(key);
    for (__u32 i = 0; i < tries; i++) {
        __u32 slot = (first + i) % slots;
        if (tallies[slot].key == key)
            return slot;
        if (!tallies[slot].key) {
            tallies[slot].key = key;
            return slot;
        }
    }
    return -1;
}

static __always_inline __u32 call_key_of(struct task_struct *task, __u64 number)
{
    number &= ~X32_CALL_BIT;
    if (number >= KEY_NO_CALL)
        return KEY_NO_CALL;
    if (bpf_core_field_exists(((struct pt_regs *)0)->orig_ax))
        return number | (task->thread_info.status & X86_TS_COMPAT) / X86_TS_COMPAT * KEY_32_BIT;
    return number | (task->thread_info.flags & ARM64_TIF_32BIT) / ARM64_TIF_32BIT * KEY_32_BIT;
}

/* The registers that were saved on entry to the kernel say which call it is in. */
static __always_inline __u32 call_in_progress(struct task_struct *task)
{
    if (task->flags & (PF_KTHREAD | PF_IO_WORKER))
        return KEY_NO_CALL;
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    if (bpf_core_field_exists(regs->orig_ax))
        return call_key_of(task, regs->orig_ax);
    if (bpf_core_field_exists(regs->syscallno))
        return call_key_of(task, (__u32)regs->syscallno);
    return KEY_NO_CALL;
}
