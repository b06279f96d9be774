/*
 * What lies behind the checksums of a folder's files; fuzz_recording takes whole segments. The
 * first byte picks an entry of the index (i), or frames for the model to restore: each is two bytes
 * of length for its coded bytes and two for the rest, and then those.
 */
#include "store/chunk_entry.h"
#include "store/codec.h"
#include "store/counts_model.h"
#include "store/stitch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_entry(const uint8_t *data, size_t size)
{
    struct folder_chunk chunk = {0};
    if (!chunk_entry_get(data, size, &chunk.entry))
        return;
    struct folder_index index = {0};
    vec_push(&index.chunks, chunk);
    struct overview_slot slots[16];
    folder_index_overview(&index, chunk.entry.wall_start_ns, NS_PER_S, slots, ARRAY_COUNT(slots));
    folder_index_find_last(&index, moment_ago(0, chunk.entry.wall_end_ns));
    folder_index_free(&index);
}

static void use_counts(const struct strbuf *counts, struct stitch *stitch, size_t run)
{
    const uint8_t *bytes = (const uint8_t *)strbuf_text(counts);
    struct wire_in in = {.at = bytes, .end = bytes + counts->length};
    struct frame *frame = codec_get_counts(&in, &(struct field_numbering){0});
    if (!wire_in_finish(&in))
        stitch_frame(stitch, &(struct folder_chunk){.entry.origin.boot_id = 1, .run = run}, frame);
    frame_release(frame);
}

static void read_frames(const uint8_t *at, const uint8_t *end)
{
    struct transcoder *model = transcoder_create();
    struct stitch stitch = {0};
    for (size_t run = 0, sound = true; sound && end - at >= 4; run++) {
        const uint8_t *coded = at + 4;
        size_t coded_size = u64_min(at[0] | at[1] << 8, (size_t)(end - coded));
        struct wire_in rest = {.at = coded + coded_size};
        at = rest.end = rest.at + u64_min(at[2] | at[3] << 8, (size_t)(end - rest.at));
        struct wire_out counts = {0};
        counts_model_unpack(model, coded, coded_size, &rest, &counts);
        sound = !wire_in_finish(&rest) && !transcoder_is_full(model);
        if (sound)
            use_counts(&counts.bytes, &stitch, run);
        wire_out_free(&counts);
    }
    stitch_free(&stitch);
    transcoder_destroy(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0 && data[0] == 'i')
        read_entry(data + 1, size - 1);
    else if (size > 0)
        read_frames(data + 1, data + size);
    return 0;
}
