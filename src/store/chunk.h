/*
 * A chunk is a few frames that are compressed as one stream, each as a record that is complete when
 * it is written. It describes its run itself, so it can be read without any other.
 */
#pragma once

#include "base/error.h"
#include "model/run.h"
#include "store/chunk_entry.h"
#include "store/codec_fields.h"
#include "store/counts_model.h"
#include "store/scanner.h"

/* These give the bytes before compression, and fail only beyond the limits of store/codec.h. */
bool chunk_encode_run(const struct run_info *run, struct strbuf *plain, struct error *error);
/* Its profile keeps functions, and loses addresses and CPUs. */
bool chunk_encode_frame(const struct frame *frame, uint32_t causes, struct strbuf *plain,
                        struct error *error);

/* All zeroes is a new one. */
struct chunk_packer {
    struct ZSTD_CCtx_s *compressor;
    struct transcoder *model;
    struct strbuf heading; /* goes into the next record, which then starts a chunk */
    size_t plain_bytes;
    uint8_t frame_count;
};

/* `missed` says why the frames before this chunk were not written, or is NULL. */
void chunk_packer_start(struct chunk_packer *packer, const struct chunk_origin *origin,
                        const char *missed, const struct strbuf *run);
/* Whether the chunk is so large that the next frame should start another. */
bool chunk_packer_is_full(const struct chunk_packer *packer);
/* Appends the frame's record. It fails only for lack of memory, which ends the chunk. */
bool chunk_packer_add(struct chunk_packer *packer, const struct strbuf *frame, struct strbuf *out);
void chunk_packer_free(struct chunk_packer *packer);

/* A chunk as far as it has been read. All zeroes is an empty one. */
struct chunk {
    struct chunk_origin origin;
    const char *missed;
    struct run_info run;
    struct field_numbering numbering;
    size_t frame_count;
    struct wire_out plain;
    size_t ends[CHUNK_FRAME_LIMIT]; /* of each frame in `plain` */
    struct ZSTD_DCtx_s *decompressor;
};

/*
 * Replaces it with the chunk whose first record the scanner has found, and consumes the records
 * that are sound, up to `limit`. A first record that is not sound is consumed too.
 */
void chunk_read(struct chunk *chunk, struct scanner *scanner, const struct envelope *first,
                size_t limit);
/* For the caller to release; NULL if it is not sound. `causes` may be NULL. */
struct frame *chunk_frame(const struct chunk *chunk, size_t index, bool with_profile,
                          uint32_t *causes);
void chunk_free(struct chunk *chunk);
