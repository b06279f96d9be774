#include "output/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"

/* Its name does not end as the real file's does, so that a collector passes it over. */
static int create_beside(const char *path, struct strbuf *temporary)
{
    strbuf_printf(temporary, "%s.XXXXXX", path);
    return mkostemp(temporary->bytes, O_CLOEXEC);
}

/* Returns 0 or an errno. */
static int replace_file(void *file, const struct strbuf *text)
{
    const char *path = file;
    struct strbuf temporary = {0};
    int fd = create_beside(path, &temporary);
    int failure = fd < 0 ? errno : strbuf_write(text, fd);
    if (fd >= 0) {
        /* Whatever the umask: the reader runs as another user. */
        if (!failure && fchmod(fd, 0644) != 0)
            failure = errno;
        if (close(fd) != 0 && !failure)
            failure = errno;
        if (!failure && rename(temporary.bytes, path) != 0)
            failure = errno;
        if (failure)
            unlink(temporary.bytes);
    }
    strbuf_free(&temporary);
    return failure;
}

static bool check_replaceable(const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_usage(error, "'%s' would be replaced, but is not a regular file", path);
    struct strbuf temporary = {0};
    int fd = create_beside(path, &temporary);
    if (fd < 0) {
        error_fail(error, "cannot create a file in the directory of '%s': %s", path,
                   strerror(errno));
    } else {
        close(fd);
        unlink(temporary.bytes);
    }
    strbuf_free(&temporary);
    return fd >= 0;
}

bool sink_open(struct sink *sink, const char *path, bool replaced, struct error *error)
{
    *sink = (struct sink){.fd = replaced ? -1 : STDOUT_FILENO};
    if (!path || strcmp(path, "-") == 0)
        return !replaced ||
               error_usage(
                   error, "the metrics file is rewritten at each interval, so it cannot be stdout");
    if (replaced) {
        if (!check_replaceable(path, error))
            return false;
    } else {
        sink->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
        if (sink->fd < 0)
            return error_fail(error, "cannot write to '%s': %s", path, strerror(errno));
    }
    sink->path = mem_strdup(path);
    return true;
}

void sink_close(struct sink *sink)
{
    if (sink->path && sink->fd >= 0)
        close(sink->fd);
    free(sink->path);
}

enum output_status sink_write(const struct sink *sink, const struct strbuf *text,
                              struct error *error)
{
    if (text->length == 0)
        return OUTPUT_OK;
    int failure = sink->fd < 0 ? spool_replace(sink->spool, replace_file, sink->path, text)
                               : spool_write(sink->spool, sink->fd, text);
    if (!failure)
        return OUTPUT_OK;
    if (failure == EPIPE)
        return OUTPUT_CLOSED;
    if (sink->path)
        error_fail(error, "cannot write to '%s': %s", sink->path, strerror(failure));
    else
        error_fail(error, "cannot write to standard output: %s", strerror(failure));
    return OUTPUT_FAILED;
}
