/* Adding a whole breakdown to another, which is most of the work of a sum of frames. */
#pragma once

#include "model/breakdown.h"

/* The same as breakdown_add for each entry of `term`. The result replaces `sum`. */
struct breakdown *breakdown_merge(struct breakdown *sum, struct arena *arena,
                                  const struct key_layout *layout, const struct breakdown *term);
