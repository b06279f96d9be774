/*
 * What the kernel headers of RHEL 8 and Ubuntu 20.04 lack. The running kernel may well have it, and
 * callers cope where it does not.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>

#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

#if __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#else
struct open_how {
    __u64 flags, mode, resolve;
};
#define RESOLVE_NO_XDEV 0x01
#define RESOLVE_NO_MAGICLINKS 0x02
#define RESOLVE_NO_SYMLINKS 0x04
#define RESOLVE_BENEATH 0x08
#define RESOLVE_IN_ROOT 0x10
#endif

/* Newer headers have these as enumerators of the same value. */
#define PERF_SAMPLE_CGROUP (1U << 21)
#define PERF_FORMAT_LOST (1U << 4)

static inline void perf_attr_set_inherit_thread(struct perf_event_attr *attr, bool wanted)
{
    struct {
        __u64 earlier : 35, inherit_thread : 1, later : 28;
    } flags;
    char *place = (char *)&attr->read_format + sizeof attr->read_format;
    memcpy(&flags, place, sizeof flags);
    flags.inherit_thread = wanted;
    memcpy(place, &flags, sizeof flags);
}
