/* What the launched command has written, as plain lines. It follows the end until scrolled. */
#pragma once

#include "base/strbuf.h"
#include "ui/pane.h"

struct output_pane {
    size_t end; /* of the last line on screen; 0 to follow the output */
    int height;
    struct strbuf line; /* scratch */
};

extern const struct pane output_pane;
