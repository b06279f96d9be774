#include "os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"

PRINTF_LIKE(3, 0)
static int open_formatted(const struct os *os, int flags, const char *format, va_list arguments)
{
    char path[PATH_MAX];
    if (vsnprintf(path, sizeof path, format, arguments) >= (int)sizeof path)
        return -ENAMETOOLONG;
    return os->file_open(os->context, path, flags);
}

#define OPEN_VARIADIC(os, flags, format)                                                           \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        int opened = open_formatted(os, flags, format, arguments);                                 \
        va_end(arguments);                                                                         \
        opened;                                                                                    \
    })

int file_open(const struct os *os, int flags, const char *format, ...)
{
    return OPEN_VARIADIC(os, flags, format);
}

static int read_and_close(int fd, bool one_piece, struct strbuf *out)
{
    strbuf_clear(out);
    if (fd < 0)
        return fd;
    ssize_t got;
    do {
        size_t room = u64_max(4096, out->length);
        got = read(fd, strbuf_reserve(out, room), room);
        strbuf_set_length(out, out->length + (got > 0 ? (size_t)got : 0));
        if (one_piece && got > 0 && (size_t)got < room)
            got = 0;
    } while (got > 0 && out->length <= FILE_SIZE_LIMIT);
    int status = got < 0 ? -errno : got > 0 ? -EFBIG : 0;
    close(fd);
    return status;
}

int file_read(const struct os *os, struct strbuf *out, const char *format, ...)
{
    return read_and_close(OPEN_VARIADIC(os, O_RDONLY, format), false, out);
}

int file_read_record(const struct os *os, struct strbuf *out, const char *format, ...)
{
    return read_and_close(OPEN_VARIADIC(os, O_RDONLY, format), true, out);
}

int file_read_number(const struct os *os, int64_t *number, const char *format, ...)
{
    struct strbuf text = {0};
    int status = read_and_close(OPEN_VARIADIC(os, O_RDONLY, format), true, &text);
    if (status == 0) {
        char *end;
        long long parsed = strtoll(strbuf_text(&text), &end, 10);
        if (end == strbuf_text(&text))
            status = -EINVAL;
        else
            *number = parsed;
    }
    strbuf_free(&text);
    return status;
}

static int list_and_close(int fd, void (*take)(void *list, const char *name), void *list)
{
    if (fd < 0)
        return fd;
    _Alignas(struct dirent64) char buffer[16384];
    ssize_t got;
    while ((got = syscall(SYS_getdents64, fd, buffer, sizeof buffer)) > 0) {
        for (ssize_t at = 0; at < got;) {
            const struct dirent64 *entry = (const void *)(buffer + at);
            if (entry->d_name[0] != '.')
                take(list, entry->d_name);
            at += entry->d_reclen;
        }
    }
    int status = got < 0 ? -errno : 0;
    close(fd);
    return status;
}

static void take_name(void *list, const char *name)
{
    vec_push((name_list *)list, mem_strdup(name));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int file_list_names(const struct os *os, name_list *names, const char *format, ...)
{
    int fd = OPEN_VARIADIC(os, O_RDONLY | O_DIRECTORY, format);
    int status = list_and_close(fd, take_name, names);
    vec_sort(names, compare_names);
    return status;
}

void name_list_free(name_list *names)
{
    VEC_FOREACH (name, names)
        free(*name);
    vec_free(names);
}

static void take_id(void *list, const char *name)
{
    char *end;
    long id = strtol(name, &end, 10);
    if (!*end && id > 0 && id <= INT_MAX)
        vec_push((pid_list *)list, (pid_t)id);
}

int file_list_ids(const struct os *os, pid_list *ids, const char *format, ...)
{
    ids->count = 0;
    return list_and_close(OPEN_VARIADIC(os, O_RDONLY | O_DIRECTORY, format), take_id, ids);
}
