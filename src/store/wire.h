/*
 * The values that packed frames are made of: numbers of variable length, differences and texts.
 * A text is written out once; its later uses refer back to it. See
 * docs/internals/recording-format.md.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/strbuf.h"
#include "base/vec.h"

/* Longer texts are cut when written and refused when read. */
#define WIRE_NAME_LIMIT 4096
#define WIRE_TEXT_LIMIT 65536

struct wire_text {
    const char *bytes;
    size_t length;
};

/* All zeroes is an empty one. It borrows the texts that it is given until it is freed. */
struct wire_out {
    struct strbuf bytes;
    VEC(struct wire_text) texts;
    struct map text_index;
    const char *fault; /* what did not fit, or NULL */
};

void wire_put(struct wire_out *out, uint64_t number);
/* Short if `number` is near `base`, on either side. */
void wire_put_near(struct wire_out *out, uint64_t number, uint64_t base);
/* A count above its limit is a fault. */
void wire_put_count(struct wire_out *out, size_t count, size_t limit, const char *fault);
/* Returns a number that equal texts share: 0 for NULL, then 1, 2, ... in order of first use. */
size_t wire_put_text(struct wire_out *out, const char *text, size_t limit);
void wire_out_free(struct wire_out *out);

/* After the first fault every read gives zero or NULL, so callers need check only at the end. */
struct wire_in {
    const uint8_t *at;
    const uint8_t *end;
    struct arena *arena; /* receives the texts */
    VEC(struct wire_text) texts;
    size_t last_text; /* the number, as from wire_put_text, of the text read last */
    const char *fault;
};

void wire_refuse(struct wire_in *in, const char *fault);
uint64_t wire_get(struct wire_in *in);
uint64_t wire_get_near(struct wire_in *in, uint64_t base);
/* Passes on a number that is at most `limit`. */
uint64_t wire_check(struct wire_in *in, uint64_t number, uint64_t limit);
uint64_t wire_get_up_to(struct wire_in *in, uint64_t limit);
/* Also refuses more items than there are bytes left, so it is safe to allocate for them. */
size_t wire_get_count(struct wire_in *in, size_t limit);
const char *wire_get_text(struct wire_in *in, size_t limit);
/* Refuses NULL, and gives "" after a fault. */
const char *wire_get_required_text(struct wire_in *in, size_t limit);
/* Frees the reader's own memory, and returns its fault; bytes left over are one. */
const char *wire_in_finish(struct wire_in *in);
