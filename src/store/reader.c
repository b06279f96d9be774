/* The reading half of store/recording.h. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/secrets.h"
#include "base/version.h"
#include "store/folder_reader.h"
#include "store/packer.h"
#include "store/recording.h"
#include "store/scanner.h"

#define PLAIN_COMMAND_LIMIT 65536

struct frame_place {
    uint64_t offset; /* of its payload */
    struct envelope envelope;
};

struct recording_reader {
    char *name;
    struct folder_reader *folder; /* if set, it reads the frames */
    struct span span;
    uint64_t first_wall_ns, last_wall_ns; /* of the frames read so far */
    bool in_span;
    uint64_t lead_ns;
    uint64_t frames_offset;
    struct scanner scanner;
    struct packer packer;
    struct run_info run;
    uint64_t sound_offset; /* everything before it has been delivered or reported */
    uint64_t frame_count;
    VEC(struct frame_place) places; /* where it can seek */
    struct map plain_commands;      /* the hashes of those that have no secret */
    const char *filter;
    bool hides_commands;
    bool masks_secrets;
    bool damaged;
    bool ended;
};

static void await_input(const struct recording_reader *reader)
{
    poll(&(struct pollfd){.fd = reader->scanner.fd, .events = POLLIN}, 1, -1);
}

/* Returns whether there are that many bytes. */
static bool await_bytes(struct recording_reader *reader, size_t size)
{
    enum scan_result result;
    while ((result = scanner_fill(&reader->scanner, size)) == SCAN_WAIT)
        await_input(reader);
    return result == SCAN_FOUND;
}

static bool refuse_foreign(const struct recording_reader *reader, struct error *error)
{
    static const struct {
        const char *start;
        const char *advice;
    } kinds[] = {
        {"PERFILE2", "it is perf's; read it with perf report"},
        {"{\"type\":", "it is JSON output, which cannot be replayed; make one with --record"},
        {"\x1f\x8b", "it is compressed with gzip; decompress it first"},
        {"\x28\xb5\x2f\xfd", "it is compressed with zstd; decompress it first"},
        {"", "make one with --record"},
    };
    size_t kind = 0;
    while (strncmp(scanner_bytes(&reader->scanner), kinds[kind].start, strlen(kinds[kind].start)) !=
           0)
        kind++;
    return error_fail(error, "%s is not a ratetop recording: %s", reader->name, kinds[kind].advice);
}

static bool fail_in_header(const struct recording_reader *reader, struct error *error)
{
    const struct scanner *scanner = &reader->scanner;
    if (scanner->read_errno)
        return error_fail(error, "cannot read %s: %s", reader->name, strerror(scanner->read_errno));
    if (scanner->offset == 0 && scanner_available(scanner) == 0)
        return error_fail(error, "%s is empty: nothing was recorded", reader->name);
    return error_fail(error, "%s is cut short within its header: it holds no frame", reader->name);
}

static bool read_signature(struct recording_reader *reader, bool *is_segment, struct error *error)
{
    struct scanner *scanner = &reader->scanner;
    bool whole = await_bytes(reader, ENVELOPE_SIGNATURE_SIZE);
    size_t compared = u64_min(scanner_available(scanner), ENVELOPE_MAGIC_SIZE);
    if (memcmp(scanner_bytes(scanner), ENVELOPE_MAGIC, compared) != 0)
        return refuse_foreign(reader, error);
    if (!whole)
        return fail_in_header(reader, error);
    uint32_t format = envelope_load_u32(scanner_bytes(scanner) + ENVELOPE_MAGIC_SIZE);
    *is_segment = format == SEGMENT_FORMAT;
    if (*is_segment && !scanner->can_seek)
        return error_fail(error,
                          "%s is part of a recorder's folder, and cannot be replayed from a "
                          "pipe: give the folder, or send it with --replay DIR --record -",
                          reader->name);
    if (format < 1 || format > SEGMENT_FORMAT)
        return error_fail(error,
                          "%s is a recording of format %" PRIu32 ", and ratetop " RATETOP_VERSION
                          " reads formats 1 to %d: %s",
                          reader->name, format, SEGMENT_FORMAT,
                          format > SEGMENT_FORMAT ? "use a newer ratetop" : "it is damaged");
    reader->packer.reads_format_1 = format == 1;
    scanner_consume(scanner, ENVELOPE_SIGNATURE_SIZE);
    return true;
}

static const char *payload(const struct recording_reader *reader)
{
    return scanner_bytes(&reader->scanner) + ENVELOPE_HEADER_SIZE;
}

static void consume_record(struct recording_reader *reader, const struct envelope *envelope)
{
    scanner_consume(&reader->scanner, ENVELOPE_HEADER_SIZE + (size_t)envelope->size);
    reader->sound_offset = reader->scanner.offset;
}

static bool read_run(struct recording_reader *reader, struct error *error)
{
    struct envelope envelope;
    if (!await_bytes(reader, ENVELOPE_HEADER_SIZE))
        return fail_in_header(reader, error);
    bool sound =
        envelope_parse(scanner_bytes(&reader->scanner), &envelope) && envelope.kind == ENVELOPE_RUN;
    if (sound && !await_bytes(reader, ENVELOPE_HEADER_SIZE + (size_t)envelope.size))
        return fail_in_header(reader, error);
    if (!sound || !envelope_holds(&envelope, payload(reader)))
        return error_fail(error, "%s has a damaged header, and cannot be replayed", reader->name);
    if (!packer_unpack_run(&reader->packer, payload(reader), envelope.size, &reader->run, error))
        return error_prefix(error, "%s has a damaged header", reader->name);
    consume_record(reader, &envelope);
    reader->frames_offset = reader->scanner.offset;
    return true;
}

static bool read_header(struct recording_reader *reader, bool is_folder, struct error *error)
{
    if (!is_folder && !read_signature(reader, &is_folder, error))
        return false;
    if (!is_folder)
        return read_run(reader, error);
    reader->scanner.can_seek = true;
    reader->folder =
        folder_reader_open(reader->scanner.fd, reader->name, &reader->span, &reader->run, error);
    return reader->folder != NULL;
}

static struct recording_reader *open_reader(int fd, const char *name, const struct span *span,
                                            struct error *error)
{
    struct recording_reader *reader = mem_zeroed(1, sizeof *reader);
    reader->name = mem_strdup(name);
    reader->scanner.fd = fd;
    reader->span = *span;
    struct stat status = {0};
    off_t offset = lseek(fd, 0, SEEK_CUR);
    if (fstat(fd, &status) == 0 && offset >= 0 && S_ISREG(status.st_mode)) {
        reader->scanner.can_seek = true;
        reader->scanner.offset = (uint64_t)offset;
        /* Keeps --force from overwriting it. It fails on one still being written, which is fine. */
        flock(fd, LOCK_SH | LOCK_NB);
    }
    if (read_header(reader, S_ISDIR(status.st_mode), error))
        return reader;
    recording_close(reader);
    return NULL;
}

struct recording_reader *recording_open_fd(int fd, const char *name, struct error *error)
{
    return open_reader(fd, name, &(struct span){0}, error);
}

struct recording_reader *recording_open(const char *path, struct error *error)
{
    return recording_open_span(path, &(struct span){0}, error);
}

struct recording_reader *recording_open_span(const char *path, const struct span *span,
                                             struct error *error)
{
    bool from_stdin = strcmp(path, "-") == 0;
    const char *name = from_stdin ? "stdin" : path;
    if (from_stdin && isatty(STDIN_FILENO)) {
        error_usage(error, "stdin is a terminal, not a recording: give a file name, or pipe "
                           "ratetop --record - to it");
        return NULL;
    }
    int fd = from_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                        : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        error_fail(error, "cannot read %s: %s", name, strerror(errno));
        return NULL;
    }
    return open_reader(fd, name, span, error);
}

void recording_close(struct recording_reader *reader)
{
    if (!reader)
        return;
    folder_reader_close(reader->folder);
    close(reader->scanner.fd);
    scanner_free(&reader->scanner);
    packer_free(&reader->packer);
    run_info_free(&reader->run);
    vec_free(&reader->places);
    map_free(&reader->plain_commands);
    free(reader->name);
    free(reader);
}

void recording_hide_commands(struct recording_reader *reader)
{
    reader->hides_commands = true;
    if (reader->run.target)
        reader->run.target = arena_strndup(&reader->run.arena, reader->run.target,
                                           run_info_subject_length(&reader->run));
    fields_remove(&reader->run.fields, FIELD_COMMAND);
}

/* Most commands are in frame after frame, so each is searched only once. */
static const char *masked(struct recording_reader *reader, const char *command, struct arena *arena)
{
    uint64_t hash = command ? hash_text(0, command) : 0;
    if (!command || map_find(&reader->plain_commands, hash))
        return command;
    if (reader->plain_commands.count == PLAIN_COMMAND_LIMIT)
        map_clear(&reader->plain_commands);
    struct strbuf line = {0};
    if (secrets_mask(&line, command, strlen(command)) && strcmp(line.bytes, command) != 0)
        command = arena_strdup(arena, line.bytes);
    else
        map_insert(&reader->plain_commands, hash, NULL);
    strbuf_free(&line);
    return command;
}

void recording_mask_secrets(struct recording_reader *reader, const char *filter)
{
    reader->masks_secrets = true;
    reader->filter = filter;
    reader->run.target = masked(reader, reader->run.target, &reader->run.arena);
}

/* Accepts NULL, and returns the frame. */
static struct frame *hide_in_frame(struct recording_reader *reader, struct frame *frame)
{
    if (!frame || !(reader->hides_commands || reader->masks_secrets))
        return frame;
    if (reader->hides_commands)
        fields_remove(&frame->fields, FIELD_COMMAND);
    const char *real = NULL, *shown = NULL; /* the threads of a process share one */
    uint64_t matched_filter = 0;
    VEC_FOREACH (task, &frame->tasks) {
        if (task->info.command != real) {
            real = task->info.command;
            shown = reader->hides_commands ? NULL : masked(reader, real, &frame->arena);
            bool matches =
                shown && shown != real && reader->filter && strcasestr(real, reader->filter);
            matched_filter = matches ? hash_text(0, reader->filter) : 0;
        }
        task->info.command = shown;
        if (matched_filter)
            task->info.matched_filter = matched_filter;
        if (task->row.process && task->row.process->command)
            task->row.process->command = shown;
    }
    return frame;
}

static struct frame *unpack_frame(struct recording_reader *reader, const void *bytes, size_t size,
                                  bool with_profile, struct error *error)
{
    return hide_in_frame(reader,
                         packer_unpack_frame(&reader->packer, bytes, size, with_profile, error));
}

const struct run_info *recording_run(const struct recording_reader *reader)
{
    return &reader->run;
}

const char *recording_remark(const struct recording_reader *reader)
{
    return reader->folder ? folder_reader_remark(reader->folder) : NULL;
}

const struct folder_index *recording_index(const struct recording_reader *reader)
{
    return reader->folder ? folder_reader_index(reader->folder) : NULL;
}

bool recording_can_seek(const struct recording_reader *reader)
{
    return reader->scanner.can_seek;
}

int recording_fd(const struct recording_reader *reader)
{
    return reader->scanner.fd;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static enum recording_status report_cut(struct recording_reader *reader, struct error *error)
{
    uint64_t left = reader->scanner.offset - reader->sound_offset;
    struct strbuf cause = {0};
    if (reader->scanner.read_errno)
        strbuf_puts(&cause, strerror(reader->scanner.read_errno));
    else if (left)
        strbuf_printf(&cause, "%" PRIu64 " more byte%s cannot be used", left, plural(left));
    else
        strbuf_puts(&cause, "its recorder was killed, cut off or is still running");
    error_fail(error, "%s is cut short after %" PRIu64 " whole frame%s: %s", reader->name,
               reader->frame_count, plural(reader->frame_count), cause.bytes);
    strbuf_free(&cause);
    reader->ended = true;
    return RECORDING_DAMAGE;
}

/* Covers everything from the last sound record up to where the scanner stands. */
static enum recording_status report_skip(struct recording_reader *reader, uint64_t from,
                                         const char *cause, struct error *error)
{
    uint64_t size = reader->scanner.offset - from;
    error_fail(error,
               "%s is damaged after %" PRIu64 " frame%s (%s): skipped %" PRIu64
               " byte%s at offset %" PRIu64,
               reader->name, reader->frame_count, plural(reader->frame_count), cause, size,
               plural(size), from);
    reader->sound_offset = reader->scanner.offset;
    reader->damaged = true;
    return RECORDING_DAMAGE;
}

/* RECORDING_WAIT for a frame before the span and its lead-in, and RECORDING_END for one after it.
 */
static enum recording_status place_in_span(struct recording_reader *reader,
                                           const struct frame *frame)
{
    uint64_t end_ns = frame->clocks[FRAME_CLOCK_WALL].value_ns;
    uint64_t start_ns = u64_excess(end_ns, frame->elapsed_ns);
    if (reader->frame_count == 1) {
        reader->first_wall_ns = start_ns;
        span_settle(&reader->span, start_ns, 0);
    }
    reader->last_wall_ns = end_ns;
    if (!reader->in_span && end_ns < reader->span.from.ns)
        return reader->span.from.ns - end_ns <= reader->lead_ns ? RECORDING_FRAME : RECORDING_WAIT;
    reader->ended = (reader->in_span ? end_ns : start_ns) > reader->span.to.ns;
    reader->in_span |= !reader->ended;
    if (!reader->ended)
        return RECORDING_FRAME;
    reader->last_wall_ns = 0;
    return RECORDING_END;
}

static enum recording_status take_frame(struct recording_reader *reader,
                                        const struct envelope *envelope, struct frame **frame,
                                        struct error *error)
{
    uint64_t offset = reader->scanner.offset;
    struct error fault = {0};
    /* Without its profile, a frame that is passed over costs a fraction. */
    bool may_pass = !reader->in_span && reader->span.from.kind;
    *frame = unpack_frame(reader, payload(reader), envelope->size, !may_pass, &fault);
    reader->frame_count += *frame != NULL;
    enum recording_status status = *frame ? place_in_span(reader, *frame) : RECORDING_DAMAGE;
    if (may_pass || status != RECORDING_FRAME) {
        frame_release(*frame);
        *frame = status == RECORDING_FRAME
                     ? unpack_frame(reader, payload(reader), envelope->size, true, &fault)
                     : NULL;
    }
    consume_record(reader, envelope);
    if (fault.kind)
        return report_skip(reader, offset, fault.message, error);
    if (!*frame)
        return status;
    if (reader->scanner.can_seek)
        vec_push(&reader->places, (struct frame_place){offset + ENVELOPE_HEADER_SIZE, *envelope});
    return RECORDING_FRAME;
}

static enum recording_status take_end(struct recording_reader *reader,
                                      const struct envelope *envelope, struct error *error)
{
    uint32_t written = envelope_load_u32(payload(reader));
    consume_record(reader, envelope);
    reader->ended = true;
    if (scanner_fill(&reader->scanner, 1) == SCAN_FOUND)
        error_fail(error, "%s goes on after the end of its recording: the rest is not replayed",
                   reader->name);
    else if (!reader->damaged && written != (uint32_t)reader->frame_count)
        error_fail(error, "%s is damaged: it holds %" PRIu64 " frame%s of the %" PRIu32 " written",
                   reader->name, reader->frame_count, plural(reader->frame_count), written);
    else
        return RECORDING_END;
    return RECORDING_DAMAGE;
}

static enum recording_status next_record(struct recording_reader *reader, struct frame **frame,
                                         struct error *error)
{
    if (reader->ended)
        return RECORDING_END;
    struct envelope envelope;
    enum scan_result result = scanner_find_record(&reader->scanner, &envelope);
    if (result == SCAN_WAIT)
        return RECORDING_WAIT;
    if (result == SCAN_ENDED)
        return report_cut(reader, error);
    uint64_t offset = reader->scanner.offset;
    if (offset > reader->sound_offset)
        return report_skip(reader, reader->sound_offset, "no valid checksum", error);
    if (envelope.kind == ENVELOPE_FRAME)
        return take_frame(reader, &envelope, frame, error);
    if (envelope.kind == ENVELOPE_END && envelope.size == sizeof(uint32_t))
        return take_end(reader, &envelope, error);
    consume_record(reader, &envelope);
    /* Frames after a second header are of another run, and must not be summed with ours. */
    reader->ended = envelope.kind == ENVELOPE_RUN;
    return report_skip(reader, offset,
                       reader->ended ? "another recording starts there, and is not replayed"
                                     : "a record of an unknown kind",
                       error);
}

enum recording_status recording_next(struct recording_reader *reader, struct frame **frame,
                                     struct error *error)
{
    *frame = NULL;
    enum recording_status status;
    if (reader->folder) {
        status = folder_reader_next(reader->folder, frame, error);
        hide_in_frame(reader, *frame);
        return status;
    }
    /* A pipe's next frame may have been read already, so its descriptor would not announce it. */
    uint64_t count;
    do {
        count = reader->frame_count;
        status = next_record(reader, frame, error);
    } while (status == RECORDING_WAIT && reader->frame_count != count && !reader->scanner.can_seek);
    if (status != RECORDING_END || reader->in_span || !reader->frame_count)
        return status;
    reader->in_span = true; /* so that it is said once */
    span_refuse(&reader->span, reader->name, reader->first_wall_ns, reader->last_wall_ns, error);
    return RECORDING_EMPTY;
}

bool recording_follow(struct recording_reader *reader)
{
    return reader->folder && folder_reader_follow(reader->folder);
}

void recording_seek(struct recording_reader *reader, struct moment moment)
{
    reader->span = (struct span){.from = moment, .now_ns = moment_now_ns()};
    if (reader->folder) {
        folder_reader_seek(reader->folder, reader->span);
        return;
    }
    int fd = reader->scanner.fd;
    scanner_free(&reader->scanner);
    lseek(fd, (off_t)reader->frames_offset, SEEK_SET);
    reader->scanner = (struct scanner){.fd = fd, .can_seek = true, .offset = reader->frames_offset};
    reader->sound_offset = reader->frames_offset;
    reader->frame_count = 0;
    reader->in_span = reader->ended = false;
}

void recording_seek_seq(struct recording_reader *reader, uint64_t seq)
{
    folder_reader_seek_seq(reader->folder, seq);
}

void recording_lead_in(struct recording_reader *reader, uint64_t lead_ns)
{
    reader->lead_ns = lead_ns;
    if (reader->folder)
        folder_reader_lead_in(reader->folder, lead_ns);
}

bool recording_is_leading_in(const struct recording_reader *reader)
{
    return reader->folder ? folder_reader_is_leading_in(reader->folder) : !reader->in_span;
}

struct frame *recording_reread(struct recording_reader *reader, uint64_t index, bool with_profile)
{
    if (reader->folder)
        return hide_in_frame(reader, folder_reader_reread(reader->folder, index, with_profile));
    if (index >= reader->places.count)
        return NULL;
    const struct frame_place *place = &reader->places.items[index];
    size_t size = place->envelope.size;
    char *bytes = mem_resize(NULL, size, 1);
    struct frame *frame = NULL;
    if (pread(reader->scanner.fd, bytes, size, (off_t)place->offset) == (ssize_t)size &&
        envelope_holds(&place->envelope, bytes))
        frame = unpack_frame(reader, bytes, size, with_profile, NULL);
    free(bytes);
    return frame;
}
