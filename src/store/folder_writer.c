#include "store/folder_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "base/thread.h"
#include "store/folder_appender.h"
#include "store/folder_index.h"

#define QUEUE_LIMIT_BYTES ((size_t)8 << 20)
#define RETRY_NS NS_PER_S
#define STALL_NS (5 * NS_PER_S)
/* Since the last frame that was written. It is within the grace that a signal gives. */
#define FINISH_PATIENCE_NS (5 * NS_PER_S)

/* Beside the errno values. */
#define TROUBLE_STALLED (-1)

struct queued_frame {
    struct queued_frame *next;
    struct frame_mark mark;
    struct strbuf plain;
    int missed; /* the trouble that cost the frames before it, or 0 */
};

struct folder_writer {
    char *name;
    bool live, has_thread;
    struct folder_appender appender; /* the thread's alone while it runs */
    int missed;                      /* for the next frame that is queued */
    int told_trouble;
    uint64_t told_missed_count;
    bool tells_of_sharing;

    struct thread thread; /* its lock covers the rest */
    struct queued_frame *oldest, **end;
    size_t queued_bytes;
    uint64_t queued_count, missed_count;
    uint64_t progress_ns; /* when the oldest frame became that */
    int trouble;          /* of the last write */
    int sync_errno;
    bool stopping, stopped;
};

static const char *describe(int trouble)
{
    return trouble == TROUBLE_STALLED ? "the disk was stalled"
           : trouble == E2BIG         ? "one interval needs more room than --keep gives"
                                      : strerror(trouble);
}

static void remove_oldest(struct folder_writer *writer)
{
    struct queued_frame *frame = writer->oldest;
    writer->oldest = frame->next;
    if (!writer->oldest)
        writer->end = &writer->oldest;
    writer->queued_bytes -= frame->plain.length;
    writer->queued_count--;
    writer->progress_ns = thread_now_ns();
    strbuf_free(&frame->plain);
    free(frame);
}

/* `missed` is the trouble that cost the frame before, if it was this thread that gave it up. */
static void write_oldest(struct folder_writer *writer, int *missed)
{
    const struct queued_frame *frame = writer->oldest;
    int why = frame->missed ? frame->missed : *missed;
    thread_unlock(&writer->thread);
    int cause = folder_appender_add(&writer->appender, &frame->plain, &frame->mark,
                                    why ? describe(why) : NULL);
    thread_lock(&writer->thread);
    writer->trouble = cause;
    if (writer->appender.sync_errno)
        writer->sync_errno = writer->appender.sync_errno;
    writer->appender.sync_errno = 0;
    if (!cause || cause == E2BIG) {
        *missed = cause;
        writer->missed_count += cause != 0;
        remove_oldest(writer);
    }
    thread_wake(&writer->thread);
}

static void *write_queued(void *context)
{
    struct folder_writer *writer = context;
    int missed = 0;
    thread_lock(&writer->thread);
    while (writer->oldest || !writer->stopping) {
        if (!writer->oldest) {
            thread_wait(&writer->thread, THREAD_FOREVER);
            continue;
        }
        bool is_last_try = writer->stopping;
        write_oldest(writer, &missed);
        if (!writer->trouble || writer->trouble == E2BIG)
            continue;
        if (is_last_try)
            break;
        for (uint64_t retry_ns = thread_now_ns() + RETRY_NS;
             !writer->stopping && thread_wait(&writer->thread, retry_ns);)
            continue;
    }
    thread_unlock(&writer->thread);
    int cause = folder_appender_finish(&writer->appender);
    thread_lock(&writer->thread);
    writer->sync_errno = cause ? cause : writer->sync_errno;
    writer->stopped = true;
    thread_wake(&writer->thread);
    thread_unlock(&writer->thread);
    return NULL;
}

struct folder_writer *folder_writer_open(const char *path, struct keep keep, struct error *error)
{
    struct folder_writer *writer = mem_zeroed(1, sizeof *writer);
    if (!folder_space_open(&writer->appender.space, path, keep, error)) {
        free(writer);
        return NULL;
    }
    writer->name = mem_strdup(path);
    writer->end = &writer->oldest;
    writer->tells_of_sharing = writer->appender.space.is_shared;
    return writer;
}

bool folder_writer_begin(struct folder_writer *writer, const struct run_info *run, bool live,
                         struct error *error)
{
    struct folder_appender *appender = &writer->appender;
    writer->live = live;
    appender->origin.run_id = hash_mix(moment_now_ns(), (uint64_t)getpid());
    appender->origin.boot_id = live ? folder_boot_id() : 0;
    if (!chunk_encode_run(run, &appender->run, error))
        return error_prefix(error, "cannot record to %s", writer->name);
    appender->syncer = syncer_create();
    writer->has_thread = appender->syncer && thread_start(&writer->thread, write_queued, writer);
    return writer->has_thread ||
           error_fail(error,
                      "cannot record to %s: no thread can be started; raise the limit on tasks",
                      writer->name);
}

static int present_trouble(const struct folder_writer *writer)
{
    bool stalled = writer->oldest && thread_now_ns() - writer->progress_ns > STALL_NS;
    return writer->trouble ? writer->trouble : stalled ? TROUBLE_STALLED : 0;
}

/* The frames that stay are the earliest, which show how the trouble began. */
static bool has_room(const struct folder_writer *writer, size_t bytes)
{
    return !writer->oldest || writer->queued_bytes + bytes <= QUEUE_LIMIT_BYTES;
}

static void enqueue(struct folder_writer *writer, struct queued_frame frame)
{
    if (!writer->oldest)
        writer->progress_ns = thread_now_ns();
    frame.missed = writer->missed;
    writer->missed = 0;
    *writer->end = mem_copy(&frame, sizeof frame);
    writer->end = &(*writer->end)->next;
    writer->queued_bytes += frame.plain.length;
    writer->queued_count++;
    thread_wake(&writer->thread);
}

bool folder_writer_append(struct folder_writer *writer, const struct frame *frame, uint32_t causes,
                          struct error *error)
{
    struct queued_frame queued = {.mark = frame_mark_of(frame, causes)};
    bool encoded = chunk_encode_frame(frame, causes, &queued.plain, NULL);
    thread_lock(&writer->thread);
    while (!writer->live && !writer->trouble && !has_room(writer, queued.plain.length))
        thread_wait(&writer->thread, THREAD_FOREVER);
    int trouble = encoded ? writer->trouble : EMSGSIZE;
    if (encoded && has_room(writer, queued.plain.length)) {
        enqueue(writer, queued);
    } else {
        writer->missed = trouble ? trouble : TROUBLE_STALLED;
        writer->missed_count++;
        strbuf_free(&queued.plain);
    }
    thread_unlock(&writer->thread);
    return writer->live || !trouble ||
           error_fail(error, "cannot record to %s: %s", writer->name, describe(trouble));
}

static bool tell_of_trouble(struct folder_writer *writer, struct error *news)
{
    int trouble = writer->missed ? writer->missed : present_trouble(writer);
    uint64_t missed = writer->missed_count - writer->told_missed_count;
    if (trouble == writer->told_trouble && (trouble || !missed))
        return false;
    writer->told_trouble = trouble;
    if (trouble) {
        error_fail(news, "cannot write to %s: %s; %s", writer->name,
                   trouble == TROUBLE_STALLED ? "the disk is stalled" : describe(trouble),
                   trouble == E2BIG ? "raise it" : "intervals wait in memory while there is room");
        return true;
    }
    writer->told_missed_count = writer->missed_count;
    error_fail(news, "writing to %s again; %" PRIu64 " interval%s missed", writer->name, missed,
               missed == 1 ? " was" : "s were");
    return true;
}

bool folder_writer_take_news(struct folder_writer *writer, struct error *news)
{
    if (writer->tells_of_sharing) {
        writer->tells_of_sharing = false;
        error_fail(news,
                   "other users can write to %s, so they can remove or forge what is recorded; "
                   "chmod go-w prevents that",
                   writer->name);
        return true;
    }
    thread_lock(&writer->thread);
    bool found = tell_of_trouble(writer, news);
    if (!found && writer->sync_errno) {
        error_fail(news, "cannot sync %s: %s; the latest intervals may be lost", writer->name,
                   strerror(writer->sync_errno));
        writer->sync_errno = 0;
        found = true;
    }
    thread_unlock(&writer->thread);
    return found;
}

/* False if the thread is stuck. It then keeps the writer, until the program ends. */
static bool stop(struct folder_writer *writer, struct error *failure)
{
    thread_lock(&writer->thread);
    writer->stopping = true;
    writer->progress_ns = thread_now_ns();
    thread_wake(&writer->thread);
    while (!writer->stopped &&
           thread_wait(&writer->thread,
                       writer->live ? writer->progress_ns + FINISH_PATIENCE_NS : THREAD_FOREVER))
        continue;
    bool stopped = writer->stopped;
    uint64_t lost = writer->queued_count + writer->missed_count - writer->told_missed_count;
    int trouble = writer->trouble ? writer->trouble : writer->missed;
    if (lost)
        error_fail(failure, "cannot record to %s: %s; %" PRIu64 " interval%s missed", writer->name,
                   describe(trouble ? trouble : TROUBLE_STALLED), lost,
                   lost == 1 ? " was" : "s were");
    else if (writer->sync_errno)
        error_fail(failure, "cannot sync %s: %s; the latest intervals may be lost", writer->name,
                   strerror(writer->sync_errno));
    thread_unlock(&writer->thread);
    return stopped;
}

bool folder_writer_finish(struct folder_writer *writer, struct error *error)
{
    if (!writer)
        return true;
    struct error failure = {0};
    if (!writer->has_thread || stop(writer, &failure)) {
        if (writer->has_thread)
            thread_join(&writer->thread);
        else
            folder_appender_finish(&writer->appender);
        while (writer->oldest)
            remove_oldest(writer);
        free(writer->name);
        free(writer);
    }
    return !failure.kind || error_fail(error, "%s", failure.message);
}
