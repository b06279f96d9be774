/* Every field of a frame or a run as text, so that a test can compare two and show the difference.
 */
#pragma once

#include "model/run.h"

/* The caller frees the results. */
char *frame_text(const struct frame *frame);
char *frame_text_of_run(const struct run_info *run);

/* Prints both to stderr if they differ. NULL equals nothing. */
bool frame_text_equal(const struct frame *a, const struct frame *b);
