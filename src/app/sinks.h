/*
 * All that takes finished frames but the screen: the outputs, the recorder, the summary and the
 * expectations judged on it. One that fails is reported and dropped; the others lose nothing.
 */
#pragma once

#include "app/diagnostics.h"
#include "cli/options.h"
#include "compare/baseline.h"

struct sinks;

/* The fields that the outputs and the recording would hold, given the metrics of `run`. */
field_set sinks_fields(const struct options *options, const struct run_info *run);

/* Creates the files and writes the headers. `run` and any `baseline` must outlive them. */
struct sinks *sinks_open(const struct options *options, const struct run_info *run,
                         struct baseline *baseline, struct diagnostics *diagnostics,
                         struct error *error);
/* From now until sinks_close, what a reader is not ready for waits in memory. */
void sinks_stop_waiting(struct sinks *sinks);
/* Whether that has grown so large that no more frames should be made. */
bool sinks_congested(struct sinks *sinks);
/* As session_rescue. */
void sinks_rescue(struct sinks *sinks);
/* The frame's profile must be named. One with a seq of 0 is the baseline's. */
void sinks_add(struct sinks *sinks, struct frame *frame);
/* The summary so far, for the caller to release; NULL if there is none. */
struct frame *sinks_snapshot(const struct sinks *sinks);
/* Whether any shows function names, and so is worth waiting for them. */
bool sinks_need_names(const struct sinks *sinks);
/* Whether a write has failed, as on a full disk. */
bool sinks_failed(const struct sinks *sinks);
/* Whether the other end of a pipe has gone. */
bool sinks_reader_left(const struct sinks *sinks);
/* Writes the summaries and the verdicts, frees the sinks, and returns what that means for the exit
 * status. */
enum error_kind sinks_close(struct sinks *sinks);
/* As examiner_suspected; 0 if no output has findings. */
uint32_t sinks_suspected(const struct sinks *sinks);
