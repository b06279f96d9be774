/* What goes to stderr: safe text, and held back while a screen would wipe it out. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/spool.h"

/* All zeroes prints at once. */
struct diagnostics {
    bool held;
    struct strbuf lines;
    struct map noted;
    struct spool *spool; /* owned, or NULL */
};

/* Prints "ratetop: " and the message. */
void diagnostics_print(const char *message);
/* Prints the error, and returns it as an exit status. */
int diagnostics_fail(const struct error *error);

void diagnostics_say(struct diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2, 3);
/* Says a note unless it was said before, be it with other numbers in it. */
void diagnostics_note(struct diagnostics *diagnostics, const char *note);
/* Prints what was held, and frees it all. */
void diagnostics_finish(struct diagnostics *diagnostics);
