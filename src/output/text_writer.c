/* Text for people: a table for each interval, then the summary. */
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "compare/analysis.h"
#include "output/text_chains.h"
#include "output/text_comparison.h"
#include "output/text_devices.h"
#include "output/text_findings.h"
#include "output/text_io.h"
#include "output/text_profile.h"
#include "output/text_sleeps.h"
#include "output/text_summary.h"
#include "output/text_tables.h"

enum {
    INTERVAL_SYSCALLS = 10,
    INTERVAL_CHAINS = 5,
    SUMMARY_CHAINS = 20,
    INTERVAL_STACKS = 5,
    SUMMARY_STACKS = 20,
    INTERVAL_IO_LINES = 15,
    SUMMARY_IO_LINES = 50,
    INTERVAL_FUNCTIONS = 10,
    SUMMARY_FUNCTIONS = 25,
};

struct text_state {
    struct spreads spreads;
    struct map said; /* the hashes of the previous frame's notes */
};

static void write_heading(const struct writer_context *context)
{
    const struct run_info *run = context->run;
    struct strbuf heading = {0};
    strbuf_printf(&heading, "ratetop: %s, %s source", run->target ? run->target : "",
                  run->source ? run->source : "unknown");
    text_append_safe(context->text, strbuf_text(&heading), context->config->ascii);
    strbuf_putc(context->text, '\n');
    strbuf_free(&heading);
}

static void write_beginning(const struct writer_context *context)
{
    if (!context->config->summary_only)
        write_heading(context);
}

static void write_note(const struct writer_context *context, struct map *current, const char *note)
{
    const struct text_state *state = context->state;
    uint64_t key = hash_text(0, note);
    map_insert(current, key, NULL);
    if (map_find(&state->said, key))
        return;
    strbuf_puts(context->text, "  note: ");
    text_append_safe(context->text, note, context->config->ascii);
    strbuf_putc(context->text, '\n');
}

/* "cycles, instructions: no PMU", for the first event of those that share the reason. */
static bool explain_events(struct strbuf *note, const struct frame *frame, size_t first)
{
    const char *why = frame->events[first].why;
    if (!why)
        return false;
    VEC_FOREACH (said, &frame->notes)
        if (strstr(*said, why) && strstr(*said, frame->events[first].name))
            return false;
    strbuf_clear(note);
    for (size_t i = 0; i < frame->event_count; i++) {
        if (!frame->events[i].why || strcmp(frame->events[i].why, why) != 0)
            continue;
        if (i < first)
            return false;
        strbuf_printf(note, "%s%s", i > first ? ", " : "", frame->events[i].name);
    }
    strbuf_printf(note, ": %s", why);
    return true;
}

/* Only those that the previous frame did not have. */
static void write_notes(const struct writer_context *context, const struct frame *frame)
{
    struct text_state *state = context->state;
    struct map current = {0};
    struct strbuf explanation = {0};
    VEC_FOREACH (note, &frame->notes)
        write_note(context, &current, *note);
    for (size_t i = 0; i < frame->event_count; i++)
        if (explain_events(&explanation, frame, i))
            write_note(context, &current, strbuf_text(&explanation));
    if (context->config->per_cpu && frame->cpus.count == 0 && frame->interval_count)
        write_note(context, &current,
                   "-A has no effect: this source cannot tell CPUs apart for this target");
    strbuf_free(&explanation);
    map_free(&state->said);
    state->said = current;
}

/* Ends the line that introduces a frame. */
static void write_circumstances(struct strbuf *out, const struct frame *frame, bool ascii)
{
    strbuf_printf(out, "%.6fs (timed to within %s)", (double)frame->elapsed_ns / 1e9,
                  units_duration(frame->read_error_ns, ascii).text);
    struct value spawns = value_spawn_rate(frame);
    if (spawns.number > 0)
        strbuf_printf(out, ", %s spawns/s", value_compact(spawns).text);
    if (frame->suspended_ns)
        strbuf_printf(out, ", suspended for %s", units_duration(frame->suspended_ns, ascii).text);
    strbuf_putc(out, '\n');
}

static void write_interval(const struct writer_context *context, struct frame *frame)
{
    bool ascii = context->config->ascii;
    strbuf_printf(context->text, "\n%.23sZ  interval %" PRIu64 ", ",
                  units_timestamp(frame->clocks[FRAME_CLOCK_WALL].value_ns).text, frame->seq);
    write_circumstances(context->text, frame, ascii);
    write_notes(context, frame);
    struct table table;
    table_build(&table, frame, &context->config->view);
    text_write_tasks(context, &table);
    text_write_waits(context, &table);
    text_write_chains(context, frame, &table, INTERVAL_CHAINS);
    text_write_sleeps(context, &table, INTERVAL_STACKS);
    text_write_io(context, &table, INTERVAL_IO_LINES);
    table_free(&table);
    text_write_syscalls(context, frame, INTERVAL_SYSCALLS);
    if (context->run->whole_machine)
        text_write_devices(context, frame);
    text_profile_write(context->text, frame, INTERVAL_FUNCTIONS, ascii);
    text_findings_write(context, false);
}

static void build_rate_columns(struct columns *columns, const struct writer_context *context,
                               const struct frame *frame)
{
    struct view view = context->config->view;
    view.totals = false;
    columns_build(columns, frame, &view);
}

static void observe(const struct writer_context *context, const struct frame *frame)
{
    struct text_state *state = context->state;
    struct columns columns;
    build_rate_columns(&columns, context, frame);
    spreads_add(&state->spreads, &columns);
    columns_free(&columns);
}

/* One task's totals are the run's, which follow anyway. */
static void write_task_totals(const struct writer_context *context, const struct table *rates)
{
    struct view view = context->config->view;
    bool several = rates->rows.count + rates->others.active + rates->unattributed.active > 1;
    if (view.totals || !(several || context->config->per_cpu))
        return;
    view.totals = true;
    view.sort = rates->columns.list.items[rates->sort_column].name;
    struct table table;
    table_build(&table, rates->frame, &view);
    text_write_totals(context, &table);
    table_free(&table);
}

/* The events come last, where they stay in sight however many tasks there were. */
static void write_summary(const struct writer_context *context, struct frame *summary)
{
    struct text_state *state = context->state;
    struct strbuf *out = context->text;
    const struct output_config *config = context->config;
    if (config->only_findings) {
        text_findings_write_answer(context, summary);
        return;
    }
    if (config->summary_only)
        write_heading(context);
    strbuf_printf(out, "\nSummary of %" PRIu64 " interval%s, ", summary->interval_count,
                  summary->interval_count == 1 ? "" : "s");
    write_circumstances(out, summary, config->ascii);
    map_clear(&state->said);
    write_notes(context, summary);
    if (summary->interval_count == 0)
        return;

    struct table table;
    table_build(&table, summary, &config->view);
    text_write_tasks(context, &table);
    write_task_totals(context, &table);
    text_write_waits(context, &table);
    text_write_chains(context, summary, &table, SUMMARY_CHAINS);
    text_write_sleeps(context, &table, SUMMARY_STACKS);
    text_write_io(context, &table, SUMMARY_IO_LINES);
    text_write_syscalls(context, summary, BREAKDOWN_LIMIT);
    if (context->run->whole_machine)
        text_write_devices(context, summary);
    text_profile_write(out, summary, SUMMARY_FUNCTIONS, config->ascii);

    struct columns columns;
    build_rate_columns(&columns, context, summary);
    strbuf_putc(out, '\n');
    text_summary_write(out, &columns, &state->spreads, config);
    columns_free(&columns);
    table_free(&table);
    text_findings_write(context, true);
    strbuf_printf(out, "\n  ratetop used %s of CPU time",
                  units_duration(summary->own_cpu_ns, config->ascii).text);
    if (summary->induced_cpu_ns && !summary->induced_unknown)
        strbuf_printf(out, ", and cost the watched tasks ~%s",
                      units_duration(summary->induced_cpu_ns, config->ascii).text);
    strbuf_putc(out, '\n');
    if (config->analysis) {
        text_runs_write(out, config->analysis->runs, config->ascii, config->plain_numbers);
        text_comparison_write(out, config->analysis->comparison, config->ascii,
                              config->plain_numbers);
    }
}

static void free_state(void *untyped)
{
    struct text_state *state = untyped;
    spreads_free(&state->spreads);
    map_free(&state->said);
}

static field_set written_fields(void)
{
    return FIELDS_DEFAULT; /* the findings read what the tables do not show */
}

const struct writer text_writer = {
    .state_size = sizeof(struct text_state),
    .fields = written_fields,
    .begin = write_beginning,
    .observe = observe,
    .interval = write_interval,
    .summary = write_summary,
    .free_state = free_state,
};
