/* In the BPF program: the arguments of a task's system call, and the files that they name. */
#pragma once

#include "collect/bpf/kernel/tallies.h"
#include "collect/probes/kernel_types.h"

/* One of the first three. */
static __always_inline __u64 call_argument(struct task_struct *task, __u32 key, int index)
{
    struct pt_regs___probe *regs = (void *)bpf_task_pt_regs(task);
    if (bpf_core_field_exists(regs->orig_x0))
        return index == 0 ? regs->orig_x0 : index == 1 ? regs->regs[1] : regs->regs[2];
    if (!bpf_core_field_exists(regs->di))
        return 0;
    if (index == 2)
        return regs->dx;
    __u64 wide = index == 0 ? regs->di : regs->si, narrow = index == 0 ? regs->bx : regs->cx;
    barrier_var(wide);
    barrier_var(narrow);
    return key & KEY_32_BIT ? (__u32)narrow : wide;
}

static __always_inline __u64 file_of_argument(struct task_struct *task, __u32 key, int index)
{
    struct files_struct___probe *files = more_of(task)->files;
    struct file___probe **table = BPF_CORE_READ(files, fdt, fd);
    __u64 file = 0;
    bpf_probe_read_kernel(&file, sizeof file, table + (__u32)call_argument(task, key, index));
    return file;
}

static __always_inline __u32 type_of_file(__u64 file)
{
    return file ? BPF_CORE_READ((struct file___probe *)file, f_inode, i_mode) & S_IFMT : 0;
}

static __always_inline struct sock___probe *socket_of_file(__u64 file)
{
    struct socket___probe *socket = BPF_CORE_READ((struct file___probe *)file, private_data);
    return BPF_CORE_READ(socket, sk);
}
