/* JSON Lines: a header, the intervals and a summary. docs/reference/output.md lists the fields. */
#include <string.h>

#include "compare/analysis.h"
#include "model/rate.h"
#include "output/json.h"
#include "output/json_chains.h"
#include "output/json_comparison.h"
#include "output/json_fields.h"
#include "output/json_findings.h"
#include "output/number.h"
#include "output/writer.h"
#include "profile/report.h"
#include "table/table.h"

enum {
    JSON_FORMAT = 1
};

/* A frame's rows on their way out. */
struct rows {
    struct strbuf *out;
    struct table table;
    struct members members;   /* of the rows that stand for tasks */
    struct wait_graph *graph; /* NULL without --waits */
    struct members cpu_time;  /* of every row that has CPU time */
};

static void write_event_fields(struct strbuf *out, const struct frame_event *event)
{
    json_string(out, "name", event->name);
    json_string(out, "state", event->state == QUALITY_EXACT ? "ok" : quality_word(event->state));
    if (event->why)
        json_string(out, "why", event->why);
    if (event->unit)
        json_string(out, "unit", event->unit);
    if (event->level)
        json_bool(out, "level", true);
}

static void write_header(const struct writer_context *context)
{
    struct strbuf *out = context->text;
    const struct run_info *run = context->run;
    json_open(out, NULL, '{');
    json_string(out, "type", "header");
    json_count(out, "format", JSON_FORMAT);
    json_string(out, "version", run->version);
    json_string(out, "clock", run->clock);
    json_string(out, "source", run->source);
    json_string(out, "target", run->target);
    json_string(out, "host", run->host);
    json_string(out, "group_by", group_by_word(context->config->view.group_by));
    json_open(out, "events", '[');
    VEC_FOREACH (event, &run->events) {
        json_open(out, NULL, '{');
        write_event_fields(out, event);
        json_close(out, '}');
    }
    json_close(out, ']');

    struct columns columns;
    struct frame *frame = columns_build_for_run(&columns, run);
    json_open(out, "metrics", '{');
    VEC_FOREACH (column, &columns.list)
        if (column->kind == COLUMN_METRIC)
            json_string(out, column->name, column->help);
    json_close(out, '}');
    columns_free(&columns);
    frame_release(frame);
    strbuf_puts(out, "}\n");
}

static void write_quality(struct strbuf *out, const char *key, enum quality quality)
{
    if (quality != QUALITY_EXACT)
        json_string(out, key, quality_word(quality));
}

static void write_metrics_and_quality(const struct rows *rows, const struct row *row,
                                      const struct members *members)
{
    struct strbuf *out = rows->out;
    const struct table *table = &rows->table;
    const struct frame *frame = table->frame;
    struct strbuf qualities = {0}, reasons = {0};
    write_quality(&qualities, "cpu_ns", row->cpu_ns.quality);
    json_fields_write(out, &qualities, members, frame, row);
    json_open(out, "metrics", '{');
    VEC_FOREACH (column, &table->columns.list) {
        if (column->kind == COLUMN_EVENT)
            write_quality(&qualities, column->name, row->counts[column->event].quality);
        if (column->kind != COLUMN_METRIC)
            continue;
        struct value value = column->get(column, frame, row);
        json_value(out, column->name, value);
        if (frame_find_event(frame, column->name) < 0)
            write_quality(&qualities, column->name, value.quality);
        if (!value_is_known(value))
            json_string(&reasons, column->name, value.why);
    }
    strbuf_printf(out, "},\"quality\":{%s}", strbuf_text(&qualities));
    if (reasons.length)
        strbuf_printf(out, ",\"why\":{%s}", strbuf_text(&reasons));
    strbuf_free(&qualities);
    strbuf_free(&reasons);
}

/* Ends the object that the caller has opened and named. */
static void finish_row(const struct rows *rows, const struct row *row,
                       const struct members *members)
{
    struct strbuf *out = rows->out;
    const struct frame *frame = rows->table.frame;
    json_literal(out, "cpu_ns", number_of_cell(row->cpu_ns).text);
    json_value(out, "cpu_pct", value_percent(frame, row->cpu_ns));
    json_fields_write(out, NULL, &rows->cpu_time, frame, row);
    json_open(out, "counts", '{');
    for (size_t i = 0; i < frame->event_count; i++)
        json_literal(out, frame->events[i].name, number_of_count(frame, row, i).text);
    json_close(out, '}');
    json_open(out, "rates", '{');
    for (size_t i = 0; i < frame->event_count; i++)
        json_value(out, frame->events[i].name, value_rate(frame, row, i));
    json_close(out, '}');
    write_metrics_and_quality(rows, row, members);
    json_close(out, '}');
}

static void write_sum(const struct rows *rows, const struct table_row *sum)
{
    struct strbuf *out = rows->out;
    json_open(out, row_kind_word(sum->kind), '{');
    if (sum->member_count)
        json_count(out, "rows", sum->member_count);
    bool of_tasks = sum->kind == ROW_TOTAL || sum->kind == ROW_OTHERS;
    finish_row(rows, &sum->row, of_tasks ? &rows->members : &(struct members){0});
}

static void write_id(struct strbuf *out, const char *key, int32_t id, bool known)
{
    if (known)
        json_count(out, key, (uint32_t)id);
    else
        json_literal(out, key, "");
}

static void write_task(const struct rows *rows, const struct table_row *task)
{
    struct strbuf *out = rows->out;
    json_open(out, NULL, '{');
    write_id(out, "pid", task->pid, task->pid > 0);
    write_id(out, "tid", task->tid, task->tid > 0);
    write_id(out, "ppid", task->ppid, table_row_has_ppid(task));
    json_string(out, "name", task->name);
    json_bool(out, "exited", task->exited);
    if (task->folded)
        json_count(out, "folded", task->folded);
    if (task->parent_name)
        json_string(out, "parent", task->parent_name);
    if (task->member_count)
        json_count(out, "processes", task->member_count);
    json_string(out, "user", task->user);
    json_string(out, "cgroup", task->cgroup);
    if (fields_have(rows->table.frame->fields, FIELD_COMMAND))
        json_string(out, "command", task->command);
    if (rows->table.tree)
        json_count(out, "depth", task->depth);
    if (rows->graph)
        json_chain_write(out, rows->graph, task);
    finish_row(rows, &task->row, &rows->members);
}

/* Ends an object that has only fields. */
static void finish_fields(struct strbuf *out, const struct members *members,
                          const struct frame *frame, const struct row *row)
{
    struct strbuf qualities = {0};
    json_fields_write(out, &qualities, members, frame, row);
    if (qualities.length)
        strbuf_printf(out, ",\"quality\":{%s}", strbuf_text(&qualities));
    json_close(out, '}');
    strbuf_free(&qualities);
}

static void write_kind(const struct rows *rows, enum row_kind_id kind)
{
    struct strbuf *out = rows->out;
    const struct frame *frame = rows->table.frame;
    const struct row_kind *declared = &row_kind_table[kind];
    field_set fields = fields_common(row_kind_fields(kind), frame->fields);
    struct members members = {0};
    members_add(&members, fields_without(fields, FIELDS_CPU_TIME));
    json_open(out, declared->name, '[');
    VEC_FOREACH (row, &frame->keyed[kind]) {
        json_open(out, NULL, '{');
        member_write_key(out, &declared->key, row->key);
        if (row->core_type)
            json_string(out, "core_type", (char[]){row->core_type, '\0'});
        if (row->offline)
            json_bool(out, "offline", true);
        if (declared->has_counts)
            finish_row(rows, &row->row, &members);
        else
            finish_fields(out, &members, frame, &row->row);
    }
    json_close(out, ']');
    vec_free(&members.list);
}

static void write_rows(struct strbuf *out, struct frame *frame, const struct view *view)
{
    struct rows rows = {.out = out, .graph = wait_graph_create(frame, &frame, 1)};
    const struct table *table = &rows.table;
    table_build(&rows.table, frame, view);
    members_add(&rows.members, fields_without(frame_row_fields(frame), FIELDS_CPU_TIME));
    members_add(&rows.cpu_time, FIELDS_CPU_TIME);
    write_sum(&rows, &table->total);
    write_sum(&rows, &table->idle);
    write_sum(&rows, &table->unattributed);
    if (table->others.member_count)
        write_sum(&rows, &table->others);
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++)
        if (frame_has_kind(frame, kind))
            write_kind(&rows, kind);
    if (rows.graph)
        json_cycles_write(out, rows.graph);
    json_open(out, "tasks", '[');
    VEC_FOREACH (task, &table->rows)
        write_task(&rows, task);
    json_close(out, ']');
    vec_free(&rows.members.list);
    vec_free(&rows.cpu_time.list);
    wait_graph_destroy(rows.graph);
    table_free(&rows.table);
}

static void write_machine(struct strbuf *out, const struct frame *frame)
{
    struct members members = {0};
    members_add(&members, fields_common(frame->fields, fields_of_owner(OWNER_MACHINE)));
    if (members.list.count == 0)
        return;
    json_open(out, "machine", '{');
    finish_fields(out, &members, frame, &frame->total);
    vec_free(&members.list);
}

/* Those that the header does not have, since the preset changed on the way. */
static void write_new_metrics(struct strbuf *out, const struct frame *frame,
                              const struct run_info *run)
{
    struct strbuf formulas = {0};
    for (size_t i = 0; frame->metrics && i < frame->metric_count; i++) {
        const struct run_metric *metric = &frame->metrics[i];
        bool known = false;
        VEC_FOREACH (first, &run->metrics)
            known |= !strcmp(first->name, metric->name) && !strcmp(first->formula, metric->formula);
        if (!known)
            json_string(&formulas, metric->name, metric->formula);
    }
    if (formulas.length)
        strbuf_printf(out, ",\"metrics\":{%s}", strbuf_text(&formulas));
    strbuf_free(&formulas);
}

static void write_symbols(struct strbuf *out, const struct profile_report *report, bool call_graph)
{
    json_open(out, "symbols", '[');
    VEC_FOREACH (entry, &report->entries) {
        const struct profile_function *function = &entry->function;
        json_open(out, NULL, '{');
        json_string(out, "symbol", function->symbol);
        json_string(out, "signature", function->signature);
        json_string(out, "object", function->object->name);
        json_count(out, "samples", entry->samples);
        json_count(out, "weight", entry->weight);
        json_number(out, "share", profile_share(&report->totals, entry->weight));
        if (call_graph)
            json_number(out, "inclusive_share",
                        profile_share(&report->totals, entry->inclusive_weight));
        if (!function->symbol && function->object->hint)
            json_string(out, "hint", function->object->hint);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_profile(struct strbuf *out, struct frame *frame)
{
    static const char *const weight_units[] = {
        [WEIGHT_EVENTS] = "events",
        [WEIGHT_CPU_NS] = "cpu_ns",
        [WEIGHT_WAIT_NS] = "wait_ns",
    };
    if (!frame->profile) {
        json_literal(out, "profile", "");
        return;
    }
    const struct profile_setup *setup = &frame->profile->setup;
    struct profile_report report;
    profile_report_build(&report, &(struct profile_query){.frames = &frame, .frame_count = 1},
                         PROFILE_BY_FUNCTION);
    const struct profile_totals *totals = &report.totals;
    json_open(out, "profile", '{');
    json_string(out, "event", setup->event);
    json_string(out, "mode", setup->mode == SAMPLE_FREQUENCY ? "frequency" : "period");
    json_count(out, "value", setup->value);
    json_count(out, "asked", setup->asked);
    json_count(out, "elapsed_ns", totals->elapsed_ns);
    json_count(out, "samples", totals->samples);
    json_number(out, "samples_per_s", profile_samples_per_second(totals));
    json_count(out, "lost", totals->lost);
    json_count(out, "throttled", totals->throttled);
    json_count(out, "weight", totals->weight);
    json_string(out, "weight_unit", weight_units[setup->unit]);
    json_bool(out, "user_only", setup->user_only);
    json_bool(out, "rough", totals->samples < PROFILE_ROUGH_SAMPLES);
    if (profile_why_empty(totals))
        json_string(out, "why_empty", profile_why_empty(totals));
    write_symbols(out, &report, setup->call_graph);
    json_close(out, '}');
    profile_report_free(&report);
}

static void write_time(struct strbuf *out, const struct frame *frame)
{
    static const char *const clock_names[FRAME_CLOCK_COUNT] = {
        [FRAME_CLOCK_MONOTONIC] = "monotonic",
        [FRAME_CLOCK_RAW] = "monotonic_raw",
        [FRAME_CLOCK_BOOT] = "boottime",
        [FRAME_CLOCK_WALL] = "realtime",
    };
    bool measured = frame->interval_count > 0;
    json_string(out, "time",
                measured ? units_timestamp(frame->clocks[FRAME_CLOCK_WALL].value_ns).text : NULL);
    json_count(out, "start_ns", frame->start_ns);
    json_count(out, "elapsed_ns", frame->elapsed_ns);
    json_count(out, "read_error_ns", frame->read_error_ns);
    json_count(out, "suspended_ns", frame->suspended_ns);
    json_open(out, "clocks", '{');
    for (size_t i = 0; measured && i < FRAME_CLOCK_COUNT; i++) {
        json_open(out, clock_names[i], '{');
        json_count(out, "value_ns", frame->clocks[i].value_ns);
        json_count(out, "reference_ns", frame->clocks[i].reference_ns);
        json_count(out, "error_ns", frame->clocks[i].error_ns);
        json_close(out, '}');
    }
    json_close(out, '}');
}

static void write_conditions(struct strbuf *out, const struct frame *frame)
{
    json_literal(out, "spawns", number_of_cell(frame->spawns).text);
    if (quality_has_value(frame->spawns.quality))
        write_quality(out, "spawns_quality", frame->spawns.quality);
    json_count(out, "own_cpu_ns", frame->own_cpu_ns);
    json_literal(out, "induced_cpu_ns_estimate",
                 frame->induced_unknown
                     ? ""
                     : number_of_cell((struct cell){.value = frame->induced_cpu_ns}).text);
    json_open(out, "events", '[');
    for (size_t i = 0; i < frame->event_count; i++) {
        const struct frame_event *event = &frame->events[i];
        json_open(out, NULL, '{');
        write_event_fields(out, event);
        json_number(out, "coverage", event->measured_ns ? rate_coverage(event) : 0);
        json_count(out, "measured_ns", event->measured_ns);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_frame(const struct writer_context *context, struct frame *frame, bool is_summary)
{
    struct strbuf *out = context->text;
    const struct analysis *analysis = context->config->analysis;
    json_open(out, NULL, '{');
    json_string(out, "type", is_summary ? "summary" : "interval");
    json_count(out, "seq", frame->seq);
    json_count(out, "intervals", frame->interval_count);
    if (frame->run_number && !is_summary)
        json_count(out, "run", frame->run_number);
    write_time(out, frame);
    write_conditions(out, frame);
    write_new_metrics(out, frame, context->run);
    json_findings_write(out, context->findings);
    write_machine(out, frame);
    write_rows(out, frame, &context->config->view);
    write_profile(out, frame);
    if (is_summary && analysis) {
        json_runs_write(out, analysis->runs);
        json_comparison_write(out, analysis->comparison);
    }
    json_open(out, "notes", '[');
    VEC_FOREACH (note, &frame->notes)
        json_string(out, NULL, *note);
    strbuf_puts(out, "]}\n");
}

static void write_interval(const struct writer_context *context, struct frame *frame)
{
    write_frame(context, frame, false);
}

static void write_summary(const struct writer_context *context, struct frame *summary)
{
    write_frame(context, summary, true);
}

const struct writer json_writer = {
    .fields = fields_default,
    .begin = write_header,
    .interval = write_interval,
    .summary = write_summary,
};
