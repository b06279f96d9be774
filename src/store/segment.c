#include "store/segment.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DIGITS_2 "[0-9][0-9]"
#define DIGITS_6 DIGITS_2 DIGITS_2 DIGITS_2
#define STEM_PATTERN DIGITS_6 DIGITS_2 DIGITS_2 "-" DIGITS_6 DIGITS_2 "T" DIGITS_6 "Z"

struct segment_name segment_name_of(uint64_t number, uint64_t wall_ns)
{
    struct segment_name name = {.number = number};
    time_t seconds = (time_t)(wall_ns / NS_PER_S);
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    size_t length = (size_t)snprintf(name.stem, sizeof name.stem, "%010" PRIu64, number);
    strftime(name.stem + length, sizeof name.stem - length, "-%Y%m%dT%H%M%SZ", &utc);
    return name;
}

struct segment_file_name segment_file_name(const struct segment_name *name, const char *suffix)
{
    struct segment_file_name file;
    snprintf(file.text, sizeof file.text, "%s%.4s", name->stem, suffix);
    return file;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct segment_name *)a)->stem, ((const struct segment_name *)b)->stem);
}

int segment_list(int folder_fd, segment_names *names)
{
    int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        int cause = errno;
        if (fd >= 0)
            close(fd);
        return cause;
    }
    for (const struct dirent *file; (file = readdir(folder));) {
        if (fnmatch(STEM_PATTERN SEGMENT_DATA, file->d_name, 0) != 0 &&
            fnmatch(STEM_PATTERN SEGMENT_INDEX, file->d_name, 0) != 0)
            continue;
        struct segment_name name = {.number = strtoull(file->d_name, NULL, 10)};
        memcpy(name.stem, file->d_name, sizeof name.stem - 1);
        vec_push(names, name);
    }
    closedir(folder);
    vec_sort(names, compare_names);
    size_t kept = 0;
    VEC_FOREACH (name, names) {
        if (kept == 0 || compare_names(name, &names->items[kept - 1]) != 0)
            names->items[kept++] = *name;
    }
    names->count = kept;
    return 0;
}

int segment_open(int folder_fd, const struct segment_name *name, const char *suffix)
{
    int fd = openat(folder_fd, segment_file_name(name, suffix).text,
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
        return fd;
    close(fd);
    errno = ELOOP; /* as for a link */
    return -1;
}

static struct scanner scan_from(int fd, uint64_t offset)
{
    bool found = lseek(fd, (off_t)offset, SEEK_SET) >= 0;
    return (struct scanner){.fd = fd, .can_seek = true, .offset = offset, .ended = !found};
}

static bool find_record(struct scanner *scanner, struct envelope *envelope)
{
    enum scan_result result;
    while ((result = scanner_find_record(scanner, envelope)) == SCAN_WAIT)
        continue;
    return result == SCAN_FOUND;
}

static void skip_record(struct scanner *scanner, const struct envelope *envelope)
{
    scanner_consume(scanner, ENVELOPE_HEADER_SIZE + (size_t)envelope->size);
}

struct survey {
    int data_fd;
    struct segment_contents *contents;
    VEC(struct chunk_entry) indexed;
    struct chunk chunk;
};

static void read_index(struct survey *survey, int index_fd)
{
    struct scanner scanner = scan_from(index_fd, 0);
    uint64_t covered = 0;
    for (struct envelope envelope; find_record(&scanner, &envelope);
         skip_record(&scanner, &envelope)) {
        struct chunk_entry entry;
        if (envelope.kind != ENVELOPE_INDEX ||
            !chunk_entry_get(scanner_bytes(&scanner) + ENVELOPE_HEADER_SIZE, envelope.size, &entry))
            continue;
        if (entry.offset < covered) {
            chunk_entry_free(&entry);
            continue;
        }
        covered = entry.offset + entry.size;
        vec_push(&survey->indexed, entry);
    }
    scanner_free(&scanner);
}

static void note_loss(struct segment_contents *contents)
{
    size_t count = contents->losses.count;
    if (count == 0 || contents->losses.items[count - 1] != contents->chunks.count)
        vec_push(&contents->losses, contents->chunks.count);
}

static bool is_indexed(const struct survey *survey, uint32_t first_checksum)
{
    VEC_FOREACH (entry, &survey->indexed) {
        if (entry->first_checksum == first_checksum)
            return true;
    }
    return false;
}

static void describe_chunk(struct survey *survey, struct chunk_entry entry)
{
    const struct chunk *chunk = &survey->chunk;
    for (size_t i = 0; i < chunk->frame_count; i++) {
        uint32_t causes = 0;
        struct frame *frame = chunk_frame(chunk, i, false, &causes);
        if (!frame)
            break;
        struct frame_mark mark = frame_mark_of(frame, causes);
        chunk_entry_add(&entry, &mark);
        frame_release(frame);
    }
    if (entry.frame_count) {
        vec_push(&survey->contents->chunks, entry);
        survey->contents->index_is_short = true;
    }
    if (entry.frame_count < u64_max(chunk->frame_count, 1))
        note_loss(survey->contents);
}

/* Whether the scanner stands at the end, or at what a write that was cut off leaves there. */
static bool is_at_torn_end(struct scanner *scanner)
{
    struct envelope envelope;
    if (scanner_fill(scanner, ENVELOPE_HEADER_SIZE) != SCAN_FOUND)
        return true;
    bool has_header = envelope_parse(scanner_bytes(scanner), &envelope);
    size_t size = ENVELOPE_HEADER_SIZE + (has_header ? (size_t)envelope.size : 0);
    if (scanner_fill(scanner, size) != SCAN_FOUND)
        return true;
    /* After a power cut, some file systems show zeroes from where the written data ends. */
    const char *end = scanner_bytes(scanner) + size;
    return end[-1] == 0 && end[-2] == 0;
}

/* Reads the chunks that start from `from` up to `to`, which is UINT64_MAX for the file's end. */
static void survey_range(struct survey *survey, uint64_t from, uint64_t to)
{
    struct scanner scanner = scan_from(survey->data_fd, from);
    /* Bytes that were added to an indexed chunk push its last records into this range. */
    bool after_indexed = from > ENVELOPE_SIGNATURE_SIZE;
    for (uint64_t sound = from; sound < to; sound = scanner.offset) {
        struct envelope envelope;
        bool torn = !scanner_has_record(&scanner, &envelope) && is_at_torn_end(&scanner);
        bool found = find_record(&scanner, &envelope);
        if (scanner.offset > sound && (found || !torn))
            note_loss(survey->contents);
        if (!found || scanner.offset >= to)
            break;
        if (envelope.kind != ENVELOPE_CHUNK) {
            if (envelope.kind == ENVELOPE_NEXT && !after_indexed)
                note_loss(survey->contents);
            skip_record(&scanner, &envelope);
            continue;
        }
        struct chunk_entry entry = {.offset = scanner.offset, .first_checksum = envelope.checksum};
        chunk_read(&survey->chunk, &scanner, &envelope, CHUNK_FRAME_LIMIT);
        entry.origin = survey->chunk.origin;
        entry.size = scanner.offset - entry.offset;
        after_indexed = is_indexed(survey, entry.first_checksum);
        if (!after_indexed)
            describe_chunk(survey, entry);
    }
    scanner_free(&scanner);
}

static uint32_t find_newer_format(int data_fd)
{
    char start[ENVELOPE_SIGNATURE_SIZE];
    if (pread(data_fd, start, sizeof start, 0) != sizeof start ||
        memcmp(start, ENVELOPE_MAGIC, ENVELOPE_MAGIC_SIZE) != 0)
        return 0;
    uint32_t format = envelope_load_u32(start + ENVELOPE_MAGIC_SIZE);
    return format > SEGMENT_FORMAT ? format : 0;
}

void segment_survey(int data_fd, int index_fd, struct segment_contents *contents)
{
    *contents = (struct segment_contents){0};
    struct survey survey = {.data_fd = data_fd, .contents = contents};
    if (index_fd >= 0)
        read_index(&survey, index_fd);
    uint64_t covered = ENVELOPE_SIGNATURE_SIZE;
    VEC_FOREACH (entry, &survey.indexed) {
        if (entry->offset > covered)
            survey_range(&survey, covered, entry->offset);
        vec_push(&contents->chunks, *entry);
        covered = entry->offset + entry->size;
    }
    struct stat status;
    if (fstat(data_fd, &status) == 0 && (uint64_t)status.st_size > covered)
        survey_range(&survey, covered, UINT64_MAX);
    /* With chunks of ours in it, another number would be mere damage. */
    if (!contents->chunks.count && (contents->newer_format = find_newer_format(data_fd)))
        contents->losses.count = 0;
    vec_free(&survey.indexed);
    chunk_free(&survey.chunk);
}

void segment_contents_free(struct segment_contents *contents)
{
    VEC_FOREACH (entry, &contents->chunks)
        chunk_entry_free(entry);
    vec_free(&contents->chunks);
    vec_free(&contents->losses);
}

static bool starts_chunk(const struct envelope *envelope, const struct chunk_entry *entry)
{
    return envelope->kind == ENVELOPE_CHUNK && envelope->checksum == entry->first_checksum;
}

void segment_read_chunk(int data_fd, const struct chunk_entry *entry, size_t limit,
                        struct chunk *chunk)
{
    struct scanner scanner = scan_from(data_fd, entry->offset);
    struct envelope envelope;
    bool found = scanner_has_record(&scanner, &envelope) && starts_chunk(&envelope, entry);
    if (!found) {
        scanner_free(&scanner);
        scanner = scan_from(data_fd, 0);
        while ((found = find_record(&scanner, &envelope)) && !starts_chunk(&envelope, entry))
            skip_record(&scanner, &envelope);
    }
    chunk->frame_count = 0;
    if (found)
        chunk_read(chunk, &scanner, &envelope, u64_min(limit, entry->frame_count));
    scanner_free(&scanner);
}
