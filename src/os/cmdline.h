/*
 * A process's whole command line and whole name. Reading a command line waits for the lock on that
 * process's memory, so the loop leaves these calls to task/lookups.h.
 */
#pragma once

#include "base/strbuf.h"
#include "os/os.h"

/* Replaces `words`. Each ends in a NUL. A kernel thread and a zombie have none. False if it has
 * gone. */
bool cmdline_read(const struct os *os, pid_t pid, struct strbuf *words);
/* Puts a space between the words, and drops the NULs that pad a rewritten title. */
void cmdline_join(struct strbuf *words);

/*
 * The name that starts with the 15 bytes of `short_name`, from `words`, from a kernel thread's own
 * record of it, or from the program's file. NULL if none has it; otherwise the caller frees it.
 */
char *cmdline_whole_name(const struct os *os, pid_t pid, const char *short_name,
                         const struct strbuf *words);
