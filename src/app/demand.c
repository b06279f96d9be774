#include "app/demand.h"

#include "app/sinks.h"
#include "table/column.h"
#include "table/expectation.h"

void demand_init(struct demand *demand, const struct options *options,
                 const struct run_info *derived)
{
    demand->asked_for = options_probes(options);
    demand_update(demand, options, derived);
}

void demand_update(struct demand *demand, const struct options *options,
                   const struct run_info *derived)
{
    struct view view = options->view;
    view.metrics = derived->metrics.items;
    view.metric_count = derived->metrics.count;
    demand->needed = fields_union(sinks_fields(options, derived),
                                  fields_common(view_fields(&view), fields_of_probes()));
    if (!options->batch)
        demand->needed = fields_union(demand->needed, FIELDS_DEFAULT);
    VEC_FOREACH (condition, &options->expectations) {
        struct expectation *expectation =
            expectation_parse(*condition, view.metrics, view.metric_count, NULL);
        if (expectation)
            demand->needed = fields_union(demand->needed, expectation_fields(expectation));
        expectation_destroy(expectation);
    }
}

field_set demand_fields(const struct demand *demand, const struct options *options)
{
    field_set fields = demand->needed;
    for (probe_set on = demand->asked_for | probes_of_fields(demand->needed); on;)
        fields = fields_union(fields, fields_of_probe(probes_pop(&on)));
    if (fields_have(fields, FIELD_IO))
        fields = fields_union(fields, FIELDS_NET);
    return options->no_commands ? fields_without(fields, FIELDS(FIELD_COMMAND)) : fields;
}
