/* The list of known events, as each source of names adds to it. All zeroes is an empty one. */
#pragma once

#include "base/arena.h"
#include "event/catalog.h"

struct entries {
    VEC(struct catalog_entry) list;
    struct arena text;
};

/* Copies all three texts. */
void entries_add(struct entries *entries, const char *name, const char *family,
                 const char *description);
/* Appends "; did you mean A, B or C?" if any names are near `typed`. */
void entries_suggest(const struct entries *entries, const char *typed, struct strbuf *out);
void entries_free(struct entries *entries);
