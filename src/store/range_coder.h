/*
 * A binary arithmetic coder whose odds adapt. One call serves both directions: an encoder codes the
 * bit that it is given, a decoder ignores that, and both return the true one.
 */
#pragma once

#include "base/strbuf.h"

/* What the bits of one context have been so far. All zeroes is even odds. */
struct odds {
    int16_t bias; /* the chance of a 1, in 65536ths, less a half */
    uint8_t count;
};

struct range_coder {
    uint32_t low, high;
    struct strbuf *out; /* NULL in a decoder, which has the rest */
    uint32_t code;
    const uint8_t *at, *end;
};

struct range_coder range_encoder(struct strbuf *out);
/* Takes any bytes, and reads zeroes after them. */
struct range_coder range_decoder(const void *bytes, size_t size);
/* Writes an encoder's last bytes. */
void range_finish(struct range_coder *coder);

bool range_bit(struct range_coder *coder, struct odds *odds, bool bit);
/* The lowest `count` bits, at even odds. */
uint64_t range_raw_bits(struct range_coder *coder, uint64_t bits, unsigned count);
