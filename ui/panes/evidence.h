/* One finding in full, with its culprit selected and the pane that fits its cause. */
#pragma once

#include "base/strbuf.h"
#include "diagnose/finding.h"
#include "ui/layout.h"

/* All zeroes is a closed one. */
struct evidence_view {
    struct findings *findings; /* the latest that had the finding; retained */
    const struct finding *finding;
    bool on_victim;          /* the selection has gone to the victim */
    uint64_t seek_until_seq; /* the frame by which a sleeping culprit has been listed, or 0 */
    enum pane_id detail, detail_before;
    bool turned_on_probe;
    int rows; /* the most that it has needed */
    struct list list;
    struct strbuf text, line;
};

void evidence_open(struct ui *ui, const struct finding *finding);
/* Undoes what opening it changed, but for the selection. False if it was not open. */
bool evidence_close(struct ui *ui);
bool evidence_is_open(const struct ui *ui);
void evidence_free(struct evidence_view *view);

/* Follows the finding to the moment on screen. Returns how many lines it wants; 0 while closed. */
int evidence_prepare(struct ui *ui);
void evidence_draw(struct ui *ui, struct rect area);
/* Moves the selection from the culprit to the victim, or back. */
void evidence_select_other(struct ui *ui);
