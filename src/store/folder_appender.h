/* Puts encoded frames into chunks and segments. Its calls wait for the disk. */
#pragma once

#include "store/folder_space.h"
#include "store/syncer.h"

/* Open `space`, and set `origin` but for its seq_base, `run` and `syncer`. The rest starts as zero.
 */
struct folder_appender {
    struct folder_space space;
    struct chunk_origin origin;
    struct strbuf run; /* from chunk_encode_run */
    struct syncer *syncer;
    int sync_errno; /* of a sync that failed, until the owner clears it */

    bool has_surveyed, has_segment;
    int fds[2];
    uint64_t segment_start_ns, segment_size;
    struct chunk_packer packer;
    struct chunk_entry entry; /* of the open chunk, if it has frames */
    struct strbuf bytes;
};

/*
 * `missed` says why the frames before this one were not written, or is NULL. Returns 0 or an errno
 * as folder_space_append does; the same frame can then be tried again.
 */
int folder_appender_add(struct folder_appender *appender, const struct strbuf *frame,
                        const struct frame_mark *mark, const char *missed);
/* Completes the index, syncs, and frees all that it holds. Returns 0 or an errno. */
int folder_appender_finish(struct folder_appender *appender);
