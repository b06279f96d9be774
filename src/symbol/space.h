/* The executable mappings of one process. All zeroes is an empty address space. */
#pragma once

#include "symbol/object.h"

#define SPACE_REGION_LIMIT 65536

/* One mapping as it was made. Children share it, and so do the pieces that later ones leave. */
struct origin {
    struct mapping mapping;
    struct object *object; /* retained; NULL until it is sampled, and for generated code */
    bool generated;
    bool program; /* of the main program, which cannot be unloaded */
    /* Of anonymous code, which may be a copy of a file's that took its place. Retained, or NULL. */
    struct origin *replaced;  /* the file's mapping that it was seen to replace */
    struct origin *next_file; /* the next mapping of a file, if /proc showed it inside that file */
    bool next_file_executable;
    size_t references;
    char path[];
};

struct region {
    uint64_t start;
    uint64_t end;
    struct origin *origin;
};

struct space {
    bool awaits_program;        /* it has just been through an exec */
    VEC(struct region) regions; /* ascending and disjoint */
};

/* Replaces whatever it overlaps. At the limit the space starts afresh. */
void space_map(struct space *space, const struct mapping *mapping);
/* Whether no file that could be a binary is behind it. A memfd counts as such a file. */
bool mapping_is_anonymous(const struct mapping *mapping);
void space_share(struct space *space, const struct region *region);
/*
 * Takes what the text of /proc/PID/maps lists: in place of what was known, or else only into the
 * gaps. False, with no change, if it lists nothing.
 */
bool space_read(struct space *space, int fd, bool replace);
/* The same from the text of that file. */
bool space_parse(struct space *space, const char *maps, bool replace);
/* `copy` is empty. */
void space_copy(struct space *copy, const struct space *space);
void space_free(struct space *space);

/* Valid until the space changes. */
const struct region *space_find(const struct space *space, uint64_t address);
