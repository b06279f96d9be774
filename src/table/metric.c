#include "table/metric.h"

#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "table/column.h"
#include "table/formula.h"
#include "table/formula_code.h"

static bool check_name(const char *name, struct error *error)
{
    size_t length = strlen(name);
    if (length == 0 || length > METRIC_NAME_LIMIT)
        return error_usage(error, "a metric's name must have 1 to %d characters",
                           METRIC_NAME_LIMIT);
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at <= ' ' || (unsigned char)*at > '~')
            return error_usage(error, "the metric name '%s' must be ASCII without spaces", name);
    if (formula_is_keyword(name) || column_name_is_fixed(name))
        return error_usage(error, "'%s' is a built-in name; give the metric another", name);
    return true;
}

bool metric_add(struct run_info *run, const struct run_metric *metric, struct strbuf *events,
                struct error *error)
{
    if (!check_name(metric->name, error))
        return false;
    size_t place = 0;
    while (place < run->metrics.count &&
           strcasecmp(run->metrics.items[place].name, metric->name) != 0)
        place++;
    if (place >= METRIC_LIMIT)
        return error_usage(error, "there can be at most %d metrics", METRIC_LIMIT);
    struct formula *formula = formula_parse(metric->formula, run->metrics.items, place, error);
    if (!formula)
        return error_prefix(error, "metric '%s'", metric->name);
    formula_list_events(formula, events);
    formula_destroy(formula);

    struct run_metric copy = run_metric_copy(metric, &run->arena);
    if (place < run->metrics.count)
        run->metrics.items[place] = copy;
    else
        vec_push(&run->metrics, copy);
    return true;
}

bool metric_add_text(struct run_info *run, const char *definition, struct strbuf *events,
                     struct error *error)
{
    const char *start = definition + strspn(definition, " \t");
    size_t length = strcspn(start, "= \t");
    const char *equals = start + length + strspn(start + length, " \t");
    if (*equals != '=')
        return error_usage(error, "'%.60s' is not NAME=FORMULA, such as 'ipc=instructions/cycles'",
                           definition);
    char *name = mem_strndup(start, length);
    struct run_metric metric = {name, equals + 1 + strspn(equals + 1, " \t")};
    bool added = metric_add(run, &metric, events, error);
    free(name);
    return added;
}
