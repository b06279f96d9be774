#include "model/sleep_states.h"

#include <string.h>

#include "base/text.h"

/*
 * Each list is for text_matches_words. A function is named without its leading underscores, and the
 * entry of a system call as sys_NAME. Kernels inline differently, so most sleeps have several.
 */
static const struct {
    enum field_id state;
    bool uninterruptible;
    const char *calls;
    const char *functions;
} sleep_table[] = {
    /* The probe reads these two states from the task, whatever its call. */
    {FIELD_WAIT_STOPPED, true, "",
     "do_signal_stop ptrace_stop refrigerator do_freezer_trap get_signal"},
    {FIELD_WAIT_DISK, true, "", "io_schedule mutex_lock_io"},

    /* A sync also waits for the journal's own I/O. */
    {FIELD_WAIT_DISK, true, "fsync fdatasync sync msync",
     "sys_fsync sys_fdatasync sys_sync sys_msync do_fsync ksys_sync"},
    {FIELD_WAIT_LOCK, false, "futex semop semtimedop flock fcntl ipc.",
     "futex_ do_futex sys_futex do_semtimedop locks_lock_ flock_lock_ sys_flock fcntl_setlk "
     "do_lock_file_wait"},
    {FIELD_WAIT_INPUT, false, "poll ppoll select _newselect pselect epoll_",
     "do_poll sys_poll sys_ppoll do_restart_poll do_select sys_select ep_poll do_epoll_"},
    {FIELD_WAIT_OUTPUT, false, "send write pwrite vmsplice msgsnd mq_timedsend",
     "sk_stream_wait_memory sock_alloc_send_ sock_wait_for_wmem unix_wait_for_peer sys_send "
     "pipe_write anon_pipe_write pipe_wait_writable n_tty_write eventfd_write do_msgsnd "
     "do_mq_timedsend"},
    {FIELD_WAIT_INPUT, false, "recv accept connect socketcall",
     "sock_ sk_wait_ sk_stream_wait_ skb_wait_ unix_ inet_ sys_recv do_accept"},
    /* The call does not tell a timerfd from a pipe, so a read of either is input. */
    {FIELD_WAIT_INPUT, false, "read. readv pread splice tee open. openat creat. syslog. getrandom",
     "pipe_ anon_pipe_ fifo_ wait_for_partner tty_ n_tty_ eventfd_ inotify_read fanotify_read "
     "signalfd_read timerfd_read devkmsg_read do_syslog fuse_dev_ wait_for_random_bytes"},
    {FIELD_WAIT_INPUT, false, "msgrcv mq_timed", "do_msgrcv do_mq_timed"},
    /* Only the probe knows whether such a request is at a disk. */
    {FIELD_WAIT_INPUT, false, "io_getevents io_pgetevents io_uring_enter",
     "read_events do_io_getevents io_cqring_wait sys_io_uring_enter"},
    {FIELD_WAIT_TIMER, false,
     "nanosleep clock_nanosleep pause sigsuspend rt_sigsuspend rt_sigtimedwait",
     "do_nanosleep hrtimer_nanosleep do_cpu_nanosleep alarmtimer_do_nsleep sys_pause sigsuspend "
     "sys_rt_sigsuspend do_sigtimedwait sys_rt_sigtimedwait"},
    {FIELD_WAIT_CHILD, false, "wait", "do_wait. kernel_wait"},
    {FIELD_WAIT_CHILD, true, "vfork clone", "wait_for_vfork_done kernel_clone"},
};

/* The kernel's own locks and completions. Only an uninterruptible row can name such a sleep. */
static const char uninterruptible_functions[] =
    "mutex_lock. mutex_lock_killable rwsem_down_ down_common wait_for_completion. "
    "wait_for_completion_timeout wait_for_completion_killable lock_sock.";

enum field_id sleep_state_of_call(const char *call, bool uninterruptible)
{
    for (size_t i = 0; i < ARRAY_COUNT(sleep_table); i++)
        if (sleep_table[i].uninterruptible == uninterruptible &&
            text_matches_words(call, sleep_table[i].calls))
            return sleep_table[i].state;
    return FIELD_WAIT_OTHER;
}

struct sleep_clue sleep_clue_of_function(const char *symbol)
{
    /* As in __x64_sys_pause, __arm64_sys_pause and __do_sys_pause. */
    const char *entry = strstr(symbol, "_sys_");
    const char *name = entry ? entry + 1 : symbol + strspn(symbol, "_");
    for (size_t i = 0; i < ARRAY_COUNT(sleep_table); i++)
        if (text_matches_words(name, sleep_table[i].functions))
            return (struct sleep_clue){true, sleep_table[i].uninterruptible, sleep_table[i].state};
    return (struct sleep_clue){.uninterruptible =
                                   text_matches_words(name, uninterruptible_functions)};
}

bool sleep_clue_add(struct sleep_clue *sleep, struct sleep_clue next)
{
    if (next.uninterruptible || !sleep->uninterruptible)
        *sleep = next;
    return sleep->names_state;
}
