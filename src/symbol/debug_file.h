/* Finds what was stripped from a binary. Only a file of the very same build is accepted. */
#pragma once

#include <limits.h>

#include "symbol/elf_file.h"

/* Where a binary came from. */
struct debug_search {
    char root[256];      /* that of a process which runs it; ours is searched too */
    char path[PATH_MAX]; /* of the binary, below either root */
    bool debuginfod;
};

/* By build id, then by debuglink, then from debuginfod if allowed. It must have `section`. */
bool debug_file_open(struct elf_file *debug, const struct elf_file *binary,
                     const struct debug_search *search, const char *section);
/* The file that dwz moved shared data to. */
bool debug_file_open_shared(struct elf_file *shared, const char *path, const struct build_id *id,
                            const struct debug_search *search);
/* MiniDebugInfo: an xz-compressed symbol table inside the binary. */
bool debug_file_open_embedded(struct elf_file *debug, const struct elf_file *binary);
