/*
 * What a recording is made of: a signature, then records, each behind a header that gives its kind,
 * size and checksum. The header has a checksum of its own, so a reader can find its way after
 * damage.
 */
#pragma once

#include "base/destination.h"

#define ENVELOPE_MAGIC RECORDING_MAGIC
#define ENVELOPE_MAGIC_SIZE 8
#define ENVELOPE_SIGNATURE_SIZE 12 /* the magic and the format's number */
#define ENVELOPE_HEADER_SIZE 16
#define ENVELOPE_PAYLOAD_LIMIT ((size_t)65 << 20)

enum envelope_kind {
    ENVELOPE_RUN = 'R',
    ENVELOPE_FRAME = 'F',
    ENVELOPE_END = 'E', /* holds the number of frames */
    /* Only in the files of a folder. */
    ENVELOPE_CHUNK = 'C', /* a chunk's first frame */
    ENVELOPE_NEXT = 'N',  /* a later one */
    ENVELOPE_INDEX = 'I',
};

struct envelope {
    enum envelope_kind kind;
    uint32_t size;
    uint32_t checksum;
};

uint32_t envelope_load_u32(const void *bytes);
void envelope_append_u32(struct strbuf *out, uint32_t number);

/* Leaves room for a header and returns where; append the payload, then close it. */
size_t envelope_open(struct strbuf *out);
void envelope_close(struct strbuf *out, size_t header_at, enum envelope_kind kind);

/* Whether these ENVELOPE_HEADER_SIZE bytes are an intact header, with a size within the limit. */
bool envelope_parse(const void *header, struct envelope *envelope);
bool envelope_holds(const struct envelope *envelope, const void *payload);
