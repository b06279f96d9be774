/*
 * A sleeping task as /proc shows it: its system call, its descriptors and its memory. Nothing here
 * stops the task, but any read can hang, so none is for the loop's thread.
 */
#pragma once

#include "collect/probes/call_names.h"
#include "collect/stuck/look.h"
#include "os/procfs.h"

#define CALL_ARGUMENTS 6
#define LINK_SIZE 1024
#define CALLS_THAT_POLL "poll ppoll select _newselect pselect epoll_wait epoll_pwait"

struct sleep {
    struct procfs *procfs;
    const struct look *look;
    struct owner *owner;
    bool has_call; /* only for a task that we may trace */
    bool narrow;   /* a 32-bit task */
    char call[CALL_NAME_SIZE];
    uint64_t arguments[CALL_ARGUMENTS];
    uint64_t sp, pc;
    bool has_wchan;
    char wchan[64];
};

/* Reads the call of the look's task. */
void sleep_begin(struct sleep *sleep, struct procfs *procfs, struct look *look);
/* For text_matches_words. */
bool sleep_is_in(const struct sleep *sleep, const char *calls);
/* The kernel function that it sleeps in, without leading underscores; "" if that is not told. */
const char *sleep_wchan(struct sleep *sleep);
/* Returns how many bytes could be read. It stops at a page that would have to be brought in. */
size_t sleep_read_memory(const struct sleep *sleep, uint64_t address, void *bytes, size_t size);
/* The same from the stack pointer, with zeroes for the pages of a buffer that was never used. */
size_t sleep_read_stack(const struct sleep *sleep, void *bytes, size_t size);

/* Whether a list that was made then is too old for this look. */
static inline bool sleep_outdates(const struct sleep *sleep, uint64_t made_ns)
{
    return !made_ns || made_ns < sleep->look->facts_since_ns;
}

/* Whether finding the owner is worth a search. */
static inline bool sleep_wants_owner(const struct sleep *sleep)
{
    return sleep->look->depth >= LOOK_OWNER || sleep->owner->blocking != NOT_BLOCKED;
}

void sleep_set_what(struct sleep *sleep, const char *format, ...) PRINTF_LIKE(2, 3);
/*
 * Names a process as the owner, and its thread if only one can be meant. The sleeper's own process
 * stays unnamed otherwise: a wait for oneself would look like a deadlock.
 */
void sleep_set_process(struct sleep *sleep, enum wait_via via, pid_t pid);

/* Our id of the thread of that process which has `id` in its own pid namespace, or 0. */
pid_t thread_with_own_id(struct procfs *procfs, pid_t pid, pid_t id);
/* A task's id in its own pid namespace; 0 if it has gone. */
pid_t task_own_id(struct procfs *procfs, pid_t tid);
/* What the link "/proc/ID/NAME" leads to. */
bool task_read_link(const struct procfs *procfs, pid_t id, const char *name, char link[LINK_SIZE]);
bool descriptor_link(const struct procfs *procfs, pid_t id, int fd, char link[LINK_SIZE]);
/* Its fdinfo, valid until the next read; "" if it has none. */
char *descriptor_info(struct procfs *procfs, pid_t id, int fd);
/* The inode that it leads to, or 0. */
uint64_t descriptor_inode(struct procfs *procfs, pid_t id, int fd);
