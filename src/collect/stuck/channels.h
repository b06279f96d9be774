/* The owner of a sleep on descriptors: in a read or a write, or in poll, select or epoll. */
#pragma once

#include "collect/stuck/connections.h"

/* Leaves the owner as it is for any other call. */
void channels_find_owner(struct connections *connections, struct sharers *sharers,
                         struct sleep *sleep);
