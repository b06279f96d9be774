/* What every pane provides. Keys reach a pane through the table of actions. */
#pragma once

#include "ui/widgets/list.h"

/* For the argument of an action that takes none. */
#define UNUSED __attribute__((unused))

struct ui;

enum pane_id {
    /* These share the main screen, in the order of Tab. */
    PANE_TASKS,
    PANE_PROFILE, /* one of these three is under the tasks */
    PANE_WHY,
    PANE_SYSCALLS,
    PANE_OUTPUT,
    PANE_METERS,
    /* These fill it, as the output can too. */
    PANE_CPUS,
    PANE_CALLS,
    PANE_FLAME,
    PANE_ANNOTATE,
    PANE_EVENTS,
    PANE_SIGNAL,
    PANE_HELP,
    PANE_COUNT,
};

#define PANE_TILE_COUNT (PANE_METERS + 1)

struct pane {
    void (*draw)(struct ui *ui, struct rect area);
    void (*move)(struct ui *ui, enum motion motion);
    /* The rest may be NULL. A click yields whether it hit what was selected already. */
    bool (*click)(struct ui *ui, int x, int y);
    /* Sees each key before the actions do, and yields whether it took it. */
    bool (*type)(struct ui *ui, uint32_t key);
    /* Esc: yields whether it had something of its own to undo. */
    bool (*back)(struct ui *ui);
    void (*free)(struct ui *ui);
};
