/* A flame graph as one SVG that needs nothing else: with hover, click to zoom, and search. */
#pragma once

#include "base/strbuf.h"
#include "profile/diff.h"

/*
 * Appends the whole file. `subject` says what was watched, and is untrusted. With a `baseline` the
 * frames are coloured by their change from it.
 */
void flamegraph_write(struct strbuf *out, const struct profile_side *profile,
                      const struct profile_side *baseline, const char *subject);
