/*
 * A part is a series of sections, each a tag, a length and that many bytes, with texts of its own.
 * A reader skips a section that it does not know, and what is left of one that it does.
 */
#pragma once

#include "store/wire.h"

/* Appends the section to `part`, and frees it. */
void section_put(struct wire_out *part, unsigned tag, struct wire_out *section);

/* False at the part's end, or after a fault. Otherwise call section_close. */
bool section_open(struct wire_in *part, uint64_t *tag, struct wire_in *section);
/* Hands any fault on to the part. */
void section_close(struct wire_in *part, struct wire_in *section);
