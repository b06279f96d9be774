/*
 * Counts a uprobe's hits for each thread and CPU, in the kernel. perf's inherited counters give
 * only a sum, and a thread's own would start late. The program is a few instructions that need
 * neither libbpf nor BTF, so it serves every source.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "os/procfs.h"

/* All zeroes holds the hits that found the table full, or whose task has no id that we can see. */
struct tally_key {
    uint32_t tid, pid;
    uint32_t cpu;
};

struct tally {
    int map_fd, program_fd;
    bool denied;                /* it failed to open for want of a privilege */
    VEC(struct tally_key) keys; /* of the last read */
    VEC(uint64_t) totals;
};

/*
 * Attaches to the event's uprobe as long as the event is open. Unless `shares`, no perf event gets
 * the hits. Close it even after a failure.
 */
bool tally_open(struct tally *tally, const struct procfs *procfs, int event_fd, size_t cpu_count,
                bool shares, struct error *error);
void tally_close(struct tally *tally);
/* Fills `keys` and `totals`, which only grow. */
bool tally_read(struct tally *tally);
/* For a thread that has ended. */
void tally_forget(const struct tally *tally, struct tally_key key);
