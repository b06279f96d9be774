/*
 * Puts a uprobe's breakpoints into the target, and takes them out. The kernel keeps them in each
 * process that has a perf event of that uprobe, enabled or not, so the events must be closed. They
 * are inherited, which probes a new child before its first instruction. A CPU-wide event would
 * slow every process that runs the file, and is used only where the target is no list of tasks.
 */
#pragma once

#include "collect/context.h"

struct thread_event {
    struct task *task;
    int fd;     /* inherited by its children; or -1 */
    int own_fd; /* see `swaps`; or -1 */
    uint64_t opened_ns;
    uint64_t running_ns; /* as last read */
    bool may_have_swapped;
};

/* Set the first two; the rest starts as zeroes. */
struct breakpoints {
    struct context *context;
    struct perf_event_attr attr;
    bool placed;
    int machine_fd;
    struct map threads; /* by task id */
    task_list roots;    /* those that have `fd` */
    /*
     * At a switch the kernel may swap the inherited events of two related tasks. When one of them
     * exits, the other then loses its breakpoints. From Linux 6.12 an attribute prevents that.
     * Before, an event that is not inherited does, for its task and for that task's children.
     */
    bool swaps;
    bool unsure; /* some task may lack them; the reader clears this */
    int failure; /* the last -errno that left a task out, or 0 */
};

void breakpoints_place(struct breakpoints *breakpoints);
void breakpoints_lift(struct breakpoints *breakpoints);
/* Takes a birth or an exit, after the tracker. */
void breakpoints_note_record(struct breakpoints *breakpoints, const struct record *record);
/* Gives an event of its own to each task that has been born, where that is needed. */
void breakpoints_follow_births(struct breakpoints *breakpoints);
/* The CPU time of the thread and its new children since the last call; 0 if it is not known. */
uint64_t breakpoints_take_cpu_ns(const struct breakpoints *breakpoints,
                                 struct thread_event *thread);
