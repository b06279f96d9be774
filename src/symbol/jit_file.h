/*
 * Finds a process's /tmp/perf-PID.map. Anyone can write to /tmp, and maps outlive their processes,
 * so the file must be no link, must belong to the process's user or root, and must be newer than
 * the process.
 */
#pragma once

#include "os/guarded.h"
#include "os/os.h"

struct jit_file {
    char root[256]; /* the process's, in procfs */
    pid_t pid;
    pid_t inner_pid; /* as the process knows itself, in its own pid namespace */
    uid_t owner;
    uint64_t born_wall_ns;
    dev_t device; /* with `inode`, the file that was last opened */
    ino_t inode;
    int directory;    /* its /tmp where that is not ours, held for a map written at exit; or -1 */
    bool shares_ours; /* its /tmp was seen to be ours */
};

/* If the process is gone already, its map must be our own and written after `since_wall_ns`. */
void jit_file_init(struct jit_file *file, const struct os *os, pid_t pid, uint64_t since_wall_ns);
/* A descriptor, or a negative number with the reason in `hint`. May block: for the worker. */
int jit_file_open(struct jit_file *file, struct stat *status, const char **hint);
void jit_file_close(struct jit_file *file);
