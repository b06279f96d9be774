#include "compare/runs.h"

struct run_figures runs_describe(const struct series *series, const struct quantity *quantity)
{
    struct value worst = value_none("no run finished");
    sample values = {0};
    VEC_FOREACH (run, &series->runs) {
        struct value value = quantity_amount(quantity, *run, &(*run)->total);
        if (!values.count || (value_is_known(value) && value.quality > worst.quality))
            worst = value;
        if (value_is_known(value))
            vec_push(&values, value.number);
    }
    struct run_figures figures = {values.count, statistics_describe(&values), worst};
    if (values.count)
        figures.mean.number = figures.description.mean;
    vec_free(&values);
    return figures;
}

void runs_build(struct runs *runs, const struct run_info *run, const struct series *series)
{
    *runs = (struct runs){
        .count = series->runs.count,
        .quantities = quantity_list_create(run, series->whole, NULL),
    };
    VEC_FOREACH (quantity, &runs->quantities)
        vec_push(&runs->figures, runs_describe(series, quantity));
}

void runs_free(struct runs *runs)
{
    quantity_list_free(&runs->quantities);
    vec_free(&runs->figures);
}
