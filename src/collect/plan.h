/* Decides, by trying to open it, where each fresh measure's rows and total will come from. */
#pragma once

#include "collect/collection.h"

/* `no_perf` says why the proc source is all there is; it is unused under the others. */
void plan_measures(struct collection *collection, const char *no_perf, enum quality no_perf_state);
/* Once the sources have opened them: ends their freshness, and notes what cannot be counted. */
void plan_finish(struct collection *collection);
