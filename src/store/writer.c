/* The writing half of store/recording.h. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "store/envelope.h"
#include "store/packer.h"
#include "store/recording.h"

struct recording_writer {
    struct destination file;
    struct spool *spool;
    char *name;
    bool begun;
    bool pipe_closed;
    uint64_t frame_count;
    struct packer packer;
    struct error failure;
};

static bool open_stdout(struct recording_writer *writer, struct error *error)
{
    if (isatty(STDOUT_FILENO))
        return error_usage(error, "a recording is binary and stdout is a terminal: give a file "
                                  "name, or pipe it to ratetop --replay -");
    writer->file.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return writer->file.fd >= 0 ||
           error_fail(error, "cannot record to stdout: %s", strerror(errno));
}

static void free_writer(struct recording_writer *writer)
{
    if (writer->file.fd >= 0)
        close(writer->file.fd);
    packer_free(&writer->packer);
    free(writer->name);
    free(writer);
}

struct recording_writer *recording_create(const char *path, bool force, struct error *error)
{
    bool to_stdout = strcmp(path, "-") == 0;
    struct recording_writer *writer = mem_zeroed(1, sizeof *writer);
    writer->file.fd = -1;
    struct destination_rules rules = {.force = force, .is_private = true, .spares_any = true};
    writer->name = mem_strdup(to_stdout ? "stdout" : path);
    if (to_stdout ? open_stdout(writer, error)
                  : destination_open(&writer->file, path, rules, error))
        return writer;
    free_writer(writer);
    return NULL;
}

void recording_use_spool(struct recording_writer *writer, struct spool *spool)
{
    writer->spool = spool;
}

static bool fail(struct recording_writer *writer, const char *cause, struct error *error)
{
    if (writer->frame_count == 0)
        error_fail(&writer->failure, "cannot record to %s: %s", writer->name, cause);
    else
        error_fail(&writer->failure,
                   "cannot record to %s: %s; what was written, up to frame %" PRIu64
                   ", can be replayed",
                   writer->name, cause, writer->frame_count);
    return error_fail(error, "%s", writer->failure.message);
}

static bool write_all(struct recording_writer *writer, const struct strbuf *bytes,
                      struct error *error)
{
    int cause = spool_write(writer->spool, writer->file.fd, bytes);
    if (!cause)
        return true;
    writer->pipe_closed = cause == EPIPE;
    return fail(writer, strerror(cause), error);
}

/* Writes and frees `bytes`, unless making them met a `fault`. */
static bool write_record(struct recording_writer *writer, struct strbuf *bytes, size_t header_at,
                         enum envelope_kind kind, const struct error *fault, struct error *error)
{
    envelope_close(bytes, header_at, kind);
    bool written =
        fault->kind ? fail(writer, fault->message, error) : write_all(writer, bytes, error);
    strbuf_free(bytes);
    return written;
}

bool recording_begin(struct recording_writer *writer, const struct run_info *run,
                     struct error *error)
{
    int cause = destination_empty(&writer->file);
    if (cause)
        return fail(writer, strerror(cause), error);
    struct strbuf bytes = {0};
    strbuf_append(&bytes, ENVELOPE_MAGIC, ENVELOPE_MAGIC_SIZE);
    envelope_append_u32(&bytes, RECORDING_FORMAT);
    size_t header_at = envelope_open(&bytes);
    struct error fault = {0};
    packer_pack_run(&writer->packer, run, &bytes, &fault);
    writer->begun = write_record(writer, &bytes, header_at, ENVELOPE_RUN, &fault, error);
    return writer->begun;
}

bool recording_append(struct recording_writer *writer, const struct frame *frame,
                      struct error *error)
{
    if (writer->failure.kind)
        return error_fail(error, "%s", writer->failure.message);
    struct strbuf bytes = {0};
    size_t header_at = envelope_open(&bytes);
    struct error fault = {0};
    packer_pack_frame(&writer->packer, frame, &bytes, &fault);
    if (!write_record(writer, &bytes, header_at, ENVELOPE_FRAME, &fault, error))
        return false;
    writer->frame_count++;
    return true;
}

bool recording_pipe_closed(const struct recording_writer *writer)
{
    return writer->pipe_closed;
}

static bool write_end(struct recording_writer *writer, struct error *error)
{
    struct strbuf bytes = {0};
    size_t header_at = envelope_open(&bytes);
    envelope_append_u32(&bytes, (uint32_t)writer->frame_count);
    if (!write_record(writer, &bytes, header_at, ENVELOPE_END, &(struct error){0}, error))
        return writer->pipe_closed;
    /* A network file system may report a full disk only now. */
    int closed = close(writer->file.fd);
    writer->file.fd = -1;
    return closed == 0 || fail(writer, strerror(errno), error);
}

bool recording_finish(struct recording_writer *writer, struct error *error)
{
    if (!writer)
        return true;
    if (!writer->begun)
        destination_discard(&writer->file, writer->name);
    bool finished = !writer->begun || writer->failure.kind || write_end(writer, error);
    free_writer(writer);
    return finished;
}
