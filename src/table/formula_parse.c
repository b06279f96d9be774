/*
 * sum     = product { ("+" | "-") product }
 * product = operand { ("*" | "/") operand }
 * operand = number | name | quoted event | "(" sum ")" | "-" operand
 *         | "share(" sum "," sum { "," sum } ")"
 */
#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "model/event_name.h"
#include "table/formula.h"
#include "table/formula_code.h"
#include "table/kind_reading.h"

#define BLANKS " \t\r\n"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define NAME_BYTES LETTERS "0123456789-.:%"

static const struct keyword {
    const char *name;
    struct step step;
} keywords[] = {
    {"cpu_ns", {.operation = PUSH_CPU_TIME, .number = 1}},
    {"cpu-s", {.operation = PUSH_CPU_TIME, .number = 1e9}},
    {"elapsed_ns", {.operation = PUSH_ELAPSED_TIME, .number = 1}},
    {"s", {.operation = PUSH_ELAPSED_TIME, .number = 1e9}},
    {"cpu%", {.operation = PUSH_CPU_PERCENT}},
    {"findings", {.operation = PUSH_FAULT_COUNT}},
};

struct parser {
    const char *at;
    const struct run_metric *metrics;
    size_t metric_count;
    unsigned depth;
    struct formula *formula;
    struct error *error;
};

/* Each parse function adds the events that it met to *used. */
static bool parse_sum(struct parser *parser, event_set *used);

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, BLANKS);
    return *parser->at;
}

static bool expected(struct parser *parser, const char *what)
{
    if (!peek(parser))
        return error_usage(parser->error, "expected %s at the end", what);
    return error_usage(parser->error, "expected %s at '%.40s'", what, parser->at);
}

static bool emit(struct parser *parser, struct step step)
{
    if (parser->formula->steps.count == FORMULA_STEP_LIMIT)
        return error_usage(parser->error, "a formula may have at most %d operands and operators",
                           FORMULA_STEP_LIMIT);
    parser->formula->uses_cpu_time |= step.operation == PUSH_CPU_TIME;
    vec_push(&parser->formula->steps, step);
    return true;
}

static bool emit_event(struct parser *parser, const char *name, event_set *used)
{
    struct formula *formula = parser->formula;
    uint32_t index = 0;
    while (index < formula->events.count &&
           !event_names_equal(formula->events.items[index].name, name))
        index++;
    if (index == FRAME_EVENT_LIMIT)
        return error_usage(parser->error, "a formula may name at most %d events",
                           FRAME_EVENT_LIMIT);
    if (index == formula->events.count)
        vec_push(&formula->events, (struct formula_event){name, UINT64_C(1) << index});
    *used |= UINT64_C(1) << index;
    return emit(parser, (struct step){.operation = PUSH_EVENT, .event = index});
}

static bool parse_whole(struct parser *parser, event_set *used)
{
    return parse_sum(parser, used) && (!peek(parser) || expected(parser, "+, -, * or /"));
}

/* A metric's formula stands in for its name, and sees only the metrics before it. */
static bool parse_metric(const struct parser *parser, const struct run_metric *metric,
                         size_t visible_count, event_set *used)
{
    struct parser inner = *parser;
    inner.at = metric->formula;
    inner.metric_count = visible_count;
    return parse_whole(&inner, used);
}

static const struct keyword *find_keyword(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(keywords); i++)
        if (strcasecmp(name, keywords[i].name) == 0)
            return &keywords[i];
    return NULL;
}

bool formula_is_keyword(const char *name)
{
    return find_keyword(name) != NULL;
}

/* The length of "/terms/" after a PMU's name, where no operand follows to make it a division. */
static size_t pmu_terms_length(const char *text)
{
    size_t terms = *text == '/' ? strspn(text + 1, NAME_BYTES "=,") : 0;
    if (!terms || text[terms + 1] != '/')
        return 0;
    const char *next = text + terms + 2 + strspn(text + terms + 2, BLANKS);
    return strchr("+*/)<>=!", *next) || (next[0] == '-' && next[1] == ' ') ? terms + 2 : 0;
}

/* The length of "call:PATH", where its slashes cannot be divisions. */
static size_t call_path_length(const char *text)
{
    size_t prefix = strlen(EVENT_CALL_PREFIX);
    if (!event_name_is_call(text) || text[prefix + strspn(text + prefix, ".")] != '/')
        return 0;
    return prefix + strcspn(text + prefix, ":" BLANKS);
}

static bool parse_name(struct parser *parser, event_set *used)
{
    size_t length = call_path_length(parser->at);
    length += strspn(parser->at + length, NAME_BYTES);
    while (parser->at[length - 1] == '-')
        length--;
    length += pmu_terms_length(parser->at + length);
    const char *name = arena_strndup(&parser->formula->arena, parser->at, length);
    parser->at += length;

    const struct keyword *keyword = find_keyword(name);
    if (keyword)
        return emit(parser, keyword->step);
    for (size_t i = 0; i < parser->metric_count; i++)
        if (strcasecmp(name, parser->metrics[i].name) == 0)
            return parse_metric(parser, &parser->metrics[i], i, used);
    for (const struct run_metric *builtin = metric_builtins; builtin->name; builtin++)
        if (strcasecmp(name, builtin->name) == 0)
            return parse_metric(parser, builtin, 0, used);
    struct reading reading;
    if (reading_find(name, &reading))
        return emit(parser, (struct step){.operation = PUSH_READING, .reading = reading});
    enum row_kind_id kind = kind_reading_find(name);
    return row_kind_exists(kind) ? kind_reading_refuse(name, kind, parser->error)
                                 : emit_event(parser, name, used);
}

static bool parse_quoted(struct parser *parser, event_set *used)
{
    const char *end = strchr(parser->at + 1, *parser->at);
    if (!end)
        return error_usage(parser->error, "the quote at %.40s is not closed", parser->at);
    char *name = arena_alloc(&parser->formula->arena, (size_t)(end - parser->at));
    size_t length = 0;
    bool of_code = event_name_is_uprobe(parser->at + 1); /* a function's name may hold anything */
    for (const char *at = parser->at + 1; at < end; at++)
        if (of_code || !strchr(BLANKS, *at))
            name[length++] = *at;
    if (!of_code &&
        (!length || strpbrk(name, "{}*?[") || (strchr(name, ',') && !strchr(name, '/'))))
        return expected(parser, "the name of one event");
    parser->at = end + 1;
    return emit_event(parser, name, used);
}

static bool parse_number(struct parser *parser)
{
    const char *end = parser->at;
    double number;
    if (!units_scan_number(&end, &number))
        return expected(parser, "a number, an event or '('");
    if (*end && *end != '-' && strchr(NAME_BYTES, *end))
        return expected(parser, "a number such as 1500, 0.5 or 2k");
    parser->at = end;
    return emit(parser, (struct step){.operation = PUSH_NUMBER, .number = number});
}

static bool parse_operand(struct parser *parser, event_set *used);

static bool parse_share(struct parser *parser, event_set *used)
{
    size_t count = 0;
    parser->at += strlen("share");
    do {
        parser->at++;
        count++;
        if (!parse_sum(parser, used))
            return false;
    } while (peek(parser) == ',');
    if (count < 2 || *parser->at != ')')
        return expected(parser, count < 2 ? "',' and another part" : "')'");
    parser->at++;
    return emit(parser, (struct step){.operation = APPLY_SHARE, .number = (double)count});
}

static bool parse_by_first_byte(struct parser *parser, event_set *used)
{
    char first = peek(parser);
    if (first == '(') {
        parser->at++;
        if (!parse_sum(parser, used))
            return false;
        if (peek(parser) != ')')
            return expected(parser, "')'");
        parser->at++;
        return true;
    }
    if (first == '-') {
        parser->at++;
        return emit(parser, (struct step){.operation = PUSH_NUMBER}) &&
               parse_operand(parser, used) &&
               emit(parser, (struct step){.operation = APPLY_SUBTRACT});
    }
    if (strncasecmp(parser->at, "share(", strlen("share(")) == 0)
        return parse_share(parser, used);
    if (first == '"' || first == '\'')
        return parse_quoted(parser, used);
    return first && strchr(LETTERS, first) ? parse_name(parser, used) : parse_number(parser);
}

static bool parse_operand(struct parser *parser, event_set *used)
{
    if (parser->depth > FORMULA_DEPTH_LIMIT)
        return error_usage(parser->error, "a formula may be nested at most %d deep",
                           FORMULA_DEPTH_LIMIT);
    parser->depth++;
    bool parsed = parse_by_first_byte(parser, used);
    parser->depth--;
    return parsed;
}

/* Ratios that share an event become one, since an event is in one group only. */
static void join_ratio(struct formula *formula, event_set members)
{
    event_set joined = 0;
    VEC_FOREACH (event, &formula->events)
        if (event->ratio & members)
            joined |= event->ratio;
    VEC_FOREACH (event, &formula->events)
        if (event->ratio & members)
            event->ratio = joined;
}

static bool parse_product(struct parser *parser, event_set *used)
{
    event_set left = 0;
    if (!parse_operand(parser, &left))
        return false;
    while (peek(parser) == '*' || *parser->at == '/') {
        enum operation operation = *parser->at++ == '*' ? APPLY_MULTIPLY : APPLY_DIVIDE;
        event_set right = 0;
        if (!parse_operand(parser, &right) || !emit(parser, (struct step){.operation = operation}))
            return false;
        if (operation == APPLY_DIVIDE && left && right)
            join_ratio(parser->formula, left | right);
        left |= right;
    }
    *used |= left;
    return true;
}

static bool parse_sum(struct parser *parser, event_set *used)
{
    if (!parse_product(parser, used))
        return false;
    while (peek(parser) == '+' || *parser->at == '-') {
        enum operation operation = *parser->at++ == '+' ? APPLY_ADD : APPLY_SUBTRACT;
        if (!parse_product(parser, used) || !emit(parser, (struct step){.operation = operation}))
            return false;
    }
    return true;
}

static struct formula *parse_with(bool (*parse)(struct parser *, event_set *), const char **cursor,
                                  const struct run_metric *metrics, size_t metric_count,
                                  struct error *error)
{
    if (strnlen(*cursor, FORMULA_LENGTH_LIMIT + 1) > FORMULA_LENGTH_LIMIT) {
        error_usage(error, "a formula may be at most %d bytes long", FORMULA_LENGTH_LIMIT);
        return NULL;
    }
    struct parser parser = {
        .at = *cursor,
        .metrics = metrics,
        .metric_count = metric_count,
        .formula = mem_zeroed(1, sizeof(struct formula)),
        .error = error,
    };
    event_set used = 0;
    if (!parse(&parser, &used)) {
        formula_destroy(parser.formula);
        return NULL;
    }
    *cursor = parser.at;
    return parser.formula;
}

struct formula *formula_parse_prefix(const char **cursor, const struct run_metric *metrics,
                                     size_t metric_count, struct error *error)
{
    return parse_with(parse_sum, cursor, metrics, metric_count, error);
}

struct formula *formula_parse(const char *text, const struct run_metric *metrics,
                              size_t metric_count, struct error *error)
{
    return parse_with(parse_whole, &text, metrics, metric_count, error);
}
