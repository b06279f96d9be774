#include "os/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "os/compat.h"

static const int ending_signals[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP};

bool signals_asks_to_end(int number)
{
    for (size_t i = 0; i < ARRAY_COUNT(ending_signals); i++) {
        if (ending_signals[i] == number)
            return true;
    }
    return false;
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/*
 * A signal that was simply blocked could never end a process that is stuck outside its loop. So it
 * first arrives here, starts the alarm, and is then sent again, now blocked, for the loop to read.
 */
static void start_grace(int number, siginfo_t *info, void *interrupted)
{
    int saved_errno = errno;
    unsigned left_s = alarm(SIGNALS_GRACE_S);
    if (left_s)
        alarm(left_s);
    sigaddset(&((ucontext_t *)interrupted)->uc_sigmask, number);
    sigqueue(getpid(), number, (union sigval){.sival_int = info->si_code});
    errno = saved_errno;
}

/* Keeps ncurses from taking SIGTSTP: it would redraw over the shell, or drop the signal. */
static void hold_place(int number)
{
    (void)number;
}

int signals_open(bool for_terminal)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* if ignored, a child's status and last counts would vanish */

    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    if (for_terminal) {
        sigaddset(&wanted, SIGWINCH);
        sigaddset(&wanted, SIGCONT);
        if (!is_ignored(SIGTSTP)) {
            sigaddset(&wanted, SIGTSTP);
            signal(SIGTSTP, hold_place);
        }
    }
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);

    struct sigaction action = {.sa_sigaction = start_grace, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < ARRAY_COUNT(ending_signals); i++) {
        int number = ending_signals[i];
        if (number == SIGHUP && is_ignored(number))
            continue;
        sigaction(number, &action, NULL);
        sigaddset(&wanted, number);
    }
    int fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd >= 0 ? fd : -errno;
}

int signals_next(int fd, bool *from_key)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        return 0;
    bool sent_again = info.ssi_code == SI_QUEUE && (pid_t)info.ssi_pid == getpid();
    *from_key = (sent_again ? info.ssi_int : info.ssi_code) == SI_KERNEL;
    return (int)info.ssi_signo;
}

unsigned signals_pause_grace(void)
{
    return alarm(0);
}

void signals_resume_grace(unsigned left_s)
{
    if (left_s)
        alarm(left_s);
}

void signals_carry_on(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    alarm(0);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

int signals_send(int pidfd, int number)
{
    return syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0) == 0 ? 0 : -errno;
}

void signals_stop_self(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    signal(SIGTSTP, hold_place);
}
