#include "symbol/jit_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"

/* File times come from a coarse clock, and start times are in ticks. */
#define TIME_SLACK_NS (50 * NS_PER_MS)

enum {
    FIELDS_FROM_NAME_TO_START = 20
};

/* The last number of a line of /proc/PID/status. */
static long status_number(const char *text, const char *label, long fallback)
{
    const char *at = strstr(text, label);
    if (!at)
        return fallback;
    at = strchrnul(at + 1, '\n');
    while (at[-1] >= '0' && at[-1] <= '9')
        at--;
    return strtol(at, NULL, 10);
}

static uint64_t start_wall_ns(const struct os *os, const char *stat_text)
{
    const char *at = strrchr(stat_text, ')');
    for (int i = 0; at && i < FIELDS_FROM_NAME_TO_START; i++)
        at = strchr(at + 1, ' ');
    uint64_t ticks = at ? strtoull(at, NULL, 10) : 0;
    uint64_t boot_ns = u64_excess(os_now_ns(os, CLOCK_REALTIME), os_now_ns(os, CLOCK_BOOTTIME));
    return boot_ns + ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

void jit_file_init(struct jit_file *file, const struct os *os, pid_t pid, uint64_t since_wall_ns)
{
    *file = (struct jit_file){"", pid, pid, geteuid(), since_wall_ns, .directory = -1};
    snprintf(file->root, sizeof file->root, "%s/%d/root", os->proc_root, pid);
    struct strbuf text = {0};
    if (file_read(os, &text, "%s/%d/status", os->proc_root, pid) == 0) {
        file->inner_pid = (pid_t)status_number(strbuf_text(&text), "\nNStgid:", pid);
        file->owner = (uid_t)status_number(strbuf_text(&text), "\nUid:", file->owner);
    }
    if (file_read(os, &text, "%s/%d/stat", os->proc_root, pid) == 0)
        file->born_wall_ns = start_wall_ns(os, strbuf_text(&text));
    strbuf_free(&text);
}

static const char *objection(const struct jit_file *file, const struct stat *status)
{
    if (status->st_nlink != 1 || (status->st_uid != file->owner && status->st_uid != 0))
        return "its /tmp/perf-PID.map is ignored: it is a link, or belongs to another user";
    if (guarded_time_ns(&status->st_mtim) + TIME_SLACK_NS < file->born_wall_ns)
        return "its /tmp/perf-PID.map is ignored: it is older than the process";
    return NULL;
}

void jit_file_close(struct jit_file *file)
{
    if (file->directory >= 0)
        close(file->directory);
    file->directory = -1;
}

/* A container's /tmp cannot be reached once its process has ended. */
static void hold_directory(struct jit_file *file)
{
    char path[sizeof file->root + sizeof "/tmp"];
    struct stat theirs, ours;
    snprintf(path, sizeof path, "%s/tmp", file->root);
    file->directory = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (file->directory >= 0 && fstat(file->directory, &theirs) == 0 && stat("/tmp", &ours) == 0 &&
        theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino) {
        jit_file_close(file);
        file->shares_ours = true;
    }
}

int jit_file_open(struct jit_file *file, struct stat *status, const char **hint)
{
    char path[32], held[32];
    if (file->directory < 0 && !file->shares_ours)
        hold_directory(file);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", file->inner_pid);
    snprintf(held, sizeof held, "/proc/self/fd/%d", file->directory);
    int fd = guarded_open_below(file->root, path, O_NOFOLLOW, status);
    bool gone = fd < 0 && access(file->root, F_OK) != 0;
    if (gone && file->directory >= 0) {
        fd = guarded_open_below(held, strrchr(path, '/'), O_NOFOLLOW, status);
    } else if (gone && (file->shares_ours || file->inner_pid == file->pid)) {
        /* The process is gone. Ours may have been its /tmp, unless another file was seen there. */
        fd = guarded_open_below("/", path, O_NOFOLLOW, status);
        if (fd >= 0 && file->inode &&
            (status->st_ino != file->inode || status->st_dev != file->device)) {
            close(fd);
            fd = -ENOENT;
        }
    }
    if (fd < 0) {
        *hint = fd == -ENODATA
                    ? "its /tmp/perf-PID.map is empty, or is not a regular file"
                    : "generated code: have it write /tmp/perf-PID.map or a jitdump (node "
                      "--perf-basic-prof, python -X perf, jcmd PID Compiler.perfmap)";
        return fd;
    }
    *hint = objection(file, status);
    if (*hint) {
        close(fd);
        return -EPERM;
    }
    *hint = "generated code that its /tmp/perf-PID.map does not list";
    file->device = status->st_dev;
    file->inode = status->st_ino;
    return fd;
}
