/* A binary's DWARF, from the binary or its debug file, with the file that dwz shared out of it. */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/debug_file.h"

/* libdw reads whole sections, so it is shown only those of one purpose. */
enum debug_purpose {
    DEBUG_FOR_LINES,
    DEBUG_FOR_INLINES,
};

struct debug_data {
    struct elf_file debug, shared;
    Dwarf *dwarf, *shared_dwarf;
    uint64_t bytes; /* of the sections, unpacked */
};

/*
 * False if there is none, or more than `limit_bytes`. It must be closed whatever the result, and
 * before `binary` is. No descriptor is needed afterwards.
 */
bool debug_data_open(struct debug_data *data, const struct elf_file *binary,
                     const struct debug_search *search, enum debug_purpose purpose,
                     uint64_t limit_bytes);
void debug_data_close(struct debug_data *data);
