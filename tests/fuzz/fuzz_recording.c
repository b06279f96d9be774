/*
 * Checksums and compression would stop nearly every mutation, so the first byte picks how deep the
 * input goes in: as a whole file, or as the plain bytes of a run or of a frame
 * (R and F in format 1, r and f in format 2).
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "model/sum.h"
#include "store/codec.h"
#include "store/format1.h"
#include "store/history.h"
#include "store/packer.h"
#include "table/table.h"
#include "tests/support/frame_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever is accepted must survive another round trip, and be safe to keep and to sum. */
static void use_frame(struct frame *frame, struct history *history)
{
    static struct packer packer;
    struct strbuf bytes = {0};
    if (!packer_pack_frame(&packer, frame, &bytes, NULL))
        abort();
    struct frame *copy = packer_unpack_frame(&packer, bytes.bytes, bytes.length, true, NULL);
    if (!frame_text_equal(frame, copy))
        abort();
    struct sum *sum = sum_create(4096);
    sum_add(sum, frame);
    sum_add(sum, copy);
    struct frame *summed = sum_snapshot(sum);
    for (enum group_by group_by = 0; group_by < GROUP_BY_COUNT; group_by++) {
        struct table table;
        table_build(
            &table, summed,
            &(struct view){.group_by = group_by, .tree = true, .sort = "runq_latency.p99_ns"});
        table_free(&table);
    }
    frame_release(summed);
    sum_destroy(sum);
    frame_release(copy);
    strbuf_free(&bytes);

    history_add(history, frame);
    frame_release(history_frame(history, history_first(history)));
}

static void read_file(const uint8_t *data, size_t size, struct history *history)
{
    int fd = memfd_create("recording", 0);
    if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    struct error error;
    struct recording_reader *reader = recording_open_fd(fd, "input", &error);
    if (!reader)
        return;
    history_use_recording(history, reader);
    for (struct frame *frame; recording_next(reader, &frame, &error) != RECORDING_END;) {
        if (frame)
            use_frame(frame, history);
        frame_release(frame);
    }
    recording_close(reader);
}

static void read_run(const uint8_t *data, size_t size, bool old)
{
    struct wire_in in = {.at = data, .end = data + size};
    struct run_info run = {0};
    struct field_numbering numbering;
    if (old)
        format1_get_run(&in, &run);
    else
        codec_get_run(&in, &run, &numbering);
    if (!wire_in_finish(&in))
        free(frame_text_of_run(&run));
    run_info_free(&run);
}

/* In format 1 the profile is whatever follows the counts. */
static void read_frame(const uint8_t *data, size_t size, bool old, struct history *history)
{
    struct wire_in counts = {.at = data, .end = data + size};
    struct frame *frame =
        old ? format1_get_counts(&counts) : codec_get_counts(&counts, &(struct field_numbering){0});
    struct wire_in profile = {.at = counts.at, .end = counts.end};
    counts.end = counts.at;
    if (profile.at < profile.end)
        frame->profile = codec_get_profile(&profile, frame->tasks.count);
    bool sound = !wire_in_finish(&counts);
    if (!wire_in_finish(&profile) && sound)
        use_frame(frame, history);
    frame_release(frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct history *history = history_create(4096);
    if (size > 0 && (data[0] == 'R' || data[0] == 'r'))
        read_run(data + 1, size - 1, data[0] == 'R');
    else if (size > 0 && (data[0] == 'F' || data[0] == 'f'))
        read_frame(data + 1, size - 1, data[0] == 'F', history);
    else
        read_file(data, size, history);
    history_destroy(history);
    return 0;
}
