/* What follows from the options for a recorder's folder, and for a span of a recording. */
#pragma once

#include "cli/option_set.h"

/* After all options are applied. Checks them against each other, and fills in their defaults. */
bool recorder_options_settle(struct options *options, struct error *error);
