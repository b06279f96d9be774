/* What every pane provides. Keys reach a pane through the table of actions. */
#pragma once

#include "model/probe_table.h"
#include "ui/widgets/list.h"

/* For the argument of an action that takes none. */
#define UNUSED __attribute__((unused))

struct action;
struct ui;

#define PANE_ENUMERATOR(id, ...) PANE_##id,
enum pane_id {
    /* These share the main screen, in the order of Tab. */
    PANE_TASKS,
    PANE_PROFILE,                /* under the tasks, or else one of the probes' panes */
    PROBE_TABLE(PANE_ENUMERATOR) /* PANE_WAITS and the others */
    PANE_OUTPUT,
    PANE_METERS,
    PANE_FINDINGS,
    /* These fill it, as the output can too. */
    PANE_CPUS,
    PANE_DEVICES,
    PANE_CALLS,
    PANE_FLAME,
    PANE_ANNOTATE,
    PANE_EVENTS,
    PANE_SIGNAL,
    PANE_COLUMNS,
    PANE_SORT,
    PANE_USERS,
    PANE_HELP,
    PANE_COUNT,
};

#define PANE_TILE_COUNT (PANE_FINDINGS + 1)

static inline enum pane_id pane_of_probe(enum probe_id probe)
{
    return PANE_PROFILE + 1 + probe;
}

/* PROBE_COUNT for a pane that shows no probe. */
static inline enum probe_id probe_of_pane(enum pane_id pane)
{
    return pane > PANE_PROFILE && pane < PANE_OUTPUT ? pane - PANE_PROFILE - 1 : PROBE_COUNT;
}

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

    /* Only for a probe's pane. Its state, in ui->probe_panes, starts as zeroes. */
    size_t state_size;
    const struct action *actions; /* the keys that it has for itself */
    size_t action_count;
};

#define DECLARE_PROBE_PANE(id, name, symbol, ...) extern const struct pane symbol;
PROBE_TABLE(DECLARE_PROBE_PANE)
