#include "table/column.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "model/event_name.h"
#include "model/exits.h"
#include "table/field_column.h"
#include "table/title.h"

enum {
    TREE_DEPTH_DRAWN = 12,
};

static void describe_id(const struct table_row *row, bool ascii, struct strbuf *out)
{
    uint32_t members = row->folded ? row->folded : row->member_count;
    if (members)
        strbuf_printf(out, "%s%u", ascii ? "x" : "×", members);
    else if (row->pid)
        strbuf_printf(out, "%d", row->tid ? row->tid : row->pid);
}

static void draw_branches(const struct table_row *row, bool ascii, struct strbuf *out)
{
    for (uint32_t depth = 1; depth < row->depth && depth < TREE_DEPTH_DRAWN; depth++)
        strbuf_puts(out, !(row->branches >> depth & 1) ? "  " : ascii ? "| " : "│ ");
    if (row->depth > 0 && row->last_sibling)
        strbuf_puts(out, ascii ? "`-" : "└─");
    else if (row->depth > 0)
        strbuf_puts(out, ascii ? "|-" : "├─");
}

static void describe_name(const struct table_row *row, bool ascii, struct strbuf *out)
{
    draw_branches(row, ascii, out);
    text_append_safe(out, row->name, ascii);
    bool failed = row->kind == ROW_TASKS && row_has_failed_exits(&row->row);
    if (row->cpu) {
        strbuf_printf(out, "%d", row->cpu->cpu);
        if (row->cpu->core_type)
            strbuf_puts(out, row->cpu->core_type == 'P' ? " P" : " E");
        if (row->cpu->offline)
            strbuf_puts(out, " (offline)");
    } else if (row->collapsed) {
        strbuf_printf(out, " (+%u)", row->hidden_count);
    } else if (row->parent_name && *row->parent_name && row->depth == 0) {
        strbuf_puts(out, ascii ? " <- " : " ← ");
        text_append_safe(out, row->parent_name, ascii);
    } else if (failed && row->pid) {
        strbuf_puts(out, " (");
        row_describe_exits(&row->row, false, ascii, out);
        strbuf_putc(out, ')');
        return;
    } else if (row->exited && !row->folded && !failed) {
        strbuf_puts(out, " (exited)");
    } else if (row->thread_count > 1) {
        strbuf_printf(out, " (%u threads)", row->thread_count);
    }
    if (failed) {
        strbuf_puts(out, ", ");
        row_describe_exits(&row->row, true, ascii, out);
    }
}

static void describe_user(const struct table_row *row, bool ascii, struct strbuf *out)
{
    text_append_safe(out, row->user_label ? row->user_label : "", ascii);
}

static void describe_command(const struct table_row *row, bool ascii, struct strbuf *out)
{
    text_append_safe(out, row->command ? row->command : "", ascii);
}

static struct value get_time(const struct column *column, const struct frame *frame,
                             const struct row *row)
{
    (void)column;
    (void)frame;
    return value_of_cell(row->cpu_ns);
}

static struct value get_percent(const struct column *column, const struct frame *frame,
                                const struct row *row)
{
    (void)column;
    return value_percent(frame, row->cpu_ns);
}

static struct value get_total(const struct column *column, const struct frame *frame,
                              const struct row *row)
{
    return value_total(frame, row, (size_t)column->event);
}

static struct value get_rate(const struct column *column, const struct frame *frame,
                             const struct row *row)
{
    return value_rate(frame, row, (size_t)column->event);
}

static struct value get_cpu_rate(const struct column *column, const struct frame *frame,
                                 const struct row *row)
{
    return value_cpu_rate(frame, row, (size_t)column->event);
}

static struct value get_metric(const struct column *column, const struct frame *frame,
                               const struct row *row)
{
    if (!column->formula)
        return value_none("its formula cannot be read");
    return formula_evaluate(column->formula, frame, row);
}

/* The columns that every table starts with, each at the index of its kind. */
static const struct column fixed_columns[] = {
    {.kind = COLUMN_ID,
     .name = "pid",
     .title = "PID",
     .unit = "",
     .width = 7,
     .help = "process or thread id; with a times sign, how many the row stands for",
     .align = TEXT_RIGHT,
     .event = -1,
     .describe = describe_id},
    {.kind = COLUMN_NAME,
     .name = "name",
     .title = "NAME",
     .unit = "",
     .width = 15,
     .help = "its name; an arrow points from the parent of short-lived processes",
     .align = TEXT_LEFT,
     .event = -1,
     .describe = describe_name},
    {.kind = COLUMN_USER,
     .name = "user",
     .title = "USER",
     .unit = "",
     .width = 8,
     .help = "whose task it is; the number of a user that has no name",
     .align = TEXT_LEFT,
     .secondary = true,
     .event = -1,
     .describe = describe_user},
    {.kind = COLUMN_CPU,
     .name = "cpu",
     .title = "CPU%",
     .unit = "%",
     .width = COLUMN_NUMBER_WIDTH,
     .help = "time on a CPU, user and kernel; 100 is one busy CPU",
     .align = TEXT_RIGHT,
     .event = -1,
     .get = get_percent},
};

static const struct column command_column = {
    .kind = COLUMN_COMMAND,
    .name = "command",
    .title = "COMMAND",
    .unit = "",
    .width = 15,
    .help = "its command line",
    .align = TEXT_LEFT,
    .secondary = true,
    .event = -1,

    .describe = describe_command,
};

static void add_fixed(struct columns *columns, const struct view *view)
{
    static const struct {
        const char *id, *name;
    } titles[GROUP_BY_COUNT] = {
        [GROUP_BY_PROCESS] = {"PID", "NAME"},    [GROUP_BY_THREAD] = {"TID", "THREAD"},
        [GROUP_BY_NAME] = {"PROCS", "NAME"},     [GROUP_BY_USER] = {"PROCS", "USER"},
        [GROUP_BY_CGROUP] = {"PROCS", "CGROUP"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(fixed_columns); i++) {
        struct column *column = vec_push(&columns->list, fixed_columns[i]);
        if (view->totals && column->get) {
            column->title = "CPU TIME";
            column->unit = "ns";
            column->width = strlen(column->title);
            column->get = get_time;
        }
    }
    FIELD_FOREACH (id, FIELDS_CPU_TIME)
        vec_push(&columns->list, field_column_of(columns, id, view))->name = field_table[id].column;
    columns->list.items[COLUMN_ID].title = titles[view->group_by].id;
    columns->list.items[COLUMN_NAME].title = titles[view->group_by].name;
}

/* Moves the text into the columns' arena. */
static const char *keep(struct columns *columns, struct strbuf *text)
{
    const char *copy = arena_strdup(&columns->arena, strbuf_text(text));
    strbuf_free(text);
    return copy;
}

static void add_numeric(struct columns *columns, struct column column)
{
    column.align = TEXT_RIGHT;
    column.width =
        u64_max(text_width(column.title, false),
                strcmp(column.unit, "ns") == 0 ? COLUMN_DURATION_WIDTH : COLUMN_NUMBER_WIDTH);
    vec_push(&columns->list, column);
}

static void add_event(struct columns *columns, size_t index, const struct view *view)
{
    static const struct basis {
        const char *suffix;
        const char *words;
        struct value (*get)(const struct column *, const struct frame *, const struct row *);
    } level = {"", "as last read", get_total}, total = {"", "in all", get_total},
      wall = {"/s", "per wall second", get_rate},
      on_cpu = {"/cpu-s", "per second on CPU", get_cpu_rate};
    const struct frame_event *event = &columns->frame->events[index];
    const char *unit = event->unit ? event->unit : "";
    bool energy = title_is_energy(unit);
    const struct basis *basis = event->level           ? &level
                                : view->totals         ? &total
                                : view->per_cpu_second ? &on_cpu
                                                       : &wall;
    struct column column = {
        .kind = COLUMN_EVENT, .name = event->name, .event = (int)index, .get = basis->get};
    column.secondary = !quality_has_value(event->state);

    struct strbuf text = {0};
    if (energy && basis == &wall)
        strbuf_puts(&text, "W");
    else
        strbuf_printf(&text, "%s%s", energy ? "J" : unit, basis->suffix);
    column.unit = keep(columns, &text);

    title_of_event(&text, columns->frame, index);
    if (strcmp(column.unit, "ns") != 0) /* a duration carries its own unit */
        strbuf_printf(&text, "%s%s", *unit ? " " : "", column.unit);
    column.title = keep(columns, &text);

    const char *meaning = title_meaning(event->name);
    strbuf_printf(&text, "%s%s%s %s", event->name, *unit ? " in " : "", unit, basis->words);
    if (meaning)
        strbuf_printf(&text, ": %s", meaning);
    column.help = keep(columns, &text);
    add_numeric(columns, column);
}

static void add_metric(struct columns *columns, const struct run_metric *metric,
                       struct formula *formula)
{
    add_numeric(columns, (struct column){
                             .kind = COLUMN_METRIC,
                             .name = arena_strdup(&columns->arena, metric->name),
                             .title = arena_strdup(&columns->arena, metric->name),
                             .unit = "",
                             .help = arena_strdup(&columns->arena, metric->formula),
                             .event = -1,
                             .needs = formula ? formula_fields(formula) : FIELDS_NONE,
                             .formula = formula,
                             .get = get_metric,
                         });
}

static void add_metrics(struct columns *columns, const struct view *view)
{
    for (const struct run_metric *builtin = metric_builtins; builtin->name; builtin++) {
        bool replaced = false;
        for (size_t i = 0; i < view->metric_count; i++)
            replaced |= strcasecmp(view->metrics[i].name, builtin->name) == 0;
        struct formula *formula = formula_parse(builtin->formula, NULL, 0, NULL);
        if (!replaced && formula && formula_is_countable(formula, columns->frame))
            add_metric(columns, builtin, formula);
        else
            formula_destroy(formula);
    }
    for (size_t i = 0; i < view->metric_count; i++)
        add_metric(columns, &view->metrics[i],
                   formula_parse(view->metrics[i].formula, view->metrics, i, NULL));
}

void columns_build(struct columns *columns, const struct frame *frame, const struct view *view)
{
    *columns = (struct columns){.frame = frame};
    add_fixed(columns, view);
    for (size_t i = 0; i < frame->event_count; i++)
        add_event(columns, i, view);
    add_metrics(columns, view);
    field_set fields = fields_union(frame->fields, view->fields);
    field_columns_add(columns, fields_without(fields, FIELDS_CPU_TIME), view);
    if (fields_have(fields, FIELD_COMMAND))
        vec_push(&columns->list, command_column)->needs = FIELDS(FIELD_COMMAND);
}

struct frame *columns_build_for_run(struct columns *columns, const struct run_info *run)
{
    struct frame *frame =
        frame_create_with_fields(run->events.items, run->events.count, run->fields);
    struct view view = {.metrics = run->metrics.items, .metric_count = run->metrics.count};
    columns_build(columns, frame, &view);
    return frame;
}

void columns_free(struct columns *columns)
{
    VEC_FOREACH (column, &columns->list)
        formula_destroy(column->formula);
    vec_free(&columns->list);
    arena_free(&columns->arena);
}

/* Whether both are the same up to a basis: "faults" is "FAULTS/s", "cycles/s" is "cycles". */
static bool same_but_for_basis(const char *a, const char *b)
{
    size_t length = u64_min(strlen(a), strlen(b));
    const char *rest = a[length] ? a + length : b + length;
    return strncasecmp(a, b, length) == 0 &&
           (!*rest || !strcmp(rest, "/s") || !strcmp(rest, "/cpu-s") || !strcmp(rest, "%"));
}

/* What top, htop and ps call our columns, and the titles of releases, which --sort still takes. */
static const struct {
    const char *theirs, *ours;
} column_aliases[] = {
    {"mem", "rss"},
    {"%mem", "rss"},
    {"mem%", "rss"},
    {"memory", "rss"},
    {"res", "rss"},
    {"%cpu", "cpu"},
    {"pcpu", "cpu"},
    {"comm", "name"},
    {"cmd", "command"},
    {"throt", "throttled_pct"},
    {"queue", "waits.queued"},
    {"quota", "waits.throttled"},
    {"lat-p50", "runq_latency.p50_ns"},
    {"lat-p99", "runq_latency.p99_ns"},
    {"lat-max", "runq_latency.max_ns"},
};

int columns_find(const struct columns *columns, const char *name, struct error *error)
{
    if (strcasecmp(name, "tid") == 0)
        return COLUMN_ID;
    VEC_FOREACH (column, &columns->list)
        if (event_names_equal(column->name, name))
            return (int)(column - columns->list.items);
    VEC_FOREACH (column, &columns->list)
        if (same_but_for_basis(column->name, name) || same_but_for_basis(column->title, name))
            return (int)(column - columns->list.items);
    VEC_FOREACH (column, &columns->list) {
        if (column->kind != COLUMN_FIELD)
            continue;
        const struct field *field = &field_table[column->field];
        if (!strcasecmp(field->name, name) ||
            (field->column && same_but_for_basis(field->column, name)))
            return (int)(column - columns->list.items);
    }
    for (size_t i = 0; i < ARRAY_COUNT(column_aliases); i++)
        if (same_but_for_basis(column_aliases[i].theirs, name))
            return columns_find(columns, column_aliases[i].ours, error);
    struct strbuf names = {0};
    VEC_FOREACH (column, &columns->list)
        strbuf_printf(&names, "%s%s", names.length ? ", " : "", column->name);
    error_usage(error, "no column '%.60s'; there are: %s", name, strbuf_text(&names));
    strbuf_free(&names);
    return -1;
}

bool column_name_is_fixed(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(fixed_columns); i++)
        if (strcasecmp(fixed_columns[i].name, name) == 0)
            return true;
    FIELD_FOREACH (id, FIELDS_CPU_TIME)
        if (strcasecmp(field_table[id].column, name) == 0)
            return true;
    return false;
}

bool columns_check_sort(const struct run_info *run, const char *sort, struct error *error)
{
    struct columns columns;
    struct run_info with_all_fields = *run;
    with_all_fields.fields = FIELDS_ALL;
    struct frame *frame = columns_build_for_run(&columns, &with_all_fields);
    bool found = !sort || columns_find(&columns, sort, error) >= 0;
    columns_free(&columns);
    frame_release(frame);
    return found;
}

field_set view_fields(const struct view *view)
{
    struct frame *frame = frame_create_with_fields(NULL, 0, FIELDS_ALL);
    struct columns columns;
    columns_build(&columns, frame, view);
    int sorted = view->sort ? columns_find(&columns, view->sort, NULL) : -1;
    field_set fields = sorted < 0 ? FIELDS_NONE : columns.list.items[sorted].needs;
    VEC_FOREACH (column, &columns.list)
        if (column->kind == COLUMN_METRIC)
            fields = fields_union(fields, column->needs);
    columns_free(&columns);
    frame_release(frame);
    if (view->filter && view->filter_commands)
        fields_add(&fields, FIELD_COMMAND);
    return fields;
}

struct value columns_value(const struct columns *columns, size_t column, const struct row *row)
{
    const struct column *chosen = &columns->list.items[column];
    return chosen->get ? chosen->get(chosen, columns->frame, row) : value_none("it is no number");
}

struct units_text column_format_value(const struct column *column, struct value value, bool ascii)
{
    if (strcmp(column->unit, "ns") == 0 && value.number >= 0 && value.number < 0x1p64)
        return value_marked(value, units_duration((uint64_t)value.number, ascii));
    bool percent = strcmp(column->unit, "%") == 0 && column->kind != COLUMN_EVENT;
    if (percent && *value_mark(value.quality) && value.number > 0 && value.number < 0.05)
        return value_marked(value, (struct units_text){"<0.1"});
    if (percent && value.number < 999.95)
        return value_marked(value, units_grouped(value.number, 1));
    if (percent && value.number < 1e15) { /* "2.87k" would not read as a percentage */
        struct units_text digits;
        snprintf(digits.text, sizeof digits.text, "%.0f", value.number);
        return value_marked(value, digits);
    }
    if (column->kind == COLUMN_FIELD)
        return field_column_format(column, value);
    if (column->kind == COLUMN_METRIC && fabs(value.number) >= 0.1 && fabs(value.number) < 9.995)
        return value_marked(value, units_grouped(value.number, 2));
    return value_compact(value);
}

void columns_format(const struct columns *columns, size_t column, const struct table_row *row,
                    bool ascii, struct strbuf *out)
{
    const struct column *chosen = &columns->list.items[column];
    if (chosen->describe)
        chosen->describe(row, ascii, out);
    else
        strbuf_puts(
            out,
            column_format_value(chosen, columns_value(columns, column, &row->row), ascii).text);
}
