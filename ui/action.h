/* What a key does, and how the key bar and the help show it. The table is in bindings.c. */
#pragma once

#include "ui/pane.h"

#define ACTION_KEY_LIMIT 3

/* For the `panes` of an action. */
#define IN(pane) (1U << PANE_##pane)
_Static_assert(PANE_COUNT <= 32, "an action has a bit for each pane");

/* The first action that has the key and is for the active pane is run. */
struct action {
    uint32_t keys[ACTION_KEY_LIMIT];
    const char *label; /* the keys as help shows them; the key bar shows the first word */
    const char *help;  /* NULL where the action before it speaks for both */
    void (*run)(struct ui *ui, int argument);
    int argument;
    unsigned panes; /* a bit for each pane_id; 0 for all */
    struct {
        const char *word;
        int rank;       /* from 1: the higher ones go first where room is short */
        unsigned panes; /* 0 for all of the action's */
    } bar;
    const char *section; /* in help, a heading above it */
};

struct action_list {
    const struct action *items;
    size_t count;
};

/* Or NULL. */
const struct action *action_find(struct action_list actions, uint32_t key, enum pane_id pane);
/* Whether the key bar may offer the action in that pane. */
bool action_is_on_bar(struct action_list actions, const struct action *action, enum pane_id pane);
