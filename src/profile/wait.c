#include "profile/wait.h"

#include <string.h>

/* How the functions' names start, after any underscores. Inlining differs between kernels. */
static const struct {
    enum profile_wait wait;
    const char *prefixes[24];
} kinds[] = {
    {PROFILE_WAIT_DISK, {"io_schedule", "mutex_lock_io"}},
    {PROFILE_WAIT_STOPPED,
     {"do_signal_stop", "ptrace_stop", "refrigerator", "do_freezer_trap", "get_signal"}},
    {PROFILE_WAIT_LOCK,
     {"futex_", "do_futex", "do_semtimedop", "locks_lock_", "flock_lock_", "fcntl_setlk",
      "do_lock_file_wait"}},
    {PROFILE_WAIT_INPUT,
     {"do_select",    "core_sys_select", "do_poll",      "do_sys_poll", "ep_poll",
      "do_epoll_",    "pipe_",           "anon_pipe_",   "fifo_",       "sock_",
      "sk_wait_",     "sk_stream_wait_", "skb_wait_",    "unix_",       "inet_",
      "sys_recv",     "sys_send",        "do_accept",    "tty_",        "n_tty_",
      "eventfd_read", "inotify_read",    "signalfd_read"}},
    {PROFILE_WAIT_TIMER, {"do_nanosleep", "hrtimer_nanosleep", "do_cpu_nanosleep", "timerfd_read"}},
    {PROFILE_WAIT_CHILD, {"do_wait", "kernel_wait", "kernel_clone", "wait_for_vfork_done"}},
};

enum profile_wait profile_wait_of_site(const struct profile *profile,
                                       const struct profile_site *site)
{
    const struct profile_object *object = &profile->objects.items[site->object];
    if (object->id == PROFILE_RUNNABLE_ID)
        return PROFILE_WAIT_RUNNABLE;
    if (!object->kernel || !site->symbol)
        return PROFILE_WAIT_ANY;
    const char *name = site->symbol + strspn(site->symbol, "_");
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
        for (const char *const *prefix = kinds[i].prefixes; *prefix; prefix++)
            if (strncmp(name, *prefix, strlen(*prefix)) == 0)
                return kinds[i].wait;
    return PROFILE_WAIT_ANY;
}
