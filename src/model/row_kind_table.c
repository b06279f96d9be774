/* Only the table is in this file, so that a unit test can link one with more kinds instead. */
#include "base/cpulist.h"
#include "model/row_kind.h"
#include "model/wait_edges.h"

const struct row_kind row_kind_table[ROW_KIND_LIMIT] = {
    [ROWS_OF_CPUS] = {.name = "cpus",
                      .word = "cpu",
                      .noun = "CPU",
                      .key.members = {{"cpu", KEY_TYPE_NUMBER}},
                      .has_counts = true,
                      ROW_FIELDS(FIELD_SYSTEM_NS),
                      .limit = CPULIST_LIMIT},
    [ROWS_OUTSIDE] = {.name = "outside",
                      .word = "outside",
                      .noun = "task outside the target",
                      .key.members = {{"task", KEY_TYPE_TASK}, {"process", KEY_TYPE_TEXT}},
                      ROW_FIELDS(FIELD_WAIT_RUNNING, FIELD_WAIT_QUEUED, FIELD_WAIT_THROTTLED,
                                 FIELD_WAIT_DISK, FIELD_WAIT_MEMORY, FIELD_WAIT_LOCK,
                                 FIELD_WAIT_INPUT, FIELD_WAIT_OUTPUT, FIELD_WAIT_TIMER,
                                 FIELD_WAIT_CHILD, FIELD_WAIT_STOPPED, FIELD_WAIT_OTHER,
                                 FIELD_ASLEEP_IN, FIELD_QUEUED_BEHIND, FIELD_ASLEEP_FOR_NS,
                                 FIELD_WAITS_FOR, FIELD_STATE, FIELD_OUTSIDE_PPID),
                      .limit = OUTSIDE_ROW_LIMIT},
};
