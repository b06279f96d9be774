/* The files that the options name, checked together before any is created or emptied. */
#pragma once

#include "cli/options.h"

/* Fails if one that is written is also read or written under another option or name. */
bool files_check(const struct options *options, struct error *error);
