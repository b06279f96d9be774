/*
 * fill_folder FROM TO SECONDS: records the frames of FROM into the folder TO over and over, as
 * seconds that end now. To save minutes, only the first hour of each day gets them, and the others
 * get empty frames: the index is as large either way.
 */
#include <stdio.h>

#include "store/folder_writer.h"
#include "store/recording.h"

#define DAY_S 86400
#define HOUR_S 3600

static int fail(const struct error *error)
{
    fprintf(stderr, "fill_folder: %s\n", error->message);
    return EXIT_FAILURE;
}

static void stamp(struct frame *frame, uint64_t seq, uint64_t first_wall_ns)
{
    frame->seq = seq;
    frame->start_ns = (seq - 1) * NS_PER_S;
    frame->elapsed_ns = NS_PER_S;
    for (size_t i = 0; i < FRAME_CLOCK_COUNT; i++)
        frame->clocks[i] = (struct clock_pair){seq * NS_PER_S, seq * NS_PER_S, 0};
    frame->clocks[FRAME_CLOCK_WALL].value_ns += first_wall_ns;
}

int main(int argc, char **argv)
{
    struct error error = {.message = "usage: fill_folder FROM TO SECONDS"};
    struct recording_reader *reader = argc == 4 ? recording_open(argv[1], &error) : NULL;
    struct keep all = {INT64_MAX, INT64_MAX};
    struct folder_writer *writer = reader ? folder_writer_open(argv[2], all, &error) : NULL;
    if (!writer || !folder_writer_begin(writer, recording_run(reader), false, &error))
        return fail(&error);

    VEC(struct frame *) frames = {0};
    for (struct frame *frame; recording_next(reader, &frame, &error) == RECORDING_FRAME;)
        vec_push(&frames, frame);
    uint64_t seconds = strtoull(argv[3], NULL, 10);
    uint64_t first_wall_ns = moment_now_ns() - seconds * NS_PER_S;
    struct frame *empty = frame_create(NULL, 0);
    bool ok = frames.count > 0;
    for (uint64_t seq = 1; ok && seq <= seconds; seq++) {
        struct frame *frame = seq % DAY_S < HOUR_S ? frames.items[seq % frames.count] : empty;
        stamp(frame, seq, first_wall_ns);
        ok = folder_writer_append(writer, frame, 0, &error);
    }
    ok = ok && folder_writer_finish(writer, &error);
    VEC_FOREACH (frame, &frames)
        frame_release(*frame);
    frame_release(empty);
    vec_free(&frames);
    recording_close(reader);
    return ok ? EXIT_SUCCESS : fail(&error);
}
