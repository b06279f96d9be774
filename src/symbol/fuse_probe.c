#include "symbol/fuse_probe.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/file.h"

/* "36 35 0:52 / /mnt rw - fuse.sshfs host: rw". NULL if the device is not listed. */
static const char *type_of(const char *mounts, uint32_t minor)
{
    char device[32];
    snprintf(device, sizeof device, " 0:%u /", minor);
    const char *line = strstr(mounts, device);
    const char *dash = line ? strstr(line, " - ") : NULL;
    return dash ? dash + strlen(" - ") : NULL;
}

bool fuse_serves(const char *proc_root, pid_t pid, uint32_t minor)
{
    struct strbuf mounts = {0};
    if (file_read(os_real(), &mounts, "%s/%d/mountinfo", proc_root, pid) < 0)
        file_read(os_real(), &mounts, "%s/self/mountinfo", proc_root);
    const char *type = type_of(strbuf_text(&mounts), minor);
    bool fuse = type && strncmp(type, "fuse", strlen("fuse")) == 0;
    strbuf_free(&mounts);
    return fuse;
}

void fuse_probe(int (*open_file)(const void *context), const void *context)
{
    pid_list descriptors = {0};
    file_list_ids(os_real(), &descriptors, "/proc/self/fd");
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* If it outlives us, it must hold neither our output nor our counters open. */
        VEC_FOREACH (fd, &descriptors)
            close(*fd);
        struct statfs answer; /* never cached */
        _exit(fstatfs(open_file(context), &answer) != 0);
    }
    vec_free(&descriptors);
    if (child > 0)
        waitpid(child, NULL, 0);
}
