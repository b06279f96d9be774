/* What is sampled and how densely: as the options ask at the start, and as commands ask later. */
#pragma once

#include "app/command.h"
#include "cli/options.h"
#include "event/catalog.h"

struct profiling {
    struct catalog *catalog;
    event_list chosen; /* the sampled event, or empty for the default and off-cpu */
    struct sampling sampling;
    struct sampling on_cpu; /* to go back to from COMMAND_OFF_CPU */
};

/* Free it even after a failure. */
bool profiling_init(struct profiling *profiling, struct catalog *catalog,
                    const struct options *options, struct error *error);
void profiling_free(struct profiling *profiling);

/* Takes the commands about sampling. Any but the toggle and the steps starts a profile. */
bool profiling_command(struct profiling *profiling, struct collector *collector,
                       const struct command *command, struct error *error);
