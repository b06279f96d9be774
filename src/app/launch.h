/* The launched command as the user meets it: its streams, its output on screen, how it ended. */
#pragma once

#include "cli/options.h"
#include "os/child.h"
#include "os/poller.h"

/* Beyond this, the oldest captured output is dropped. */
#define LAUNCH_OUTPUT_LIMIT ((size_t)4 << 20)

/* All zeroes when nothing is launched. */
struct launch {
    const char *name;
    struct child child;
    struct poller *poller;
    bool captures;
    struct watch output_watch;
    struct strbuf output;
    uint64_t dropped_bytes;
    bool output_is_new; /* the reader clears it */
    struct strbuf ending;
};

/* Forks the command and holds it: see os/child.h. With a screen its output is captured. */
bool launch_hold(struct launch *launch, const struct options *options, struct poller *poller,
                 struct error *error);
/* Once it has ended: "make exited with status 2", valid until launch_finish. */
const char *launch_ending(struct launch *launch);
/* Ends the command if need be, prints its captured output, and frees all. */
void launch_finish(struct launch *launch);
