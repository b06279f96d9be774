/* The worst findings above the tasks or, in their place, the evidence for one of them. */
#pragma once

#include "ui/pane.h"
#include "ui/panes/evidence.h"

struct findings_pane {
    uint64_t selected; /* the identity of a finding */
    size_t top;
    size_t on_row[LAYOUT_FINDING_ROWS]; /* the finding that each line shows, from 1; or 0 */
    struct evidence_view evidence;
    struct strbuf text;
};

extern const struct pane findings_pane;

/* How many lines the list wants. That changes seldom, since the tasks move with it. */
int findings_rows(struct ui *ui);

void findings_focus(struct ui *ui, int unused);
void findings_open(struct ui *ui, int unused);
