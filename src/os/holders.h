/*
 * Which processes have a socket, a pipe or a file open, from the links in /proc/PID/fd. It takes a
 * system call for each descriptor, and sees only the processes that we may trace.
 */
#pragma once

#include "os/file.h"

enum held_kind {
    HELD_SOCKET,
    HELD_PIPE, /* one without a name; both of its ends have the same inode */
    HELD_FILE, /* its `inode` is a hash of its last name: to ask for the real one could hang */
};

struct holder {
    uint64_t inode;
    enum held_kind kind;
    pid_t pid;
    int fd;
    bool writes; /* a pipe's end that can be written to */
};

typedef VEC(struct holder) holder_list;

/* The kind and the inode that the link of a descriptor tells. */
struct holder holder_of_link(const char *link);

/* Appends what one process holds. Returns 0 or -errno. */
int holders_add_process(const struct os *os, pid_t pid, holder_list *holders);
/* Appends what every process holds, by rising pid. Returns whether none was refused to us. */
bool holders_add_all(const struct os *os, holder_list *holders);
