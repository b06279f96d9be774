/* The summary as a flame graph. That is made to be shared, so it has no command line. */
#include "base/mem.h"
#include "compare/analysis.h"
#include "output/flamegraph.h"
#include "output/writer.h"

static void write_graph(const struct writer_context *context, struct frame *summary)
{
    const struct analysis *analysis = context->config->analysis;
    const struct comparison *comparison = analysis ? analysis->comparison : NULL;
    const struct run_info *run = context->run;
    char *subject = mem_strndup(run->target ? run->target : "", run_info_subject_length(run));
    if (comparison) {
        struct profile_side before = side_profile(&comparison->sides.before, comparison->basis);
        struct profile_side after = side_profile(&comparison->sides.after, comparison->basis);
        flamegraph_write(context->text, &after, &before, subject);
    } else {
        struct profile_side profile = {.query = {.frames = &summary, .frame_count = 1}};
        flamegraph_write(context->text, &profile, NULL, subject);
    }
    free(subject);
}

const struct writer flamegraph_writer = {.summary = write_graph};
