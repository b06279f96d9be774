/* The event browser: search the catalogue, and count or profile an event while all else runs on. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "event/catalog.h"
#include "ui/pane.h"
#include "ui/widgets/prompt.h"

struct events_pane {
    struct prompt search;
    struct list list;
    VEC(struct catalog_entry) found;
    struct arena names; /* of those that are not from the catalogue */
    struct map trials;  /* by name: whether it opens here */
    bool unfinished;    /* some that are on screen are still to be tried */
};

extern const struct pane events_pane;

void events_open(struct ui *ui, int unused);
void events_count(struct ui *ui, int unused);
void events_sample(struct ui *ui, int unused);
