/* The function names of one binary or of the kernel, with no file left open. */
#pragma once

#include "symbol/debug_file.h"
#include "symbol/function_starts.h"
#include "symbol/symtab.h"

struct image {
    bool absolute;         /* its offsets are addresses, as the kernel's are */
    bool stripped;         /* a debug file would name more */
    segment_list segments; /* from offsets to addresses otherwise */
    struct symtab functions;
    struct symtab module_functions; /* of the kernel alone */
    struct function_starts starts;  /* of a stripped binary alone */
    const char *hint;               /* what would name the rest; static */
};

/* Takes the descriptor. A damaged file gives fewer names or none. Slow: for the worker. */
void image_load(struct image *image, int fd, const struct debug_search *search);
/* The demangled name at an offset, or NULL. It is valid as long as the image and `symbol`. */
const char *image_name(struct image *image, uint64_t offset, struct symbol *symbol);
/* The address at which the function around an offset starts, for one that has no name. */
bool image_find_start(const struct image *image, uint64_t offset, uint64_t *start);
size_t image_bytes(const struct image *image);
void image_free(struct image *image);
