/* Function names for narrow columns. */
#pragma once

#include "base/strbuf.h"

/*
 * Appends `name`, shortened until it takes at most `width` bytes or only the function's own name
 * is left: template arguments give way to `ellipsis` first, innermost first, then parameters, then
 * leading scopes. The result is as untrusted as the name, and may still need cutting.
 */
void profile_name_shorten(struct strbuf *out, const char *name, size_t width, const char *ellipsis);
