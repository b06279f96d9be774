#include "store/folder_index.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"

uint64_t folder_boot_id(void)
{
    char text[64];
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text);
    if (fd >= 0)
        close(fd);
    return length > 0 ? hash_bytes(0, text, (size_t)length) : 0;
}

int folder_index_open(const struct folder_index *index, size_t segment)
{
    return index->is_alone ? fcntl(index->fd, F_DUPFD_CLOEXEC, 0)
                           : segment_open(index->fd, &index->segments.items[segment], SEGMENT_DATA);
}

/* Across a boot no step can be seen, but for one that would make time go back. */
static uint64_t axis_shift_after(const struct folder_chunk *last, const struct chunk_entry *entry)
{
    uint64_t shift_ns = last->axis_shift_ns - (uint64_t)folder_clock_step(&last->entry, entry);
    uint64_t overlap_ns =
        u64_excess(last->entry.wall_end_ns + last->axis_shift_ns, entry->wall_start_ns + shift_ns);
    return shift_ns + (overlap_ns > CHUNK_SLACK_NS ? overlap_ns : 0);
}

static void add_chunk(struct folder_index *index, size_t segment, struct chunk_entry entry)
{
    struct folder_chunk chunk = {.entry = entry, .segment = segment};
    if (index->chunks.count) {
        const struct folder_chunk *last = &index->chunks.items[index->chunks.count - 1];
        bool restarted = last->entry.origin.run_id != entry.origin.run_id;
        uint64_t end_ns = last->entry.end_ns + last->shift_ns;
        chunk.run = last->run + restarted;
        chunk.shift_ns = last->shift_ns;
        chunk.axis_shift_ns = axis_shift_after(last, &entry);
        if (restarted && (last->entry.origin.boot_id != entry.origin.boot_id ||
                          entry.start_ns + chunk.shift_ns < end_ns))
            chunk.shift_ns =
                end_ns + u64_excess(entry.wall_start_ns, last->entry.wall_end_ns) - entry.start_ns;
    }
    vec_push(&index->chunks, chunk);
}

/* `segment` is the last so far. What is known of it stays if it has shrunk since. */
static void replace_chunks(struct folder_index *index, size_t segment,
                           struct segment_contents *contents)
{
    size_t first = index->chunks.count;
    while (first > 0 && index->chunks.items[first - 1].segment == segment)
        first--;
    if (contents->chunks.count < index->chunks.count - first)
        return;
    while (index->chunks.count > first)
        chunk_entry_free(&index->chunks.items[--index->chunks.count].entry);
    while (index->losses.count && index->losses.items[index->losses.count - 1].segment == segment)
        index->losses.count--;
    VEC_FOREACH (entry, &contents->chunks)
        add_chunk(index, segment, *entry);
    contents->chunks.count = 0;
    VEC_FOREACH (before, &contents->losses)
        vec_push(&index->losses,
                 (struct folder_loss){.before = first + *before, .segment = segment});
    if (contents->newer_format)
        vec_push(&index->losses, (struct folder_loss){first, segment, contents->newer_format, 0});
}

static void survey(struct folder_index *index, size_t segment, bool is_new)
{
    int data_fd = folder_index_open(index, segment);
    if (data_fd < 0) {
        if (is_new && errno != ENOENT && errno != ELOOP)
            vec_push(&index->losses, (struct folder_loss){index->chunks.count, segment, 0, errno});
        return;
    }
    /* A screen that follows the recorder asks several times for each frame. */
    struct stat status = {0};
    fstat(data_fd, &status);
    if (!is_new && (uint64_t)status.st_size == index->surveyed_bytes) {
        close(data_fd);
        return;
    }
    index->surveyed_bytes = (uint64_t)status.st_size;
    int index_fd = index->is_alone
                       ? -1
                       : segment_open(index->fd, &index->segments.items[segment], SEGMENT_INDEX);
    struct segment_contents contents;
    segment_survey(data_fd, index_fd, &contents);
    replace_chunks(index, segment, &contents);
    segment_contents_free(&contents);
    close(data_fd);
    if (index_fd >= 0)
        close(index_fd);
}

static uint64_t present_clock_offset(void)
{
    struct timespec boot;
    clock_gettime(CLOCK_BOOTTIME, &boot);
    return moment_now_ns() - ((uint64_t)boot.tv_sec * NS_PER_S + (uint64_t)boot.tv_nsec);
}

/* Within a boot, the latest setting of the clock counts as the right one. */
static void find_steps(struct folder_index *index)
{
    uint64_t boot_id = folder_boot_id(), offset = present_clock_offset();
    for (size_t i = index->chunks.count; i-- > 0;) {
        struct folder_chunk *chunk = &index->chunks.items[i];
        if (!boot_id || chunk->entry.origin.boot_id != boot_id) {
            boot_id = chunk->entry.origin.boot_id;
            offset = chunk_entry_clock_offset(&chunk->entry);
        }
        chunk->step_ns = offset - chunk_entry_clock_offset(&chunk->entry);
    }
}

static void pass_removed(struct folder_index *index, const struct segment_name *oldest)
{
    for (; index->first_kept + 1 < index->chunks.count; index->first_kept++) {
        size_t segment = index->chunks.items[index->first_kept].segment;
        if (strcmp(index->segments.items[segment].stem, oldest->stem) >= 0)
            return;
    }
}

int folder_index_update(struct folder_index *index)
{
    segment_names names = {0};
    int cause = index->is_alone ? 0 : segment_list(index->fd, &names);
    if (index->is_alone)
        vec_push(&names, (struct segment_name){0});
    size_t known = index->segments.count;
    if (known)
        survey(index, known - 1, false);
    VEC_FOREACH (name, &names) {
        if (known && strcmp(name->stem, index->segments.items[known - 1].stem) <= 0)
            continue;
        vec_push(&index->segments, *name);
        survey(index, index->segments.count - 1, true);
    }
    if (names.items)
        pass_removed(index, &names.items[0]);
    vec_free(&names);
    find_steps(index);
    return cause;
}

void folder_index_free(struct folder_index *index)
{
    VEC_FOREACH (chunk, &index->chunks)
        chunk_entry_free(&chunk->entry);
    vec_free(&index->chunks);
    vec_free(&index->losses);
    vec_free(&index->segments);
}

int64_t folder_clock_step(const struct chunk_entry *before, const struct chunk_entry *after)
{
    uint64_t step = chunk_entry_clock_offset(after) - chunk_entry_clock_offset(before);
    bool same_boot = after->origin.boot_id && before->origin.boot_id == after->origin.boot_id;
    return same_boot && step + CHUNK_SLACK_NS >= 2 * CHUNK_SLACK_NS ? (int64_t)step : 0;
}

uint64_t folder_chunk_first_seq(const struct folder_chunk *chunk)
{
    return chunk->entry.origin.seq_base + chunk->entry.last_seq + 1 - chunk->entry.frame_count;
}

uint64_t folder_chunk_time(const struct folder_chunk *chunk, struct moment moment)
{
    if (moment.kind != MOMENT_AGO)
        return moment.ns;
    return (int64_t)chunk->step_ns < 0 ? u64_sum(moment.ns, -chunk->step_ns)
                                       : u64_excess(moment.ns, chunk->step_ns);
}

static bool holds(const struct folder_chunk *chunk, struct moment moment)
{
    uint64_t ns = folder_chunk_time(chunk, moment);
    return chunk->entry.wall_start_ns <= ns && ns <= chunk->entry.wall_end_ns;
}

size_t folder_index_find(const struct folder_index *index, struct moment moment, size_t from)
{
    size_t later = index->chunks.count;
    for (size_t i = from; i < index->chunks.count; i++) {
        const struct folder_chunk *chunk = &index->chunks.items[i];
        if (holds(chunk, moment))
            return i;
        if (i < later && chunk->entry.wall_start_ns > folder_chunk_time(chunk, moment))
            later = i;
    }
    return later;
}

size_t folder_index_find_last(const struct folder_index *index, struct moment moment)
{
    const struct folder_chunk *chunks = index->chunks.items;
    for (size_t i = index->chunks.count; i-- > 1;) {
        if (!holds(&chunks[i], moment))
            continue;
        /* Neighbours can overlap by the error of reading the clocks. */
        bool overlaps =
            holds(&chunks[i - 1], moment) &&
            chunks[i - 1].entry.wall_end_ns - chunks[i].entry.wall_start_ns < CHUNK_SLACK_NS;
        return i - overlaps;
    }
    return folder_index_find(index, moment, 0);
}

struct overview_fill {
    uint64_t from_ns, slot_ns;
    struct overview_slot *slots;
    size_t count;
    uint32_t last_causes;
};

static void note_frame(struct overview_slot *slot, const struct index_mark *mark, uint64_t seq,
                       uint32_t new_causes)
{
    if (!slot->peak_seq || mark->cpu_percent > slot->peak_cpu_percent) {
        slot->peak_cpu_percent = mark->cpu_percent;
        slot->peak_seq = seq;
    }
    if (!slot->new_causes)
        slot->notable_seq = new_causes ? seq : slot->peak_seq;
    slot->causes |= mark->causes;
    slot->new_causes |= new_causes;
}

static void add_mark(struct overview_fill *fill, const struct index_mark *mark, uint64_t shift_ns,
                     uint64_t seq)
{
    uint64_t start_ns = mark->wall_start_ns + shift_ns, end_ns = mark->wall_end_ns + shift_ns;
    uint64_t at = u64_excess(start_ns, fill->from_ns), end = u64_excess(end_ns, fill->from_ns);
    uint64_t middle = start_ns + (end_ns - start_ns) / 2 - fill->from_ns;
    uint32_t new_causes = mark->causes & ~fill->last_causes;
    fill->last_causes = mark->causes;
    for (uint64_t i = at / fill->slot_ns; at < end && i < fill->count; i++) {
        struct overview_slot *slot = &fill->slots[i];
        uint64_t ns = u64_min(end - at, (i + 1) * fill->slot_ns - at);
        bool has_middle = middle - at < ns;
        /* The edge of a neighbour, which jitter puts here, is not what the slot stands for. */
        if (has_middle || ns > fill->slot_ns / 2)
            note_frame(slot, mark, seq, has_middle ? new_causes : 0);
        slot->recorded_ns += ns;
        slot->cpu_percent +=
            ((float)mark->cpu_percent - slot->cpu_percent) * (float)ns / (float)slot->recorded_ns;
        at += ns;
    }
}

static void add_seam(struct overview_fill *fill, const struct folder_chunk *before,
                     const struct folder_chunk *after)
{
    uint64_t start_ns = after->entry.wall_start_ns + after->axis_shift_ns;
    uint64_t i = (start_ns - fill->from_ns) / fill->slot_ns;
    if (start_ns < fill->from_ns || i >= fill->count)
        return;
    int64_t step_ns = (int64_t)(before->axis_shift_ns - after->axis_shift_ns);
    if (step_ns)
        fill->slots[i].clock_step = step_ns < 0 ? -1 : 1;
    fill->slots[i].has_gap |=
        u64_excess(start_ns, before->entry.wall_end_ns + before->axis_shift_ns) >= NS_PER_S;
}

void folder_index_overview(const struct folder_index *index, uint64_t from_ns, uint64_t slot_ns,
                           struct overview_slot *slots, size_t count)
{
    struct overview_fill fill = {from_ns, slot_ns, slots, count, 0};
    memset(slots, 0, count * sizeof *slots);
    for (size_t at = index->first_kept; at < index->chunks.count; at++) {
        const struct folder_chunk *chunk = &index->chunks.items[at];
        /* The chunk just before the slots tells which causes are new in their first frame. */
        const struct folder_chunk *next = at + 1 < index->chunks.count ? chunk + 1 : chunk;
        if (next->entry.wall_end_ns + next->axis_shift_ns <= from_ns)
            continue;
        if (u64_excess(chunk->entry.wall_start_ns + chunk->axis_shift_ns, from_ns) / slot_ns >=
            count)
            return;
        if (at > index->first_kept)
            add_seam(&fill, chunk - 1, chunk);
        struct index_mark marks[CHUNK_FRAME_LIMIT];
        size_t mark_count = chunk_entry_marks(&chunk->entry, marks);
        uint64_t first_seq = folder_chunk_first_seq(chunk);
        for (size_t i = 0; i < mark_count; i++)
            add_mark(&fill, &marks[i], chunk->axis_shift_ns, first_seq + i);
    }
}
