/* Where in a function a breakpoint is safe, and is passed once for each call. */
#pragma once

#include "symbol/elf_file.h"

struct entry_point {
    size_t distance; /* from the function's start */
    bool emulated;   /* see struct uprobe_site */
};

/* The kernel decodes a probed instruction once, in the mode of the first process that has it. */
bool entry_point_is_native(const struct elf_file *file);
/* `code` is the whole function, or its start. Returns NULL, or why there is no such place. */
const char *entry_point_find(unsigned machine, const unsigned char *code, size_t size,
                             struct entry_point *entry);
/* Whether the code is the no-op that a static probe's note promises. */
bool entry_point_is_marker(unsigned machine, const unsigned char *code, size_t size);
