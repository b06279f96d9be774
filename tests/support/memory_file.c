#include "tests/support/memory_file.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int memory_file(const void *bytes, size_t size)
{
    int fd = memfd_create("test", MFD_CLOEXEC);
    if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
        abort();
    return fd;
}
