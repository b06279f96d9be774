/* The list of known events, as each source of names adds to it. All zeroes is an empty one. */
#pragma once

#include "base/arena.h"
#include "base/strbuf.h"
#include "base/vec.h"

struct catalog_entry {
    const char *name;   /* as catalog_parse takes it */
    const char *family; /* "software", "hardware", "cache", "tracepoint", or a PMU's name */
    const char *description;
};

/* Words or a glob, in any letter case, against the name, the family and the description. */
bool catalog_entry_matches(const struct catalog_entry *entry, const char *pattern);

struct entries {
    VEC(struct catalog_entry) list;
    struct arena text;
};

/* Copies all three texts. */
void entries_add(struct entries *entries, const char *name, const char *family,
                 const char *description);
/* Appends "; did you mean A, B or C?" if any names are near `typed`. */
void entries_suggest(const struct entries *entries, const char *typed, struct strbuf *out);
/* The same, with `prefix` before each name that it suggests. */
void entries_suggest_prefixed(const struct entries *entries, const char *typed, const char *prefix,
                              struct strbuf *out);
void entries_free(struct entries *entries);
