/*
 * Checksums and compression would stop nearly every mutation, so the first byte picks how deep the
 * input goes in: as a whole file, or as the plain bytes of a run or of a frame.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "model/sum.h"
#include "store/codec.h"
#include "store/history.h"
#include "store/packer.h"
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
    frame_release(sum_snapshot(sum));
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

static void read_run(const uint8_t *data, size_t size)
{
    struct wire_in in = {.at = data, .end = data + size};
    struct run_info run = {0};
    codec_get_run(&in, &run);
    if (!wire_in_finish(&in))
        free(frame_text_of_run(&run));
    run_info_free(&run);
}

/* The profile is whatever follows the counts. */
static void read_frame(const uint8_t *data, size_t size, struct history *history)
{
    struct wire_in counts = {.at = data, .end = data + size};
    struct frame *frame = codec_get_counts(&counts);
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
    if (size > 0 && data[0] == 'R')
        read_run(data + 1, size - 1);
    else if (size > 0 && data[0] == 'F')
        read_frame(data + 1, size - 1, history);
    else
        read_file(data, size, history);
    history_destroy(history);
    return 0;
}
