#include "os/holdings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_KERNEL_WITH_FD_COUNT 602
/* The kernel makes an inode for each descriptor that it lists, which takes a microsecond or two. */
#define MOST_FDS_LISTED 2048
#define SAMPLED_RANGES 64
#define LISTING_BYTES 512
/* "." and ".." come first, and then each descriptor at its own number. */
#define FIRST_FD_POSITION 2
#define KIB 1024
/* As proc(5) numbers the fields of a stat. */
#define STAT_FIRST_NUMBER 4
#define STAT_EXIT_CODE 52

static const struct cell none = {0, QUALITY_NOT_COUNTED};

struct fd_window {
    uint64_t count; /* of the open descriptors that one read found in the range */
    uint64_t end;   /* it has seen all before this number */
};

static struct fd_window list_window(int directory, uint64_t from, uint64_t until)
{
    _Alignas(struct dirent64) char entries[LISTING_BYTES];
    struct fd_window window = {.end = until};
    ssize_t size = lseek(directory, (off_t)(from + FIRST_FD_POSITION), SEEK_SET) < 0
                       ? 0
                       : getdents64(directory, entries, sizeof entries);
    for (ssize_t at = 0; at < size;) {
        const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
        uint64_t number = strtoull(entry->d_name, NULL, 10);
        window.end = u64_min(number + 1, until);
        window.count += number < until;
        at += entry->d_reclen;
    }
    return window;
}

/* One past the highest open descriptor, which is `from` or more. */
static uint64_t find_fd_end(int directory, uint64_t from)
{
    uint64_t low = from, high = INT32_MAX - FIRST_FD_POSITION;
    while (low < high) {
        uint64_t middle = low + u64_min((high - low) / 2, low);
        struct fd_window window = list_window(directory, middle, UINT64_MAX);
        if (window.count)
            low = window.end;
        else
            high = middle;
    }
    return low;
}

/* Takes each range to be as dense as its start. */
static uint64_t estimate_fds(int directory, uint64_t from)
{
    uint64_t length = find_fd_end(directory, from) - from;
    double count = 0;
    for (uint64_t i = 0; i < SAMPLED_RANGES; i++) {
        uint64_t start = from + length * i / SAMPLED_RANGES;
        uint64_t end = from + length * (i + 1) / SAMPLED_RANGES;
        struct fd_window window = list_window(directory, start, end);
        if (window.count)
            count += (double)(window.count * (end - start)) / (double)(window.end - start);
    }
    return (uint64_t)(count + .5);
}

static struct cell list_fds(int directory)
{
    struct cell count = {0, QUALITY_EXACT};
    struct fd_window window = {.count = 1};
    while (window.count && count.value < MOST_FDS_LISTED) {
        window = list_window(directory, window.end, UINT64_MAX);
        count.value += window.count;
    }
    uint64_t rest = window.count ? estimate_fds(directory, window.end) : 0;
    return rest ? (struct cell){count.value + rest, QUALITY_ESTIMATED} : count;
}

struct cell holdings_count_fds(struct procfs *procfs, pid_t id)
{
    bool has_count = procfs->kernel_version >= FIRST_KERNEL_WITH_FD_COUNT;
    int directory = file_open(procfs->os, has_count ? O_PATH : O_RDONLY | O_DIRECTORY, "%s/%d/fd",
                              procfs->os->proc_root, id);
    if (directory < 0)
        return directory == -EACCES ? (struct cell){0, QUALITY_DENIED} : none;
    struct stat status;
    struct cell count = none;
    if (fstat(directory, &status) == 0) /* some older kernels have the count too */
        count = has_count || status.st_size ? (struct cell){(uint64_t)status.st_size, QUALITY_EXACT}
                                            : list_fds(directory);
    close(directory);
    return count;
}

static bool load(struct procfs *procfs, pid_t id, const char *name)
{
    return !file_read_record(procfs->os, &procfs->text, "%s/%d/%s", procfs->os->proc_root, id,
                             name);
}

static struct cell find(const struct procfs *procfs, const char *key)
{
    uint64_t number;
    return procfs_parse_field(strbuf_text(&procfs->text), key, &number, 1)
               ? (struct cell){number, QUALITY_EXACT}
               : none;
}

struct cell holdings_read_fd_limit(struct procfs *procfs, pid_t id)
{
    return load(procfs, id, "limits") ? find(procfs, "\nMax open files") : none;
}

/* A task without memory, such as a kernel thread, has neither line. */
struct cell holdings_read_anon_bytes(struct procfs *procfs, pid_t id)
{
    if (!load(procfs, id, "status"))
        return none;
    uint64_t kib = find(procfs, "\nRssAnon:").value + find(procfs, "\nVmSwap:").value;
    return (struct cell){kib * KIB, QUALITY_EXACT};
}

/* The link to a task's pid namespace takes the same permission as the status in its stat. */
static bool may_trace(const struct procfs *procfs, pid_t pid)
{
    int fd = file_open(procfs->os, O_PATH, "%s/%d/ns/pid", procfs->os->proc_root, pid);
    return fd >= 0 && close(fd) == 0;
}

enum end_reading holdings_read_end(struct procfs *procfs, pid_t pid, uint64_t start_ticks,
                                   int *wait_status)
{
    struct proc_stat stat;
    if (!procfs_read_stat(procfs, pid, 0, &stat) ||
        (start_ticks && start_ticks != stat.start_ticks))
        return PROCESS_END_UNKNOWN;
    if (!stat.ending)
        return start_ticks ? PROCESS_LIVES : PROCESS_END_UNKNOWN;
    /* The numbers begin after the name and the state. */
    uint64_t fields[STAT_EXIT_CODE - STAT_FIRST_NUMBER + 1];
    if (!procfs_parse_field(strrchr(strbuf_text(&procfs->text), ')') + strlen(") Z"), "", fields,
                            ARRAY_COUNT(fields)))
        return PROCESS_END_UNKNOWN;
    *wait_status = (int)fields[STAT_EXIT_CODE - STAT_FIRST_NUMBER];
    /* One who may not see it reads 0. */
    return *wait_status || may_trace(procfs, pid) ? PROCESS_END_KNOWN : PROCESS_END_UNKNOWN;
}

bool holdings_read_child_end(pid_t pid, int *wait_status)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != pid)
        return false;
    *wait_status =
        info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : W_EXITCODE(0, info.si_status);
    return true;
}

struct cell holdings_read_oom_kills(struct procfs *procfs)
{
    return file_read(procfs->os, &procfs->text, "%s/vmstat", procfs->os->proc_root)
               ? none
               : find(procfs, "\noom_kill ");
}
