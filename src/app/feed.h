/* Where frames come from: the only thing in which a live run and a replay differ. */
#pragma once

#include "app/command.h"
#include "app/diagnostics.h"
#include "app/session_state.h"
#include "cli/options.h"
#include "event/catalog.h"
#include "os/poller.h"
#include "store/history.h"

/* The part of the session that a feed works on. */
struct feed_host {
    const struct options *options;
    struct poller poller;
    struct diagnostics diagnostics;
    struct session_state state; /* the feed keeps it current, but for frames_serial */
    bool changed;               /* the screen should be told */
    bool congested;     /* an output is so far behind that intervals should grow longer instead */
    bool damaged;       /* frames are missing, which makes the run a failure */
    bool leads_in;      /* the frame last taken is only there for what follows it on screen */
    bool done;          /* the run is over */
    uint32_t suspected; /* a bit for each cause that the outputs' last frame points to */
};

struct feed {
    const struct feed_calls *calls;
    struct catalog *catalog; /* NULL in a replay, like the next */
    struct symbols *symbols;
    uint64_t deadline_ns; /* when `advance` is next due, or POLLER_NEVER */
    uint64_t ended_seq;   /* of the last interval that has ended, whose frame may be yet to come */
};

struct feed_calls {
    /* Starts measuring, the delay, or playing. */
    void (*begin)(struct feed *feed);
    /* Called at every turn of the loop. */
    void (*advance)(struct feed *feed, uint64_t now_ns);
    /* The next frame that is ready, now the caller's, or NULL. */
    struct frame *(*take)(struct feed *feed);
    bool (*command)(struct feed *feed, const struct command *command, struct error *error);
    /* Waits until the commands so far have taken effect. NULL where they do so at once. */
    void (*flush)(struct feed *feed);
    /* Ends for good. The last frames can still be taken. */
    void (*end)(struct feed *feed);
    void (*close)(struct feed *feed);
};

/* `command_pid` is that of a held command, or 0. */
struct feed *live_open(struct feed_host *host, pid_t command_pid, struct error *error);
/* After `end`: makes it ready to `begin` again, for the next run of a command. */
bool live_renew(struct feed *feed, pid_t command_pid, struct error *error);
/* As collector_takes_command_time and collector_set_command_time. */
bool live_takes_command_time(const struct feed *feed);
void live_set_command_time(struct feed *feed, uint64_t cpu_ns);
struct feed *replay_open(struct feed_host *host, struct history *history, struct error *error);
