/* Fills a folder with the invented week that tests/e2e/test_timeline.py moves in. */
#include <stdio.h>

#include "diagnose/examiner.h"
#include "store/folder_writer.h"
#include "tests/screen/contention.h"

/* 2026-10-25T01:00:00Z, when daylight saving ends in Europe. */
#define CHANGE_S INT64_C(1792890000)
#define WEEK_S (7 * 86400)

/* Its times count from CHANGE_S. */
static const struct part {
    int64_t start_s, clock_step_s;
    int seconds, trouble_from, trouble_until;
    const char *victim;
} parts[] = {
    {-WEEK_S, 0, 60, 20, 30, "early"},
    {-120, 0, 300, 60, 240, "long"},
    {180, -120, 100, 70, 80, "late"},
};

static struct frame *make_frame(const struct part *part, int second, uint64_t seq)
{
    struct frame *frame = begin_frame(seq);
    bool troubled = second >= part->trouble_from && second < part->trouble_until;
    add_contention(frame, 10, part->victim, "hog", troubled ? 900 * NS_PER_MS : 0);
    frames_samples(frame, "crunch,main", 10);
    frame->start_ns = (uint64_t)(WEEK_S + part->start_s + second) * NS_PER_S;
    uint64_t end_ns = frame->start_ns + NS_PER_S;
    for (size_t i = 0; i < FRAME_CLOCK_COUNT; i++)
        frame->clocks[i] = (struct clock_pair){end_ns, end_ns, 0};
    frame->clocks[FRAME_CLOCK_WALL].value_ns +=
        (uint64_t)(CHANGE_S - WEEK_S + part->clock_step_s) * NS_PER_S;
    frame_seal(frame);
    return frame;
}

static bool fill(struct folder_writer *writer, struct error *error)
{
    struct examiner *examiner = examiner_create(true);
    uint64_t seq = 0;
    bool ok = true;
    for (const struct part *part = parts; part < parts + ARRAY_COUNT(parts); part++) {
        for (int second = 0; ok && second < part->seconds; second++) {
            struct frame *frame = make_frame(part, second, ++seq);
            struct run_info run = frames_run(frame);
            cause_set causes = findings_faults(examiner_add(examiner, frame));
            ok = (seq > 1 || folder_writer_begin(writer, &run, false, error)) &&
                 folder_writer_append(writer, frame, causes, error);
            run_info_free(&run);
            frame_release(frame);
        }
    }
    examiner_destroy(examiner);
    return folder_writer_finish(writer, error) && ok;
}

int main(int argc, char **argv)
{
    struct error error = {.message = "usage: record_week FOLDER/"};
    struct keep keep = {KEEP_DEFAULT_BYTES, 2 * KEEP_DEFAULT_NS};
    struct folder_writer *writer = argc == 2 ? folder_writer_open(argv[1], keep, &error) : NULL;
    if (writer && fill(writer, &error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
