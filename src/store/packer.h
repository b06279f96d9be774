/*
 * A frame or a run as compressed bytes that stand alone, for recordings and the history. A frame's
 * counts and its profile are compressed apart, so that the first can be had without the second.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "model/run.h"
#include "store/codec_fields.h"

/* Of counts, of a profile or of a run, before compression. */
#define PACKER_PART_LIMIT ((size_t)32 << 20)

/* Holds zstd's working memory, made at first use. All zeroes is a new one. */
struct packer {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    bool reads_format_1;
    struct field_numbering numbering; /* from the run that it unpacked last */
};

void packer_free(struct packer *packer);

/* These append to `out`, and fail only beyond the limits of store/codec.h. */
bool packer_pack_frame(struct packer *packer, const struct frame *frame, struct strbuf *out,
                       struct error *error);
bool packer_pack_run(struct packer *packer, const struct run_info *run, struct strbuf *out,
                     struct error *error);

/* These take any bytes. The caller frees `run` whatever the result. */
struct frame *packer_unpack_frame(struct packer *packer, const void *bytes, size_t size,
                                  bool with_profile, struct error *error);
bool packer_unpack_run(struct packer *packer, const void *bytes, size_t size, struct run_info *run,
                       struct error *error);
