/*
 * Every output but the screen, behind one interface: open, begin, each interval, the summary,
 * close. What is written is a pure function of the run, the frames and the view, so a replay gives
 * the live run's bytes. Each call writes through before it returns. Ignore or block SIGPIPE.
 */
#pragma once

#include "base/destination.h"
#include "output/config.h"

struct output;

/* The fields that it writes, sorts by or filters by. Waits and system calls only if named. */
field_set output_fields(const struct output_config *config, const struct run_info *run);

/* How its file is to be opened. */
struct destination_rules output_rules(const struct output_config *config);

/* Checks the configuration and creates the file, close-on-exec. NULL on failure. */
struct output *output_open(const struct output_config *config, struct error *error);
/* Accepts NULL. */
void output_close(struct output *output);

/* `run` must outlive the output. */
enum output_status output_begin(struct output *output, const struct run_info *run,
                                struct error *error);
/* For the next interval or summary, during which they are borrowed. NULL for none. */
void output_set_findings(struct output *output, const struct findings *findings);
/* Call it for every frame, also with summary_only, once its profile is named. Keeps no frame. */
enum output_status output_interval(struct output *output, struct frame *frame, struct error *error);
/* The sum of all intervals, or NULL if there was none. */
enum output_status output_summary(struct output *output, struct frame *summary,
                                  struct error *error);
