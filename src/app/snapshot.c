#include "app/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "output/flamegraph.h"

static bool has_samples(const struct profile_query *query)
{
    for (size_t i = 0; i < query->frame_count; i++) {
        const struct profile *profile = query->frames[i]->profile;
        if (profile && profile->hits.count)
            return true;
    }
    return false;
}

/* Never replaces a file. */
static int create_new(struct strbuf *path)
{
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S",
             localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    for (unsigned attempt = 1;; attempt++) {
        strbuf_clear(path);
        strbuf_printf(path, "ratetop-%s", stamp);
        if (attempt > 1)
            strbuf_printf(path, "-%u", attempt);
        strbuf_puts(path, ".svg");
        int fd = open(path->bytes, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
}

bool snapshot_save_flamegraph(const struct profile_side *profile,
                              const struct profile_side *baseline, const char *subject,
                              struct strbuf *path, struct error *error)
{
    if (!has_samples(&profile->query))
        return error_usage(error,
                           "there are no samples to draw: set a frequency, or wait for some");
    int fd = create_new(path);
    int failure = fd < 0 ? errno : 0;
    if (fd >= 0) {
        struct strbuf svg = {0};
        flamegraph_write(&svg, profile, baseline, subject);
        failure = strbuf_write(&svg, fd);
        strbuf_free(&svg);
        if (close(fd) != 0 && !failure)
            failure = errno;
        if (failure)
            unlink(path->bytes);
    }
    return !failure || error_fail(error, "cannot save %s in the working directory: %s", path->bytes,
                                  strerror(failure));
}
