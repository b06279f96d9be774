/* A flame graph that hangs from its root: each line down is one call deeper. */
#pragma once

#include "profile/tree.h"
#include "ui/pane.h"
#include "ui/widgets/prompt.h"

/* Nodes are remembered by path, since the tree is built anew at each refresh. */
struct flame_pane {
    uint64_t selected_path;
    uint64_t zoomed_path;
    struct prompt search;
    struct list levels; /* scrolls by depth */
    struct profile_tree tree;
    uint64_t stamp;
};

extern const struct pane flame_pane;

void flame_zoom(struct ui *ui, int unused);
void flame_next_match(struct ui *ui, int unused);
/* NULL where no function is selected. Valid until the next ui_sync. */
const struct profile_function *flame_selected_function(struct ui *ui);
/* Writes what it shows, or would show, as an SVG file. */
void flame_save(struct ui *ui, int unused);
