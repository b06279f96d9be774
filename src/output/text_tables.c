#include "output/text_tables.h"
#include "model/probe.h"

#include <string.h>

#include "output/number.h"
#include "output/sheet.h"
#include "table/call_outcomes.h"
#include "table/command_line.h"

enum {
    NAME_WIDTH = 24,
    CELL_WIDTH_LIMIT = 64,
    COMMAND_WIDTH_LIMIT = 120,
    CALLS_NAMED = 3,
};

struct task_sheet {
    struct sheet sheet;
    const struct writer_context *context;
    const struct table *table;
    VEC(const struct column *) shown;
    bool full_counts;
    bool names_calls; /* a last column lists the calls that each row slept in */
    struct strbuf cell, clipped;
};

static struct task_sheet begin_sheet(const struct writer_context *context,
                                     const struct table *table)
{
    return (struct task_sheet){
        .sheet = {.ascii = context->config->ascii, .line_width = context->config->line_width},
        .context = context,
        .table = table};
}

static void show(struct task_sheet *tasks, const struct column *column)
{
    vec_push(&tasks->shown, column);
    bool sorted = column == &tasks->table->columns.list.items[tasks->table->sort_column];
    bool is_state = column->kind == COLUMN_FIELD && fields_have(FIELDS_WAIT_STATES, column->field);
    if (sorted || is_state || column->kind < COLUMN_FIELD)
        tasks->sheet.required = tasks->shown.count;
    sheet_add_column(&tasks->sheet, column->align,
                     column->kind == COLUMN_NAME                ? NAME_WIDTH
                     : column->get || column->kind == COLUMN_ID ? column->width
                                                                : 0);
    tasks->sheet.columns.items[tasks->sheet.columns.count - 1].commands =
        column->kind == COLUMN_COMMAND;
    sheet_add(&tasks->sheet, column->title);
}

/* A secondary column is left out where it would say nothing. */
static bool says_something(const struct table *table, const struct column *column)
{
    if (column == &table->columns.list.items[table->sort_column] || !column->secondary)
        return true;
    if (column->kind == COLUMN_FIELD && field_table[column->field].on_request)
        return false;
    if (column->kind == COLUMN_FIELD &&
        value_is_known(column->get(column, table->frame, &table->total.row)))
        return true;
    VEC_FOREACH (row, &table->rows) {
        if (column->get ? value_is_known(column->get(column, table->frame, &row->row))
            : column->kind == COLUMN_COMMAND ? row->command != NULL
                                             : row->user && row->user != row->name)
            return true;
    }
    return false;
}

/* On a terminal, a rate that is zero throughout leaves its room to the columns on its right. */
static bool wastes_room(const struct writer_context *context, const struct table *table,
                        const struct column *column)
{
    if (!context->config->line_width || column->kind != COLUMN_FIELD ||
        field_table[column->field].shown != SHOWN_PER_SECOND ||
        column == &table->columns.list.items[table->sort_column])
        return false;
    VEC_FOREACH (row, &table->rows)
        if (column->get(column, table->frame, &row->row).number != 0)
            return false;
    return column->get(column, table->frame, &table->total.row).number == 0;
}

static void format_cell(struct task_sheet *tasks, const struct column *column,
                        const struct table_row *row)
{
    const struct table *table = tasks->table;
    bool is_count = column->kind == COLUMN_EVENT && !*column->unit &&
                    table->frame->events[column->event].scale == 1;
    if (!tasks->full_counts || !is_count) {
        columns_format(&table->columns, (size_t)(column - table->columns.list.items), row,
                       tasks->sheet.ascii, &tasks->cell);
        return;
    }
    struct units_text digits = units_grouped_count(row->row.counts[column->event].value);
    strbuf_puts(&tasks->cell,
                value_marked(column->get(column, table->frame, &row->row),
                             number_styled(digits, tasks->context->config->plain_numbers))
                    .text);
}

static void name_calls(struct strbuf *out, const struct row *row, bool ascii)
{
    const struct breakdown *calls = row_breakdown(row, FIELD_ASLEEP_IN);
    struct breakdown_entry *ranked = breakdown_ranked(calls, 0);
    for (size_t i = 0; i < breakdown_count(calls) && i < CALLS_NAMED; i++)
        strbuf_printf(out, "%s%s %s", i ? ", " : "",
                      *ranked[i].key.text ? ranked[i].key.text : "the kernel",
                      units_duration(ranked[i].values[0], ascii).text);
    free(ranked);
}

static void add_row(struct task_sheet *tasks, const struct table_row *row)
{
    VEC_FOREACH (column, &tasks->shown) {
        strbuf_clear(&tasks->cell);
        strbuf_clear(&tasks->clipped);
        /* Fields that only tasks have would be a line of dashes in the other rows. */
        bool applies = row->kind == ROW_TASKS || (*column)->kind != COLUMN_FIELD ||
                       value_is_known((*column)->get(*column, tasks->table->frame, &row->row));
        if (applies)
            format_cell(tasks, *column, row);
        const char *text = strbuf_text(&tasks->cell);
        if ((*column)->kind == COLUMN_COMMAND)
            command_line_fit(&tasks->clipped, text, text, COMMAND_WIDTH_LIMIT, tasks->sheet.ascii);
        else
            text_append_clipped(&tasks->clipped, text, CELL_WIDTH_LIMIT, tasks->sheet.ascii);
        sheet_add(&tasks->sheet, strbuf_text(&tasks->clipped));
    }
    if (tasks->names_calls) {
        strbuf_clear(&tasks->cell);
        name_calls(&tasks->cell, &row->row, tasks->sheet.ascii);
        sheet_add(&tasks->sheet, strbuf_text(&tasks->cell));
    }
}

static void finish_sheet(struct task_sheet *tasks, bool only_tasks, bool with_cpus)
{
    const struct table *table = tasks->table;
    VEC_FOREACH (row, &table->rows)
        add_row(tasks, row);
    const struct table_row *sums[] = {&table->others, &table->idle, &table->unattributed};
    for (size_t i = 0; i < (only_tasks ? 1 : ARRAY_COUNT(sums)); i++)
        if (sums[i]->active)
            add_row(tasks, sums[i]);
    add_row(tasks, &table->total);
    for (size_t i = 0; with_cpus && i < table->frame->cpus.count; i++) {
        struct table_row row = table_row_of_cpu(&table->frame->cpus.items[i]);
        add_row(tasks, &row);
    }
    sheet_finish(&tasks->sheet, tasks->context->text);
    vec_free(&tasks->shown);
    strbuf_free(&tasks->cell);
    strbuf_free(&tasks->clipped);
}

static bool is_wait(const struct column *column)
{
    return column->kind == COLUMN_FIELD && fields_have(FIELDS_WAITS, column->field);
}

void text_write_tasks(const struct writer_context *context, const struct table *table)
{
    struct task_sheet tasks = begin_sheet(context, table);
    VEC_FOREACH (column, &table->columns.list) {
        if (!is_wait(column) && !wastes_room(context, table, column) &&
            says_something(table, column))
            show(&tasks, column);
    }
    finish_sheet(&tasks, false, context->run->whole_machine || context->config->per_cpu);
}

void text_write_totals(const struct writer_context *context, const struct table *table)
{
    struct task_sheet tasks = begin_sheet(context, table);
    tasks.full_counts = true;
    field_set sums =
        fields_union(fields_union(fields_of_kind(FIELD_COUNTER), fields_of_kind(FIELD_CHANGE)),
                     fields_of_kind(FIELD_BREAKDOWN));
    VEC_FOREACH (column, &table->columns.list) {
        bool is_sum = column->kind == COLUMN_FIELD
                          ? fields_have(sums, column->field) && !is_wait(column) &&
                                column->reading.form == READING_AMOUNT
                          : column->kind != COLUMN_USER && column->kind < COLUMN_METRIC;
        if (is_sum && says_something(table, column))
            show(&tasks, column);
    }
    strbuf_puts(context->text, "\n  Totals\n");
    finish_sheet(&tasks, false, context->config->per_cpu);
}

void text_write_waits(const struct writer_context *context, const struct table *table)
{
    field_set asked = fields_without(table->frame->fields, table->frame->unasked);
    if (!(probes_of_frame_fields(asked) & PROBE_BIT(PROBE_WAITS)))
        return;
    struct task_sheet tasks = begin_sheet(context, table);
    VEC_FOREACH (column, &table->columns.list) {
        if (column->kind <= COLUMN_NAME)
            show(&tasks, column);
        if (!is_wait(column) || !says_something(table, column))
            continue;
        struct value total = column->get(column, table->frame, &table->total.row);
        if (!context->config->line_width || total.number != 0 || !value_is_known(total))
            show(&tasks, column);
    }
    VEC_FOREACH (row, &table->rows)
        tasks.names_calls |= row_breakdown(&row->row, FIELD_ASLEEP_IN) != NULL;
    if (tasks.names_calls) {
        sheet_add_column(&tasks.sheet, TEXT_LEFT, 0);
        sheet_add(&tasks.sheet, "ASLEEP IN");
    }
    strbuf_puts(context->text, "\n  Where the time went\n");
    finish_sheet(&tasks, true, false);
}

void text_write_syscalls(const struct writer_context *context, const struct frame *frame,
                         size_t limit)
{
    static const char *const titles[] = {"SYSCALL", "CALLS", "ERRORS", "TIME", "PER CALL"};
    const struct output_config *config = context->config;
    const struct breakdown *calls = row_breakdown(&frame->total, FIELD_SYSCALLS);
    if (!calls || fields_have(frame->unasked, FIELD_SYSCALLS))
        return;
    struct sheet sheet = {.ascii = config->ascii};
    for (size_t i = 0; i < ARRAY_COUNT(titles); i++) {
        sheet_add_column(&sheet, i == 0 ? TEXT_LEFT : TEXT_RIGHT, 0);
        sheet_add(&sheet, titles[i]);
    }
    bool has_outcomes = breakdown_count(row_breakdown(&frame->total, FIELD_ERRORS)) ||
                        breakdown_count(row_breakdown(&frame->total, FIELD_EMPTY_CALLS));
    if (has_outcomes) {
        sheet_add_column(&sheet, TEXT_LEFT, 0);
        sheet_add(&sheet, "OUTCOMES");
    }
    struct value all = value_of_field(frame, &frame->total, FIELD_SYSCALLS);
    struct breakdown_entry *ranked = breakdown_ranked(calls, field_part_count(FIELD_SYSCALLS) - 1);
    for (size_t i = 0; i < calls->count && i < limit; i++) {
        uint64_t count = ranked[i].values[0], ns = ranked[i].values[2];
        sheet_add(&sheet, ranked[i].key.text);
        for (size_t part = 0; part < 2; part++) {
            all.number = (double)ranked[i].values[part];
            sheet_add(&sheet,
                      value_marked(all, number_styled(units_grouped_count(ranked[i].values[part]),
                                                      config->plain_numbers))
                          .text);
        }
        all.number = (double)ns;
        sheet_add(&sheet, value_marked(all, units_duration(ns, config->ascii)).text);
        sheet_add(&sheet, count ? units_duration(ns / count, config->ascii).text : "-");
        struct strbuf outcomes = {0};
        call_outcomes_describe(&outcomes, &frame->total, ranked[i].key.text, count);
        if (has_outcomes)
            sheet_add(&sheet, strbuf_text(&outcomes));
        strbuf_free(&outcomes);
    }
    free(ranked);
    strbuf_putc(context->text, '\n');
    sheet_finish(&sheet, context->text);
    if (calls->count > limit)
        strbuf_printf(context->text, "  and %zu more\n", calls->count - limit);
}
