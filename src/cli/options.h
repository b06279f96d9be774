/* Reads the command line and the config file, and answers questions about the result. */
#pragma once

#include "cli/option_set.h"

/* Overwrites `options`, which must be freed even after a failure. */
bool options_parse(struct options *options, int argc, char *const *argv, struct error *error);
void options_free(struct options *options);

/* The setting that one of the texts above came from, or NULL. */
const struct setting *options_setting(const struct options *options, const char *argument);
/* Puts before the message the option or config line that `argument` came from. Returns false. */
bool options_blame(const struct options *options, const char *argument, struct error *error);
/* Whether the command line itself, not the config file, has the option of this long name. */
bool options_given(const struct options *options, const char *name);
/* Whether the screen is the only output. Settle `batch` first, also for the next. */
bool options_screen_is_alone(const struct options *options);
/* Whether outputs need the tasks that did nothing: a tree hangs busy ones from them. */
bool options_lists_idle(const struct options *options);
/* Whether -p takes in the descendants that already run. */
bool options_wants_children(const struct options *options);
/* Whether --record, --folded or --flamegraph has stdout to itself, or it stays empty. */
bool options_stdout_is_taken(const struct options *options);
/* The probes that are on from the start by their own options. */
probe_set options_probes(const struct options *options);
