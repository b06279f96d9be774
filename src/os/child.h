/*
 * A launched command. It is forked and held just before its exec, so that counters can be attached
 * and none of our set-up counts as its work. It keeps the signal state and the limits that we had
 * at the fork, and dies with us if we are killed.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strbuf.h"
#include "os/file.h"

/* How long it has between SIGTERM and SIGKILL. */
#define CHILD_GRACE_NS (2 * NS_PER_S)

struct child {
    pid_t pid; /* 0 when there is none */
    int gate_fd;
    bool released;
    bool ended;
    int exit_status;  /* once ended, as a shell gives it */
    int signal;       /* that killed it, or 0 */
    int exec_errno;   /* why its exec failed, or 0 */
    pid_t server_pid; /* of the fork server that started it, or 0 */

    bool adopts_orphans;
    bool left_orphans;
    pid_list earlier; /* our other children when the adopting began */
    /* Once ended: its CPU time with all of its descendants'. 0 unless it is known to leave no
     * orphan. */
    uint64_t family_cpu_ns;
};

struct child_config {
    char *const *argv;
    int streams[3]; /* its stdin, stdout and stderr; -1 to inherit ours */
};

/* What a sibling uses of the caller's memory until its exec. Set the first two; free `path`. */
struct child_loan {
    struct child_config config;
    void *stack_end;
    struct strbuf path;
    int gate[2];
    pid_t parent;
};

/* A command that is not found, or cannot be run, is an error of that kind. */
bool child_hold(struct child *child, const struct child_config *config, struct error *error);
/* The same as a child of our parent that shares our memory, as after vfork: see fork_server.h. */
bool child_hold_sibling(struct child *child, struct child_loan *loan, struct error *error);
/* The same for a copy of this process, which exits with what `run` returns. */
bool child_hold_call(struct child *child, int (*run)(void *context), void *context,
                     struct error *error);
/*
 * Before the release: makes us the subreaper of its descendants. The kernel adds a process's CPU
 * time to the parent that waits for it, so only the orphans show whether the command's time is
 * whole.
 */
void child_adopt_orphans(struct child *child);
/* Call it, or child_check, after each SIGCHLD. */
void child_reap_orphans(struct child *child);
void child_release(struct child *child);

/* Whether it has ended. It stays a zombie, and so readable in /proc, until child_finish. */
bool child_check(struct child *child);
/* Passes on a signal from a key, unless it is in our process group and so has had it. */
void child_share_key(const struct child *child, int number);
/* Whether it may be cleaning up after that signal: it catches or blocks it. */
bool child_handles(const struct child *child, int number);
/* Ends it if it still runs, with whatever that would orphan, and reaps it. */
void child_finish(struct child *child);
