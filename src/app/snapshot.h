/* Saves a flame graph while the run goes on. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "model/frame.h"

/* To a new file in the working directory, whose name it puts in `path`. `sum` may be NULL. */
bool snapshot_save_flamegraph(struct frame *sum, const char *subject, struct strbuf *path,
                              struct error *error);
