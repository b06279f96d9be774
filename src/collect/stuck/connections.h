/* The other end of a TCP or Unix socket that a task sleeps on, and whether a reply is due from it.
 */
#pragma once

#include "collect/stuck/sharers.h"

/* How a task waits for a descriptor. */
struct awaited {
    int fd;
    bool output; /* for room to write, or for a connection to be made */
    bool alone;  /* it waits for nothing else, so it is no event loop */
};

/* The sockets of the network namespaces that were needed lately. All zeroes is an empty one. */
struct connections {
    VEC(struct socket_table *) tables;
    VEC(struct namespace_member) namespaces; /* of the machine, each with one of its processes */
    uint64_t listed_ns;
};

void connections_free(struct connections *connections);

/* Does nothing for an idle connection among others. `link` is the descriptor's. */
void connections_find_owner(struct connections *connections, struct sharers *sharers,
                            struct sleep *sleep, struct awaited awaited, const char *link);
/* Sets the `blocking` of an owner that is known by what that is doing now. */
void connections_ask_server(struct sleep *sleep);
/* The descriptor of the one client that the process serves, if a reply may be due on it; or -1. */
int connections_find_only_client(struct connections *connections, struct sleep *sleep);
/* For a connect to a Unix socket whose queue is full. */
void connections_find_listener(struct connections *connections, struct sharers *sharers,
                               struct sleep *sleep);
