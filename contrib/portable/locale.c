/*
 * UTF-8 or ASCII, as the environment says, with no file of the system's: it may have none, or
 * those of another C library. The tables of C.UTF-8 are linked in. glibc takes tables only from
 * a file, so the call with which it opens its own files is given one in memory.
 */
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "contrib/portable/wrap.h"

int glibc_open(const char *path, int flags, mode_t mode) __asm__("__real___open_nocancel");
int wrapped_glibc_open(const char *path, int flags, mode_t mode) __asm__("__wrap___open_nocancel");
WRAP(setlocale);

__asm__(".pushsection .rodata\n"
        "utf8_tables: .incbin \"/usr/lib/locale/C.utf8/LC_CTYPE\"\n"
        "utf8_tables_end:\n"
        ".popsection");
extern const char utf8_tables[] __attribute__((visibility("hidden")));
extern const char utf8_tables_end[] __attribute__((visibility("hidden")));

static _Thread_local bool loading_tables; // NOLINT(*-non-const-global-variables): glibc's hook

static int open_tables(void)
{
    size_t size = (size_t)(utf8_tables_end - utf8_tables);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < size)
        return -1; /* the write would end in SIGXFSZ */
    int fd = memfd_create("LC_CTYPE", MFD_CLOEXEC);
    if (fd < 0 || write(fd, utf8_tables, size) == (ssize_t)size)
        return fd;
    close(fd);
    return -1;
}

int wrapped_glibc_open(const char *path, int flags, mode_t mode)
{
    if (!loading_tables)
        return glibc_open(path, flags, mode);
    if (strcmp(basename(path), "LC_CTYPE") == 0)
        return open_tables();
    errno = ENOENT;
    return -1;
}

static const char *locale_of_environment(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG", NULL};
    for (const char *const *variable = variables; *variable; variable++) {
        const char *value = getenv(*variable);
        if (value && *value)
            return value;
    }
    return "C";
}

char *wrapped_setlocale(int category, const char *name)
{
    if (!name || category != LC_CTYPE)
        return real_setlocale(category, name ? "C" : NULL);
    name = *name ? name : locale_of_environment();
    bool utf8 = strcasestr(name, "UTF-8") || strcasestr(name, "UTF8");
    loading_tables = true;
    char *chosen = real_setlocale(LC_CTYPE, utf8 ? "C.UTF-8" : "C");
    loading_tables = false;
    return chosen;
}
