/* What a process holds: its memory, its descriptors, and its place in the v1 trees of limits. */
#pragma once

#include "collect/bpf/kernel/state.h"

#define RLIMIT_NOFILE 7
/* The bitmap of open descriptors is counted in two levels, so that the verifier's work is small. */
#define WORDS_IN_A_CHUNK 32
#define CHUNKS_IN_A_BLOCK 16
#define WORDS_IN_A_BLOCK (WORDS_IN_A_CHUNK * CHUNKS_IN_A_BLOCK)
#define MOST_FD_BLOCKS 128

static __always_inline __s64 sum_over_cpus(struct percpu_counter *counter)
{
    __s64 sum = BPF_CORE_READ(counter, count);
    void *shares = BPF_CORE_READ(counter, counters);
    for (__u32 cpu = 0; cpu < options.cpu_count && cpu < CPU_LIMIT; cpu++) {
        __s32 share; /* 0 if the read fails, as it does for a CPU that was never read */
        bpf_probe_read_kernel(&share, sizeof share, shares + per_cpu_offsets[cpu]);
        sum += share;
    }
    return sum;
}

/* A macro, since libbpf can relocate only an index that is a constant in the source. */
#define PAGES_OF(mm, kind)                                                                         \
    (bpf_core_field_exists(((struct mm_struct___atomic *)(mm))->rss_stat.count)                    \
         ? BPF_CORE_READ((struct mm_struct___atomic *)(mm), rss_stat.count[kind].counter)          \
         : sum_over_cpus(&(mm)->rss_stat[kind]))

static __always_inline __u64 bits_in(__u64 word)
{
    word -= word >> 1 & 0x5555555555555555;
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
    return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/* These two count the bits of as many of the `words` at that address as their name says. */
CHECKED_ONCE int count_chunk(__u64 address, __u64 words)
{
    __u64 chunk[WORDS_IN_A_CHUNK] = {0}, size = words * sizeof(__u64), count = 0;
    barrier_var(size);
    bpf_probe_read_kernel(chunk, least(size, sizeof chunk), (void *)address);
    for (int i = 0; i < WORDS_IN_A_CHUNK; i++)
        count += bits_in(chunk[i]);
    return count;
}

CHECKED_ONCE int count_block(__u64 address, __u64 words)
{
    int count = 0;
    for (__u64 at = 0; at < WORDS_IN_A_BLOCK && at < words; at += WORDS_IN_A_CHUNK)
        count += count_chunk(address + at * sizeof(__u64), words - at);
    return count;
}

static __always_inline __s32 count_fds(struct task_struct *task)
{
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    __u64 bitmap = (__u64)BPF_CORE_READ(table, open_fds);
    __u64 words = BPF_CORE_READ(table, max_fds) / 64;
    __s32 count = 0;
    for (__u64 block = 0; block < MOST_FD_BLOCKS; block++) {
        __u64 at = block * WORDS_IN_A_BLOCK;
        if (at >= words)
            return count;
        count += count_block(bitmap + at * sizeof(__u64), words - at);
    }
    return -1;
}

static __always_inline __u32 cgroup_id_in(struct css_set *set, __u64 controller)
{
    struct cgroup_subsys_state *state = NULL;
    bpf_probe_read_kernel(&state, sizeof state,
                          (void *)&set->subsys[0] + controller * sizeof state);
    return BPF_CORE_READ(state, cgroup, kn, id);
}

/* 0 for a controller that the kernel was built without. */
#define CGROUP_ID_IN(set, name)                                                                    \
    (bpf_core_enum_value_exists(enum cgroup_subsys_id, name)                                       \
         ? cgroup_id_in(set, bpf_core_enum_value(enum cgroup_subsys_id, name))                     \
         : 0)

static __always_inline void copy_limit_cgroups(struct limit_cgroups *to, struct task_struct *task)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    to->memory = CGROUP_ID_IN(set, memory_cgrp_id);
    to->io = CGROUP_ID_IN(set, io_cgrp_id);
    to->pids = CGROUP_ID_IN(set, pids_cgrp_id);
}

static __always_inline void copy_holdings(struct holdings *to, struct task_struct *task)
{
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    __s64 resident = 0, anon = 0;
    if (mm) {
        anon = PAGES_OF(mm, MM_ANONPAGES);
        resident = anon + PAGES_OF(mm, MM_FILEPAGES) + PAGES_OF(mm, MM_SHMEMPAGES);
        anon += PAGES_OF(mm, MM_SWAPENTS);
    }
    to->resident = resident > 0 ? resident : 0;
    to->anon = anon > 0 ? anon : 0;
    to->fds = count_fds(task);
    to->fd_limit = BPF_CORE_READ(task, signal, rlim[RLIMIT_NOFILE].rlim_cur);
    copy_limit_cgroups(&to->cgroups, task);
}

/* A process has ended once the last of its threads has begun to exit. Any of them can then tell. */
CHECKED_ONCE int copy_end(struct process_end *to, __u64 address)
{
    struct task_struct *task = (struct task_struct *)address;
    struct signal_struct *signal = BPF_CORE_READ(task, signal);
    if (!to || !signal || BPF_CORE_READ(signal, live.counter))
        return 0;
    to->wait_status = BPF_CORE_READ(signal, flags) & SIGNAL_GROUP_EXIT
                          ? BPF_CORE_READ(signal, group_exit_code)
                          : BPF_CORE_READ(task, group_leader, exit_code);
    to->ended = true;
    to->oom_victim = BPF_CORE_READ(signal, oom_mm) != NULL;
    copy_limit_cgroups(&to->cgroups, task);
    return 0;
}
