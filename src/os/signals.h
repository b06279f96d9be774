/* Signals as input to the loop. This changes the whole process, so fork any child first. */
#pragma once

#include "base/common.h"

/* How long a process that was asked to end may stay stuck, say in a write to a full pipe. */
#define SIGNALS_GRACE_S 10

/*
 * A descriptor that delivers SIGCHLD and the signals that ask us to end and, with `for_terminal`,
 * SIGWINCH, SIGTSTP and SIGCONT; or -errno. A SIGHUP or SIGTSTP that was ignored stays so, and
 * SIGPIPE and SIGXFSZ become errors of the write. Other threads must block all signals.
 */
int signals_open(bool for_terminal);
/* The next signal, or 0. A key sends its signal to the whole foreground process group. */
int signals_next(int fd, bool *from_key);
/* Takes back a request to end, and with it the limit of SIGNALS_GRACE_S. */
void signals_carry_on(int number);
/* Suspends that limit for work that is slow but cannot stick. Returns the seconds left. */
unsigned signals_pause_grace(void);
void signals_resume_grace(unsigned left_s);
bool signals_asks_to_end(int number);

/* To the process of a pidfd or an open /proc/PID. Returns 0 or -errno. */
int signals_send(int pidfd, int number);

/* Stops as Ctrl-Z would, and returns once continued; at once where there is no job control. */
void signals_stop_self(void);
