/* Short column titles and one-line descriptions for events. */
#pragma once

#include "base/strbuf.h"
#include "model/frame.h"

/* Appends "FAULTS" or "SCHED_SWITCH"; the whole name where two of the frame's would be alike. */
void title_of_event(struct strbuf *out, const struct frame *frame, size_t event);
/* What a common event counts, or NULL. */
const char *title_meaning(const char *event_name);
/* Whether an event's unit, which may be NULL, makes its rate watts. */
bool title_is_energy(const char *unit);
