/* The current notes, the keys, what each column means, and why a value is marked. */
#pragma once

#include "table/column.h"
#include "ui/pane.h"

struct help_pane {
    struct list list;
    struct strbuf text; /* scratch */
};

extern const struct pane help_pane;

/* Those of the frame on screen or, before the first, of the run. */
const char *const *help_notes(const struct ui *ui, size_t *count);
/* Replaces `out` by why the value is not exact. */
void help_explain_value(const struct columns *columns, size_t column, struct value value,
                        struct strbuf *out);
