/* Fits a command line into a column by cutting it where it says least. */
#pragma once

#include "base/strbuf.h"

/*
 * The words with which a server ends its title to say what it is doing: "idle in transaction" of
 * "postgres: shop web [local] idle in transaction". NULL for any other command line.
 */
const char *command_line_state(const char *command);

/*
 * Appends `command` from `from` on, as safe text of at most `width` cells. A title keeps its state.
 * Any other line loses the folders of its paths, then its leading options, and only then its end.
 */
void command_line_fit(struct strbuf *out, const char *command, const char *from, size_t width,
                      bool ascii);
