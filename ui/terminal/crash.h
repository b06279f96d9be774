/* Restores the terminal when a fatal signal arrives, and then lets that signal take its course. */
#pragma once

/* Remembers the modes that `fd` has now. A crash writes `reset` to it and puts them back. */
void crash_guard_install(int fd, const char *reset);
void crash_guard_remove(void);
/* What a crash does, without the end. Allocates nothing; does nothing without a guard. */
void crash_guard_restore_terminal(void);
