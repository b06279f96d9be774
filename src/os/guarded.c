#include "os/guarded.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/compat.h"

/* Trades an O_PATH descriptor for a readable one of the very same file. */
static int open_if_regular(int handle, bool may_be_empty, struct stat *status)
{
    if (handle < 0)
        return -errno;
    int fd = -ENODATA;
    /* The files of procfs are regular too, and some block, but they have no size. */
    if (fstat(handle, status) == 0 && S_ISREG(status->st_mode) &&
        (status->st_size > 0 || may_be_empty)) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a lease would block */
        fd = fd < 0 ? -errno : fd;
    }
    close(handle);
    return fd;
}

int guarded_open(const char *path, int flags, struct stat *status)
{
    return open_if_regular(open(path, O_PATH | O_CLOEXEC), flags & GUARDED_MAY_BE_EMPTY, status);
}

int guarded_open_below(const char *root, const char *path, int flags, struct stat *status)
{
    int directory = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -errno;
    bool may_be_empty = flags & GUARDED_MAY_BE_EMPTY;
    flags = (flags & O_NOFOLLOW) | O_PATH | O_CLOEXEC;
    struct open_how how = {.flags = (unsigned)flags,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int handle = (int)syscall(SYS_openat2, directory, path, &how, sizeof how);
    if (handle < 0 && (errno == ENOSYS || errno == EPERM)) /* before Linux 5.6, or seccomp */
        handle = openat(directory, path + strspn(path, "/"), flags);
    int fd = open_if_regular(handle, may_be_empty, status);
    close(directory);
    return fd;
}
