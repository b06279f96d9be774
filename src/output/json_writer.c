/* JSON Lines: a header, the intervals and a summary. docs/output.md lists the fields. */
#include "model/rate.h"
#include "output/json.h"
#include "output/number.h"
#include "output/writer.h"
#include "profile/report.h"
#include "table/table.h"

enum {
    JSON_FORMAT = 1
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

static void write_metrics_and_quality(struct strbuf *out, const struct table *table,
                                      const struct row *row)
{
    const struct frame *frame = table->frame;
    struct strbuf qualities = {0}, reasons = {0};
    write_quality(&qualities, "cpu_ns", row->cpu_ns.quality);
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
static void finish_row(struct strbuf *out, const struct table *table, const struct row *row)
{
    const struct frame *frame = table->frame;
    json_literal(out, "cpu_ns", number_of_cell(row->cpu_ns).text);
    json_value(out, "cpu_pct", value_percent(frame, row->cpu_ns));
    json_literal(out, "system_ns_estimate", number_of_cell(row->system_ns).text);
    json_open(out, "counts", '{');
    for (size_t i = 0; i < frame->event_count; i++)
        json_literal(out, frame->events[i].name, number_of_count(frame, row, i).text);
    json_close(out, '}');
    json_open(out, "rates", '{');
    for (size_t i = 0; i < frame->event_count; i++)
        json_value(out, frame->events[i].name, value_rate(frame, row, i));
    json_close(out, '}');
    write_metrics_and_quality(out, table, row);
    json_close(out, '}');
}

static void write_sum(struct strbuf *out, const struct table *table, const struct table_row *sum)
{
    json_open(out, row_kind_word(sum->kind), '{');
    if (sum->member_count)
        json_count(out, "rows", sum->member_count);
    finish_row(out, table, &sum->row);
}

static void write_id(struct strbuf *out, const char *key, int32_t id, bool known)
{
    if (known)
        json_count(out, key, (uint32_t)id);
    else
        json_literal(out, key, "");
}

static void write_task(struct strbuf *out, const struct table *table, const struct table_row *task)
{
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
    finish_row(out, table, &task->row);
}

static void write_rows(struct strbuf *out, const struct table *table)
{
    write_sum(out, table, &table->total);
    write_sum(out, table, &table->idle);
    write_sum(out, table, &table->unattributed);
    if (table->others.member_count)
        write_sum(out, table, &table->others);
    json_open(out, "cpus", '[');
    VEC_FOREACH (cpu, &table->frame->cpus) {
        json_open(out, NULL, '{');
        json_count(out, "cpu", (uint32_t)cpu->cpu);
        if (cpu->core_type)
            json_string(out, "core_type", (char[]){cpu->core_type, '\0'});
        if (cpu->offline)
            json_bool(out, "offline", true);
        finish_row(out, table, &cpu->row);
    }
    json_close(out, ']');
    json_open(out, "tasks", '[');
    VEC_FOREACH (task, &table->rows)
        write_task(out, table, task);
    json_close(out, ']');
}

static void write_symbols(struct strbuf *out, const struct profile_report *report, bool call_graph)
{
    json_open(out, "symbols", '[');
    VEC_FOREACH (entry, &report->entries) {
        const struct profile_function *function = &entry->function;
        json_open(out, NULL, '{');
        json_string(out, "symbol", function->symbol);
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
    json_count(out, "induced_cpu_ns_estimate", frame->induced_cpu_ns);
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

static void write_frame(const struct writer_context *context, struct frame *frame, const char *type)
{
    struct strbuf *out = context->text;
    json_open(out, NULL, '{');
    json_string(out, "type", type);
    json_count(out, "seq", frame->seq);
    json_count(out, "intervals", frame->interval_count);
    write_time(out, frame);
    write_conditions(out, frame);
    struct table table;
    table_build(&table, frame, &context->config->view);
    write_rows(out, &table);
    table_free(&table);
    write_profile(out, frame);
    json_open(out, "notes", '[');
    VEC_FOREACH (note, &frame->notes)
        json_string(out, NULL, *note);
    strbuf_puts(out, "]}\n");
}

static void write_interval(const struct writer_context *context, struct frame *frame)
{
    write_frame(context, frame, "interval");
}

static void write_summary(const struct writer_context *context, struct frame *summary)
{
    write_frame(context, summary, "summary");
}

const struct writer json_writer = {
    .begin = write_header,
    .interval = write_interval,
    .summary = write_summary,
};
