/* The rule for single values: which of a task's deserve the eye, short of a finding. */
#pragma once

#include "model/field.h"

/* Whether a field's percentage, which is not zero, shows that the task was held back. */
bool notable_wait(enum field_id field, double percent);
/* Whether it shows that the task is near its limit on descriptors or memory. */
bool notable_use_of_limit(enum field_id field, double percent);
