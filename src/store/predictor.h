/*
 * Codes a number by how it differs from what stood in its place before. Like range_bit, each call
 * serves both directions. Recordings depend on every detail here.
 */
#pragma once

#include "store/range_coder.h"

#define PREDICTOR_ECHOES 6

enum number_style {
    NUMBER_PLAIN,  /* of about the same size as before, or the same */
    NUMBER_AMOUNT, /* likewise, but it may also repeat another amount of its row */
    NUMBER_LEVEL,  /* it moves by small steps */
    NUMBER_STYLE_COUNT,
};

/* What one place, such as a task's CPU time, held last. All zeroes is a new one. */
struct memory {
    uint64_t value;
    uint8_t outcome; /* how it was coded */
};

/* The large amounts that one row has had in this frame. */
struct echoes {
    uint64_t values[PREDICTOR_ECHOES];
    uint8_t count;
};

/* What is known of one column, such as all tasks' CPU time. All zeroes is a new one. */
struct predictor {
    uint64_t last, last_nonzero;
    uint8_t last_length;
    bool last_was_same;
    struct odds same[5][2][2], zero[2], echo[5], which_echo[PREDICTOR_ECHOES], falls;
    struct odds same_length[3], longer[3], further[3][2][8], whole_pages;
    struct odds leading[4][3][4];
};

/* `echoes` is needed only for an amount. */
uint64_t predictor_code(struct predictor *predictor, struct range_coder *coder,
                        enum number_style style, struct memory *memory, struct echoes *echoes,
                        uint64_t value);
