/*
 * The seam to the kernel. Everything in src/os reaches perf, the clocks, procfs and sysfs through
 * this table, so a test can script a kernel underneath the real code. Failures are -errno.
 */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>
#include <time.h>

#include "base/common.h"
#include "os/compat.h"

struct os {
    const char *proc_root; /* "/proc" */
    const char *sys_root;  /* "/sys" */
    void *context;

    int (*perf_open)(void *context, const struct perf_event_attr *attr, pid_t tid, int cpu,
                     int group_fd);
    int (*perf_ioctl)(void *context, int fd, unsigned long request, unsigned long argument);
    ssize_t (*perf_read)(void *context, int fd, void *buffer, size_t size);
    int (*perf_map)(void *context, int fd, size_t size, void **memory);
    void (*perf_unmap)(void *context, void *memory, size_t size);
    void (*perf_close)(void *context, int fd);
    int (*clock_read)(void *context, clockid_t clock, uint64_t *ns);
    /* Returns a real descriptor, close-on-exec. */
    int (*file_open)(void *context, const char *path, int flags);

    size_t page_size; /* 0 for this machine's */
};

const struct os *os_real(void);

/* For the system clocks, which cannot fail. */
uint64_t os_now_ns(const struct os *os, clockid_t clock);
