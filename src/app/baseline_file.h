/* A recording as the baseline. */
#pragma once

#include "app/diagnostics.h"
#include "cli/options.h"
#include "compare/baseline.h"

/* Reads all of --baseline's file. NULL if it is missing, empty or in any way damaged. */
struct baseline *baseline_file_read(const struct options *options, struct diagnostics *diagnostics,
                                    struct error *error);
