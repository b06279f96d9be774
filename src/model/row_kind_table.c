/* Only the table is in this file, so that a unit test can link one with more kinds instead. */
#include "base/cpulist.h"
#include "model/row_kind.h"

const struct row_kind row_kind_table[ROW_KIND_LIMIT] = {
    [ROWS_OF_CPUS] = {.name = "cpus",
                      .word = "cpu",
                      .noun = "CPU",
                      .key.members = {{"cpu", KEY_TYPE_NUMBER}},
                      .has_counts = true,
                      ROW_FIELDS(FIELD_SYSTEM_NS),
                      .limit = CPULIST_LIMIT},
};
