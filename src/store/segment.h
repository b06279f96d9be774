/*
 * A folder is made of segments. Each is a file of chunks, NAME.rec, and their index, NAME.idx. The
 * index only saves work: whatever it does not cover is found by reading the chunks.
 */
#pragma once

#include "store/chunk.h"

#define SEGMENT_FORMAT 3
#define SEGMENT_DATA ".rec"
#define SEGMENT_INDEX ".idx"
#define SEGMENT_NUMBER_LIMIT UINT64_C(9999999999)

/* "0000000042-20261230T031205Z". The number gives the order; the time is only for people. */
struct segment_name {
    uint64_t number;
    char stem[28];
};

typedef VEC(struct segment_name) segment_names;

struct segment_file_name {
    char text[32];
};

struct segment_name segment_name_of(uint64_t number, uint64_t wall_ns);
struct segment_file_name segment_file_name(const struct segment_name *name, const char *suffix);
/* Adds those that have either file, oldest first. Returns 0 or an errno. */
int segment_list(int folder_fd, segment_names *names);
/* For reading, and only a regular file: no link is followed. -1 sets errno. */
int segment_open(int folder_fd, const struct segment_name *name, const char *suffix);

struct segment_contents {
    VEC(struct chunk_entry) chunks; /* in order */
    VEC(size_t) losses;    /* before each of these chunks, or the end, were frames that are lost */
    uint32_t newer_format; /* if it is of one that cannot be read here; else 0 */
    bool index_is_short;
};

/* `index_fd` may be -1. A last record that is cut short is no loss: it was never complete. */
void segment_survey(int data_fd, int index_fd, struct segment_contents *contents);
void segment_contents_free(struct segment_contents *contents);

/* Reads up to `limit` of the entry's frames. Damage leaves the chunk with fewer. */
void segment_read_chunk(int data_fd, const struct chunk_entry *entry, size_t limit,
                        struct chunk *chunk);
