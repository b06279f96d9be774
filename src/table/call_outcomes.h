/* What became of a row's system calls of one name, in words. */
#pragma once

#include "model/frame.h"

/*
 * Appends its errors, the commonest first, and how often it returned nothing: "EAGAIN 98%, EINTR
 * 2%" of those `calls`. Untrusted, since a recording can hold any text.
 */
void call_outcomes_describe(struct strbuf *out, const struct row *row, const char *call,
                            uint64_t calls);
