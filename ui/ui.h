/* Everything that the screen remembers. It draws on a canvas, and knows no terminal. */
#pragma once

#include "ui/actions.h"
#include "ui/input.h"
#include "ui/layout.h"
#include "ui/panes/annotate.h"
#include "ui/panes/calls.h"
#include "ui/panes/cpus.h"
#include "ui/panes/events.h"
#include "ui/panes/flame.h"
#include "ui/panes/help.h"
#include "ui/panes/keybar.h"
#include "ui/panes/meters.h"
#include "ui/panes/output.h"
#include "ui/panes/profile.h"
#include "ui/panes/tasks.h"
#include "ui/state/lens.h"
#include "ui/state/trend.h"

/* A line typed at the bottom of the screen. */
struct question {
    const char *label; /* NULL while none is asked */
    const char *hint;
    struct prompt *target;     /* edited in place, key by key; or else NULL, */
    enum command_kind command; /* and Enter sends the answer with this command */
    struct prompt answer;
};

struct message {
    struct strbuf text; /* stays for help to show in full */
    style look;
    uint64_t until_ns; /* 0 once it has left the screen */
};

struct ui {
    struct session *session;
    const struct session_state *state;
    struct canvas canvas;
    struct layout layout;

    struct playhead playhead;
    bool rewound; /* the playhead is held because of a step in time, not a pause */
    struct roster roster;
    struct trend trend;
    struct lens lens;
    enum call_graph call_graph;
    bool answers_key;   /* the next drawing is awaited, so slow work is put off until after it */
    bool wants_repaint; /* Ctrl-L: the terminal may not show what was sent to it */
    bool seeks_target;  /* idle tasks are listed until the target's have been seen */

    enum pane_id focus;             /* on the main screen */
    enum pane_id pages[PANE_COUNT]; /* opened over it; the last one shows */
    int page_count;
    struct question question;
    struct message message;

    struct grid tasks;
    struct meters_pane meters;
    struct cpus_pane cpus;
    struct profile_pane profile;
    struct calls_pane calls;
    struct flame_pane flame;
    struct annotate_pane annotate;
    struct events_pane events;
    struct help_pane help;
    struct output_pane output;
    struct keybar keybar;
};

struct ui *ui_create(struct session *session, const struct options *options);
void ui_destroy(struct ui *ui);

/* Catches up with the session. Call it before ui_draw and ui_input; it is cheap when idle. */
void ui_sync(struct ui *ui);
/* On the canvas, which is blank and has the screen's size. */
void ui_draw(struct ui *ui);
void ui_input(struct ui *ui, struct input input);
/* How soon to draw again even if nothing happens, or 0. */
uint64_t ui_redraw_after_ns(const struct ui *ui);

/* For panes and actions. */

enum pane_id ui_active_pane(const struct ui *ui);
const struct pane *ui_pane(enum pane_id id);
/* Whether a pane of the main screen has anything to show. */
bool ui_can_focus(const struct ui *ui, enum pane_id tile);
/* Opening a page that is open already closes those over it. */
void ui_open_page(struct ui *ui, enum pane_id page);
/* A failure is shown. Success is followed by ui_sync. */
bool ui_command(struct ui *ui, enum command_kind kind, const char *argument);
void ui_say(struct ui *ui, style look, const char *format, ...) PRINTF_LIKE(3, 4);
