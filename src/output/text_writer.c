/* Text for people: a table for each interval, then the summary. */
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "output/sheet.h"
#include "output/text_profile.h"
#include "output/text_summary.h"
#include "output/writer.h"
#include "table/table.h"

enum {
    NAME_WIDTH = 24,
    NAME_WIDTH_LIMIT = 48,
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
    strbuf_free(&explanation);
    map_free(&state->said);
    state->said = current;
}

/* A secondary column is left out where it would say nothing. */
static bool is_shown(const struct table *table, const struct column *column)
{
    if (column == &table->columns.list.items[table->sort_column] || !column->secondary)
        return true;
    VEC_FOREACH (row, &table->rows)
        if (column->get ? value_is_known(column->get(column, table->frame, &row->row))
                        : row->user && row->user != row->name)
            return true;
    return false;
}

struct task_sheet {
    struct sheet sheet;
    const struct table *table;
    VEC(size_t) shown; /* the table's columns that it has */
    struct strbuf cell, clipped;
};

static void add_row(struct task_sheet *tasks, const struct table_row *row)
{
    VEC_FOREACH (column, &tasks->shown) {
        strbuf_clear(&tasks->cell);
        strbuf_clear(&tasks->clipped);
        columns_format(&tasks->table->columns, *column, row, tasks->sheet.ascii, &tasks->cell);
        text_append_clipped(&tasks->clipped, strbuf_text(&tasks->cell), NAME_WIDTH_LIMIT,
                            tasks->sheet.ascii);
        sheet_add(&tasks->sheet, strbuf_text(&tasks->clipped));
    }
}

static void write_table(const struct writer_context *context, const struct table *table)
{
    struct task_sheet tasks = {.sheet.ascii = context->config->ascii, .table = table};
    VEC_FOREACH (column, &table->columns.list) {
        if (!is_shown(table, column))
            continue;
        vec_push(&tasks.shown, (size_t)(column - table->columns.list.items));
        sheet_add_column(&tasks.sheet, column->align,
                         column->kind == COLUMN_NAME                ? NAME_WIDTH
                         : column->get || column->kind == COLUMN_ID ? column->width
                                                                    : 0);
        sheet_add(&tasks.sheet, column->title);
    }
    VEC_FOREACH (row, &table->rows)
        add_row(&tasks, row);
    const struct table_row *sums[] = {&table->others, &table->idle, &table->unattributed};
    for (size_t i = 0; i < ARRAY_COUNT(sums); i++)
        if (sums[i]->active)
            add_row(&tasks, sums[i]);
    add_row(&tasks, &table->total);
    if (context->run->whole_machine) {
        VEC_FOREACH (cpu, &table->frame->cpus) {
            struct table_row row = table_row_of_cpu(cpu);
            add_row(&tasks, &row);
        }
    }
    sheet_finish(&tasks.sheet, context->text);
    vec_free(&tasks.shown);
    strbuf_free(&tasks.cell);
    strbuf_free(&tasks.clipped);
}

/* Ends the line that introduces a frame. */
static void write_circumstances(struct strbuf *out, const struct frame *frame, bool ascii)
{
    strbuf_printf(out, "%.6fs %s%s", (double)frame->elapsed_ns / 1e9, ascii ? "+-" : "±",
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
    write_table(context, &table);
    table_free(&table);
    text_profile_write(context->text, frame, INTERVAL_FUNCTIONS, ascii);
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

/* The events come last, where they stay in sight however many tasks there were. */
static void write_summary(const struct writer_context *context, struct frame *summary)
{
    struct text_state *state = context->state;
    struct strbuf *out = context->text;
    const struct output_config *config = context->config;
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
    write_table(context, &table);
    table_free(&table);
    text_profile_write(out, summary, SUMMARY_FUNCTIONS, config->ascii);

    struct columns columns;
    build_rate_columns(&columns, context, summary);
    strbuf_putc(out, '\n');
    text_summary_write(out, &columns, &state->spreads, config->view.per_cpu_second, config->ascii);
    columns_free(&columns);
    strbuf_printf(out, "\n  ratetop used %s of CPU time",
                  units_duration(summary->own_cpu_ns, config->ascii).text);
    if (summary->induced_cpu_ns)
        strbuf_printf(out, ", and cost the watched tasks ~%s",
                      units_duration(summary->induced_cpu_ns, config->ascii).text);
    strbuf_putc(out, '\n');
}

static void free_state(void *untyped)
{
    struct text_state *state = untyped;
    spreads_free(&state->spreads);
    map_free(&state->said);
}

const struct writer text_writer = {
    .state_size = sizeof(struct text_state),
    .begin = write_beginning,
    .observe = observe,
    .interval = write_interval,
    .summary = write_summary,
    .free_state = free_state,
};
