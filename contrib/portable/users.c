/* User names from /etc/passwd alone. The C library's own look-up would load the system's NSS. */
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "contrib/portable/wrap.h"

WRAP(getpwnam);
WRAP(getpwuid_r);

static FILE *open_users(void)
{
    static const char only_root[] = "root:x:0:0::/:\n";
    FILE *file = fopen("/etc/passwd", "re");
    return file ? file : fmemopen((void *)only_root, strlen(only_root), "r");
}

/* By `name`, or by `uid` if that is NULL. The rest is as for getpwuid_r. */
static int find_user(const char *name, uid_t uid, struct passwd *entry, char *text, size_t size,
                     struct passwd **found)
{
    *found = NULL;
    FILE *file = open_users();
    if (!file)
        return errno;
    int status;
    do
        status = fgetpwent_r(file, entry, text, size, found);
    while (status == 0 && (name ? strcmp(name, entry->pw_name) != 0 : uid != entry->pw_uid));
    fclose(file);
    return status == ENOENT ? 0 : status;
}

int wrapped_getpwuid_r(uid_t uid, struct passwd *entry, char *text, size_t size,
                       struct passwd **found)
{
    return find_user(NULL, uid, entry, text, size, found);
}

struct passwd *wrapped_getpwnam(const char *name)
{
    static struct passwd entry;
    static char text[4096];
    struct passwd *found;
    find_user(name, 0, &entry, text, sizeof text, &found);
    return found;
}
