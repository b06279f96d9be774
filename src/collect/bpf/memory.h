/* The memory and descriptors of each process in the target, and of them all. */
#pragma once

#include "collect/bpf/identity.h"
#include "collect/bpf/known_tasks.h"

struct memory_sum {
    uint64_t bytes;
    uint64_t anon_bytes;
    uint64_t fds;
    uint64_t threads;
};

struct residents {
    const struct kernel_view *view;
    const struct known_tasks *tasks;
    const struct identities *identities; /* from the first baselines on */
    struct map by_process;               /* by its id */
    size_t next_renewed;                 /* the position in that map of the next to be read again */
    struct memory_sum sum;
};

void residents_free(struct residents *residents);

/* Starts again, from the present size of every process in the target. */
void residents_read_baselines(struct residents *residents, struct identities *identities);
/* `by_row` has the known task of each of the frame's rows, or NULL. */
void residents_add_fields(struct residents *residents, const known_list *by_row,
                          struct frame *frame);
/* For a process that has left the target. */
void residents_forget(struct residents *residents, const struct process *process);
