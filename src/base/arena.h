/* Many small allocations that are freed together and never move. All zeroes is an empty arena. */
#pragma once

#include "base/common.h"

struct arena {
    struct arena_block *newest;
    size_t total_bytes;
};

/* Zeroed, and aligned for 64-bit values and pointers. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
/* NULL stays NULL. */
const char *arena_strdup(struct arena *arena, const char *text);
const char *arena_strndup(struct arena *arena, const char *text, size_t length);
void arena_free(struct arena *arena);
