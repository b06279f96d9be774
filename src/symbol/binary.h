/*
 * Opens the file behind a mapping. Its path may by now lead elsewhere or nowhere, or lie in
 * another root, so each way to it is tried and only the mapped inode is accepted.
 */
#pragma once

#include "symbol/symbols.h"

struct binary_place {
    struct mapping mapping;
    pid_t pid;
    pid_t parent; /* its root stands in for that of a process that is gone; 0 if unknown */
};

struct binary_version {
    uint64_t id;         /* changes with the file's content */
    uint64_t written_ns; /* on the wall clock */
};

/* A descriptor, or -errno. Reads none of the file's content. */
int binary_open(const struct os *os, const struct binary_place *place,
                struct binary_version *version);
/* A descriptor of a copy of our own vdso, or -errno. */
int binary_open_vdso(void);
