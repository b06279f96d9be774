/* The holder of the flock, POSIX or OFD lock that a task sleeps on. */
#pragma once

#include "collect/stuck/sharers.h"

/* Those requests in /proc/locks that wait. All zeroes is a list that was never read. */
struct file_locks {
    VEC(struct lock_request) requests;
    uint64_t made_ns;
};

void file_locks_free(struct file_locks *locks);

/*
 * Also for a sleep whose call we may not see, since anyone can read /proc/locks. Returns whether it
 * is a wait for a file lock.
 */
bool file_locks_find_owner(struct file_locks *locks, struct sharers *sharers, struct sleep *sleep);
