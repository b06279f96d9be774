/*
 * Frames in a file or a pipe, in the format of docs/internals/recording-format.md. What is read
 * equals what was written, field for field. A path of "-" is stdout or stdin. A folder, which
 * store/folder_writer.h fills, is read like one file.
 */
#pragma once

#include "base/error.h"
#include "base/spool.h"
#include "model/run.h"
#include "store/span.h"

#define RECORDING_FORMAT 2 /* of a file; format 1 is read too, and a folder's 3 */

struct recording_writer;

/*
 * Creates the file with mode 0600. An existing file is an error unless `force`, and even then is
 * left as it is until recording_begin. Call it before anything is launched.
 */
struct recording_writer *recording_create(const char *path, bool force, struct error *error);
/* Writes go through it from now on. Stop it before recording_finish. */
void recording_use_spool(struct recording_writer *writer, struct spool *spool);
/* Once, before the first frame. */
bool recording_begin(struct recording_writer *writer, const struct run_info *run,
                     struct error *error);
/* Writes the frame through at once. Name its sites first. A failure ends all writing. */
bool recording_append(struct recording_writer *writer, const struct frame *frame,
                      struct error *error);
/* Whether the failure was only that the other end of a pipe has gone. Ignore or block SIGPIPE. */
bool recording_pipe_closed(const struct recording_writer *writer);
/*
 * Completes the recording and frees the writer; removes a new file that was never begun.
 * An earlier failure is not reported again. Accepts NULL.
 */
bool recording_finish(struct recording_writer *writer, struct error *error);

struct recording_reader;
struct folder_index;

enum recording_status {
    RECORDING_FRAME,  /* here is the next one */
    RECORDING_WAIT,   /* call again: at once for a file, else when recording_fd is readable */
    RECORDING_DAMAGE, /* `error` says what was skipped or is missing; call again for the rest */
    RECORDING_EMPTY,  /* `error` says that the span has no frame; the end follows */
    RECORDING_END,    /* and so on every later call */
};

/* Waits for the header and reads it. A foreign file or a newer format is an error. */
struct recording_reader *recording_open(const char *path, struct error *error);
/* The same for only the frames that end within the span, and the one that covers its start. */
struct recording_reader *recording_open_span(const char *path, const struct span *span,
                                             struct error *error);
/* The whole recording from a descriptor, which it takes over. `name` is for messages. */
struct recording_reader *recording_open_fd(int fd, const char *name, struct error *error);
/* Accepts NULL. */
void recording_close(struct recording_reader *reader);

/* Call either before recording_run. After the first, the run and its frames have no command lines.
 */
void recording_hide_commands(struct recording_reader *reader);
/* After this they have no secrets. `filter` is borrowed, may be NULL, and matches the real text. */
void recording_mask_secrets(struct recording_reader *reader, const char *filter);

const struct run_info *recording_run(const struct recording_reader *reader);
/* What the user should know of how the span was met, or NULL. */
const char *recording_remark(const struct recording_reader *reader);
/* For a timeline of all that a folder holds; NULL for a file of format 1 or 2. */
const struct folder_index *recording_index(const struct recording_reader *reader);
/* True for a regular file or a folder, which epoll refuses. */
bool recording_can_seek(const struct recording_reader *reader);
int recording_fd(const struct recording_reader *reader);

/* Never blocks. With RECORDING_FRAME, `*frame` is the caller's to release. */
enum recording_status recording_next(struct recording_reader *reader, struct frame **frame,
                                     struct error *error);

/*
 * After RECORDING_END: looks for frames that have been written since. True while a recorder may
 * still add some, and recording_next is worth calling again.
 */
bool recording_follow(struct recording_reader *reader);
/*
 * Where the reader can seek: goes on from that moment, forward or back, to the very end. A folder
 * gives its last frame for a later moment.
 */
void recording_seek(struct recording_reader *reader, struct moment moment);
/* The same for a folder, from the frame of that number, or else the next, or else the last. */
void recording_seek_seq(struct recording_reader *reader, uint64_t seq);
/* After opening or a seek: first gives the frames of about that long before the wanted one. */
void recording_lead_in(struct recording_reader *reader, uint64_t lead_ns);
/* Whether the frame that recording_next last gave was one of those. */
bool recording_is_leading_in(const struct recording_reader *reader);

/*
 * Where the reader can seek: once more the frame that recording_next gave as number `index`, from
 * 0. NULL if there is none, or if the file has changed since.
 */
struct frame *recording_reread(struct recording_reader *reader, uint64_t index, bool with_profile);
