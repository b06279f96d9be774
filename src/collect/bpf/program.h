/* The BPF program as loaded in the kernel. Only its source file knows libbpf. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "collect/bpf/reports.h"

enum hook {
    HOOK_EXITS,
    HOOK_MIGRATIONS,
    HOOK_BIRTHS,
    HOOK_WAKEUPS,
    HOOK_COUNTERS,
    HOOK_WAITS,
    HOOK_CALLS,
    HOOK_COUNT,
};

struct program;

/* With no hook attached. The error has the cause and the fix. */
struct program *program_load(struct error *error);
/* Accepts NULL. */
void program_close(struct program *program);

/* Does nothing if the hook is already as wanted. `error` may be NULL. */
bool program_set_hook(struct program *program, enum hook hook, bool wanted, struct error *error);
bool program_has_hook(const struct program *program, enum hook hook);

struct settings *program_settings(struct program *program);
/* Reads the kernel's clocks again. */
const struct findings *program_look_around(struct program *program);
/* A bit for each `enum miss` that has happened since the last call, skipped hooks included. */
unsigned program_take_misses(struct program *program);

/* Readable when the ring is filling. */
int program_ring_fd(const struct program *program);
/* These three append to `reports`. A walk that fails has read only some of the tasks. */
void program_drain(struct program *program, report_list *reports);
bool program_walk(struct program *program, report_list *reports);
bool program_fetch_task(struct program *program, uint64_t task, uint64_t counts_address,
                        report_list *reports);

/* Moves the marks into a map from a task's address to that of its counts, which may be 0. */
bool program_take_marks(struct program *program, struct map *marks);
/* False if that task has ended. Every online CPU must have been read once. */
bool program_read_memory(struct program *program, uint64_t task, uint64_t born_ns, uint64_t *bytes);
/*
 * Also charges the counters to the task that is running there, and from then on to none if the CPU
 * is `governed`. NULL if it is offline.
 */
const struct cpu_totals *program_read_cpu(struct program *program, int cpu, bool governed);

/* Lets the hooks read a CPU's perf event, or with -1 none, at that index of its events. */
bool program_set_event(struct program *program, int cpu, unsigned index, int fd);
/* The descriptor of the program that handles a fault event. */
int program_fault_handler(const struct program *program, enum fault_kind kind);
