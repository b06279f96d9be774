/*
 * The turns of -r, --warmup and --versus: which command runs next, and what becomes of its frames.
 * Those of a run are kept back until it has succeeded, so that no figure holds a part of one.
 */
#pragma once

#include "app/diagnostics.h"
#include "app/launch.h"
#include "compare/baseline.h"

struct repeat;

/* Call it before anything large is opened. Fails if either command cannot be run. */
struct repeat *repeat_open(const struct options *options, struct diagnostics *diagnostics,
                           struct error *error);
/* Accepts NULL. */
void repeat_close(struct repeat *repeat);

/* For the frames of --versus; the caller's to destroy. NULL without that option. */
struct baseline *repeat_create_baseline(const struct repeat *repeat, const struct run_info *run);

/* Holds the command whose turn it is. */
bool repeat_hold(struct repeat *repeat, struct launch *launch, struct error *error);
/* Just before that is released: shows the progress on a terminal. */
void repeat_begin_run(struct repeat *repeat);
/* Takes over a frame of the current run. */
void repeat_keep(struct repeat *repeat, struct frame *frame);
/*
 * After a run that succeeded; the next command is forked meanwhile. False, and the turn stays, if
 * none of it was measured.
 */
bool repeat_end_run(struct repeat *repeat);
bool repeat_is_done(const struct repeat *repeat);
/* The next frame of the finished runs, now the caller's, or NULL. The baseline's have seq 0. */
struct frame *repeat_take(struct repeat *repeat);

/* Clears the progress. If runs are missing, says so, with `ending` as the cause unless NULL. */
void repeat_report(struct repeat *repeat, const char *ending);
