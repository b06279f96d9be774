/*
 * Opens the file behind a mapping. Its path may by now lead elsewhere or nowhere, or lie in
 * another root, so each way to it is tried and only the mapped inode is accepted. Any of that can
 * block, so it is for the worker.
 */
#pragma once

#include "symbol/debug_file.h"
#include "symbol/mapping.h"

struct binary_place {
    struct mapping mapping;
    pid_t pid;
    pid_t parent; /* its root stands in for that of a process that is gone; 0 if unknown */
};

struct binary_version {
    uint64_t id;         /* changes with the file's content */
    uint64_t written_ns; /* on the wall clock */
};

/* A job's own copy of all that leads to a file. It points into itself, so it must not move. */
struct binary_request {
    struct binary_place place;
    struct debug_search search;
    char proc_root[200];
    bool may_be_empty;
    bool vdso;              /* a copy of our own is opened */
    uint64_t version_id;    /* if not 0, no other is accepted */
    uint64_t written_by_ns; /* a file written later is not accepted */
};

static inline uint64_t mapping_device(const struct mapping *mapping)
{
    return (uint64_t)mapping->device_major << 32 | mapping->device_minor;
}

/* Accepts any version. */
void binary_request_init(struct binary_request *request, const struct os *os,
                         const struct binary_place *place);
/* A descriptor, or -errno. Reads none of the file's content. `version` may be NULL. */
int binary_open(const struct binary_request *request, struct binary_version *version);
