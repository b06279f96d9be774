#include "model/probe.h"

#define DESCRIBE_PROBE(id, word, pane, help, manual, ...) {.name = #word, __VA_ARGS__},
const struct probe probe_table[PROBE_COUNT] = {PROBE_TABLE(DESCRIBE_PROBE)};

probe_set probes_of_fields(field_set fields)
{
    probe_set probes = 0;
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        if (fields_overlap(fields, fields_of_probe(id)))
            probes |= PROBE_BIT(id);
    return probes;
}
