#include "store/folder_space.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/path_walk.h"

#define SEGMENT_LIMIT_BYTES ((uint64_t)8 << 20)
#define SEGMENT_LIMIT_NS (3600 * NS_PER_S)
/* The oldest goes a segment at a time, which is at most this part of what is kept. */
#define SEGMENTS_AT_LEAST 8
#define BLOCK_BYTES 4096

static const char *const suffixes[] = {SEGMENT_DATA, SEGMENT_INDEX};

static int open_or_make(const struct path_end *end)
{
    if (!end->exists && mkdirat(end->directory_fd, end->name, 0700) != 0)
        return -1;
    int fd = openat(end->directory_fd, end->name,
                    O_RDONLY | O_DIRECTORY | O_CLOEXEC | (end->is_descriptor ? 0 : O_NOFOLLOW));
    struct stat status;
    if (fd >= 0 && !end->exists && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
        (status.st_mode & ACCESSPERMS) == 0700 && status.st_nlink <= 2)
        destination_hand_over(fd);
    return fd;
}

static bool open_folder(struct folder_space *space, const char *path, struct error *error)
{
    struct strbuf trimmed = {0};
    strbuf_puts(&trimmed, path);
    while (trimmed.length > 1 && trimmed.bytes[trimmed.length - 1] == '/')
        strbuf_set_length(&trimmed, trimmed.length - 1);
    struct path_end end;
    bool found = path_walk(trimmed.bytes, true, &end, error);
    strbuf_free(&trimmed);
    if (!found)
        return false;
    space->fd = open_or_make(&end);
    int cause = errno;
    close(end.directory_fd);
    if (space->fd < 0 || faccessat(space->fd, ".", W_OK | X_OK, AT_EACCESS) != 0)
        return error_fail(error, "%s", strerror(space->fd < 0 ? cause : errno));
    /* Where the file system has no locks, nothing is known to be in use. */
    return flock(space->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           error_fail(error, "another ratetop is already recording into it: stop that one, or "
                             "choose another folder");
}

bool folder_space_open(struct folder_space *space, const char *path, struct keep keep,
                       struct error *error)
{
    *space = (struct folder_space){.fd = -1, .keep = keep, .block_bytes = BLOCK_BYTES};
    struct stat status = {0};
    if (!open_folder(space, path, error)) {
        folder_space_close(space);
        return error_prefix(error, "cannot record to '%.200s'", path);
    }
    fstat(space->fd, &status);
    space->is_shared = status.st_mode & (S_IWGRP | S_IWOTH);
    space->has_group =
        (status.st_mode & S_ISGID) && !space->is_shared && status.st_uid == geteuid();
    return true;
}

void folder_space_close(struct folder_space *space)
{
    if (space->fd >= 0)
        close(space->fd);
    space->fd = -1;
    vec_free(&space->segments);
}

static uint64_t in_blocks(const struct folder_space *space, uint64_t bytes)
{
    return (bytes + space->block_bytes - 1) / space->block_bytes * space->block_bytes;
}

static void resize(struct folder_space *space, uint64_t *size, uint64_t bytes)
{
    space->used_bytes += in_blocks(space, bytes) - in_blocks(space, *size);
    space->peak_bytes = u64_max(space->peak_bytes, space->used_bytes);
    *size = bytes;
}

/* Returns 0 or an errno. A file that cannot be removed goes on counting. */
static int remove_segment(struct folder_space *space, size_t position)
{
    struct kept_segment *segment = &space->segments.items[position];
    for (size_t which = ARRAY_COUNT(suffixes); which-- > 0;) {
        if (unlinkat(space->fd, segment_file_name(&segment->name, suffixes[which]).text, 0) != 0 &&
            errno != ENOENT && segment->sizes[which])
            return errno;
        resize(space, &segment->sizes[which], 0);
    }
    memmove(segment, segment + 1, (--space->segments.count - position) * sizeof *segment);
    return 0;
}

/* The folder itself counts too, with a block to grow by. */
static int make_room(struct folder_space *space, uint64_t bytes, size_t spared_count)
{
    struct stat status = {0};
    fstat(space->fd, &status);
    bytes += in_blocks(space, (uint64_t)status.st_size) + space->block_bytes;
    if (bytes > space->keep.bytes)
        return E2BIG;
    while (space->used_bytes + bytes > space->keep.bytes) {
        int cause = space->segments.count > spared_count ? remove_segment(space, 0) : E2BIG;
        if (cause)
            return cause;
    }
    return 0;
}

static int create_file(const struct folder_space *space, const struct segment_name *name,
                       const char *suffix)
{
    int fd = openat(space->fd, segment_file_name(name, suffix).text,
                    O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && space->has_group)
        fchmod(fd, 0640);
    else if (fd >= 0)
        destination_hand_over(fd);
    return fd;
}

/* The size of the file, or -1 if it is none that this recorder may count and remove. */
static off_t own_size(const struct folder_space *space, const struct segment_name *name,
                      const char *suffix)
{
    struct stat status;
    uid_t uid;
    gid_t gid;
    if (fstatat(space->fd, segment_file_name(name, suffix).text, &status, AT_SYMLINK_NOFOLLOW) !=
            0 ||
        !S_ISREG(status.st_mode))
        return -1;
    bool is_own =
        status.st_uid == geteuid() || (path_walk_sudo_user(&uid, &gid) && status.st_uid == uid);
    return !space->is_shared || (is_own && status.st_nlink == 1) ? status.st_size : -1;
}

/* What the last recorder left out of the index would otherwise be read by every replay. */
static void rewrite_index(struct folder_space *space, struct kept_segment *segment,
                          const struct segment_contents *contents)
{
    struct strbuf bytes = {0};
    VEC_FOREACH (entry, &contents->chunks)
        chunk_entry_put(entry, &bytes);
    uint64_t needed =
        space->used_bytes + in_blocks(space, bytes.length) - in_blocks(space, segment->sizes[1]);
    if (needed == space->used_bytes || needed + space->segment_bytes <= space->keep.bytes) {
        unlinkat(space->fd, segment_file_name(&segment->name, SEGMENT_INDEX).text, 0);
        int fd = create_file(space, &segment->name, SEGMENT_INDEX);
        if (fd >= 0) {
            strbuf_write(&bytes, fd);
            resize(space, &segment->sizes[1], bytes.length);
            close(fd);
        }
    }
    strbuf_free(&bytes);
}

/* Gives the entry of its last chunk, without the marks, or one of no frames. */
static struct chunk_entry survey_segment(struct folder_space *space, struct kept_segment *segment)
{
    struct segment_contents contents = {0};
    int data_fd = segment->sizes[0] ? segment_open(space->fd, &segment->name, SEGMENT_DATA) : -1;
    int index_fd = segment->sizes[1] ? segment_open(space->fd, &segment->name, SEGMENT_INDEX) : -1;
    if (data_fd >= 0) {
        segment_survey(data_fd, index_fd, &contents);
        close(data_fd);
    }
    if (index_fd >= 0)
        close(index_fd);
    if (contents.index_is_short)
        rewrite_index(space, segment, &contents);
    struct chunk_entry last = {0};
    if (contents.chunks.count)
        last = contents.chunks.items[contents.chunks.count - 1];
    last.marks = (struct strbuf){0};
    segment_contents_free(&contents);
    return last;
}

/* Newest first, since the last setting of the clock in each boot counts as the right one. */
static void find_ages(struct folder_space *space, uint64_t boot_id, const struct frame_mark *now)
{
    uint64_t present_offset = now->wall_ns - now->boot_ns, offset = present_offset;
    int64_t later_ns = (int64_t)now->boot_ns;
    for (size_t i = space->segments.count; i-- > 0;) {
        struct kept_segment *segment = &space->segments.items[i];
        struct chunk_entry last = survey_segment(space, segment);
        if (last.frame_count) {
            if (!boot_id || last.origin.boot_id != boot_id)
                offset = chunk_entry_clock_offset(&last);
            boot_id = last.origin.boot_id;
            int64_t end_ns = (int64_t)(last.boot_end_ns + offset - present_offset);
            later_ns = end_ns < later_ns ? end_ns : later_ns;
            space->last_seq = u64_max(space->last_seq, last.origin.seq_base + last.last_seq);
        }
        segment->end_ns = later_ns;
    }
}

static void size_segments(struct folder_space *space)
{
    struct statvfs system;
    uint64_t room = space->keep.bytes;
    if (fstatvfs(space->fd, &system) == 0 && system.f_blocks)
        room = u64_min(room, space->used_bytes + (uint64_t)system.f_bavail * system.f_frsize);
    space->segment_bytes =
        u64_min(u64_max(room, KEEP_LEAST_BYTES) / SEGMENTS_AT_LEAST, SEGMENT_LIMIT_BYTES);
    space->segment_ns = u64_min(space->keep.ns / SEGMENTS_AT_LEAST, SEGMENT_LIMIT_NS);
}

void folder_space_survey(struct folder_space *space, uint64_t boot_id, const struct frame_mark *now)
{
    segment_names names = {0};
    segment_list(space->fd, &names);
    space->next_number = 1;
    VEC_FOREACH (name, &names) {
        off_t sizes[] = {own_size(space, name, SEGMENT_DATA), own_size(space, name, SEGMENT_INDEX)};
        bool is_foreign = sizes[0] < 0 && sizes[1] < 0;
        /* Ours come after another user's too, but those cannot use up the numbers. */
        if (!is_foreign || name->number < SEGMENT_NUMBER_LIMIT / 2)
            space->next_number = name->number + 1;
        if (is_foreign)
            continue;
        struct kept_segment *segment =
            vec_push(&space->segments, (struct kept_segment){.name = *name});
        for (size_t which = 0; which < ARRAY_COUNT(sizes); which++)
            resize(space, &segment->sizes[which], sizes[which] < 0 ? 0 : (uint64_t)sizes[which]);
    }
    vec_free(&names);
    size_segments(space);
    find_ages(space, boot_id, now);
}

int folder_space_create(struct folder_space *space, uint64_t wall_ns, int fds[2])
{
    int cause = make_room(space, 0, 0);
    for (; !cause; space->next_number++) {
        if (space->next_number > SEGMENT_NUMBER_LIMIT)
            return EOVERFLOW;
        struct segment_name name = segment_name_of(space->next_number, wall_ns);
        fds[0] = create_file(space, &name, SEGMENT_DATA);
        fds[1] = fds[0] < 0 ? -1 : create_file(space, &name, SEGMENT_INDEX);
        if (fds[1] >= 0) {
            vec_push(&space->segments, (struct kept_segment){.name = name});
            space->next_number++;
            return 0;
        }
        cause = errno == EEXIST ? 0 : errno;
        if (fds[0] >= 0) {
            unlinkat(space->fd, segment_file_name(&name, SEGMENT_DATA).text, 0);
            close(fds[0]);
        }
    }
    fds[0] = fds[1] = -1;
    return cause;
}

static struct kept_segment *newest(const struct folder_space *space)
{
    return &space->segments.items[space->segments.count - 1];
}

int folder_space_append(struct folder_space *space, const int fds[2], size_t which,
                        const struct strbuf *bytes)
{
    uint64_t size = newest(space)->sizes[which];
    uint64_t growth = in_blocks(space, size + bytes->length) - in_blocks(space, size);
    int cause = growth ? make_room(space, growth, 1) : 0;
    if (cause)
        return cause;
    cause = strbuf_write(bytes, fds[which]);
    if (!cause || ftruncate(fds[which], (off_t)size) != 0)
        resize(space, &newest(space)->sizes[which], size + bytes->length);
    return cause;
}

void folder_space_drop_empty(struct folder_space *space)
{
    if (newest(space)->sizes[0] == 0)
        remove_segment(space, space->segments.count - 1);
}

void folder_space_expire(struct folder_space *space, uint64_t boot_ns)
{
    newest(space)->end_ns = (int64_t)boot_ns;
    while (space->segments.count > 1 && space->segments.items->end_ns < (int64_t)boot_ns &&
           boot_ns - (uint64_t)space->segments.items->end_ns > space->keep.ns &&
           remove_segment(space, 0) == 0)
        continue;
}

bool folder_space_give_way(struct folder_space *space)
{
    if (!space->segments.count)
        return false;
    const uint64_t *sizes = space->segments.items->sizes;
    uint64_t left = space->used_bytes - in_blocks(space, sizes[0]) - in_blocks(space, sizes[1]);
    return left >= space->peak_bytes / 2 && remove_segment(space, 0) == 0;
}
