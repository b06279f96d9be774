/*
 * Finds the values in a command line that look like secrets, and writes *** in their place.
 * docs/reference/privacy.md has the rules. Masking a masked line changes nothing.
 */
#pragma once

#include "base/strbuf.h"

/*
 * Appends the words, joined by spaces and masked, and returns whether any had a secret. A NUL parts
 * one word from the next. A line that is already joined is one word, and is split as a shell would.
 */
bool secrets_mask(struct strbuf *out, const char *words, size_t length);
