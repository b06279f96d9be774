/* The summary as a flame graph. */
#include "output/flamegraph.h"
#include "output/writer.h"

static void write_graph(const struct writer_context *context, struct frame *summary)
{
    struct profile_side profile = {.query = {.frames = &summary, .frame_count = 1}};
    flamegraph_write(context->text, &profile, NULL, context->run->target);
}

const struct writer flamegraph_writer = {.summary = write_graph};
