/* The inside of a session, shared by session.c, which sets it up, and loop.c, which runs it. */
#pragma once

#include "app/control.h"
#include "app/feed.h"
#include "app/findings_log.h"
#include "app/launch.h"
#include "app/naming.h"
#include "app/repeat.h"
#include "app/sinks.h"
#include "app/snapshot.h"
#include "model/sum.h"

struct session {
    struct feed_host host;
    struct feed *feed;
    struct launch launch;
    struct repeat *repeat;     /* NULL unless the command is run several times */
    struct error repeat_error; /* why its next run could not start */
    struct baseline *baseline; /* NULL unless there is one to compare with */
    struct control *control;
    struct naming naming;
    struct sinks *sinks;
    struct snapshot snapshot;
    bool says_notes; /* on stderr, since nothing else puts them before the user */

    /* Only with a screen. */
    const struct frontend *frontend;
    struct history *history;
    struct findings_log *findings;
    struct sum *totals;
    struct frame *totals_snapshot; /* made when asked for */
    uint64_t newest_seq;
    uint64_t zeroed_seq; /* the totals hold the frames after this one */
    bool awaits_listing;

    struct watch signal_watch, symbols_watch, input_watch;
    bool interrupted;      /* a signal asked us to end */
    bool command_may_tidy; /* it was a SIGINT that the command may have had too */
    uint64_t reminder_ns;  /* when to say that we wait for the command */
    int command_status;    /* if the command ended by itself */
};

/* Moves every frame that is ready as far along as it can go. */
void session_pump(struct session *session);
void session_say_notes(struct session *session, const char *const *notes, size_t count);
