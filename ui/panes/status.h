/*
 * The lines above the key bar, there only while there is something to say: the answer to a key, a
 * note that is new, or what stands out about the selected row.
 */
#pragma once

#include "base/map.h"
#include "base/strbuf.h"
#include "ui/pane.h"
#include "ui/theme.h"

struct status {
    struct strbuf command, text;
    int text_rows;
    style look;
    struct map said_notes;
    bool saw_key;
};

/* Decides what to say, and returns how many lines that takes. */
int status_prepare(struct ui *ui);
void status_draw(struct ui *ui, struct rect area);
/* Leaves the current notes to the help. */
void status_dismiss_notes(struct ui *ui);
void status_free(struct status *status);
