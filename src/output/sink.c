#include "output/sink.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"

static int replace_file(void *context, const struct strbuf *text)
{
    struct sink *sink = context;
    return destination_replace(sink->path, text, &sink->lock_fd);
}

static bool open_empty(struct sink *sink, const char *path, struct destination_rules rules,
                       struct error *error)
{
    struct destination file;
    if (!destination_open(&file, path, rules, error))
        return false;
    int failure = destination_empty(&file);
    if (failure) {
        close(file.fd);
        return error_fail(error, "cannot write to '%s': %s", path, strerror(failure));
    }
    sink->fd = file.fd;
    return true;
}

bool sink_open(struct sink *sink, const char *path, struct destination_rules rules,
               struct error *error)
{
    *sink = (struct sink){.fd = rules.replaced_whole ? -1 : STDOUT_FILENO, .lock_fd = -1};
    if (!path || strcmp(path, "-") == 0)
        return !rules.replaced_whole ||
               error_usage(
                   error, "the metrics file is rewritten at each interval, so it cannot be stdout");
    if (!(rules.replaced_whole ? destination_check(path, rules, error)
                               : open_empty(sink, path, rules, error)))
        return false;
    sink->path = mem_strdup(path);
    return true;
}

void sink_close(struct sink *sink)
{
    if (sink->path && sink->fd >= 0)
        close(sink->fd);
    if (sink->lock_fd >= 0)
        close(sink->lock_fd);
    free(sink->path);
}

enum output_status sink_write(struct sink *sink, const struct strbuf *text, struct error *error)
{
    if (text->length == 0)
        return OUTPUT_OK;
    int failure = sink->fd < 0 ? spool_replace(sink->spool, replace_file, sink, text)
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
