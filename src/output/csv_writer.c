/* RFC 4180, one record for each row. The columns are those of the run's start, and stay. */
#include <string.h>

#include "output/members.h"
#include "output/number.h"
#include "output/writer.h"
#include "table/table.h"

enum {
    SEPARATOR_LIMIT = 8,
    COLUMNS_AFTER_NAME = 4, /* exited, folded, user and cgroup */
};

/* A column of a field: one of its members, or that member's quality. */
struct field_column {
    const struct member *member;
    bool is_quality;
    unsigned position;
};

struct csv {
    const char *separator;
    struct strbuf *out;
    bool in_record;
    struct columns header; /* of its frame, which has no rows */
    struct frame *header_frame;
    struct members members;
    VEC(struct field_column) field_columns;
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

static void add_column(struct csv *csv, struct field_column column)
{
    struct field_column *at = vec_push(&csv->field_columns, column);
    for (; at > csv->field_columns.items && at[-1].position > column.position; at--)
        at[0] = at[-1];
    *at = column;
}

/* Text, estimates from ticks, and fields of the moment other than a process's have none. */
static bool has_quality(const struct member *member)
{
    enum field_id id = member->reading.field;
    const struct field *field = &field_table[id];
    if (field->kind == FIELD_GAUGE)
        return member->leads && field->owner == OWNER_PROCESS;
    return member->leads && field->kind != FIELD_TEXT && !field->from_ticks &&
           !fields_have(fields_of_moment(), id);
}

static void lay_out_fields(struct csv *csv, field_set fields)
{
    members_add(&csv->members, fields);
    VEC_FOREACH (member, &csv->members.list) {
        const struct field *field = &field_table[member->reading.field];
        unsigned apart = field->csv_quality ? field->csv_quality : field->csv;
        add_column(csv, (struct field_column){member, false, field->csv});
        if (member->reading.form == READING_PERCENTILE)
            add_column(csv, (struct field_column){member, true, apart});
        else if (has_quality(member))
            add_column(csv, (struct field_column){
                                member, true, field->kind == FIELD_HISTOGRAM ? field->csv : apart});
    }
}

/* A metric may have the name of a field, and no two columns may. */
static bool names_a_metric(const struct run_info *run, const struct member *member)
{
    VEC_FOREACH (metric, &run->metrics)
        if (strcmp(metric->name, member->name) == 0)
            return true;
    return false;
}

static void write_field_title(struct csv *csv, const struct field_column *column,
                              const struct run_info *run)
{
    const struct member *member = column->member;
    enum field_id id = member->reading.field;
    bool shares_name = field_table[id].owner != OWNER_MACHINE &&
                       field_namesake(id) != FIELD_COUNT && member->leads;
    struct strbuf title = {0};
    strbuf_printf(&title, "%s%s%s", shares_name ? "task." : "",
                  column->is_quality && member->leads ? field_table[id].name : member->name,
                  !shares_name && names_a_metric(run, member) ? " (built in)" : "");
    write_plain(csv, defuse(csv, strbuf_text(&title), column->is_quality ? " quality" : ""));
    strbuf_free(&title);
}

static void write_header(const struct writer_context *context)
{
    static const char *const fields[] = {
        "type",   "seq",  "time",   "start_ns", "elapsed_ns", "read_error_ns",  "suspended_ns",
        "row",    "cpu",  "pid",    "tid",      "ppid",       "name",           "exited",
        "folded", "user", "cgroup", "cpu_ns",   "cpu_pct",    "cpu_ns quality",

    };
    struct csv *csv = context->state;
    csv->separator = separator_of(context->config);
    csv->out = context->text;
    csv->header_frame = columns_build_for_run(&csv->header, context->run);
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        write_plain(csv, fields[i]);
    lay_out_fields(csv, fields_union(context->run->fields, FIELDS_CPU_TIME));
    VEC_FOREACH (column, &csv->field_columns)
        if (column->position == 0)
            write_field_title(csv, column, context->run);
    VEC_FOREACH (column, &csv->header.list) {
        if (column->kind != COLUMN_EVENT && column->kind != COLUMN_METRIC)
            continue;
        write_plain(csv, defuse(csv, column->name, ""));
        if (column->kind == COLUMN_EVENT)
            write_plain(csv, defuse(csv, column->name, "/s"));
        write_plain(csv, defuse(csv, column->name, " quality"));
    }
    write_plain(csv, "run");
    VEC_FOREACH (column, &csv->field_columns)
        if (column->position > 0)
            write_field_title(csv, column, context->run);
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
    write_plain(csv, ""); /* cpu */
    write_count(csv, (uint32_t)row->pid, row->pid > 0);
    write_count(csv, (uint32_t)row->tid, row->tid > 0);
    write_count(csv, (uint32_t)row->ppid, table_row_has_ppid(row));
    write_name(csv, task ? row->name : NULL);
    write_plain(csv, !task ? "" : row->exited ? "true" : "false");
    write_count(csv, row->folded, row->folded > 0);
    write_name(csv, row->user);
    write_name(csv, row->cgroup);
}

/* The same columns. A key that is more than a CPU's number is also the name, as text. */
static void write_key(struct csv *csv, const struct row_kind *kind, union key key)
{
    static const struct task_key no_task;
    const struct task_key *task = &no_task;
    int32_t cpu = -1;
    for (size_t i = key_member_count(&kind->key); i-- > 0;) {
        const struct key_member *member = &kind->key.members[i];
        if (member->type == KEY_TYPE_TASK)
            task = key_member(&kind->key, key, i).task;
        else if (member->type == KEY_TYPE_NUMBER && strcmp(member->name, "cpu") == 0)
            cpu = key_member(&kind->key, key, i).number;
    }
    struct strbuf name = {0};
    if (cpu < 0 || key_member_count(&kind->key) > 1)
        key_append_text(&name, &kind->key, key);
    write_plain(csv, kind->word);
    write_count(csv, (uint32_t)cpu, cpu >= 0);
    write_count(csv, (uint32_t)task->pid, task->pid > 0);
    write_count(csv, (uint32_t)task->tid, task->tid > 0);
    write_plain(csv, ""); /* ppid */
    write_name(csv, name.length ? strbuf_text(&name) : NULL);
    for (int i = 0; i < COLUMNS_AFTER_NAME; i++)
        write_plain(csv, "");
    strbuf_free(&name);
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

/* The machine's fields stand in the total's record. Other records have their own of that name. */
static void write_member(struct csv *csv, const struct field_column *column,
                         const struct frame *frame, const struct table_row *shown)
{
    struct member chosen = *column->member;
    const struct member *member = &chosen;
    enum field_id id = member->reading.field;
    if (field_table[id].owner == OWNER_MACHINE && shown->kind != ROW_TOTAL &&
        field_namesake(id) != FIELD_COUNT)
        id = chosen.reading.field = field_namesake(id);
    bool applies = field_table[id].owner != OWNER_MACHINE || shown->kind == ROW_TOTAL;
    enum quality quality =
        applies ? value_of_field(frame, &shown->row, id).quality : QUALITY_NOT_COUNTED;
    if (column->is_quality) {
        if (member->reading.form == READING_PERCENTILE || field_table[id].kind == FIELD_GAUGE) {
            struct value value = reading_value(member->reading, frame, &shown->row);
            quality = value_is_known(value) ? value.quality : QUALITY_NOT_COUNTED;
        }
        write_quality(csv, quality == QUALITY_NOT_COUNTED ? QUALITY_EXACT : quality);
    } else if (member->kind == MEMBER_COMMAND) {
        write_name(csv, shown->command);
    } else if (!quality_has_value(quality)) {
        write_plain(csv, "");
    } else if (member->kind == MEMBER_CGROUP) {
        write_name(csv, member_path(member, frame, &shown->row));
    } else if (member->kind == MEMBER_ENTRIES) {
        struct strbuf entries = {0};
        member_write_entries(&entries, NULL, id, frame, &shown->row);
        write_name(csv, strbuf_text(&entries));
        strbuf_free(&entries);
    } else {
        write_plain(csv, member_text(member, frame, &shown->row).text);
    }
}

/* The rest of the record, after the time and the identity. */
static void write_numbers(struct csv *csv, const struct frame *frame, const struct table_row *shown,
                          const char *type)
{
    const struct row *row = &shown->row;
    write_plain(csv, number_of_cell(row->cpu_ns).text);
    write_plain(csv, number_of_value(value_percent(frame, row->cpu_ns)).text);
    write_quality(csv, row->cpu_ns.quality);
    VEC_FOREACH (column, &csv->field_columns)
        if (column->position == 0)
            write_member(csv, column, frame, shown);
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
    VEC_FOREACH (column, &csv->field_columns)
        if (column->position > 0)
            write_member(csv, column, frame, shown);
    end_record(csv);
}

static void write_row(struct csv *csv, const struct frame *frame, const struct table_row *shown,
                      const char *type)
{
    write_time(csv, frame, type);
    write_identity(csv, shown);
    write_numbers(csv, frame, shown, type);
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
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++) {
        VEC_FOREACH (row, &frame->keyed[kind]) {
            write_time(csv, frame, type);
            write_key(csv, &row_kind_table[kind], row->key);
            write_numbers(csv, frame, &(struct table_row){.row = row->row}, type);
        }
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
    vec_free(&csv->field_columns);
    strbuf_free(&csv->scratch);
}

const struct writer csv_writer = {
    .state_size = sizeof(struct csv),
    .fields = fields_default,
    .check = check_separator,
    .begin = write_header,
    .interval = write_interval,
    .summary = write_summary,
    .free_state = free_state,
};
