#include "app/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/destination.h"
#include "output/flamegraph.h"

/* A healthy disk is done by then, so the answer can name the file or the failure. */
#define PATIENCE_NS (50 * NS_PER_MS)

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

static int write_new(void *context, const struct strbuf *svg)
{
    struct strbuf *path = context;
    int fd = create_new(path);
    if (fd < 0)
        return errno;
    destination_hand_over(fd);
    int failure = strbuf_write(svg, fd);
    if (close(fd) != 0 && !failure)
        failure = errno;
    if (failure)
        unlink(path->bytes);
    return failure;
}

/* Waits until the save has ended. */
static bool conclude(struct snapshot *snapshot, struct error *error)
{
    int failure = snapshot->early_failure ? snapshot->early_failure : spool_stop(snapshot->spool);
    spool_destroy(snapshot->spool);
    snapshot->spool = NULL;
    return !failure || error_fail(error, "cannot save %s in the working directory: %s",
                                  snapshot->path.bytes, strerror(failure));
}

bool snapshot_save_flamegraph(struct snapshot *snapshot, const struct profile_side *profile,
                              const struct profile_side *baseline, const char *subject,
                              struct strbuf *path, struct error *error)
{
    if (snapshot->spool)
        return error_fail(error, "the flame graph before is still being saved: wait for the "
                                 "working directory to answer");
    if (!has_samples(&profile->query))
        return error_usage(error,
                           "there are no samples to draw: set a frequency, or wait for some");
    struct strbuf svg = {0};
    flamegraph_write(&svg, profile, baseline, subject);
    snapshot->spool = spool_create();
    spool_start(snapshot->spool);
    snapshot->early_failure = spool_replace(snapshot->spool, write_new, &snapshot->path, &svg);
    strbuf_free(&svg);
    if (!spool_flush(snapshot->spool, PATIENCE_NS))
        return true;
    if (!conclude(snapshot, error))
        return false;
    strbuf_puts(path, snapshot->path.bytes);
    return true;
}

static void say_outcome(struct snapshot *snapshot, struct diagnostics *diagnostics)
{
    struct error error = {0};
    if (conclude(snapshot, &error))
        diagnostics_say(diagnostics, "saved a flame graph as %s", snapshot->path.bytes);
    else
        diagnostics_say(diagnostics, "%s", error.message);
}

void snapshot_report(struct snapshot *snapshot, struct diagnostics *diagnostics)
{
    if (snapshot->spool && !spool_backlog(snapshot->spool))
        say_outcome(snapshot, diagnostics);
}

void snapshot_finish(struct snapshot *snapshot, struct diagnostics *diagnostics)
{
    if (snapshot->spool)
        say_outcome(snapshot, diagnostics);
    strbuf_free(&snapshot->path);
}
