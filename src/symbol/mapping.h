/* What the symbol layer is told: of the run, and of each mapping. */
#pragma once

#include "os/os.h"

struct symbols_config {
    bool debuginfod; /* the only way that anything goes to the network */
    clockid_t clock; /* that of the mappings' time_ns */
};

/* An executable mapping, as an MMAP2 record gives it. */
struct mapping {
    uint64_t start;
    uint64_t length;
    uint64_t file_offset;
    uint32_t device_major;
    uint32_t device_minor;
    uint64_t inode;
    uint64_t inode_generation;
    const char *path;
    uint64_t time_ns; /* when it was made, to notice a file rewritten since; 0 if unknown */
};
