/* A frame's profile in the text output: how it was sampled, then its heaviest functions. */
#pragma once

#include "base/strbuf.h"
#include "model/frame.h"

/* Appends nothing for a frame without a profile. */
void text_profile_write(struct strbuf *out, struct frame *frame, size_t function_limit, bool ascii);
