#include "app/signalling.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/procfs.h"
#include "os/signals.h"

/*
 * A time on the boot clock at which the row's process had its pid. Whoever has that pid now and
 * started no later is the same process. A sum keeps rows of tasks that ended unseen, so there it is
 * the interval in which the task first appeared.
 */
static uint64_t known_alive_ns(const struct frame *frame, const struct task_info *task)
{
    const struct clock_pair *end = &frame->clocks[FRAME_CLOCK_BOOT];
    if (frame->interval_count == 1)
        return end->value_ns;
    uint64_t seen_ns = u64_sum(u64_max(task->born_ns, frame->start_ns), frame->interval_ns);
    return u64_excess(end->value_ns, u64_excess(end->reference_ns, seen_ns));
}

/* `tid` is the task's own, or its pid for the process. */
static bool is_same_task(const struct frame *frame, const struct task_info *task, pid_t tid)
{
    struct procfs procfs;
    procfs_init(&procfs, os_real());
    struct proc_stat stat;
    bool same = procfs_read_stat(&procfs, task->pid, tid, &stat) &&
                stat.start_ticks * procfs.tick_ns <= known_alive_ns(frame, task);
    procfs_free(&procfs);
    return same;
}

bool signalling_send(const struct frame *frame, const struct task_info *task, int number,
                     struct error *error)
{
    if (task->pid <= 0)
        return error_usage(error, "this row is not one process: choose one with a pid");
    /* The descriptor comes first: it stays with its process whatever happens after the check. */
    const struct os *os = os_real();
    int pidfd = file_open(os, O_RDONLY | O_DIRECTORY, "%s/%d", os->proc_root, task->pid);
    int status = pidfd < 0 ? pidfd
                 : task->process_exited || !is_same_task(frame, task, task->pid)
                     ? -ESRCH
                     : signals_send(pidfd, number);
    if (pidfd >= 0)
        close(pidfd);
    if (status == -ESRCH || status == -ENOENT)
        return error_fail(error, "process %d has ended, so nothing was sent", task->pid);
    if (status == -EPERM)
        return error_fail(error, "process %d is another user's: use sudo to signal it", task->pid);
    if (status == -ENOSYS)
        return error_fail(error, "this kernel has no pidfd (Linux 5.1): use kill %d", task->pid);
    return status == 0 ||
           error_fail(error, "cannot signal process %d: %s", task->pid, strerror(-status));
}

/* setpriority takes ids of our own pid namespace, and /proc may be that of another. */
static bool proc_has_our_ids(const struct os *os)
{
    int64_t pid = 0;
    struct strbuf stat = {0};
    if (file_read(os, &stat, "%s/self/stat", os->proc_root) == 0)
        pid = strtoll(strbuf_text(&stat), NULL, 10);
    strbuf_free(&stat);
    return pid == getpid();
}

/* setpriority takes no descriptor, so the process's own tells last of all that the id is its. */
static int renice_thread(int pidfd, pid_t tid, int step, int *nice)
{
    char path[sizeof "task/-2147483648"];
    snprintf(path, sizeof path, "task/%d", tid);
    errno = 0;
    int before = getpriority(PRIO_PROCESS, (id_t)tid);
    if (errno)
        return -errno;
    *nice = before + step >= PRIO_MIN && before + step < PRIO_MAX ? before + step : before;
    if (faccessat(pidfd, path, F_OK, 0) < 0)
        return -ESRCH;
    return setpriority(PRIO_PROCESS, (id_t)tid, *nice) < 0 ? -errno : 0;
}

/* Threads that end meanwhile are no failure, unless all do. */
static int renice_process(int pidfd, pid_t pid, struct renice *renice)
{
    const struct os *os = os_real();
    pid_list tids = {0};
    int status = -ESRCH;
    file_list_ids(os, &tids, "%s/%d/task", os->proc_root, pid);
    for (size_t i = 0; i < tids.count && (status == 0 || status == -ESRCH); i++) {
        int nice = 0;
        int own = renice_thread(pidfd, tids.items[i], renice->step, &nice);
        if (status == -ESRCH)
            renice->nice = nice;
        status = own == -ESRCH ? status : own;
    }
    vec_free(&tids);
    return status;
}

bool signalling_renice(const struct frame *frame, const struct task_info *task,
                       struct renice *renice, struct error *error)
{
    const struct os *os = os_real();
    pid_t id = renice->one_thread ? task->tid : task->pid;
    if (task->pid <= 0 || id <= 0)
        return error_usage(error, "this row is not one process: choose one with a pid");
    if (!proc_has_our_ids(os))
        return error_fail(error, "/proc is of another pid namespace: use renice there");
    int pidfd = file_open(os, O_RDONLY | O_DIRECTORY, "%s/%d", os->proc_root, task->pid);
    bool ended = task->process_exited || (renice->one_thread && task->ended_ns);
    int status = pidfd < 0                                 ? pidfd
                 : ended || !is_same_task(frame, task, id) ? -ESRCH
                 : renice->one_thread ? renice_thread(pidfd, id, renice->step, &renice->nice)
                                      : renice_process(pidfd, id, renice);
    if (pidfd >= 0)
        close(pidfd);
    const char *noun = renice->one_thread ? "thread" : "process";
    if (status == -ESRCH || status == -ENOENT)
        return error_fail(error, "%s %d has ended, so nothing was changed", noun, id);
    if (status == -EPERM)
        return error_fail(error, "%s %d is another user's: use sudo to renice it", noun, id);
    if (status == -EACCES)
        return error_fail(error, "lowering a nice value needs sudo, or CAP_SYS_NICE");
    return status == 0 || error_fail(error, "cannot renice %s %d: %s", noun, id, strerror(-status));
}
