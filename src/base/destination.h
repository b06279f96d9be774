/*
 * The one way to open a file that ratetop writes. Unless forced, it replaces no executable and no
 * recording. Even then it spares a file that another ratetop has locked. As root it follows no
 * link, and opens no file or fifo, that another user could have put there.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

#define RECORDING_MAGIC "\x89RATETOP"

struct destination_rules {
    bool force;
    bool is_private;     /* it can hold command lines, paths or peers, so its mode is 0600 */
    bool spares_any;     /* without `force`, no file at all is replaced */
    bool replaced_whole; /* by destination_replace: it must be a regular file, if it exists */
};

struct destination {
    int fd; /* locked until it is closed, if it is a regular file */
    bool created;
    bool
        replacing; /* it is a regular file that was there, and destination_empty is still to come */
    bool is_private;
};

/* Whether it could be opened or replaced now. Changes nothing. */
bool destination_check(const char *path, struct destination_rules rules, struct error *error);

/* Creates the file, or opens it and leaves it as it is. */
bool destination_open(struct destination *destination, const char *path,
                      struct destination_rules rules, struct error *error);
/* Call it before the first write. Returns 0 or an errno. */
int destination_empty(struct destination *destination);
/* Removes the file if destination_open created it and `path` still names it. */
void destination_discard(const struct destination *destination, const char *path);

/*
 * Puts a new file of mode 0644 in the place of `path` in one step, after destination_check.
 * `*lock_fd` starts as -1 and holds the newest file's lock. Returns 0 or an errno.
 */
int destination_replace(const char *path, const struct strbuf *text, int *lock_fd);

/* Opens a fifo that must exist, for reading and writing, without blocking. Returns -1 on failure.
 */
int destination_open_fifo(const char *path, struct error *error);

/* Under sudo, hands a file that ratetop has created to the user who asked. */
void destination_hand_over(int fd);
