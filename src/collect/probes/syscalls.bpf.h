/* Counts and times each task's system calls. */
#pragma once

#include "collect/bpf/kernel/tallies.h"
#include "collect/probes/syscalls.h"

#define CALL_TRIES 4
#define MORE_CALL_TRIES 16

struct task_calls {
    __u64 called_ns;
    __u32 key;    /* 0 outside a call */
    bool changed; /* since the tallies were last sent */
    struct calls calls;
};

TASK_TABLE(syscalls_table, struct task_calls, 1);
/* Most threads use few calls, so the large record is made only for one that fills the small. */
TASK_TABLE(syscalls_more, struct more_calls, 8);

/* A system call may make its own records. */
static __always_inline void syscalls_prepare(__u64 task)
{
}

static __always_inline void syscalls_forget(__u64 task)
{
    delete_record(&syscalls_table, task);
    delete_record(&syscalls_more, task);
}

static __always_inline bool syscalls_report(struct seq_file *walk, struct task_struct *task,
                                            const struct totals *totals)
{
    struct task_calls *own = find_record(&syscalls_table, (__u64)task);
    if (!own)
        return true;
    struct call_in_progress progress = {0};
    if (own->called_ns >= settings.probes[PROBE_SYSCALLS].since_ns) {
        progress.key = own->key;
        progress.ns = excess(totals->report.time_ns, own->called_ns);
    }
    if (!send_part(walk, totals, REPORT_CALL_IN_PROGRESS, &progress.report, sizeof progress))
        return false;
    if (!own->changed)
        return true;
    own->changed = false;
    struct more_calls *more = find_record(&syscalls_more, (__u64)task);
    if (send_part(walk, totals, REPORT_CALLS, &own->calls.report, sizeof own->calls) &&
        (!more || send_part(walk, totals, REPORT_MORE_CALLS, &more->report, sizeof *more)))
        return true;
    own->changed = true;
    return false;
}

CHECKED_ONCE int claim_call(struct calls *calls, __u32 key)
{
    return calls ? claim_slot(calls->tallies, CALL_SLOTS, CALL_TRIES, key) : -1;
}

CHECKED_ONCE int claim_more_call(struct more_calls *more, __u32 key)
{
    return more ? claim_slot(more->tallies, MORE_CALL_SLOTS, MORE_CALL_TRIES, key) : -1;
}

static __always_inline struct tally *tally_of_call(__u64 task, struct task_calls *own, __u32 key)
{
    own->changed = true;
    struct tally *likely = &own->calls.tallies[first_slot(key) % CALL_SLOTS];
    if (likely->key == key)
        return likely;
    int slot = claim_call(&own->calls, key);
    if (slot >= 0)
        return &own->calls.tallies[slot & (CALL_SLOTS - 1)];
    struct more_calls *more = make_record(&syscalls_more, task);
    slot = claim_more_call(more, key);
    if (more && slot >= 0)
        return &more->tallies[slot & (MORE_CALL_SLOTS - 1)];
    note_miss(MISS_OF_PROBE + PROBE_SYSCALLS);
    return NULL;
}

/* A call counts as it begins, so that one which never returns is there too. */
SEC("raw_tp/sys_enter")
int syscalls_enter(const __u64 *arguments)
{
    __u64 task = bpf_get_current_task();
    struct task_calls *own = make_record(&syscalls_table, task);
    if (!own) {
        note_miss(MISS_OF_PROBE + PROBE_SYSCALLS);
        return 0;
    }
    __u32 key = KEY_CALL | call_key_of(bpf_get_current_task_btf(), (__u32)arguments[1]);
    struct tally *tally = tally_of_call(task, own, key);
    if (tally)
        tally->calls++;
    own->called_ns = bpf_ktime_get_ns();
    own->key = key;
    return 0;
}

SEC("raw_tp/sys_exit")
int syscalls_exit(const __u64 *arguments)
{
    __u64 task = bpf_get_current_task(), since_ns = settings.probes[PROBE_SYSCALLS].since_ns;
    struct task_calls *own = find_record(&syscalls_table, task);
    if (!own || !own->key || own->called_ns < since_ns)
        return 0;
    struct tally *tally = tally_of_call(task, own, own->key);
    own->key = 0;
    if (tally) {
        tally->ns += bpf_ktime_get_ns() - own->called_ns;
        tally->errors += arguments[1] >= (__u64)-MAX_ERRNO;
    }
    return 0;
}
