/* A function's instructions with their source lines, prepared on the symbol worker. */
#pragma once

#include "symbol/symbols.h"

struct listing_line {
    uint64_t offset; /* comparable with the offsets of profile sites */
    uint32_t size;
    uint64_t address;        /* as objdump would show it */
    const char *instruction; /* NULL without capstone: the line then stands for a range */
    const char *file;        /* NULL without line information */
    uint32_t line;
    const char *source; /* the text of that line, or NULL; untrusted */
};

struct listing {
    VEC(struct listing_line) lines; /* by offset */
    const char *note;               /* what is missing and how to get it, or NULL */
    struct arena arena;
};

/*
 * The function around `offset` in the object of that id. NULL while it is being prepared: ask
 * again when symbols_ready_fd turns readable. Valid until another function is asked for.
 */
const struct listing *symbols_annotate(struct symbols *symbols, uint64_t object_id,
                                       uint64_t offset);
