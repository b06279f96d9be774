/* The end of a text summary: the spread over runs, and the changes against a baseline. */
#pragma once

#include "compare/comparison.h"
#include "compare/runs.h"

/* Each writes nothing for NULL. `plain` leaves out the separators of thousands. */
void text_runs_write(struct strbuf *out, const struct runs *runs, bool ascii, bool plain);
void text_comparison_write(struct strbuf *out, const struct comparison *comparison, bool ascii,
                           bool plain);
