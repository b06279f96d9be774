#include "store/chunk.h"

#include <zstd.h>

#include "model/profile_merge.h"
#include "store/codec.h"
#include "store/packer.h"
#include "store/section.h"

#define FULL_BYTES ((size_t)8 << 20) /* before compression */

enum {
    COMPRESSION_LEVEL = 9,
    WINDOW_LOG = 20,
    TABLE_LOG = 16,
    LEAST_ROOM = 16 << 10,
};

/* Recordings store these. Only a chunk's first record has the first two. */
enum chunk_section {
    CHUNK_ORIGIN = 1,
    CHUNK_RUN,
    CHUNK_CAUSES,
    CHUNK_COUNTS,
    CHUNK_PROFILE,
};

static bool finish_encoding(struct wire_out *part, struct strbuf *plain, struct error *error)
{
    const char *fault = part->bytes.length > PACKER_PART_LIMIT ? "too much data" : part->fault;
    if (!fault)
        strbuf_append(plain, part->bytes.bytes, part->bytes.length);
    wire_out_free(part);
    return !fault || error_fail(error, "%s", fault);
}

bool chunk_encode_run(const struct run_info *run, struct strbuf *plain, struct error *error)
{
    struct wire_out part = {0}, section = {0};
    codec_put_run(&section, run);
    section_put(&part, CHUNK_RUN, &section);
    return finish_encoding(&part, plain, error);
}

static void put_functions(struct wire_out *part, const struct profile *profile)
{
    struct profile *functions = profile_create(&profile->setup);
    profile_merge_functions(functions, profile, NULL);
    VEC_FOREACH (late, &profile->late_names) {
        struct profile_site name = *late;
        name.object = profile_add_object(functions, &profile->objects.items[late->object]);
        profile_add_late_name(functions, name);
    }
    struct wire_out section = {0};
    codec_put_profile(&section, functions);
    section_put(part, CHUNK_PROFILE, &section);
    profile_destroy(functions);
}

bool chunk_encode_frame(const struct frame *frame, uint32_t causes, struct strbuf *plain,
                        struct error *error)
{
    struct wire_out part = {0}, section = {0};
    if (causes) {
        wire_put(&section, causes);
        section_put(&part, CHUNK_CAUSES, &section);
    }
    codec_put_counts(&section, frame);
    section_put(&part, CHUNK_COUNTS, &section);
    if (frame->profile)
        put_functions(&part, frame->profile);
    return finish_encoding(&part, plain, error);
}

void chunk_packer_start(struct chunk_packer *packer, const struct chunk_origin *origin,
                        const char *missed, const struct strbuf *run)
{
    struct wire_out part = {0}, section = {0};
    wire_put(&section, origin->run_id);
    wire_put(&section, origin->boot_id);
    wire_put(&section, origin->seq_base);
    wire_put_text(&section, missed, WIRE_NAME_LIMIT);
    section_put(&part, CHUNK_ORIGIN, &section);
    strbuf_clear(&packer->heading);
    finish_encoding(&part, &packer->heading, NULL);
    strbuf_append(&packer->heading, run->bytes, run->length);
    packer->plain_bytes = packer->frame_count = 0;
}

static bool restart_stream(struct chunk_packer *packer)
{
    if (!packer->compressor && !(packer->compressor = ZSTD_createCCtx()))
        return false;
    transcoder_destroy(packer->model);
    packer->model = transcoder_create();
    ZSTD_CCtx_reset(packer->compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_hashLog, TABLE_LOG);
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_chainLog, TABLE_LOG);
    return true;
}

bool chunk_packer_is_full(const struct chunk_packer *packer)
{
    return packer->plain_bytes >= FULL_BYTES ||
           (packer->model && transcoder_is_full(packer->model));
}

static bool compress(struct chunk_packer *packer, const struct strbuf *plain, struct strbuf *out)
{
    ZSTD_inBuffer input = {strbuf_text(plain), plain->length, 0};
    size_t room = ZSTD_compressBound(plain->length), left;
    do {
        ZSTD_outBuffer output = {strbuf_reserve(out, room), room, 0};
        left = ZSTD_compressStream2(packer->compressor, &output, &input, ZSTD_e_flush);
        if (ZSTD_isError(left))
            return false;
        strbuf_set_length(out, out->length + output.pos);
    } while (left);
    return true;
}

static struct wire_in open_bytes(const void *bytes, size_t size)
{
    return (struct wire_in){.at = bytes, .end = (const uint8_t *)bytes + size};
}

static void copy_remainder(struct wire_in *in, struct wire_out *out)
{
    strbuf_append(&out->bytes, in->at, (size_t)(in->end - in->at));
}

/* `rest` gets the frame's sections, but of its counts only what the model leaves over. */
static bool split_frame(struct chunk_packer *packer, const struct strbuf *frame,
                        struct strbuf *coded, struct wire_out *rest)
{
    struct wire_in part = open_bytes(frame->bytes, frame->length), in;
    for (uint64_t tag; section_open(&part, &tag, &in); section_close(&part, &in)) {
        struct wire_out section = {0};
        if (tag == CHUNK_COUNTS)
            counts_model_pack(packer->model, &in, coded, &section);
        else
            copy_remainder(&in, &section);
        section_put(rest, (unsigned)tag, &section);
    }
    return !wire_in_finish(&part);
}

bool chunk_packer_add(struct chunk_packer *packer, const struct strbuf *frame, struct strbuf *out)
{
    bool first = packer->frame_count == 0;
    struct strbuf coded = {0};
    struct wire_out rest = {0};
    if (first)
        strbuf_append(&rest.bytes, packer->heading.bytes, packer->heading.length);
    bool ok = (!first || restart_stream(packer)) && split_frame(packer, frame, &coded, &rest);
    packer->plain_bytes += frame->length;

    size_t header_at = envelope_open(out);
    struct wire_out payload = {.bytes = *out};
    wire_put(&payload, packer->frame_count++);
    wire_put(&payload, coded.length);
    *out = payload.bytes;
    strbuf_append(out, strbuf_text(&coded), coded.length);
    ok = ok && compress(packer, &rest.bytes, out);
    envelope_close(out, header_at, first ? ENVELOPE_CHUNK : ENVELOPE_NEXT);
    strbuf_free(&coded);
    wire_out_free(&rest);
    return ok;
}

void chunk_packer_free(struct chunk_packer *packer)
{
    ZSTD_freeCCtx(packer->compressor);
    transcoder_destroy(packer->model);
    strbuf_free(&packer->heading);
    *packer = (struct chunk_packer){0};
}

static bool decompress(struct chunk *chunk, const struct wire_in *packed, struct strbuf *plain)
{
    ZSTD_inBuffer input = {packed->at, (size_t)(packed->end - packed->at), 0};
    for (;;) {
        size_t room = u64_max(plain->length, LEAST_ROOM);
        ZSTD_outBuffer output = {strbuf_reserve(plain, room), room, 0};
        if (ZSTD_isError(ZSTD_decompressStream(chunk->decompressor, &output, &input)) ||
            plain->length > 2 * PACKER_PART_LIMIT)
            return false;
        strbuf_set_length(plain, plain->length + output.pos);
        if (input.pos == input.size && output.pos < output.size)
            return true;
    }
}

/* The reverse of split_frame. */
static bool join_frame(struct chunk *chunk, struct transcoder *model, const uint8_t *coded,
                       size_t coded_size, const struct strbuf *rest)
{
    struct wire_in part = open_bytes(strbuf_text(rest), rest->length), in;
    for (uint64_t tag; section_open(&part, &tag, &in); section_close(&part, &in)) {
        struct wire_out section = {0};
        if (tag == CHUNK_COUNTS && coded)
            counts_model_unpack(model, coded, coded_size, &in, &section);
        else
            copy_remainder(&in, &section);
        coded = tag == CHUNK_COUNTS ? NULL : coded;
        section_put(&chunk->plain, (unsigned)tag, &section);
    }
    return !wire_in_finish(&part);
}

static bool add_record(struct chunk *chunk, struct transcoder *model, const struct scanner *scanner,
                       const struct envelope *envelope)
{
    struct wire_in payload =
        open_bytes(scanner_bytes(scanner) + ENVELOPE_HEADER_SIZE, envelope->size);
    bool is_next = wire_get(&payload) == chunk->frame_count;
    size_t coded_size = wire_get_count(&payload, envelope->size);
    const uint8_t *coded = payload.at;
    payload.at += coded_size;
    struct strbuf rest = {0};
    bool sound = is_next && !payload.fault && chunk->plain.bytes.length < 2 * FULL_BYTES &&
                 decompress(chunk, &payload, &rest) &&
                 join_frame(chunk, model, coded, coded_size, &rest);
    strbuf_free(&rest);
    if (sound)
        chunk->ends[chunk->frame_count++] = chunk->plain.bytes.length;
    return sound;
}

static struct wire_in open_record(const struct chunk *chunk, size_t index)
{
    const uint8_t *plain = (const uint8_t *)strbuf_text(&chunk->plain.bytes);
    return (struct wire_in){.at = plain + (index ? chunk->ends[index - 1] : 0),
                            .end = plain + chunk->ends[index]};
}

static bool read_heading(struct chunk *chunk)
{
    struct wire_in part = open_record(chunk, 0), in;
    part.arena = &chunk->run.arena;
    for (uint64_t tag; section_open(&part, &tag, &in); section_close(&part, &in)) {
        if (tag == CHUNK_ORIGIN) {
            chunk->origin.run_id = wire_get(&in);
            chunk->origin.boot_id = wire_get(&in);
            chunk->origin.seq_base = wire_get(&in);
            chunk->missed = wire_get_text(&in, WIRE_NAME_LIMIT);
        } else if (tag == CHUNK_RUN && !chunk->run.version) {
            codec_get_run(&in, &chunk->run, &chunk->numbering);
        }
    }
    return !wire_in_finish(&part) && chunk->run.version;
}

static bool restart_reading(struct chunk *chunk)
{
    run_info_free(&chunk->run);
    chunk->run = (struct run_info){0};
    chunk->origin = (struct chunk_origin){0};
    chunk->missed = NULL;
    chunk->frame_count = 0;
    strbuf_clear(&chunk->plain.bytes);
    if (!chunk->decompressor && !(chunk->decompressor = ZSTD_createDCtx()))
        return false;
    ZSTD_DCtx_reset(chunk->decompressor, ZSTD_reset_session_only);
    ZSTD_DCtx_setParameter(chunk->decompressor, ZSTD_d_windowLogMax, WINDOW_LOG);
    return true;
}

void chunk_read(struct chunk *chunk, struct scanner *scanner, const struct envelope *first,
                size_t limit)
{
    struct transcoder *model = transcoder_create();
    bool sound =
        restart_reading(chunk) && add_record(chunk, model, scanner, first) && read_heading(chunk);
    scanner_consume(scanner, ENVELOPE_HEADER_SIZE + (size_t)first->size);
    if (!sound)
        chunk->frame_count = 0;
    struct envelope next;
    while (sound && chunk->frame_count < u64_min(limit, CHUNK_FRAME_LIMIT) &&
           scanner_has_record(scanner, &next) && next.kind == ENVELOPE_NEXT &&
           add_record(chunk, model, scanner, &next))
        scanner_consume(scanner, ENVELOPE_HEADER_SIZE + (size_t)next.size);
    transcoder_destroy(model);
}

struct frame *chunk_frame(const struct chunk *chunk, size_t index, bool with_profile,
                          uint32_t *causes)
{
    if (index >= chunk->frame_count)
        return NULL;
    struct frame *frame = NULL;
    struct wire_in part = open_record(chunk, index), in;
    for (uint64_t tag; section_open(&part, &tag, &in); section_close(&part, &in)) {
        if (tag == CHUNK_CAUSES && causes)
            *causes = (uint32_t)wire_get(&in);
        else if (tag == CHUNK_COUNTS && !frame)
            frame = codec_get_counts(&in, &chunk->numbering);
        else if (tag == CHUNK_PROFILE && with_profile && frame && !frame->profile)
            frame->profile = codec_get_profile(&in, frame->tasks.count);
    }
    if (!wire_in_finish(&part))
        return frame;
    frame_release(frame);
    return NULL;
}

void chunk_free(struct chunk *chunk)
{
    ZSTD_freeDCtx(chunk->decompressor);
    run_info_free(&chunk->run);
    wire_out_free(&chunk->plain);
    *chunk = (struct chunk){0};
}
