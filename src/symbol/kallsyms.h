/* The kernel's own lists of its functions and modules. */
#pragma once

#include "symbol/image.h"

struct kernel_module {
    uint64_t start;
    uint64_t size;
    char name[64]; /* in brackets */
};

typedef VEC(struct kernel_module) module_list;

/* Reads /proc/kallsyms and closes the descriptor, which may be negative. Slow: for the worker. */
void kallsyms_load(struct image *image, int fd);
/* Appends the modules of /proc/modules whose addresses are shown, and sorts them by address. */
void kallsyms_read_modules(module_list *modules, int fd);
