#include "app/baseline_file.h"

#include <poll.h>

#include "app/files.h"

static bool read_frames(struct recording_reader *reader, struct baseline *baseline,
                        struct error *error)
{
    for (;;) {
        struct frame *frame;
        struct error damage;
        switch (recording_next(reader, &frame, &damage)) {
        case RECORDING_FRAME:
            baseline_add(baseline, frame);
            frame_release(frame);
            break;
        case RECORDING_WAIT:
            poll(&(struct pollfd){.fd = recording_fd(reader), .events = POLLIN}, 1, -1);
            break;
        case RECORDING_EMPTY:
            return error_fail(error, "%s", damage.message);
        case RECORDING_DAMAGE:
            return error_fail(error,
                              "%s. A baseline must be whole: record it again, or keep what is "
                              "left with --replay OLD --record NEW",
                              damage.message);
        case RECORDING_END:
            baseline_finish(baseline);
            return (baseline->summary && baseline->summary->elapsed_ns) ||
                   error_fail(error, "nothing was measured in that recording; record it again");
        }
    }
}

struct baseline *baseline_file_read(const struct options *options, struct diagnostics *diagnostics,
                                    struct error *error)
{
    struct recording_reader *reader =
        files_open_recording(options, options->baseline_path, &options->baseline_span, error);
    if (reader && recording_remark(reader))
        diagnostics_say(diagnostics, "the baseline: %s", recording_remark(reader));
    const struct run_info *run = reader ? recording_run(reader) : NULL;
    struct baseline *baseline = run ? baseline_create(run, run->target, false) : NULL;
    bool ok = baseline && read_frames(reader, baseline, error);
    recording_close(reader);
    if (ok)
        return baseline;
    baseline_destroy(baseline);
    options_blame(options, options->baseline_path, error);
    return NULL;
}
