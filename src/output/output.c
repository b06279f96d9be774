#include "output/output.h"

#include "base/mem.h"
#include "output/sink.h"
#include "output/writer.h"
#include "table/column.h"

struct output {
    struct output_config config;
    const struct writer *writer;
    struct writer_context context;
    struct strbuf text;
    struct sink sink;
};

static const struct writer *const writers[] = {
    [OUTPUT_TEXT] = &text_writer,
    [OUTPUT_JSON] = &json_writer,
    [OUTPUT_CSV] = &csv_writer,
    [OUTPUT_FOLDED] = &folded_writer,
    [OUTPUT_PROMETHEUS] = &prometheus_writer,
    [OUTPUT_FLAMEGRAPH] = &flamegraph_writer,
};
_Static_assert(ARRAY_COUNT(writers) == OUTPUT_FORMAT_COUNT, "a format has no writer");

field_set output_fields(const struct output_config *config, const struct run_info *run)
{
    struct view view = config->view;
    view.metrics = run->metrics.items;
    view.metric_count = run->metrics.count;
    const struct writer *writer = writers[config->format];
    return writer->fields ? fields_union(writer->fields(), view_fields(&view)) : FIELDS_NONE;
}

struct destination_rules output_rules(const struct output_config *config)
{
    const struct writer *writer = writers[config->format];
    /*
     * Such a format also takes paths and peers, which a key, the fifo, a formula or a recording can
     * bring at any time. A chmod would then be too late for whoever has opened the file.
     */
    bool has_commands = writer->fields && fields_have(writer->fields(), FIELD_COMMAND);
    return (struct destination_rules){.force = config->force,
                                      .is_private = has_commands,
                                      .replaced_whole = writer->replaces_file};
}

struct output *output_open(const struct output_config *config, struct error *error)
{
    const struct writer *writer = writers[config->format];
    struct sink sink;
    if ((writer->check && !writer->check(config, error)) ||
        !sink_open(&sink, config->path, output_rules(config), error))
        return NULL;
    sink.spool = config->spool;
    struct output *output = mem_zeroed(1, sizeof *output);
    *output = (struct output){.config = *config, .writer = writer, .sink = sink};
    output->context = (struct writer_context){
        .config = &output->config,
        .text = &output->text,
        .state = writer->state_size ? mem_zeroed(1, writer->state_size) : NULL,
    };
    return output;
}

void output_close(struct output *output)
{
    if (!output)
        return;
    if (output->writer->free_state)
        output->writer->free_state(output->context.state);
    free(output->context.state);
    strbuf_free(&output->text);
    sink_close(&output->sink);
    free(output);
}

/* Clears the text, and takes the metrics afresh, since they change. `frame` may be NULL. */
static const struct writer_context *prepare(struct output *output, const struct frame *frame)
{
    strbuf_clear(&output->text);
    const struct run_info *run = output->context.run;
    bool own = frame && frame->metrics;
    output->config.view.metrics = own ? frame->metrics : run->metrics.items;
    output->config.view.metric_count = own ? frame->metric_count : run->metrics.count;
    return &output->context;
}

enum output_status output_begin(struct output *output, const struct run_info *run,
                                struct error *error)
{
    output->context.run = run;
    const struct writer_context *context = prepare(output, NULL);
    if (output->writer->begin)
        output->writer->begin(context);
    return sink_write(&output->sink, &output->text, error);
}

void output_set_findings(struct output *output, const struct findings *findings)
{
    output->context.findings = findings;
}

enum output_status output_interval(struct output *output, struct frame *frame, struct error *error)
{
    const struct writer *writer = output->writer;
    const struct writer_context *context = prepare(output, frame);
    if (writer->observe)
        writer->observe(context, frame);
    if (writer->interval && (!output->config.summary_only || writer->replaces_file))
        writer->interval(context, frame);
    return sink_write(&output->sink, &output->text, error);
}

/* A summary of no time at all, in which nothing has a value. */
static struct frame *create_empty_summary(const struct run_info *run)
{
    struct frame *frame =
        frame_create_with_fields(run->events.items, run->events.count, run->fields);
    frame->interval_count = 0;
    frame->spawns.quality = QUALITY_NOT_COUNTED;
    struct row *rows[] = {&frame->total, &frame->idle, &frame->unattributed};
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        rows[i]->cpu_ns.quality = QUALITY_NOT_COUNTED;
        for (size_t event = 0; event < frame->event_count; event++)
            rows[i]->counts[event].quality =
                quality_worse(frame->events[event].state, QUALITY_NOT_COUNTED);
    }
    frame_add_note(frame, "nothing was measured: the run ended before counting began");
    return frame;
}

enum output_status output_summary(struct output *output, struct frame *summary, struct error *error)
{
    const struct writer_context *context = prepare(output, summary);
    struct frame *frame = summary ? frame_retain(summary) : create_empty_summary(context->run);
    if (output->writer->summary)
        output->writer->summary(context, frame);
    frame_release(frame);
    return sink_write(&output->sink, &output->text, error);
}
