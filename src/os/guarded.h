/*
 * Opens files whose paths a watched process controls. What a path leads to is examined before it
 * is opened, so a FIFO cannot block and a device is never touched. Failures are -errno; anything
 * but a regular file with content is -ENODATA. Safe on any thread.
 */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "base/common.h"

/* For a file that its writer has yet to flush. The caller must check that it got the right one. */
#define GUARDED_MAY_BE_EMPTY O_APPEND

/* Follows every link, those of procfs too: the caller must check that it got the right file. */
int guarded_open(const char *path, int flags, struct stat *status);
/* Takes `root` for "/", also in symbolic links. `flags` may also have O_NOFOLLOW. */
int guarded_open_below(const char *root, const char *path, int flags, struct stat *status);

static inline uint64_t guarded_time_ns(const struct timespec *time)
{
    return (uint64_t)time->tv_sec * NS_PER_S + (uint64_t)time->tv_nsec;
}
