#include "base/destination.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/path_walk.h"

#define PRIVATE_MODE 0600
#define PUBLIC_MODE 0666
#define EXECUTABLE_BITS 0111

static bool fail(struct error *error)
{
    return error_fail(error, "%s", strerror(errno));
}

/* Opens the file that the walk has checked, and none that has taken its name since. */
static int open_found(const struct path_end *end, int flags)
{
    flags |= O_CLOEXEC | O_NOCTTY | (end->is_descriptor ? 0 : O_NOFOLLOW);
    int fd = openat(end->directory_fd, end->name, flags, PRIVATE_MODE);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_dev == end->status.st_dev &&
                   status.st_ino == end->status.st_ino && status.st_uid == end->status.st_uid))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

/* Where the file system has no locks, nothing is known to be in use. */
static bool lock(int fd, struct error *error)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           error_fail(error, "it is being recorded or replayed, or is an output of another "
                             "ratetop: choose another name");
}

/* What would be lost, if that takes --force; else NULL. `fd` is -1 for a file we may not read. */
static const char *find_loss(const struct path_end *end, int fd, struct destination_rules rules)
{
    char start[sizeof RECORDING_MAGIC] = {0};
    if (fd >= 0 && pread(fd, start, sizeof start - 1, 0) > 0 && strcmp(start, RECORDING_MAGIC) == 0)
        return "is a recording";
    if ((end->status.st_mode & EXECUTABLE_BITS) || memcmp(start, ELFMAG, SELFMAG) == 0)
        return "is an executable";
    return rules.spares_any && !end->is_descriptor ? "already exists" : NULL;
}

static bool check_content(const struct path_end *end, struct destination_rules rules,
                          struct error *error)
{
    bool is_disk = S_ISBLK(end->status.st_mode);
    if (!is_disk && !S_ISREG(end->status.st_mode))
        return true;
    int fd = is_disk ? -1 : open_found(end, O_RDONLY | O_NONBLOCK);
    /* Only a ratetop that is writing its --prometheus file replaces it this often. */
    bool is_free = fd >= 0 ? end->is_descriptor || lock(fd, error)
                           : is_disk || errno != ESTALE ||
                                 error_fail(error, "it is being rewritten: choose another name");
    const char *loss = is_disk ? "is a disk" : find_loss(end, fd, rules);
    if (fd >= 0)
        close(fd);
    return is_free &&
           (!loss || rules.force ||
            error_fail(error, "it %s: choose another name, or pass --force to replace it", loss));
}

static bool check_end(const struct path_end *end, struct destination_rules rules,
                      struct error *error)
{
    if (rules.replaced_whole && end->exists && !S_ISREG(end->status.st_mode))
        return error_usage(error, "it would be replaced, but is not a regular file");
    if ((!end->exists || rules.replaced_whole) &&
        faccessat(end->directory_fd, ".", W_OK | X_OK, AT_EACCESS) != 0)
        return error_fail(error, "cannot create a file in its directory: %s", strerror(errno));
    if (!end->exists)
        return true;
    if (S_ISDIR(end->status.st_mode))
        return error_fail(error, "%s", strerror(EISDIR));
    if (!check_content(end, rules, error))
        return false;
    if (rules.replaced_whole)
        return true;
    if (faccessat(end->directory_fd, end->name, W_OK, AT_EACCESS) != 0)
        return fail(error);
    if (rules.is_private && S_ISREG(end->status.st_mode) && !end->is_descriptor && geteuid() != 0 &&
        end->status.st_uid != geteuid())
        return error_fail(error, "it belongs to another user, so it cannot be made private: "
                                 "choose another name");
    return true;
}

static bool blame(const char *path, struct error *error)
{
    return error_prefix(error, "cannot write to '%.200s'", path);
}

bool destination_check(const char *path, struct destination_rules rules, struct error *error)
{
    struct path_end end;
    if (!path_walk(path, !rules.replaced_whole, &end, error))
        return blame(path, error);
    bool ok = check_end(&end, rules, error);
    close(end.directory_fd);
    return ok || blame(path, error);
}

void destination_hand_over(int fd)
{
    uid_t uid;
    gid_t gid;
    if (path_walk_sudo_user(&uid, &gid) && fchown(fd, uid, gid) != 0)
        return; /* FAT, for one, has no owners; the file is of use all the same */
}

static bool open_end(struct destination *destination, const struct path_end *end,
                     struct error *error)
{
    if (!end->exists) {
        destination->fd =
            openat(end->directory_fd, end->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                   destination->is_private ? PRIVATE_MODE : PUBLIC_MODE);
        destination->created = destination->fd >= 0;
        if (!destination->created)
            return fail(error);
        destination_hand_over(destination->fd);
        return lock(destination->fd, error);
    }
    /*
     * What is behind /dev/stderr was opened by the shell, which chose whether to empty it. O_CREAT
     * gives other users the protection of fs.protected_regular; it would deny root the sudo user's.
     */
    bool is_regular = S_ISREG(end->status.st_mode);
    int flags = end->is_descriptor ? O_APPEND : geteuid() != 0 ? O_CREAT : 0;
    destination->fd = open_found(end, O_WRONLY | flags);
    destination->replacing = is_regular && !end->is_descriptor;
    return destination->fd < 0 ? fail(error)
                               : !destination->replacing || lock(destination->fd, error);
}

bool destination_open(struct destination *destination, const char *path,
                      struct destination_rules rules, struct error *error)
{
    *destination = (struct destination){.fd = -1, .is_private = rules.is_private};
    struct path_end end;
    if (!path_walk(path, true, &end, error))
        return blame(path, error);
    bool ok = check_end(&end, rules, error) && open_end(destination, &end, error);
    close(end.directory_fd);
    if (ok)
        return true;
    if (destination->fd >= 0)
        close(destination->fd);
    *destination = (struct destination){.fd = -1};
    return blame(path, error);
}

int destination_empty(struct destination *destination)
{
    if (!destination->replacing)
        return 0;
    destination->replacing = false;
    struct stat status;
    if (fstat(destination->fd, &status) != 0 || ftruncate(destination->fd, 0) != 0)
        return errno;
    mode_t mode = destination->is_private ? PRIVATE_MODE : status.st_mode & PUBLIC_MODE;
    /* EPERM comes from a file system without modes. */
    if (mode != (status.st_mode & ALLPERMS) && fchmod(destination->fd, mode) != 0 && errno != EPERM)
        return errno;
    if (destination->is_private)
        destination_hand_over(destination->fd);
    return 0;
}

void destination_discard(const struct destination *destination, const char *path)
{
    struct path_end end;
    struct stat ours;
    if (!destination->created || fstat(destination->fd, &ours) != 0 ||
        !path_walk(path, true, &end, NULL))
        return;
    if (end.exists && end.status.st_dev == ours.st_dev && end.status.st_ino == ours.st_ino)
        unlinkat(end.directory_fd, end.name, 0);
    close(end.directory_fd);
}

/* Its name does not end as the real file's does, so that a collector passes it over. */
static int create_beside(const struct path_end *end, char name[NAME_MAX + 1])
{
    int fd;
    do {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        snprintf(name, NAME_MAX + 1, "%.200s.%lx", end->name, (unsigned long)now.tv_nsec);
        fd = openat(end->directory_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
    } while (fd < 0 && errno == EEXIST);
    return fd;
}

static int fill(int fd, const struct strbuf *text)
{
    flock(fd, LOCK_EX | LOCK_NB);
    int failure = strbuf_write(text, fd);
    /* Whatever the umask: the reader runs as another user. */
    if (!failure && fchmod(fd, 0644) != 0)
        failure = errno;
    /* A network file system may report a full disk only at a close. */
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && close(copy) != 0 && !failure)
        failure = errno;
    return failure;
}

int destination_replace(const char *path, const struct strbuf *text, int *lock_fd)
{
    struct path_end end;
    if (!path_walk(path, false, &end, NULL))
        return errno;
    char name[NAME_MAX + 1];
    int fd = create_beside(&end, name);
    int failure = fd < 0 ? errno : fill(fd, text);
    if (!failure && renameat(end.directory_fd, name, end.directory_fd, end.name) != 0)
        failure = errno;
    if (failure && fd >= 0)
        unlinkat(end.directory_fd, name, 0);
    close(end.directory_fd);
    int spent_fd = failure ? fd : *lock_fd;
    if (spent_fd >= 0)
        close(spent_fd);
    if (!failure)
        *lock_fd = fd;
    return failure;
}

int destination_open_fifo(const char *path, struct error *error)
{
    struct path_end end;
    int fd = -1;
    if (path_walk(path, true, &end, error)) {
        if (!end.exists || !S_ISFIFO(end.status.st_mode))
            error_fail(error, "%s; mkfifo makes one",
                       end.exists ? "it is not a fifo" : strerror(ENOENT));
        else if ((fd = open_found(&end, O_RDWR | O_NONBLOCK)) < 0)
            fail(error);
        close(end.directory_fd);
    }
    if (fd < 0)
        error_prefix(error, "cannot open %.200s", path);
    return fd;
}
