/*
 * Frames in a file or a pipe, in the format of docs/internals/recording-format.md. What is read
 * equals what was written, field for field. A path of "-" is stdout or stdin.
 */
#pragma once

#include "base/error.h"
#include "base/spool.h"
#include "model/run.h"

#define RECORDING_FORMAT 2 /* what is written; format 1 is read too */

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

enum recording_status {
    RECORDING_FRAME,  /* here is the next one */
    RECORDING_WAIT,   /* call again: at once for a file, else when recording_fd is readable */
    RECORDING_DAMAGE, /* `error` says what was skipped or is missing; call again for the rest */
    RECORDING_END,    /* and so on every later call */
};

/* Waits for the header and reads it. A foreign file or a newer format is an error. */
struct recording_reader *recording_open(const char *path, struct error *error);
/* The same for a descriptor, which it takes over. `name` is for messages. */
struct recording_reader *recording_open_fd(int fd, const char *name, struct error *error);
/* Accepts NULL. */
void recording_close(struct recording_reader *reader);

/* Call either before recording_run. After the first, the run and its frames have no command lines.
 */
void recording_hide_commands(struct recording_reader *reader);
/* After this they have no secrets. `filter` is borrowed, may be NULL, and matches the real text. */
void recording_mask_secrets(struct recording_reader *reader, const char *filter);

const struct run_info *recording_run(const struct recording_reader *reader);
/* True for a regular file, which epoll refuses. */
bool recording_can_seek(const struct recording_reader *reader);
int recording_fd(const struct recording_reader *reader);

/* Never blocks. With RECORDING_FRAME, `*frame` is the caller's to release. */
enum recording_status recording_next(struct recording_reader *reader, struct frame **frame,
                                     struct error *error);

/*
 * Where the reader can seek: once more the frame that recording_next gave as number `index`, from
 * 0. NULL if there is none, or if the file has changed since.
 */
struct frame *recording_reread(struct recording_reader *reader, uint64_t index, bool with_profile);
