#include "app/signalling.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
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

static bool is_same_process(const struct frame *frame, const struct task_info *task)
{
    struct procfs procfs;
    procfs_init(&procfs, os_real());
    struct proc_stat stat;
    bool same = procfs_read_stat(&procfs, task->pid, task->pid, &stat) &&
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
                 : task->process_exited || !is_same_process(frame, task)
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
