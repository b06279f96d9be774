/* What /proc says a process holds, and how it ended. `id` is that of any live thread of it. */
#pragma once

#include "model/cell.h"
#include "os/procfs.h"

/*
 * Before Linux 6.2 only a listing gives the number, and only to one who may trace the process. A
 * large table is sampled instead, and its number estimated.
 */
struct cell holdings_count_fds(struct procfs *procfs, pid_t id);
/* The soft limit. */
struct cell holdings_read_fd_limit(struct procfs *procfs, pid_t id);
/* Resident and swapped, without shared memory. */
struct cell holdings_read_anon_bytes(struct procfs *procfs, pid_t id);

enum end_reading {
    PROCESS_LIVES,
    PROCESS_END_UNKNOWN, /* it has been reaped, or is not ours to trace */
    PROCESS_END_KNOWN,
};

/* For a process whose threads have all begun to exit. `start_ticks` may be 0. */
enum end_reading holdings_read_end(struct procfs *procfs, pid_t pid, uint64_t start_ticks,
                                   int *wait_status);
/* The same for a child of ours, whoever its user is. Leaves it unreaped. */
bool holdings_read_child_end(pid_t pid, int *wait_status);
/* The machine's running total. */
struct cell holdings_read_oom_kills(struct procfs *procfs);
