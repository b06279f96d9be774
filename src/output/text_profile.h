/* A frame's profile in the text output: how it was sampled, then its heaviest functions. */
#pragma once

#include "base/strbuf.h"
#include "profile/query.h"

/* One line, without its end: the event, the rates, the samples and the window. Needs a setup. */
void text_profile_describe(struct strbuf *out, const struct profile_totals *totals, bool ascii);

/* Appends nothing for a frame without a profile. */
void text_profile_write(struct strbuf *out, struct frame *frame, size_t function_limit, bool ascii);
