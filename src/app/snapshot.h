/* Saves a flame graph while the run goes on. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "profile/diff.h"

/* To a new file in the working directory, whose name it puts in `path`. */
bool snapshot_save_flamegraph(const struct profile_side *profile,
                              const struct profile_side *baseline, const char *subject,
                              struct strbuf *path, struct error *error);
