/* The one table of what keys do. It drives the keyboard, the key bar and the help. */
#pragma once

#include "base/vec.h"
#include "ui/action.h"

typedef VEC(struct action) action_vec;

/* That table, with the keys of the probes and of their panes in it. `folder` puts those of a
 * folder's timeline before the others. The caller frees it. */
action_vec bindings_build(const struct pane *const *panes, bool folder);
