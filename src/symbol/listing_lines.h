/* One function's instructions, each with its source line. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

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
