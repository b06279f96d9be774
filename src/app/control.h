/* The fifo of --control: a command on each line, answered with "ack" or "error: why". */
#pragma once

#include "app/command.h"
#include "app/diagnostics.h"
#include "cli/options.h"
#include "os/poller.h"

#define CONTROL_LINE_LIMIT 1024

struct control_handler {
    void *context;
    bool (*carry_out)(void *context, const struct command *command, struct error *error);
    struct diagnostics *diagnostics; /* for errors, where there is no fifo for answers */
};

struct control;

struct control *control_open(const struct options *options, struct poller *poller,
                             const struct control_handler *handler, struct error *error);
/* Accepts NULL. */
void control_close(struct control *control);
