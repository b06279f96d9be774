/*
 * Which events are counted and which columns are derived from them. Presets, formulas and
 * expectations bring in the events that they need. A change that fails changes nothing.
 */
#pragma once

#include "app/command.h"
#include "cli/options.h"
#include "event/catalog.h"

struct selection {
    const struct options *options;
    struct catalog *catalog;
    event_list events;
    struct run_info derived;     /* only its metrics are used */
    const struct preset *preset; /* NULL where the user chose the events */
    name_list asked;             /* the events that the user named, or that -M or --preset needs */
};

/* As the options ask. Free it even after a failure. */
bool selection_init(struct selection *selection, const struct options *options,
                    struct catalog *catalog, struct error *error);
void selection_free(struct selection *selection);

/* Fails if events were asked for and, by how they opened, none of them counts. */
bool selection_check_counted(const struct selection *selection, const struct frame_event *opened,
                             size_t count, struct error *error);

/* Takes COMMAND_ADD_EVENT, COMMAND_DROP_EVENT and COMMAND_NEXT_PRESET. */
bool selection_command(struct selection *selection, const struct command *command,
                       struct error *error);
