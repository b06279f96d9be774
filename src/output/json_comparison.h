/* The members "runs" and "comparison" of the JSON summary. See docs/reference/comparing.md. */
#pragma once

#include "compare/comparison.h"
#include "compare/runs.h"

/* Each writes nothing for NULL. */
void json_runs_write(struct strbuf *out, const struct runs *runs);
void json_comparison_write(struct strbuf *out, const struct comparison *comparison);
