/*
 * Turns the bytes that a terminal sends into keys. An escape sequence is always taken whole, so one
 * that is unknown, or an Alt chord, never acts as its letters. Pasted text is told from typed text.
 */
#pragma once

#include "ui/input.h"

#define DECODER_SIZE 4096
#define DECODER_OWN_KEY_LIMIT 24

struct key_sequence {
    char bytes[16];
    uint32_t key;
};

/* All zeroes is an empty one. */
struct decoder {
    char bytes[DECODER_SIZE];
    size_t start, end; /* of what is not decoded yet */
    uint64_t last_byte_ns;
    bool pasting;
    bool after_lone_escape;
    struct key_sequence own_keys[DECODER_OWN_KEY_LIMIT];
    size_t own_key_count;
};

/* Adds a sequence from terminfo. What the common terminals mean by it comes first. */
void decoder_define(struct decoder *decoder, const char *sequence, uint32_t key);
size_t decoder_room(const struct decoder *decoder);
/* `length` is at most decoder_room. */
void decoder_feed(struct decoder *decoder, const char *bytes, size_t length, uint64_t now_ns);
/* False when no whole key waits. */
bool decoder_next(struct decoder *decoder, uint64_t now_ns, struct input *input);
/* When decoder_next is worth calling again without more bytes, or UINT64_MAX. */
uint64_t decoder_deadline_ns(const struct decoder *decoder);
