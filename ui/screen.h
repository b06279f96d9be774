/* The full-screen interface, as main sees it. */
#pragma once

#include "app/session.h"

struct screen;

/*
 * Whether a screen can be had on stdout, without touching the terminal. An unknown TERM is replaced
 * by a common type where there is one. Whenever it falls back, to that or (false) to text, it puts
 * one line in `notice`, which main prints on stderr.
 */
bool screen_available(struct strbuf *notice);

/*
 * Takes over the terminal, with keys from stdin or else the controlling terminal, and fills in
 * `frontend`. The loop owns SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, SIGTSTP and SIGCONT, which
 * are blocked by now; restoring the terminal after a crash is the screen's job.
 */
struct screen *screen_open(struct session *session, const struct options *options,
                           struct frontend *frontend, struct error *error);
/* Restores the terminal, but waits at most a second for one that has stopped reading. */
void screen_leave(struct screen *screen);
/* Restores the terminal, however long that takes. The session may be closed already. */
void screen_close(struct screen *screen);
/* Restores the terminal when memory has run out. From any thread; harmless without a screen. */
void screen_abandon(void);
