#include "store/folder_places.h"

static const struct folder_chunk *chunk_at(const struct folder_index *index, size_t position)
{
    return &index->chunks.items[position];
}

static struct folder_place last_of(const struct folder_index *index, size_t chunk)
{
    return (struct folder_place){chunk, chunk_at(index, chunk)->entry.frame_count - 1};
}

static uint64_t axis_start_ns(const struct folder_chunk *chunk)
{
    return chunk->entry.wall_start_ns + chunk->axis_shift_ns;
}

static uint64_t axis_end_ns(const struct folder_chunk *chunk)
{
    return chunk->entry.wall_end_ns + chunk->axis_shift_ns;
}

/* A damaged entry can have fewer marks than frames. The others get the chunk's end. */
static void read_marks(const struct folder_chunk *chunk, struct index_mark *marks)
{
    uint64_t end_ns = chunk->entry.wall_end_ns;
    for (size_t i = chunk_entry_marks(&chunk->entry, marks); i < CHUNK_FRAME_LIMIT; i++)
        marks[i] = (struct index_mark){.wall_start_ns = end_ns, .wall_end_ns = end_ns};
}

struct folder_place folder_place_of_seq(const struct folder_index *index, uint64_t seq)
{
    for (size_t i = index->first_kept; i < index->chunks.count; i++) {
        const struct folder_chunk *chunk = chunk_at(index, i);
        uint64_t first_seq = folder_chunk_first_seq(chunk);
        if (u64_excess(seq, first_seq) < chunk->entry.frame_count)
            return (struct folder_place){i, u64_excess(seq, first_seq)};
    }
    return last_of(index, index->chunks.count - 1);
}

/* The first chunk that ends after that time, or else the last. */
static size_t chunk_after(const struct folder_index *index, uint64_t axis_ns)
{
    size_t low = index->first_kept, high = index->chunks.count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (axis_end_ns(chunk_at(index, middle)) > axis_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct folder_place folder_place_at(const struct folder_index *index, uint64_t axis_ns,
                                    int direction)
{
    struct folder_place place = {chunk_after(index, axis_ns), 0};
    const struct folder_chunk *chunk = chunk_at(index, place.chunk);
    if (direction < 0 && axis_ns < axis_start_ns(chunk) && place.chunk > index->first_kept)
        return last_of(index, place.chunk - 1);
    struct index_mark marks[CHUNK_FRAME_LIMIT];
    read_marks(chunk, marks);
    while (place.frame + 1 < chunk->entry.frame_count &&
           marks[place.frame].wall_end_ns + chunk->axis_shift_ns <= axis_ns)
        place.frame++;
    return place;
}

uint64_t folder_place_seq(const struct folder_index *index, struct folder_place place)
{
    return folder_chunk_first_seq(chunk_at(index, place.chunk)) + place.frame;
}

uint64_t folder_place_axis_ns(const struct folder_index *index, struct folder_place place)
{
    const struct folder_chunk *chunk = chunk_at(index, place.chunk);
    struct index_mark marks[CHUNK_FRAME_LIMIT];
    read_marks(chunk, marks);
    const struct index_mark *mark = &marks[place.frame];
    return mark->wall_start_ns + (mark->wall_end_ns - mark->wall_start_ns) / 2 +
           chunk->axis_shift_ns;
}

bool folder_place_step(const struct folder_index *index, struct folder_place *place, int direction)
{
    if (direction < 0 && place->frame > 0)
        place->frame--;
    else if (direction < 0 && place->chunk > index->first_kept)
        *place = last_of(index, place->chunk - 1);
    else if (direction > 0 && place->frame < last_of(index, place->chunk).frame)
        place->frame++;
    else if (direction > 0 && place->chunk + 1 < index->chunks.count)
        *place = (struct folder_place){place->chunk + 1, 0};
    else
        return false;
    return true;
}

/* The marks of one chunk, kept while a walk stays in it. */
struct mark_cache {
    const struct folder_chunk *chunk;
    struct index_mark marks[CHUNK_FRAME_LIMIT];
};

static const struct index_mark *mark_at(const struct folder_index *index, struct mark_cache *cache,
                                        struct folder_place place)
{
    if (cache->chunk != chunk_at(index, place.chunk)) {
        cache->chunk = chunk_at(index, place.chunk);
        read_marks(cache->chunk, cache->marks);
    }
    return &cache->marks[place.frame];
}

bool folder_place_find_finding(const struct folder_index *index, struct folder_place *place,
                               int direction)
{
    struct mark_cache cache = {0}, cache_before = {0};
    for (struct folder_place at = *place; folder_place_step(index, &at, direction);) {
        uint32_t causes = mark_at(index, &cache, at)->causes;
        struct folder_place before = at;
        if (causes && folder_place_step(index, &before, -1))
            causes &= ~mark_at(index, &cache_before, before)->causes;
        if (causes) {
            *place = at;
            return true;
        }
    }
    return false;
}

uint64_t folder_place_since_ns(const struct folder_index *index, struct folder_place place,
                               uint32_t causes)
{
    struct mark_cache cache = {0};
    uint64_t since_ns = 0;
    bool goes_on = true;
    while (goes_on && (mark_at(index, &cache, place)->causes & causes)) {
        since_ns = mark_at(index, &cache, place)->wall_start_ns;
        uint64_t start_ns = since_ns + cache.chunk->axis_shift_ns;
        goes_on = folder_place_step(index, &place, -1) &&
                  u64_excess(start_ns, axis_end_ns(chunk_at(index, place.chunk))) < NS_PER_S;
    }
    return since_ns;
}

uint64_t folder_axis_start_ns(const struct folder_index *index)
{
    return axis_start_ns(chunk_at(index, index->first_kept));
}

uint64_t folder_axis_end_ns(const struct folder_index *index)
{
    return axis_end_ns(chunk_at(index, index->chunks.count - 1));
}

uint64_t folder_axis_wall_ns(const struct folder_index *index, uint64_t axis_ns)
{
    return axis_ns - chunk_at(index, chunk_after(index, axis_ns))->axis_shift_ns;
}
