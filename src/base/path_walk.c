#include "base/path_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/strbuf.h"

#define LINK_LIMIT 40

static bool read_id(const char *variable, unsigned *id)
{
    const char *text = getenv(variable);
    char *end;
    unsigned long long number = strtoull(text ? text : "", &end, 10);
    *id = (unsigned)number;
    return text && *text && !*end && number < UINT32_MAX;
}

bool path_walk_sudo_user(uid_t *uid, gid_t *gid)
{
    if (!read_id("SUDO_GID", gid))
        *gid = (gid_t)-1;
    return geteuid() == 0 && read_id("SUDO_UID", uid);
}

/* In a user namespace the machine's root has another number: that of the owner of /. */
static bool is_another_user(uid_t owner)
{
    uid_t uid;
    gid_t gid;
    struct stat top;
    return owner != 0 && !(path_walk_sudo_user(&uid, &gid) && owner == uid) &&
           !(stat("/", &top) == 0 && owner == top.st_uid);
}

static bool fail(struct error *error, int code)
{
    error_fail(error, "%s", strerror(code));
    errno = code;
    return false;
}

static bool refuse(const struct path_end *end, const char *why, struct error *error)
{
    mode_t mode = end->status.st_mode;
    error_fail(error, "the %s '%s' %s, so root does not use it: remove it, or choose another name",
               S_ISLNK(mode)    ? "link"
               : S_ISFIFO(mode) ? "fifo"
                                : "file",
               end->name, why);
    errno = EACCES;
    return false;
}

/* Only root can make a device, so a user's terminal is safe. A hard link has its target's owner. */
static bool check_origin(const struct path_end *end, struct error *error)
{
    const struct stat *file = &end->status;
    struct stat directory;
    if (geteuid() != 0 || S_ISCHR(file->st_mode) || S_ISDIR(file->st_mode))
        return true;
    if (is_another_user(file->st_uid))
        return refuse(end, "belongs to another user", error);
    if (fstat(end->directory_fd, &directory) != 0)
        return fail(error, errno);
    bool is_theirs = is_another_user(directory.st_uid);
    if (S_ISLNK(file->st_mode) && is_theirs)
        return refuse(end, "is in another user's directory", error);
    if (file->st_nlink > 1 && (is_theirs || (directory.st_mode & (S_IWGRP | S_IWOTH))))
        return refuse(end, "is a hard link in a directory that other users can write", error);
    return true;
}

static bool is_in_procfs(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static bool enter(struct path_end *end, const char *name, int flags, struct error *error)
{
    int fd = openat(end->directory_fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);
    if (fd < 0)
        return fail(error, errno);
    if (end->directory_fd >= 0)
        close(end->directory_fd);
    end->directory_fd = fd;
    return true;
}

/* Reads the very link that was checked, whatever has its name by now. */
static bool look_at(struct path_end *end, char target[PATH_MAX], struct error *error)
{
    int fd = openat(end->directory_fd, end->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    end->exists = fd >= 0;
    *target = '\0';
    if (fd < 0)
        return errno == ENOENT || fail(error, errno);
    ssize_t length = fstat(fd, &end->status);
    if (length == 0 && S_ISLNK(end->status.st_mode))
        length = readlinkat(fd, "", target, PATH_MAX - 1);
    int code = errno;
    close(fd);
    if (length < 0)
        return fail(error, code);
    target[length] = '\0';
    return true;
}

/* Takes the next name off `rest`. A path that ends in a slash ends in ".". */
static bool take_name(struct path_end *end, struct strbuf *rest, struct error *error)
{
    const char *name = rest->bytes + strspn(rest->bytes, "/");
    size_t length = strcspn(name, "/");
    if (length > NAME_MAX)
        return fail(error, ENAMETOOLONG);
    snprintf(end->name, sizeof end->name, "%.*s", length ? (int)length : 1, length ? name : ".");
    size_t left = strlen(name + length);
    memmove(rest->bytes, name + length, left);
    strbuf_set_length(rest, left);
    return true;
}

/* Puts the link's target before the rest of the path. */
static bool follow(struct path_end *end, const char *target, struct strbuf *rest,
                   struct error *error)
{
    /* Other users keep the protection of fs.protected_symlinks, which reading a link would skip. */
    if (geteuid() != 0 && fstatat(end->directory_fd, end->name, &(struct stat){0}, 0) != 0 &&
        errno == EACCES)
        return fail(error, EACCES);
    char *after = strbuf_take(rest);
    strbuf_printf(rest, "%s%s", target, after);
    free(after);
    return *target != '/' || enter(end, "/", 0, error);
}

static bool walk(struct path_end *end, struct strbuf *rest, bool follow_last, struct error *error)
{
    char target[PATH_MAX];
    for (int links = 0; links <= LINK_LIMIT; links += *target != '\0') {
        if (!take_name(end, rest, error) || !look_at(end, target, error))
            return false;
        bool is_last = !rest->length;
        if (!end->exists)
            return is_last || fail(error, ENOENT);
        if (!check_origin(end, error))
            return false;
        if (is_last && (!*target || !follow_last))
            return true;
        bool kernel_follows = *target && is_in_procfs(end->directory_fd);
        if (is_last && kernel_follows) {
            end->is_descriptor = true;
            return fstatat(end->directory_fd, end->name, &end->status, 0) == 0 ||
                   fail(error, errno);
        }
        if (!(*target && !kernel_follows
                  ? follow(end, target, rest, error)
                  : enter(end, end->name, kernel_follows ? 0 : O_NOFOLLOW, error)))
            return false;
    }
    return fail(error, ELOOP);
}

bool path_walk(const char *path, bool follow_last, struct path_end *end, struct error *error)
{
    *end = (struct path_end){.directory_fd = AT_FDCWD};
    struct strbuf rest = {0};
    strbuf_printf(&rest, "%s", *path ? path : ".");
    bool found =
        enter(end, *path == '/' ? "/" : ".", 0, error) && walk(end, &rest, follow_last, error);
    int code = errno;
    if (!found && end->directory_fd >= 0)
        close(end->directory_fd);
    strbuf_free(&rest);
    errno = code;
    return found;
}
