/*
 * Moves numbers, texts and sections from plain bytes to an arithmetic coder, or back, and keeps
 * what it needs to predict them in the next frame. Each transcode_ call serves both directions and
 * returns what it moved, so store/counts_model.c writes the layout down only once. Recordings
 * depend on every detail here.
 */
#pragma once

#include "store/codec_fields.h"
#include "store/predictor.h"

/* A group is a section, or one field's. It has a column for each number of a row. */
enum {
    GROUP_OF_LAYOUT = 0,
    GROUP_OF_FIELDS = 16, /* plus the field's number */
    GROUP_LIMIT = GROUP_OF_FIELDS + CODEC_FIELD_LIMIT,
    COLUMN_LAYOUT = 0,
};

/* A task, a CPU, a sum or a row of another kind, through all frames. */
struct subject {
    uint64_t id;
    VEC(struct memory) memories; /* by the columns' places */
    struct echoes echoes;
};

struct transcoder {
    VEC(struct model_column *) groups[GROUP_LIMIT];
    size_t place_count;
    VEC(struct subject *) tasks, others;
    struct map task_index, keyed;
    VEC(const char *) texts;
    struct map text_index;
    struct map recalled; /* memories by a hash of what they follow */
    struct arena arena;
    size_t memory_count, number_count;

    /* Of the frame that is being passed. */
    struct range_coder coder;
    bool packs;
    struct wire_in *in;   /* the section if it packs, else the rest */
    struct wire_out *out; /* the reverse */
    VEC(struct subject *) rows;
    size_t event_count, group;
};

struct transcoder *transcoder_create(void);
/* Accepts NULL. */
void transcoder_destroy(struct transcoder *model);
/* Whether it has grown so large, or so slow to restore, that a new one should take over. */
bool transcoder_is_full(const struct transcoder *model);

/* Moves one section, and returns a number for what it was, by which the next is predicted. */
typedef uint64_t section_passer(struct transcoder *model, uint64_t tag, uint64_t previous,
                                const void *context);

/* A few coded bytes can stand for any number of plain ones, so every loop asks this. */
bool transcoder_is_sound(struct transcoder *model);
/* What the row held last in a column of the present group. */
struct memory *transcoder_memory(struct transcoder *model, struct subject *row, size_t number);
/* The same for any other place, which `after` tells from the rest. */
struct memory *transcoder_recall(struct transcoder *model, uint64_t after, size_t column);
/* Only to or from the coder. `row` is needed for an amount. */
uint64_t transcoder_code(struct transcoder *model, size_t column, enum number_style style,
                         struct memory *memory, struct subject *row, uint64_t value);
/* For a number that is not in the plain bytes. `after` tells it from the others. */
uint64_t transcoder_code_layout(struct transcoder *model, uint64_t after, uint64_t value,
                                uint64_t limit);
/* From the plain bytes if it packs, and to them if not. `near` is as for wire_put_near, or NULL. */
uint64_t transcoder_read(struct transcoder *model, const uint64_t *near);
uint64_t transcoder_write(struct transcoder *model, const uint64_t *near, uint64_t value);
/* Read, code and write. */
uint64_t transcode_number(struct transcoder *model, size_t column, enum number_style style,
                          struct memory *memory, struct subject *row);
uint64_t transcode_of_row(struct transcoder *model, struct subject *row, size_t column,
                          enum number_style style);
/* Returns its number among all texts, or 0 for none. */
uint64_t transcode_text(struct transcoder *model, size_t column, struct memory *memory);
/* Takes two columns. A task is predicted to follow what it followed the last time. */
struct subject *transcode_task_id(struct transcoder *model, size_t column, uint64_t after,
                                  const uint64_t *near);
void transcoder_add_row(struct transcoder *model, struct subject *row);
/* The machine is 0. The sums and the CPUs follow, by their places. */
struct subject *transcoder_other(struct transcoder *model, size_t number);
/* By a hash of its kind and key. */
struct subject *transcoder_keyed(struct transcoder *model, uint64_t key);
/* What is left of the section goes to the rest as it is. Returns the first number of that. */
uint64_t transcode_remainder(struct transcoder *model, uint64_t after);
/* Calls `pass` for each section that follows. */
void transcode_sections(struct transcoder *model, uint64_t previous, section_passer *pass,
                        const void *context);
