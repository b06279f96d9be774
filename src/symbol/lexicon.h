/*
 * Abbreviates names that are made of words, as the kernel's are: 114,000 of those use 13,000 words,
 * and each then takes two bytes. All zeroes is an empty lexicon.
 */
#pragma once

#include "base/map.h"
#include "base/strbuf.h"
#include "base/vec.h"

/* A name that is not ASCII can grow, up to this many times. */
#define LEXICON_MOST_GROWTH 2

struct lexicon {
    struct strbuf words;  /* each ends in a NUL */
    VEC(uint32_t) starts; /* by number */
    struct map numbers;   /* by hash, until it is sealed */
};

/* Appends the abbreviation, which has no NUL in it. */
void lexicon_abbreviate(struct lexicon *lexicon, const char *name, struct strbuf *out);
/* `name` must have room for the name that was abbreviated. */
void lexicon_expand(const struct lexicon *lexicon, const char *abbreviation, char *name);
/* Ends the abbreviating. */
void lexicon_seal(struct lexicon *lexicon);
size_t lexicon_bytes(const struct lexicon *lexicon);
void lexicon_free(struct lexicon *lexicon);
