/* What a format implements. A writer only appends to `text`; output.c does all the I/O. */
#pragma once

#include "base/strbuf.h"
#include "output/config.h"

struct writer_context {
    const struct output_config *config; /* its view has the metrics in force */
    const struct run_info *run;
    const struct findings *findings; /* of the frame that is written; may be NULL */
    struct strbuf *text;
    void *state; /* the writer's own: state_size bytes, zeroed at first */
};

/* Any function may be NULL. */
struct writer {
    size_t state_size;
    field_set (*fields)(void); /* those that it writes without being asked; NULL for none */
    bool replaces_file;        /* each text is the whole file, not an addition to it */
    bool (*check)(const struct output_config *config, struct error *error);
    void (*begin)(const struct writer_context *context);
    /* Sees every interval, also where only the summary is written. */
    void (*observe)(const struct writer_context *context, const struct frame *frame);
    void (*interval)(const struct writer_context *context, struct frame *frame);
    void (*summary)(const struct writer_context *context, struct frame *summary);
    void (*free_state)(void *state);
};

extern const struct writer text_writer, json_writer, csv_writer, folded_writer, prometheus_writer,
    flamegraph_writer;
