/*
 * Follows the address space of each process, and says what is mapped at an address. Notes cost no
 * I/O; /proc is read only for a sampled address that they do not explain.
 */
#pragma once

#include "symbol/objects.h"
#include "symbol/space.h"

#define PROCESSES_LIMIT 65536

struct mapped_process {
    pid_t pid;
    pid_t proc_id; /* the pid, or a live thread once the first has ended */
    pid_t parent;
    uint64_t program;        /* a serial number, new at each fork and exec */
    uint64_t parent_program; /* what the parent ran at the fork; 0 after an exec */
    uint64_t losses_seen;
    uint64_t next_read_ns; /* /proc is left alone until then */
    uint64_t read_count;
    bool complete; /* the space was read, or followed from the exec on */
    struct space space;
    struct object *jit; /* retained; NULL until generated code is sampled */
};

struct processes {
    struct objects *objects;
    struct map by_pid;
    struct mapped_process *last; /* a sample's addresses all belong to one */
    uint64_t programs;
    uint64_t losses;
};

struct location {
    struct object *object;
    uint64_t offset;
    const struct origin *origin; /* NULL where nothing is mapped */
};

/* Valid until the next call. */
struct mapped_process *processes_get(struct processes *processes, pid_t pid);
void processes_fork(struct processes *processes, pid_t parent_pid, pid_t child_pid);
void processes_exec(struct processes *processes, pid_t pid);
void processes_forget(struct processes *processes, pid_t pid);
/* From a /proc/PID/maps that another thread has read. The file is then left alone for a while. */
void processes_take_maps(struct processes *processes, struct mapped_process *process,
                         const char *maps);
void processes_free(struct processes *processes);

struct location processes_locate(struct processes *processes, struct mapped_process *process,
                                 uint64_t address);
