#include "os/holders.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"

/* The inode in a link such as "pipe:[4711]", or 0. */
static uint64_t inode_after(const char *link, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(link, prefix, length) == 0 ? strtoull(link + length, NULL, 10) : 0;
}

struct holder holder_of_link(const char *link)
{
    uint64_t socket = inode_after(link, "socket:["), pipe = inode_after(link, "pipe:[");
    const char *name = strrchr(link, '/');
    return socket ? (struct holder){.inode = socket, .kind = HELD_SOCKET}
           : pipe ? (struct holder){.inode = pipe, .kind = HELD_PIPE}
                  : (struct holder){.inode = name ? hash_text(0, name) : 0, .kind = HELD_FILE};
}

static void add_descriptor(int folder, pid_t pid, int fd, holder_list *holders)
{
    char name[16], link[PATH_MAX];
    snprintf(name, sizeof name, "%d", fd);
    ssize_t length = readlinkat(folder, name, link, sizeof link - 1);
    if (length < 0)
        return;
    link[length] = '\0';
    struct holder holder = holder_of_link(link);
    struct stat status = {0}; /* the link's own mode tells how the file was opened */
    if (holder.inode &&
        (holder.kind != HELD_PIPE || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0))
        vec_push(holders,
                 (struct holder){holder.inode, holder.kind, pid, fd, status.st_mode & S_IWUSR});
}

int holders_add_process(const struct os *os, pid_t pid, holder_list *holders)
{
    int folder = file_open(os, O_RDONLY | O_DIRECTORY, "%s/%d/fd", os->proc_root, pid);
    if (folder < 0)
        return folder;
    pid_list fds = {0};
    int status = file_list_ids(os, &fds, "%s/%d/fd", os->proc_root, pid);
    add_descriptor(folder, pid, 0, holders); /* a list of ids starts at 1 */
    VEC_FOREACH (fd, &fds)
        add_descriptor(folder, pid, *fd, holders);
    vec_free(&fds);
    close(folder);
    return status;
}

bool holders_add_all(const struct os *os, holder_list *holders)
{
    pid_list pids = {0};
    bool whole = file_list_ids(os, &pids, "%s", os->proc_root) == 0;
    VEC_FOREACH (pid, &pids) {
        int status = holders_add_process(os, *pid, holders);
        whole &= status == 0 || status == -ENOENT || status == -ESRCH;
    }
    vec_free(&pids);
    return whole;
}
