#include "app/demand.h"

#include "app/sinks.h"
#include "table/column.h"
#include "table/expectation.h"

void demand_find_written(struct demand *demand, const struct options *options,
                         const struct run_info *derived)
{
    /* The screen says what it needs as it goes, but for the fields that need hooks. */
    struct view view = options->view;
    view.metrics = derived->metrics.items;
    view.metric_count = derived->metrics.count;
    demand->written = sinks_fields(options, derived) | (view_fields(&view) & ~FIELDS_DEFAULT);
    VEC_FOREACH (condition, &options->expectations) {
        struct expectation *expectation =
            expectation_parse(*condition, view.metrics, view.metric_count, NULL);
        if (expectation)
            demand->written |= expectation_fields(expectation);
        expectation_destroy(expectation);
    }
}

field_set demand_fields(const struct demand *demand, const struct options *options)
{
    field_set fields = demand->written | demand->shown;
    if (demand->waits || (fields & FIELDS_WAITS))
        fields |= FIELDS_WAITS;
    if (fields & FIELD_BIT(FIELD_WRITE_BYTES))
        fields |= FIELD_BIT(FIELD_CANCELLED_WRITE_BYTES);
    if (demand->syscalls)
        fields |= FIELDS_SYSCALLS;
    return options->no_commands ? fields & ~FIELD_BIT(FIELD_COMMAND) : fields;
}
