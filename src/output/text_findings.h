/* Findings in text. */
#pragma once

#include "output/writer.h"

/* One line for each. Without `all`, only faults. */
void text_findings_write(const struct writer_context *context, bool all);
/* The answer of --why, which stands alone: what was measured, the findings, and their evidence. */
void text_findings_write_answer(const struct writer_context *context, const struct frame *summary);
