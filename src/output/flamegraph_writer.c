/* The summary as a flame graph. */
#include "compare/findings.h"
#include "output/flamegraph.h"
#include "output/writer.h"

static void write_graph(const struct writer_context *context, struct frame *summary)
{
    const struct findings *findings = context->config->findings;
    const struct comparison *comparison = findings ? findings->comparison : NULL;
    if (comparison) {
        struct profile_side before = side_profile(&comparison->sides.before, comparison->basis);
        struct profile_side after = side_profile(&comparison->sides.after, comparison->basis);
        flamegraph_write(context->text, &after, &before, context->run->target);
        return;
    }
    struct profile_side profile = {.query = {.frames = &summary, .frame_count = 1}};
    flamegraph_write(context->text, &profile, NULL, context->run->target);
}

const struct writer flamegraph_writer = {.summary = write_graph};
