/*
 * Resolves a path one name at a time, so that root can refuse the links of other users, and so
 * that nobody can swap a directory between the check of a file and its opening.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"

struct path_end {
    int directory_fd;
    char name[NAME_MAX + 1];
    bool exists;
    bool is_descriptor; /* a link such as /proc/self/fd/3, which only the kernel can follow */
    struct stat status; /* of the file, if it exists */
};

/*
 * Finds the directory and the last name, of a file that need not exist. As root, it fails where
 * another user could have put the file or a link on the way. On failure `errno` is set, `error`
 * has only the cause, and nothing is left to close.
 */
bool path_walk(const char *path, bool follow_last, struct path_end *end, struct error *error);

/* False unless this is root under sudo. */
bool path_walk_sudo_user(uid_t *uid, gid_t *gid);
