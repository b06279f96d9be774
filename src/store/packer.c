#include "store/packer.h"

#include <zstd.h>

#include "base/mem.h"
#include "store/codec.h"
#include "store/format1.h"

/* The fastest ordinary level: frames are small, and higher ones gain little on them. */
#define COMPRESSION_LEVEL 1

void packer_free(struct packer *packer)
{
    ZSTD_freeCCtx(packer->compressor);
    ZSTD_freeDCtx(packer->decompressor);
    *packer = (struct packer){0};
}

static const char *compress(struct packer *packer, const struct strbuf *plain, struct strbuf *out)
{
    if (plain->length > PACKER_PART_LIMIT)
        return "too much data";
    if (!packer->compressor && !(packer->compressor = ZSTD_createCCtx()))
        return "no memory for compression";
    size_t room = ZSTD_compressBound(plain->length);
    size_t size = ZSTD_compressCCtx(packer->compressor, strbuf_reserve(out, room), room,
                                    plain->bytes, plain->length, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        return ZSTD_getErrorName(size);
    strbuf_set_length(out, out->length + size);
    return NULL;
}

/* Appends the part to `out`, and frees it. */
static bool close_output(struct packer *packer, struct wire_out *part, struct strbuf *out,
                         struct error *error)
{
    const char *fault = part->fault ? part->fault : compress(packer, &part->bytes, out);
    wire_out_free(part);
    return !fault || error_fail(error, "%s", fault);
}

bool packer_pack_frame(struct packer *packer, const struct frame *frame, struct strbuf *out,
                       struct error *error)
{
    struct wire_out counts = {0};
    codec_put_counts(&counts, frame);
    if (!close_output(packer, &counts, out, error))
        return false;
    if (!frame->profile)
        return true;
    struct wire_out profile = {0};
    codec_put_profile(&profile, frame->profile);
    return close_output(packer, &profile, out, error);
}

bool packer_pack_run(struct packer *packer, const struct run_info *run, struct strbuf *out,
                     struct error *error)
{
    struct wire_out part = {0};
    codec_put_run(&part, run);
    return close_output(packer, &part, out, error);
}

/* Compressed parts, and a reader on the one that is open. */
struct input {
    const char *packed;
    size_t packed_size;
    uint8_t *plain;
    struct wire_in part;
};

static const char *decompress(struct packer *packer, struct input *input)
{
    size_t packed_size = ZSTD_findFrameCompressedSize(input->packed, input->packed_size);
    if (ZSTD_isError(packed_size))
        return "it is not compressed with zstd";
    /* A size that is unknown or unreadable comes as a huge one. */
    unsigned long long size = ZSTD_getFrameContentSize(input->packed, packed_size);
    if (size > PACKER_PART_LIMIT)
        return "its size is beyond the limit of 32 MiB";
    if (!packer->decompressor && !(packer->decompressor = ZSTD_createDCtx()))
        return "no memory for decompression";
    input->plain = mem_resize(NULL, size, 1);
    if (ZSTD_decompressDCtx(packer->decompressor, input->plain, size, input->packed, packed_size) !=
        size)
        return "it does not decompress";
    input->part.at = input->plain;
    input->part.end = input->plain + size;
    input->packed += packed_size;
    input->packed_size -= packed_size;
    return NULL;
}

/* A part that cannot be opened reads as one that has met a fault. */
static struct wire_in *open_input(struct packer *packer, struct input *input)
{
    input->part = (struct wire_in){0};
    input->part.fault = decompress(packer, input);
    return &input->part;
}

static bool close_input(struct input *input, bool last, struct error *error)
{
    const char *fault = wire_in_finish(&input->part);
    free(input->plain);
    input->plain = NULL;
    if (!fault && last && input->packed_size > 0)
        fault = "it has a part too many";
    return !fault || error_fail(error, "%s", fault);
}

struct frame *packer_unpack_frame(struct packer *packer, const void *bytes, size_t size,
                                  bool with_profile, struct error *error)
{
    struct input input = {.packed = bytes, .packed_size = size};
    struct wire_in *counts = open_input(packer, &input);
    struct frame *frame = packer->reads_format_1 ? format1_get_counts(counts)
                                                 : codec_get_counts(counts, &packer->numbering);
    bool sound = close_input(&input, false, error);
    if (sound && with_profile && input.packed_size > 0) {
        frame->profile = codec_get_profile(open_input(packer, &input), frame->tasks.count);
        sound = close_input(&input, true, error);
    }
    if (sound)
        return frame;
    frame_release(frame);
    return NULL;
}

bool packer_unpack_run(struct packer *packer, const void *bytes, size_t size, struct run_info *run,
                       struct error *error)
{
    struct input input = {.packed = bytes, .packed_size = size};
    if (packer->reads_format_1)
        format1_get_run(open_input(packer, &input), run);
    else
        codec_get_run(open_input(packer, &input), run, &packer->numbering);
    return close_input(&input, true, error);
}
