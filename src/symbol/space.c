#include "symbol/space.h"

#include <string.h>

#include "base/mem.h"
#include "os/lines.h"

struct maps_reader {
    const struct space *before;
    struct space after;
    uint64_t last_inode; /* of the latest mapping of a file */
    size_t unplaced;     /* regions of anonymous code since then */
};

static void release(struct origin *origin)
{
    if (origin && --origin->references == 0) {
        release(origin->replaced);
        release(origin->next_file);
        object_release(origin->object);
        free(origin);
    }
}

/* The index of the first region that ends after the address. */
static size_t first_ending_after(const struct space *space, uint64_t address)
{
    size_t low = 0, high = space->regions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (space->regions.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct region *space_find(const struct space *space, uint64_t address)
{
    size_t at = first_ending_after(space, address);
    bool inside = at < space->regions.count && space->regions.items[at].start <= address;
    return inside ? &space->regions.items[at] : NULL;
}

void space_share(struct space *space, const struct region *region)
{
    if (space->regions.count >= SPACE_REGION_LIMIT)
        space_free(space);
    vec_reserve(&space->regions, space->regions.count + 2);
    struct region *regions = space->regions.items;
    size_t first = first_ending_after(space, region->start), last = first;
    while (last < space->regions.count && regions[last].start < region->end)
        last++;

    struct region pieces[3];
    size_t count = 0;
    if (first < last && regions[first].start < region->start)
        pieces[count++] =
            (struct region){regions[first].start, region->start, regions[first].origin};
    pieces[count++] = *region;
    if (first < last && regions[last - 1].end > region->end)
        pieces[count++] =
            (struct region){region->end, regions[last - 1].end, regions[last - 1].origin};
    for (size_t i = 0; i < count; i++)
        pieces[i].origin->references++;
    for (size_t i = first; i < last; i++)
        release(regions[i].origin);
    memmove(regions + first + count, regions + last,
            (space->regions.count - last) * sizeof *regions);
    memcpy(regions + first, pieces, count * sizeof *regions);
    space->regions.count = space->regions.count + count - (last - first);
}

bool mapping_is_anonymous(const struct mapping *mapping)
{
    static const char *const prefixes[] = {"//anon", "[anon",     "[heap]",        "[stack",
                                           "/SYSV",  "/dev/zero", "/anon_hugepage"};
    for (size_t i = 0; i < ARRAY_COUNT(prefixes); i++)
        if (strncmp(mapping->path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return !*mapping->path || strstr(mapping->path, "/libhugetlbfs.tmp.");
}

static bool may_be_a_copy(const struct mapping *mapping)
{
    return mapping_is_anonymous(mapping) ||
           strncmp(mapping->path, "/memfd:", strlen("/memfd:")) == 0;
}

static struct origin *origin_create(const struct mapping *mapping)
{
    const char *path = mapping->path ? mapping->path : "";
    size_t path_size = strlen(path) + 1;
    struct origin *origin = mem_zeroed(1, sizeof *origin + path_size);
    origin->mapping = *mapping;
    origin->mapping.path = memcpy(origin->path, path, path_size);
    return origin;
}

/* The first mapping of a file, or copy of one, in that range. */
static struct origin *find_file(const struct space *space, uint64_t start, uint64_t end)
{
    for (size_t i = first_ending_after(space, start);
         i < space->regions.count && space->regions.items[i].start < end; i++) {
        struct origin *origin = space->regions.items[i].origin;
        if (origin->replaced)
            return origin->replaced;
        if (origin->path[0] == '/' && !may_be_a_copy(&origin->mapping))
            return origin;
    }
    return NULL;
}

void space_map(struct space *space, const struct mapping *mapping)
{
    if (mapping->length == 0 || mapping->length > UINT64_MAX - mapping->start)
        return;
    struct region region = {mapping->start, mapping->start + mapping->length,
                            origin_create(mapping)};
    struct origin *origin = region.origin;
    if (may_be_a_copy(&origin->mapping) &&
        (origin->replaced = find_file(space, region.start, region.end)))
        origin->replaced->references++;
    origin->program =
        space->awaits_program && origin->path[0] == '/' && !mapping_is_anonymous(&origin->mapping);
    space->awaits_program &= !origin->program;
    space_share(space, &region);
}

/* Code just before a file's later parts may be its text; a runtime's own lies between files. */
static void note_file(struct maps_reader *reader, const struct mapping *mapping, bool executable)
{
    bool inside = mapping->file_offset > 0 || mapping->inode == reader->last_inode;
    for (size_t i = u64_excess(reader->after.regions.count, reader->unplaced);
         inside && i < reader->after.regions.count; i++) {
        struct origin *origin = reader->after.regions.items[i].origin;
        if (origin->next_file || !may_be_a_copy(&origin->mapping))
            continue;
        origin->next_file = origin_create(mapping);
        origin->next_file->references = 1;
        origin->next_file_executable = executable;
    }
    reader->unplaced = 0;
    reader->last_inode = mapping->inode;
}

static bool is_same_file_position(const struct mapping *a, const struct mapping *b)
{
    return a->inode && a->inode == b->inode && a->device_major == b->device_major &&
           a->device_minor == b->device_minor &&
           a->start - a->file_offset == b->start - b->file_offset;
}

/* "5627-5628 r-xp 00002000 fe:00 247498    /usr/bin/head" */
static bool take_mapping(void *context, char *line)
{
    struct maps_reader *reader = context;
    struct mapping mapping = {0};
    uint64_t end, major, minor;
    if (!lines_take_hex(&line, '-', &mapping.start) || !lines_take_hex(&line, ' ', &end) ||
        end <= mapping.start || strnlen(line, 5) < 5)
        return true;
    bool executable = line[2] == 'x';
    line += 5;
    if (!lines_take_hex(&line, ' ', &mapping.file_offset) || !lines_take_hex(&line, ':', &major) ||
        !lines_take_hex(&line, ' ', &minor))
        return true;
    mapping.length = end - mapping.start;
    mapping.device_major = (uint32_t)major;
    mapping.device_minor = (uint32_t)minor;
    mapping.inode = strtoull(line, &line, 10);
    mapping.path = line + strspn(line, " ");
    for (char *escape = line; (escape = strstr(escape, "\\012"));) { /* the only one in `maps` */
        *escape++ = '\n';
        memmove(escape, escape + 3, strlen(escape + 3) + 1);
    }

    if (mapping.path[0] == '/' && !may_be_a_copy(&mapping))
        note_file(reader, &mapping, executable);
    else
        reader->unplaced += executable;
    if (!executable)
        return true;

    /* What is known already is worth more: its file may since have gone. */
    const struct region *known = space_find(reader->before, mapping.start);
    if (known && is_same_file_position(&known->origin->mapping, &mapping))
        space_share(&reader->after, &(struct region){mapping.start, end, known->origin});
    else
        space_map(&reader->after, &mapping);
    return true;
}

static bool take_listing(struct space *space, struct maps_reader *reader, bool replace)
{
    if (!reader->after.regions.count)
        return false;
    for (size_t i = 0; i < space->regions.count && !replace; i++)
        space_share(&reader->after, &space->regions.items[i]);
    space_free(space);
    *space = reader->after;
    return true;
}

bool space_read(struct space *space, int fd, bool replace)
{
    struct maps_reader reader = {.before = space};
    lines_read(fd, 0, UINT64_MAX, take_mapping, &reader);
    return take_listing(space, &reader, replace);
}

bool space_parse(struct space *space, const char *maps, bool replace)
{
    struct maps_reader reader = {.before = space};
    char *copy = mem_strdup(maps);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        take_mapping(&reader, line);
    free(copy);
    return take_listing(space, &reader, replace);
}

void space_copy(struct space *copy, const struct space *space)
{
    vec_reserve(&copy->regions, space->regions.count);
    VEC_FOREACH (region, &space->regions)
        vec_push(&copy->regions, *region)->origin->references++;
}

void space_free(struct space *space)
{
    VEC_FOREACH (region, &space->regions)
        release(region->origin);
    vec_free(&space->regions);
}
