#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static long or_errno(long result)
{
    return result < 0 ? -errno : result;
}

static int real_perf_open(void *context, const struct perf_event_attr *attr, pid_t tid, int cpu,
                          int group_fd)
{
    (void)context;
    struct perf_event_attr copy = *attr; /* the kernel writes to it on E2BIG */
    copy.size = sizeof copy;
    return (int)or_errno(
        syscall(SYS_perf_event_open, &copy, tid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC));
}

static int real_perf_ioctl(void *context, int fd, unsigned long request, unsigned long argument)
{
    (void)context;
    return (int)or_errno(ioctl(fd, request, argument));
}

static ssize_t real_perf_read(void *context, int fd, void *buffer, size_t size)
{
    (void)context;
    return or_errno(read(fd, buffer, size));
}

static int real_perf_map(void *context, int fd, size_t size, void **memory)
{
    (void)context;
    /* Writable, or the kernel would overwrite records that we have not read. */
    *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return *memory == MAP_FAILED ? -errno : 0;
}

static void real_perf_unmap(void *context, void *memory, size_t size)
{
    (void)context;
    munmap(memory, size);
}

static void real_perf_close(void *context, int fd)
{
    (void)context;
    close(fd);
}

static int real_clock_read(void *context, clockid_t clock, uint64_t *ns)
{
    (void)context;
    struct timespec now;
    if (clock_gettime(clock, &now) < 0)
        return -errno;
    *ns = (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
    return 0;
}

static int real_file_open(void *context, const char *path, int flags)
{
    (void)context;
    return (int)or_errno(open(path, flags | O_CLOEXEC));
}

const struct os *os_real(void)
{
    static const struct os real = {
        .proc_root = "/proc",
        .sys_root = "/sys",
        .perf_open = real_perf_open,
        .perf_ioctl = real_perf_ioctl,
        .perf_read = real_perf_read,
        .perf_map = real_perf_map,
        .perf_unmap = real_perf_unmap,
        .perf_close = real_perf_close,
        .clock_read = real_clock_read,
        .file_open = real_file_open,
    };
    return &real;
}

uint64_t os_now_ns(const struct os *os, clockid_t clock)
{
    uint64_t ns = 0;
    os->clock_read(os->context, clock, &ns);
    return ns;
}
