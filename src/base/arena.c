#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

#include "base/mem.h"

enum {
    SMALLEST_BLOCK = 2048,
    LARGEST_BLOCK = 65536,
};

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t size;
    _Alignas(uint64_t) unsigned char bytes[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    struct arena_block *block = arena->newest;
    if (!block || size > block->size - block->used) {
        size_t usual = u64_min(u64_max(arena->total_bytes, SMALLEST_BLOCK), LARGEST_BLOCK);
        size_t block_size = u64_max(size, usual);
        block = mem_resize(NULL, 1, sizeof *block + block_size);
        *block = (struct arena_block){.older = arena->newest, .size = block_size};
        arena->newest = block;
        arena->total_bytes += block_size;
    }
    void *start = block->bytes + block->used;
    block->used += size;
    return memset(start, 0, size);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

const char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    length = strnlen(text, length);
    return memcpy(arena_alloc(arena, length + 1), text, length);
}

const char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    arena->total_bytes = 0;
}
