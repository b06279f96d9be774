/* The files that the options name, checked together before any is created or emptied. */
#pragma once

#include "cli/options.h"
#include "store/recording.h"

/* Fails if one that is written is also read or written under another option or name. */
bool files_check(const struct options *options, struct error *error);

/* As recording_open_span, with command lines as far as the options let them be shown. */
struct recording_reader *files_open_recording(const struct options *options, const char *path,
                                              const struct span *span, struct error *error);
