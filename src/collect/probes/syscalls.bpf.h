/* Counts and times each task's system calls. */
#pragma once

#include "collect/bpf/kernel/tallies.h"
#include "collect/probes/syscalls_records.h"

#define CALL_TRIES 4
#define MORE_CALL_TRIES 16

/* The kernel restarts a call that ends in one of these, or turns it into EINTR for a handler. */
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516
#define INTERRUPTED 4 /* EINTR */

struct syscalls_settings syscalls_settings;

struct task_calls {
    __u64 called_ns;
    __u32 key;             /* 0 outside a call */
    __u32 interrupted_key; /* of the call that a signal last cut short, or 0 */
    bool has_more_outcomes;
    bool changed; /* since the tallies were last sent */
    struct calls calls;
};

TASK_TABLE(syscalls_table, struct task_calls, 1);
/* Most threads use few calls, so the large record is made only for one that fills the small. */
TASK_TABLE(syscalls_more, struct more_calls, 8);
TASK_TABLE(syscalls_rare, struct more_outcomes, 8);

/* A system call may make its own records. */
static __always_inline void syscalls_prepare(__u64 task)
{
}

static __always_inline void syscalls_forget(__u64 task)
{
    delete_record(&syscalls_table, task);
    delete_record(&syscalls_more, task);
    delete_record(&syscalls_rare, task);
}

static __always_inline bool syscalls_report(struct seq_file *walk, struct task_struct *task,
                                            const struct totals *totals)
{
    struct task_calls *own = find_record(&syscalls_table, (__u64)task);
    if (!own)
        return true;
    struct call_in_progress progress = {0};
    if (own->called_ns >= settings.probes[PROBE_SYSCALLS].since_ns &&
        !settings.probes[PROBE_SYSCALLS].cut_ns) {
        progress.key = own->key;
        progress.ns = excess(totals->report.time_ns, own->called_ns);
    }
    if (!send_part(walk, totals, REPORT_CALL_IN_PROGRESS, &progress.report, sizeof progress))
        return false;
    if (!own->changed)
        return true;
    own->changed = false;
    struct more_calls *more = find_record(&syscalls_more, (__u64)task);
    struct more_outcomes *rare =
        own->has_more_outcomes ? find_record(&syscalls_rare, (__u64)task) : NULL;
    if (send_part(walk, totals, REPORT_CALLS, &own->calls.report, sizeof own->calls) &&
        (!more || send_part(walk, totals, REPORT_MORE_CALLS, &more->report, sizeof *more)) &&
        (!rare || send_part(walk, totals, REPORT_MORE_OUTCOMES, &rare->report, sizeof *rare)))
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

/* Returns whether the key has a slot. `slots` is a power of two. */
static __always_inline bool count_in(struct outcome *outcomes, __u32 slots, __u32 tries, __u32 key)
{
    /* The errno is in bits that first_slot all but drops. */
    __u32 first = first_slot(key ^ key >> (OUTCOME_ERRNO_SHIFT - 10));
    for (__u32 i = 0; i < tries; i++) {
        struct outcome *outcome = &outcomes[(first + i) & (slots - 1)];
        if (outcome->key == key || !outcome->key) {
            outcome->key = key;
            outcome->count++;
            return true;
        }
    }
    return false;
}

CHECKED_ONCE int count_outcome(struct task_calls *own, __u64 task, __u32 call_key, __u32 error)
{
    __u32 key = call_key | error << OUTCOME_ERRNO_SHIFT;
    if (!own || count_in(own->calls.outcomes, OUTCOME_SLOTS, CALL_TRIES, key))
        return 0;
    struct more_outcomes *rare = make_record(&syscalls_rare, task);
    own->has_more_outcomes = true;
    if (!rare || !count_in(rare->outcomes, MORE_OUTCOME_SLOTS, MORE_CALL_TRIES, key))
        note_miss(MISS_OF_PROBE + PROBE_SYSCALLS);
    return 0;
}

static __always_inline enum call_trait trait_of(__u32 key)
{
    __u64 number = key & KEY_NUMBER;
    barrier_var(number);
    if (number >= CALLS_WITH_TRAITS)
        return TRAIT_NONE;
    return key & KEY_32_BIT ? syscalls_settings.traits[1][number]
                            : syscalls_settings.traits[0][number];
}

/* Counts what the program sees. It learns of an interrupted call only when its handler returns. */
CHECKED_ONCE int count_failure(struct task_calls *own, __u64 task, __u32 key, __u32 error)
{
    if (!own)
        return 0;
    __u32 interrupted_key = own->interrupted_key;
    if (trait_of(key) == TRAIT_ENDS_A_HANDLER) {
        if (error != INTERRUPTED || !interrupted_key)
            return 0;
        key = interrupted_key;
    } else if ((error >= ERESTARTSYS && error <= ERESTARTNOHAND) ||
               error == ERESTART_RESTARTBLOCK) {
        own->interrupted_key = key;
        return 0;
    }
    if (error == INTERRUPTED)
        own->interrupted_key = 0;
    return count_outcome(own, task, key, error);
}

/* A call counts as it begins, so that one which never returns is there too. */
SEC("raw_tp/sys_enter")
int syscalls_enter(const __u64 *arguments)
{
    if (!may_spend(PROBE_SYSCALLS))
        return 0;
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
    if (settings.probes[PROBE_SYSCALLS].cut_ns)
        return 0;
    __u64 task = bpf_get_current_task(), since_ns = settings.probes[PROBE_SYSCALLS].since_ns;
    struct task_calls *own = find_record(&syscalls_table, task);
    if (!own || !own->key || own->called_ns < since_ns)
        return 0;
    __u32 key = own->key;
    __u64 result = arguments[1];
    struct tally *tally = tally_of_call(task, own, key);
    own->key = 0;
    if (tally)
        tally->ns += bpf_ktime_get_ns() - own->called_ns;
    if (result >= (__u64)-MAX_ERRNO)
        count_failure(own, task, key, -result);
    else if (!result && trait_of(key) == TRAIT_MAY_BE_EMPTY)
        count_outcome(own, task, key, 0);
    return 0;
}
