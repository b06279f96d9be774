/* Writes one of the invented runs of tests/support/scenes.h as a recording. */
#include <stdio.h>
#include <string.h>

#include "store/recording.h"
#include "tests/support/frames.h"
#include "tests/support/scenes.h"

static bool record(struct frame *(*scene)(uint64_t), const char *path, struct error *error)
{
    struct recording_writer *writer = recording_create(path, true, error);
    if (!writer)
        return false;
    bool written = true;
    for (uint64_t seq = 1; written && seq <= SCENE_FRAME_COUNT; seq++) {
        struct frame *frame = scene(seq);
        struct run_info run = frames_run(frame);
        written = (seq > 1 || recording_begin(writer, &run, error)) &&
                  recording_append(writer, frame, error);
        run_info_free(&run);
        frame_release(frame);
    }
    return recording_finish(writer, error) && written;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        struct frame *(*scene)(uint64_t);
    } scenes[] = {{"build", scene_build},
                  {"many_cpus", scene_many_cpus},
                  {"names", scene_hostile_names},
                  {"service", scene_service}};
    struct error error = {.message = "usage: record_scene build|many_cpus|names|service FILE"};
    for (size_t i = 0; argc == 3 && i < ARRAY_COUNT(scenes); i++)
        if (strcmp(argv[1], scenes[i].name) == 0 && record(scenes[i].scene, argv[2], &error))
            return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
