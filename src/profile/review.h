/* What can be said of a frame's profile only once it has its names. */
#pragma once

#include "model/frame.h"

/*
 * Clears the suspected cut of each stack that reaches the start of its thread. Adds a note for
 * each cause of the other cuts, and one if Python's interpreter hides the Python code.
 */
void profile_review(struct frame *frame);
