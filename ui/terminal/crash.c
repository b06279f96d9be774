#include "ui/terminal/crash.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/common.h"

#define STALL_PATIENCE_MS 1000

/* The loop takes the other signals that end a process. */
static bool is_fatal(int number)
{
    static const int fatal[] = {SIGSEGV, SIGBUS,  SIGILL,    SIGFPE,  SIGABRT,
                                SIGTRAP, SIGSYS,  SIGXCPU,   SIGUSR1, SIGUSR2,
                                SIGALRM, SIGPROF, SIGVTALRM, SIGIO,   SIGPWR};
    for (size_t i = 0; i < ARRAY_COUNT(fatal); i++)
        if (fatal[i] == number)
            return true;
    return number >= SIGRTMIN && number <= SIGRTMAX;
}

/* A signal handler can reach nothing but a global. */
static struct {
    bool installed;
    int fd;
    struct termios modes;
    char reset[256];
    struct sigaction before[NSIG];
    char stack[64 * 1024]; /* the crash may be a stack overflow */
} guard;                   // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void crash_guard_restore_terminal(void)
{
    if (!guard.installed)
        return;
    tcsetattr(guard.fd, TCSANOW, &guard.modes);
    struct pollfd terminal = {.fd = guard.fd, .events = POLLOUT};
    if (poll(&terminal, 1, STALL_PATIENCE_MS) == 1 &&
        write(guard.fd, guard.reset, strlen(guard.reset)) > 0)
        guard.installed = false;
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    crash_guard_restore_terminal();
    crash_guard_remove();
    /* A bad access happens again on return, which keeps its address for the core dump. */
    if (info->si_code <= 0 || (number != SIGSEGV && number != SIGBUS))
        raise(number);
}

void crash_guard_install(int fd, const char *reset)
{
    guard.installed = true;
    guard.fd = fd;
    tcgetattr(fd, &guard.modes);
    snprintf(guard.reset, sizeof guard.reset, "%s", reset);

    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = guard.stack, .ss_size = sizeof guard.stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (int number = 1; number < NSIG; number++)
        if (is_fatal(number) && sigaction(number, NULL, &guard.before[number]) == 0 &&
            guard.before[number].sa_handler != SIG_IGN)
            sigaction(number, &action, NULL);
}

void crash_guard_remove(void)
{
    guard.installed = false;
    for (int number = 1; number < NSIG; number++)
        if (is_fatal(number))
            sigaction(number, &guard.before[number], NULL);
}
