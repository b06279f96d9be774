/* A number for each declared field. Recordings store names, so the numbers are free to change. */
#pragma once

#include "model/fields/devices.h"
#include "model/fields/limits.h"
#include "model/fields/machine.h"
#include "model/fields/task.h"
#include "model/probe_table.h"

/* The fields that need no probe. */
#define FIELD_TABLES(FIELD)                                                                        \
    TASK_FIELD_TABLE(FIELD)                                                                        \
    LIMIT_FIELD_TABLE(FIELD) MACHINE_FIELD_TABLE(FIELD) DEVICE_FIELD_TABLE(FIELD)

/* clang-format off */
#define FIELD_ENUMERATOR(id, ...) id,
#define PROBE_FIELD_ENUMERATORS(probe, ...) probe##_FIELD_TABLE(FIELD_ENUMERATOR)
enum field_id {
    FIELD_TABLES(FIELD_ENUMERATOR)
    PROBE_TABLE(PROBE_FIELD_ENUMERATORS)
    FIELD_COUNT,
};
/* clang-format on */
