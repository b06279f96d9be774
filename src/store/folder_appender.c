#include "store/folder_appender.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DATA_FILE,
    INDEX_FILE,
};

/* The numbers of segments, which start at 1, are the other keys. */
#define FOLDER_SYNC_KEY 0

static void sync_soon(struct folder_appender *appender, int fd, uint64_t key)
{
    int cause = syncer_add(appender->syncer, fd, key);
    if (cause)
        appender->sync_errno = cause;
}

/* A chunk that misses its index is found all the same, so a failure here loses nothing. */
static void close_chunk(struct folder_appender *appender)
{
    if (appender->entry.frame_count) {
        strbuf_clear(&appender->bytes);
        chunk_entry_put(&appender->entry, &appender->bytes);
        folder_space_append(&appender->space, appender->fds, INDEX_FILE, &appender->bytes);
    }
    chunk_entry_free(&appender->entry);
}

static void close_segment(struct folder_appender *appender)
{
    if (!appender->has_segment)
        return;
    close_chunk(appender);
    close(appender->fds[DATA_FILE]);
    close(appender->fds[INDEX_FILE]);
    folder_space_drop_empty(&appender->space);
    appender->has_segment = false;
}

/* Somebody may also have removed it, or cut it short. */
static bool segment_is_done(const struct folder_appender *appender, const struct frame_mark *mark)
{
    struct stat status;
    return appender->segment_size >= appender->space.segment_bytes ||
           mark->boot_ns - appender->segment_start_ns >= appender->space.segment_ns ||
           fstat(appender->fds[DATA_FILE], &status) != 0 || status.st_nlink == 0 ||
           (uint64_t)status.st_size != appender->segment_size;
}

static int open_segment(struct folder_appender *appender, const struct frame_mark *mark)
{
    int cause = folder_space_create(&appender->space, mark->wall_ns, appender->fds);
    appender->has_segment = !cause;
    appender->segment_start_ns = mark->boot_ns;
    appender->segment_size = 0;
    return cause;
}

static int write_frame(struct folder_appender *appender, const struct strbuf *frame,
                       const struct frame_mark *mark, const char *missed)
{
    struct strbuf *bytes = &appender->bytes;
    struct chunk_entry *entry = &appender->entry;
    bool starts_segment = appender->segment_size == 0;
    strbuf_clear(bytes);
    if (starts_segment) {
        strbuf_append(bytes, ENVELOPE_MAGIC, ENVELOPE_MAGIC_SIZE);
        envelope_append_u32(bytes, SEGMENT_FORMAT);
    }
    size_t record_at = bytes->length;
    if (!entry->frame_count)
        chunk_packer_start(&appender->packer, &appender->origin, missed, &appender->run);
    int cause = chunk_packer_add(&appender->packer, frame, bytes)
                    ? folder_space_append(&appender->space, appender->fds, DATA_FILE, bytes)
                    : ENOMEM;
    if (cause)
        return cause;

    struct envelope envelope;
    if (!entry->frame_count && envelope_parse(bytes->bytes + record_at, &envelope))
        *entry = (struct chunk_entry){.origin = appender->origin,
                                      .offset = appender->segment_size + record_at,
                                      .first_checksum = envelope.checksum};
    appender->segment_size += bytes->length;
    entry->size = appender->segment_size - entry->offset;
    chunk_entry_add(entry, mark);
    sync_soon(appender, appender->fds[DATA_FILE], appender->space.next_number);
    if (starts_segment)
        sync_soon(appender, appender->space.fd, FOLDER_SYNC_KEY);
    folder_space_expire(&appender->space, mark->boot_ns);
    return 0;
}

static int try_frame(struct folder_appender *appender, const struct strbuf *frame,
                     const struct frame_mark *mark, const char *missed)
{
    if (appender->has_segment && segment_is_done(appender, mark))
        close_segment(appender);
    if (missed || !chunk_entry_takes(&appender->entry, mark) ||
        chunk_packer_is_full(&appender->packer))
        close_chunk(appender);
    int cause = appender->has_segment ? 0 : open_segment(appender, mark);
    if (!cause)
        cause = write_frame(appender, frame, mark, missed);
    if (cause)
        close_segment(appender);
    return cause;
}

int folder_appender_add(struct folder_appender *appender, const struct strbuf *frame,
                        const struct frame_mark *mark, const char *missed)
{
    if (!appender->has_surveyed) {
        folder_space_survey(&appender->space, appender->origin.boot_id, mark);
        appender->origin.seq_base = appender->space.last_seq;
        appender->has_surveyed = true;
    }
    int cause = try_frame(appender, frame, mark, missed);
    /* The segment that was open may have been all that stood in the way. */
    if (cause == E2BIG ||
        ((cause == ENOSPC || cause == EDQUOT) && folder_space_give_way(&appender->space)))
        cause = try_frame(appender, frame, mark, missed);
    return cause;
}

int folder_appender_finish(struct folder_appender *appender)
{
    close_segment(appender);
    int cause = syncer_destroy(appender->syncer);
    folder_space_close(&appender->space);
    chunk_packer_free(&appender->packer);
    strbuf_free(&appender->run);
    strbuf_free(&appender->bytes);
    return cause ? cause : appender->sync_errno;
}
