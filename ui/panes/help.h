/* The current notes, the keys, what each column means, and why a value is marked. */
#pragma once

#include "table/column.h"
#include "ui/pane.h"

struct help_pane {
    struct list list;
    struct strbuf text; /* scratch */
};

extern const struct pane help_pane;

/* Replaces `out` by why the value is not exact. */
void help_explain_value(const struct columns *columns, size_t column, struct value value,
                        struct strbuf *out);
