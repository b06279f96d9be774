/* Where frames come from: the only thing in which a live run and a replay differ. */
#pragma once

#include "app/diagnostics.h"
#include "app/session.h"
#include "os/poller.h"

/* The part of the session that a source works on. */
struct source_host {
    const struct options *options;
    struct poller poller;
    struct diagnostics diagnostics;
    struct session_state state; /* the source keeps it current, but for frames_serial */
    bool changed;               /* the screen should be told */
    bool damaged;               /* frames are missing, which makes the run a failure */
    bool done;                  /* the run is over */
};

struct source {
    const struct source_calls *calls;
    struct catalog *catalog; /* NULL in a replay, like the next */
    struct symbols *symbols;
    uint64_t deadline_ns; /* when `advance` is next due, or POLLER_NEVER */
};

struct source_calls {
    /* Starts measuring, the delay, or playing. */
    void (*begin)(struct source *source);
    /* Called at every turn of the loop. */
    void (*advance)(struct source *source, uint64_t now_ns);
    /* The next frame that is ready, now the caller's, or NULL. */
    struct frame *(*take)(struct source *source);
    bool (*command)(struct source *source, const struct command *command, struct error *error);
    /* Ends for good. The last frames can still be taken. */
    void (*end)(struct source *source);
    void (*close)(struct source *source);
};

/* `command_pid` is that of a held command, or 0. */
struct source *live_open(struct source_host *host, pid_t command_pid, struct error *error);
struct source *replay_open(struct source_host *host, struct history *history, struct error *error);
