/* The BPF program as loaded in the kernel. The unit tests link a scripted one in its place. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "collect/bpf/reports.h"
#include "os/os.h"

struct program;

struct keyed_work {
    uint64_t key; /* see `enum sum_key` */
    struct ended_work work;
};

typedef VEC(struct keyed_work) work_list;

/* The misses that a skip of that hook amounts to. The totals show a skip of the others. */
static inline unsigned misses_of_skipped_hook(enum hook hook)
{
    if (hook >= HOOK_OF_PROBE)
        return 1U << (MISS_OF_PROBE + hook - HOOK_OF_PROBE);
    return hook == HOOK_LIVES      ? 1U << MISS_EXIT | 1U << MISS_COUNTS
           : hook == HOOK_WAKEUPS  ? 1U << MISS_WAKEUP
           : hook == HOOK_COUNTERS ? 1U << MISS_COUNTS
                                   : 0;
}

/* What can be told without the cost of trying. */
bool program_may_load(const struct os *os, struct error *error);
/*
 * `likely_hooks` has a bit for each hook to load at once, which is quicker than one by one. None is
 * attached yet. It fails only if HOOK_LIVES is refused; the error has the cause and the fix.
 */
struct program *program_load(const struct os *os, unsigned likely_hooks, struct error *error);
/* Accepts NULL. */
void program_close(struct program *program);

/* Loads the hook unless it is loaded, or was refused before. `error` may be NULL, here and next. */
bool program_load_hook(struct program *program, enum hook hook, struct error *error);
/*
 * Has those hooks loaded on another thread. Call it again until it returns true: program_load_hook
 * then answers at once for each.
 */
bool program_load_ahead(struct program *program, unsigned hooks);
/* Readable once such a load has ended. */
int program_load_fd(const struct program *program);
/* Attaches or detaches it, and loads it first if need be. */
bool program_set_hook(struct program *program, enum hook hook, bool wanted, struct error *error);
bool program_has_hook(const struct program *program, enum hook hook);

struct settings *program_settings(struct program *program);
/* One of a probe's own variables, which must exist. */
void *program_variable(struct program *program, const char *name);
/* Reads the kernel's clocks again. NULL on failure. */
const struct kernel_facts *program_look_around(struct program *program);
/* A bit for each `enum miss` that has happened since the last call, skipped hooks included. */
unsigned program_take_misses(struct program *program);

/*
 * Runs one of a probe's programs that is attached to nothing: a "raw_tp", which takes the argument,
 * or an iterator, whose output is dropped. Returns what the first returns, or 0; -1 on failure.
 */
int program_run(struct program *program, const char *name, uint64_t argument);
/* Detaches one program of an attached hook, or attaches it again. False if that is refused. */
bool program_pause(struct program *program, const char *name, bool paused);

/* Gives every task the records that the settings now call for. Later tasks get theirs at birth. */
void program_prepare_tasks(struct program *program);
/* Puts a task into the target, with its process's other threads or without. */
void program_enrol(struct program *program, uint64_t task, bool with_threads);

/* Readable when the ring is filling. */
int program_ring_fd(const struct program *program);
/* These three append to `reports`. A walk that fails has read only some of the tasks. */
void program_drain(struct program *program, report_list *reports);
bool program_walk(struct program *program, report_list *reports);
/* `counted`: the report is for a frame, so there is none of a task that has been freed. */
bool program_fetch_task(struct program *program, uint64_t task, bool counted, report_list *reports);
/* Moves the kernel's sums of ended tasks to the end of the list. */
bool program_take_sums(struct program *program, work_list *sums);

/* Moves the flags of the tasks that have woken into `flags`; see woken_flag_of. */
void program_take_woken(struct program *program, uint8_t flags[WOKEN_FLAGS]);
/* False if that task has ended. Every online CPU must have been read once. */
bool program_read_holdings(struct program *program, uint64_t task, uint64_t born_ns,
                           struct holdings *held);
/*
 * Also charges the counters to the task that is running there, and from then on to none if the CPU
 * is `governed`. NULL if it is offline.
 */
const struct cpu_totals *program_read_cpu(struct program *program, int cpu, bool governed);

/* Lets the hooks read a CPU's perf event, or with -1 none, at that index of its events. */
bool program_set_event(struct program *program, int cpu, unsigned index, int fd);
/* Has a fault event charge each fault to its task. Sets errno on failure. */
bool program_handle_faults(struct program *program, enum fault_kind kind, int fd);
