/*
 * Finds a process's /tmp/perf-PID.map. Anyone can write to /tmp, and maps outlive their processes,
 * so the file must be no link, must belong to the process's user or root, and must be newer than
 * the process.
 */
#pragma once

#include "os/guarded.h"
#include "os/os.h"

struct jit_file {
    pid_t pid;
    pid_t inner_pid; /* as the process knows itself, in its own pid namespace */
    uid_t owner;
    uint64_t born_wall_ns;
    dev_t device; /* with `inode`, the file that was last opened */
    ino_t inode;
};

/* If the process is gone already, its map must be our own and written after `since_wall_ns`. */
void jit_file_init(struct jit_file *file, const struct os *os, pid_t pid, uint64_t since_wall_ns);
/* A descriptor, or a negative number with the reason in `hint`. */
int jit_file_open(struct jit_file *file, const struct os *os, struct stat *status,
                  const char **hint);
