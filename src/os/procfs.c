#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel gives the first pid namespace this fixed inode number. */
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
#define CPU_CLOCK_SCHED 2U
#define BLOCK_BYTES 512
#define IO_FILE_BYTES 512

void procfs_init(struct procfs *procfs, const struct os *os)
{
    *procfs = (struct procfs){.os = os, .tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK)};
    if (file_read(os, &procfs->text, "%s/sys/kernel/osrelease", os->proc_root) < 0)
        return;
    char *end;
    unsigned long major = strtoul(strbuf_text(&procfs->text), &end, 10);
    if (*end == '.')
        procfs->kernel_version = (unsigned)(major * 100 + strtoul(end + 1, NULL, 10));
}

void procfs_free(struct procfs *procfs)
{
    strbuf_free(&procfs->text);
}

static bool read_task_file(struct procfs *procfs, pid_t pid, pid_t tid, const char *name)
{
    const struct os *os = procfs->os;
    procfs->status =
        tid ? file_read_record(os, &procfs->text, "%s/%d/task/%d/%s", os->proc_root, pid, tid, name)
            : file_read_record(os, &procfs->text, "%s/%d/%s", os->proc_root, pid, name);
    return !procfs->status;
}

/* For a file that is the leader's also in its process's directory, which is quicker to reach. */
static bool read_thread_file(struct procfs *procfs, pid_t pid, pid_t tid, const char *name)
{
    return read_task_file(procfs, pid, tid == pid ? 0 : tid, name);
}

bool procfs_was_unreadable(const struct procfs *procfs)
{
    return procfs->status && procfs->status != -ENOENT && procfs->status != -ESRCH;
}

bool procfs_list_processes(struct procfs *procfs, pid_list *pids)
{
    procfs->status = file_list_ids(procfs->os, pids, "%s", procfs->os->proc_root);
    return !procfs->status;
}

bool procfs_list_threads(struct procfs *procfs, pid_t pid, pid_list *tids)
{
    procfs->status = file_list_ids(procfs->os, tids, "%s/%d/task", procfs->os->proc_root, pid);
    return !procfs->status;
}

bool procfs_read_stat(struct procfs *procfs, pid_t pid, pid_t tid, struct proc_stat *stat)
{
    return read_task_file(procfs, pid, tid, "stat") &&
           procfs_parse_stat(strbuf_text(&procfs->text), procfs->tick_ns, stat);
}

bool procfs_read_status(struct procfs *procfs, pid_t id, struct proc_status *status)
{
    return read_task_file(procfs, id, 0, "status") &&
           procfs_parse_status(strbuf_text(&procfs->text), status);
}

bool procfs_is_owned_by(const struct procfs *procfs, pid_t pid, uid_t uid)
{
    int fd = file_open(procfs->os, O_PATH, "%s/%d", procfs->os->proc_root, pid);
    if (fd < 0)
        return false;
    struct stat status;
    bool owned = fstat(fd, &status) == 0 && status.st_uid == uid;
    close(fd);
    return owned;
}

bool procfs_read_sched(struct procfs *procfs, pid_t pid, pid_t tid, struct proc_sched *sched)
{
    return read_thread_file(procfs, pid, tid, "sched") &&
           procfs_parse_sched(strbuf_text(&procfs->text), sched);
}

bool procfs_read_schedstat(struct procfs *procfs, pid_t pid, pid_t tid,
                           struct proc_schedstat *schedstat)
{
    uint64_t numbers[3];
    if (!read_thread_file(procfs, pid, tid, "schedstat") ||
        !procfs_parse_field(strbuf_text(&procfs->text), "", numbers, ARRAY_COUNT(numbers)))
        return false;
    *schedstat = (struct proc_schedstat){numbers[0], numbers[1], numbers[2]};
    return true;
}

static bool parse_io(const char *text, struct proc_io *io)
{
    io->cancelled_bytes = 0;
    procfs_parse_field(text, "\ncancelled_write_bytes:", &io->cancelled_bytes, 1);
    return procfs_parse_field(text, "\nread_bytes:", &io->read_bytes, 1) &&
           procfs_parse_field(text, "\nwrite_bytes:", &io->write_bytes, 1);
}

bool procfs_read_io(struct procfs *procfs, pid_t pid, pid_t tid, struct proc_io *io)
{
    return read_task_file(procfs, pid, tid, "io") && parse_io(strbuf_text(&procfs->text), io);
}

int procfs_open_io(const struct procfs *procfs, pid_t pid)
{
    return file_open(procfs->os, O_RDONLY, "%s/%d/io", procfs->os->proc_root, pid);
}

bool procfs_reread_io(int fd, struct proc_io *io)
{
    char text[IO_FILE_BYTES] = {0};
    return pread(fd, text, sizeof text - 1, 0) > 0 && parse_io(text, io);
}

bool procfs_read_process_cpu(struct procfs *procfs, pid_t pid, uint64_t *ns)
{
    /* The id that clock_getcpuclockid gives, without the system call that it spends on checking. */
    clockid_t clock = (clockid_t)(~(unsigned)pid << 3 | CPU_CLOCK_SCHED);
    return !procfs->os->clock_read(procfs->os->context, clock, ns);
}

bool procfs_read_zombie(pid_t pid, struct proc_zombie *zombie)
{
    siginfo_t info = {0};
    struct rusage usage;
    /* The C library's waitid leaves out the last argument. */
    if (syscall(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage) < 0 ||
        info.si_pid != pid)
        return false;
    zombie->switches = (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);
    zombie->io = (struct proc_io){(uint64_t)usage.ru_inblock * BLOCK_BYTES,
                                  (uint64_t)usage.ru_oublock * BLOCK_BYTES, 0};
    zombie->cpu_ns = (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
                     (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
    return true;
}

bool procfs_read_cgroups(struct procfs *procfs, pid_t pid, pid_t tid, struct proc_cgroups *cgroups)
{
    if (!read_thread_file(procfs, pid, tid, "cgroup") || !procfs->text.length)
        return false;
    procfs_parse_cgroups(procfs->text.bytes, cgroups);
    return true;
}

bool procfs_read_machine(struct procfs *procfs, struct proc_machine *machine)
{
    return !file_read(procfs->os, &procfs->text, "%s/stat", procfs->os->proc_root) &&
           procfs_parse_machine(strbuf_text(&procfs->text), procfs->tick_ns, machine);
}

bool procfs_read_machine_faults(struct procfs *procfs, uint64_t *all, uint64_t *major)
{
    return !file_read(procfs->os, &procfs->text, "%s/vmstat", procfs->os->proc_root) &&
           procfs_parse_field(strbuf_text(&procfs->text), "\npgfault ", all, 1) &&
           procfs_parse_field(strbuf_text(&procfs->text), "\npgmajfault ", major, 1);
}

bool procfs_in_pid_namespace(const struct procfs *procfs)
{
    int fd = file_open(procfs->os, O_RDONLY, "%s/self/ns/pid", procfs->os->proc_root);
    if (fd < 0)
        return false;
    struct stat status;
    bool inside = fstat(fd, &status) == 0 && status.st_ino != INITIAL_PID_NAMESPACE;
    close(fd);
    return inside;
}

bool procfs_check(const struct os *os, struct error *error)
{
    struct strbuf text = {0};
    uint64_t ids[2];
    bool ours = !file_read(os, &text, "%s/self/status", os->proc_root) &&
                !procfs_parse_field(strbuf_text(&text), "\nNSpid:", ids, ARRAY_COUNT(ids));
    bool mounted = ours || text.length || !file_read(os, &text, "%s/1/stat", os->proc_root);
    strbuf_free(&text);
    if (!mounted)
        return error_fail(error, "/proc is not mounted; fix: sudo mount -t proc proc /proc");
    return ours || error_fail(error, "/proc is that of another pid namespace, so names and numbers "
                                     "would be wrong; run under unshare --mount-proc");
}

bool procfs_hides_tasks(struct procfs *procfs)
{
    const struct os *os = procfs->os;
    return !read_task_file(procfs, 1, 0, "stat") &&
           !file_read(os, &procfs->text, "%s/self/mounts", os->proc_root) &&
           strstr(strbuf_text(&procfs->text), "hidepid=");
}

int64_t procfs_monotonic_offset_ns(struct procfs *procfs)
{
    const struct os *os = procfs->os;
    if (file_read(os, &procfs->text, "%s/self/timens_offsets", os->proc_root) != 0)
        return 0;
    const char *line = strbuf_text(&procfs->text); /* "monotonic SECONDS NANOSECONDS" is first */
    char *rest;
    int64_t seconds = strtoll(line + strcspn(line, " "), &rest, 10);
    return seconds * (int64_t)NS_PER_S + strtoll(rest, NULL, 10);
}
