/* RFC 4180, one record for each row. The columns are those of the run's start, and stay. */
#include <string.h>

#include "output/members.h"
#include "output/number.h"
#include "output/writer.h"
#include "table/table.h"

enum {
    SEPARATOR_LIMIT = 8
};

struct csv {
    const char *separator;
    struct strbuf *out;
    bool in_record;
    struct columns header; /* of its frame, which has no rows */
    struct frame *header_frame;
    struct members members;
    struct strbuf scratch;
};

static const char *separator_of(const struct output_config *config)
{
    return !config->separator ? "," : !strcmp(config->separator, "\\t") ? "\t" : config->separator;
}

static bool check_separator(const struct output_config *config, struct error *error)
{
    const char *separator = separator_of(config);
    if (*separator && strlen(separator) <= SEPARATOR_LIMIT && !strpbrk(separator, "\"\r\n"))
        return true;
    return error_usage(error, "a CSV separator is 1 to %d bytes, without a quote or a line break",
                       SEPARATOR_LIMIT);
}

static void write_field(struct csv *csv, const char *text, bool quoted)
{
    if (csv->in_record)
        strbuf_puts(csv->out, csv->separator);
    csv->in_record = true;
    if (!quoted && !strpbrk(text, csv->separator) && !strchr(text, '"')) {
        strbuf_puts(csv->out, text);
        return;
    }
    strbuf_putc(csv->out, '"');
    for (const char *at = text; *at; at++)
        strbuf_append(csv->out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    strbuf_putc(csv->out, '"');
}

static void write_plain(struct csv *csv, const char *text)
{
    write_field(csv, text, false);
}

static void write_count(struct csv *csv, uint64_t count, bool known)
{
    write_plain(csv, known ? number_of_cell((struct cell){.value = count}).text : "");
}

/* Untrusted text. A spreadsheet would run what starts like a formula, even inside quotes. */
static const char *defuse(struct csv *csv, const char *text, const char *suffix)
{
    char first = text[strspn(text, " ")];
    strbuf_clear(&csv->scratch);
    if (first && strchr("=+-@", first))
        strbuf_putc(&csv->scratch, '\'');
    text_append_inert(&csv->scratch, text);
    strbuf_puts(&csv->scratch, suffix);
    return strbuf_text(&csv->scratch);
}

static void write_name(struct csv *csv, const char *name)
{
    write_field(csv, name ? defuse(csv, name, "") : "", name != NULL);
}

static void write_quality(struct csv *csv, enum quality quality)
{
    write_plain(csv, quality == QUALITY_EXACT ? "" : quality_word(quality));
}

static void end_record(struct csv *csv)
{
    strbuf_puts(csv->out, "\r\n");
    csv->in_record = false;
}

/* These have their qualities after all other columns, whose order is fixed. */
static bool has_late_quality(const struct member *member)
{
    const struct field *field = &field_table[member->reading.field];
    return member->reading.form == READING_PERCENTILE ||
           (member->leads && field->kind == FIELD_GAUGE && field->owner == OWNER_PROCESS);
}

/* Whether the next column is its quality. */
static bool has_quality(const struct member *member)
{
    field_set without = fields_of_moment() | fields_of_kind(FIELD_TEXT);
    return member->leads && !(without & FIELD_BIT(member->reading.field));
}

/* A metric may have the name of a field, and no two columns may. */
static bool names_a_metric(const struct run_info *run, const struct member *member)
{
    VEC_FOREACH (metric, &run->metrics)
        if (strcmp(metric->name, member->name) == 0)
            return true;
    return false;
}

static void write_header(const struct writer_context *context)
{
    static const char *const fields[] = {
        "type",
        "seq",
        "time",
        "start_ns",
        "elapsed_ns",
        "read_error_ns",
        "suspended_ns",
        "row",
        "cpu",
        "pid",
        "tid",
        "ppid",
        "name",
        "exited",
        "folded",
        "user",
        "cgroup",
        "cpu_ns",
        "cpu_pct",
        "cpu_ns quality",
        "system_ns_estimate",
    };
    struct csv *csv = context->state;
    csv->separator = separator_of(context->config);
    csv->out = context->text;
    csv->header_frame = columns_build_for_run(&csv->header, context->run);
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        write_plain(csv, fields[i]);
    VEC_FOREACH (column, &csv->header.list) {
        if (column->kind != COLUMN_EVENT && column->kind != COLUMN_METRIC)
            continue;
        write_plain(csv, defuse(csv, column->name, ""));
        if (column->kind == COLUMN_EVENT)
            write_plain(csv, defuse(csv, column->name, "/s"));
        write_plain(csv, defuse(csv, column->name, " quality"));
    }
    write_plain(csv, "run");
    members_add(&csv->members, context->run->fields & ~FIELD_BIT(FIELD_SYSTEM_NS));
    VEC_FOREACH (member, &csv->members.list) {
        bool taken = names_a_metric(context->run, member);
        write_plain(csv, defuse(csv, member->name, taken ? " (built in)" : ""));
        if (has_quality(member))
            write_plain(csv, defuse(csv, field_table[member->reading.field].name,
                                    taken ? " (built in) quality" : " quality"));
    }
    VEC_FOREACH (member, &csv->members.list)
        if (has_late_quality(member))
            write_plain(csv, defuse(csv, member->name,
                                    names_a_metric(context->run, member) ? " (built in) quality"
                                                                         : " quality"));
    end_record(csv);
}

static void write_time(struct csv *csv, const struct frame *frame, const char *type)
{
    write_plain(csv, type);
    write_count(csv, frame->seq, true);
    write_plain(csv, frame->interval_count
                         ? units_timestamp(frame->clocks[FRAME_CLOCK_WALL].value_ns).text
                         : "");
    write_count(csv, frame->start_ns, true);
    write_count(csv, frame->elapsed_ns, true);
    write_count(csv, frame->read_error_ns, true);
    write_count(csv, frame->suspended_ns, true);
}

static void write_identity(struct csv *csv, const struct table_row *row)
{
    bool task = row->kind == ROW_TASKS;
    write_plain(csv, row_kind_word(row->kind));
    write_count(csv, row->cpu ? (uint32_t)row->cpu->cpu : 0, row->cpu != NULL);
    write_count(csv, (uint32_t)row->pid, row->pid > 0);
    write_count(csv, (uint32_t)row->tid, row->tid > 0);
    write_count(csv, (uint32_t)row->ppid, table_row_has_ppid(row));
    write_name(csv, task ? row->name : NULL);
    write_plain(csv, !task ? "" : row->exited ? "true" : "false");
    write_count(csv, row->folded, row->folded > 0);
    write_name(csv, row->user);
    write_name(csv, row->cgroup);
}

static void write_event(struct csv *csv, const struct frame *frame, const struct row *row,
                        const char *name)
{
    int found = frame_find_event(frame, name);
    size_t event = (size_t)found;
    write_plain(csv, found < 0 ? "" : number_of_count(frame, row, event).text);
    write_plain(csv, found < 0 ? "" : number_of_value(value_rate(frame, row, event)).text);
    write_quality(csv, found < 0 ? QUALITY_NOT_COUNTED : row->counts[event].quality);
}

/* The machine's fields stand in the total's record. */
static void write_member(struct csv *csv, const struct member *member, const struct frame *frame,
                         const struct table_row *shown)
{
    enum field_id id = member->reading.field;
    bool applies = field_table[id].owner != OWNER_MACHINE || shown->kind == ROW_TOTAL;
    enum quality quality =
        applies ? value_of_field(frame, &shown->row, id).quality : QUALITY_NOT_COUNTED;
    if (member->kind == MEMBER_COMMAND) {
        write_name(csv, shown->command);
    } else if (!quality_has_value(quality)) {
        write_plain(csv, "");
    } else if (member->kind == MEMBER_ENTRIES) {
        struct strbuf entries = {0};
        member_write_entries(&entries, NULL, id, frame, &shown->row);
        write_name(csv, strbuf_text(&entries));
        strbuf_free(&entries);
    } else {
        write_plain(csv, member_text(member, frame, &shown->row).text);
    }
    if (has_quality(member))
        write_quality(csv, quality == QUALITY_NOT_COUNTED ? QUALITY_EXACT : quality);
}

static void write_row(struct csv *csv, const struct frame *frame, const struct table_row *shown,
                      const char *type)
{
    const struct row *row = &shown->row;
    write_time(csv, frame, type);
    write_identity(csv, shown);
    write_plain(csv, number_of_cell(row->cpu_ns).text);
    write_plain(csv, number_of_value(value_percent(frame, row->cpu_ns)).text);
    write_quality(csv, row->cpu_ns.quality);
    write_plain(csv, number_of_cell(row_get(frame, row, FIELD_SYSTEM_NS)).text);
    VEC_FOREACH (column, &csv->header.list) {
        if (column->kind == COLUMN_EVENT) {
            write_event(csv, frame, row, column->name);
        } else if (column->kind == COLUMN_METRIC) { /* formulas find their events by name */
            struct value value = column->get(column, frame, row);
            write_plain(csv, number_of_value(value).text);
            write_quality(csv, value.quality);
        }
    }
    write_count(csv, frame->run_number, frame->run_number && strcmp(type, "interval") == 0);
    VEC_FOREACH (member, &csv->members.list)
        write_member(csv, member, frame, shown);
    VEC_FOREACH (member, &csv->members.list) {
        if (!has_late_quality(member))
            continue;
        struct value value = reading_value(member->reading, frame, row);
        write_quality(csv, value_is_known(value) ? value.quality : QUALITY_EXACT);
    }
    end_record(csv);
}

static void write_frame(const struct writer_context *context, const struct frame *frame,
                        const char *type)
{
    struct csv *csv = context->state;
    struct table table;
    table_build(&table, frame, &context->config->view);
    write_row(csv, frame, &table.total, type);
    write_row(csv, frame, &table.idle, type);
    write_row(csv, frame, &table.unattributed, type);
    if (table.others.member_count)
        write_row(csv, frame, &table.others, type);
    VEC_FOREACH (cpu, &frame->cpus) {
        struct table_row row = table_row_of_cpu(cpu);
        write_row(csv, frame, &row, type);
    }
    VEC_FOREACH (row, &table.rows)
        write_row(csv, frame, row, type);
    table_free(&table);
}

static void write_interval(const struct writer_context *context, struct frame *frame)
{
    write_frame(context, frame, "interval");
}

static void write_summary(const struct writer_context *context, struct frame *summary)
{
    write_frame(context, summary, "summary");
}

static void free_state(void *state)
{
    struct csv *csv = state;
    columns_free(&csv->header);
    frame_release(csv->header_frame);
    vec_free(&csv->members.list);
    strbuf_free(&csv->scratch);
}

const struct writer csv_writer = {
    .state_size = sizeof(struct csv),
    .fields = FIELDS_DEFAULT,
    .check = check_separator,
    .begin = write_header,
    .interval = write_interval,
    .summary = write_summary,
    .free_state = free_state,
};
