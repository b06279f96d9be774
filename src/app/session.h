/*
 * One run of ratetop, live or replayed: it owns the feed of frames, the outputs and the loop. A
 * screen reads its state here, and changes the measurement only through session_command.
 */
#pragma once

#include "app/command.h"
#include "app/session_state.h"
#include "app/signalling.h"
#include "cli/options.h"
#include "event/catalog.h"
#include "model/field.h"
#include "model/run.h"
#include "profile/diff.h"
#include "store/history.h"
#include "symbol/annotate.h"

struct session;

/* What the loop needs from a screen. Each call may read the session and send it commands. */
struct frontend {
    void *context;
    int input_fd;
    /* Keys wait on input_fd. The loop itself notices a hang-up, and ends. */
    void (*on_input)(void *context);
    /*
     * A frame arrived, names or a listing finished loading, the state changed or the deadline
     * passed. At most once for each turn of the loop, and once before the first.
     */
    void (*on_change)(void *context);
    void (*on_resize)(void *context);
    /* Gives the terminal back before Ctrl-Z stops us. */
    void (*on_suspend)(void *context);
    /* After every SIGCONT, so also with no on_suspend before it. */
    void (*on_resume)(void *context);
    /* How soon on_change is wanted even if nothing happens, or 0. Asked before each wait. */
    uint64_t (*repaint_after_ns)(void *context);
};

/* Checks and opens everything. Nothing is counted or launched before session_run. */
struct session *session_open(const struct options *options, struct error *error);
/* Runs until the end. `frontend` is NULL without a screen. */
void session_run(struct session *session, const struct frontend *frontend);
/*
 * Once the terminal is restored: ends a launched command, writes summaries and verdicts, frees the
 * session and returns the exit status.
 */
int session_close(struct session *session);

/* When memory has run out: saves what it can of the outputs, from any thread. */
void session_rescue(struct session *session);

/* A command that fails changes nothing, and the error says why. */
bool session_command(struct session *session, const struct command *command, struct error *error);

/* Signals the process of a task of `frame`, and never a later one with its pid. Not in a replay. */
bool session_send_signal(struct session *session, const struct frame *frame,
                         const struct task_info *task, int number, struct error *error);
/* Changes its nice value, with the same care. */
bool session_renice(struct session *session, const struct frame *frame,
                    const struct task_info *task, struct renice *renice, struct error *error);
/*
 * Writes a new SVG file in the working directory, and gives its name, or none if the writing goes
 * on. `baseline` may be NULL.
 */
bool session_save_flamegraph(struct session *session, const struct profile_side *profile,
                             const struct profile_side *baseline, struct strbuf *path,
                             struct error *error);

const struct session_state *session_state(const struct session *session);
/* 0 unless the phase is PHASE_WAITING. */
uint64_t session_delay_left_ns(const struct session *session);
/* Past frames, up to the newest; of a recording, all played so far. NULL without a screen. */
struct history *session_history(struct session *session);
/* The sum of the frames since the start or COMMAND_ZERO; NULL before the first. Borrowed. */
struct frame *session_totals(struct session *session);
/* The findings of the history's frames. NULL without a screen. */
struct findings_log *session_findings(struct session *session);
/* The sum of --baseline's recording, or NULL. Borrowed. */
struct frame *session_baseline(const struct session *session);
/* The launched command's stdout and stderr so far, raw. NULL when there is no such command. */
const struct strbuf *session_command_output(const struct session *session);
/* NULL in a replay. */
struct catalog *session_catalog(struct session *session);
/* As symbols_annotate; on_change follows when a NULL is worth asking again. Live only. */
const struct listing *session_annotate(struct session *session, uint64_t object_id,
                                       uint64_t offset);
