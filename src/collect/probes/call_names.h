/* System calls by name, from the headers of the build, and what sleeping in each one means. */
#pragma once

#include "collect/probes/tally_records.h"
#include "model/field.h"

#define CALL_NAME_SIZE 24

/* For a tally's key. Empty outside a call; one that the headers lack is named in `spare`. */
const char *call_name(uint32_t key, char spare[CALL_NAME_SIZE]);
enum call_kind call_kind_of(uint32_t key);
/* One of the FIELD_WAIT_ states. */
enum field_id sleep_state(uint32_t key);
