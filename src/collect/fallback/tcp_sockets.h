/*
 * Follows TCP sockets through sock_diag from one reading to the next, and finds their processes.
 * What a socket does after its last reading is never seen.
 */
#pragma once

#include "collect/context.h"
#include "os/sockets.h"

/* A socket whose totals have been replaced with what they gained. */
struct socket_gain {
    struct tcp_socket socket;
    pid_t pid;
    bool foreign; /* it is in another network namespace than ours */
};

typedef VEC(struct socket_gain) socket_gain_list;

struct watched_namespace {
    uint64_t inode;
    pid_t member;
    struct map sockets; /* by cookie: a struct watched_socket */
    bool was_read;      /* at the last reading */
};

/* All zeroes is one that has read nothing. */
struct tcp_sockets {
    VEC(struct watched_namespace) namespaces; /* ours first */
    uint64_t namespaces_ns;                   /* when they were last looked for */
    size_t next_process;                      /* where a search that ran out of time goes on */
};

/* Appends the gains of the sockets that have a process. Returns 0, or -errno for our namespace. */
int tcp_sockets_read(struct tcp_sockets *watch, struct context *context, socket_gain_list *gains);
/* Leaves it all zeroes. */
void tcp_sockets_free(struct tcp_sockets *watch);
