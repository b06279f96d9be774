/*
 * The state that panes and actions share. It knows no terminal and no pane: display.c puts those
 * together.
 */
#pragma once

#include "ui/action.h"
#include "ui/input.h"
#include "ui/layout.h"
#include "ui/state/sample_filter.h"
#include "ui/state/trend.h"

/* A line typed at the bottom of the screen. */
struct question {
    const char *label; /* NULL while none is asked */
    const char *hint;
    struct prompt *target;     /* edited in place, key by key; or else NULL, */
    enum command_kind command; /* and Enter sends the answer with this command */
    struct prompt answer;
};

/* A question to which only y says yes. */
struct confirmation {
    void (*on_yes)(struct ui *ui); /* NULL while none is asked */
    struct strbuf text;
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
    struct task_view tasks;
    struct trend trend;
    struct sample_filter samples;
    enum call_graph call_graph;
    bool answers_key;   /* the next drawing is awaited, so slow work is put off until after it */
    bool wants_repaint; /* Ctrl-L: the terminal may not show what was sent to it */
    bool seeks_target;  /* idle tasks are listed until the target's have been seen */
    bool seeks_culprit; /* likewise, for the row that a finding leads to */

    bool shows_evidence; /* one finding in full, in place of the list */
    bool saw_end;
    bool reads_idle;     /* the session has been asked for idle tasks */
    bool shows_commands; /* whole command lines in place of names */
    bool events_chosen;  /* by the user, so their columns come first */
    uint64_t first_columns_serial;
    uint64_t first_start_ns; /* of the first frame */
    field_set barred_fields;

    /* What was changed to show the stacks behind a state, and is undone with the flame graph. */
    struct {
        bool open, turned_on_off_cpu, turned_off_off_cpu, turned_on_stacks;
    } detour;

    enum pane_id detail;            /* under the tasks: the profile, or a probe's pane */
    enum pane_id focus;             /* on the main screen */
    enum pane_id pages[PANE_COUNT]; /* opened over it; the last one shows */
    int page_count;
    struct question question;
    struct confirmation confirmation;
    struct message message;
    struct strbuf scratch;

    const struct pane *const *panes; /* by pane_id */
    struct action_list actions;

    /* Each pane's own state. */
    struct grid *task_grid;
    struct meters_pane *meters;
    struct findings_pane *findings;
    struct evidence_view *evidence;
    struct overview *overview;
    struct cpus_pane *cpus;
    struct devices_pane *devices;
    struct profile_pane *profile;
    struct calls_pane *calls;
    struct flame_pane *flame;
    struct annotate_pane *annotate;
    struct events_pane *events;
    struct help_pane *help;
    struct output_pane *output;
    void *probe_panes[PROBE_COUNT];
    struct signal_pane *signal;
    struct chooser *chooser;
    struct status *status;
    struct keybar *keybar;
};

void ui_init(struct ui *ui, struct session *session, const struct options *options);
void ui_free(struct ui *ui);

/* Catches up with the session. Call it before drawing and before a key; it is cheap when idle. */
void ui_sync(struct ui *ui);
/* How long the message stays on screen, or 0 if there is none. */
uint64_t ui_message_left_ns(const struct ui *ui);

/* Whether the target has ended and the screen shows the sum of its run. */
bool ui_shows_whole_run(const struct ui *ui);
/* That sum, or else the interval on screen; NULL before the first. */
const struct frame *ui_frame(const struct ui *ui);
/* Why the table lacks that probe's fields, or NULL if it has them. */
const char *ui_absence_of(struct ui *ui, enum probe_id probe);
/* The baseline's time of day, or "the recording". */
struct units_text ui_baseline_name(const struct ui *ui);
/* Those of the interval on screen or, before the first, of the run. */
const char *const *ui_notes(const struct ui *ui, size_t *count);

/* The pane of the first of those probes or, if there is none, the profile. */
enum pane_id ui_detail_for(probe_set probes);
enum pane_id ui_active_pane(const struct ui *ui);
const struct pane *ui_pane(const struct ui *ui, enum pane_id id);
/* Whether a pane of the main screen has anything to show. */
bool ui_can_focus(const struct ui *ui, enum pane_id tile);
/* Opening a page that is open already closes those over it. */
void ui_open_page(struct ui *ui, enum pane_id page);
/* Opens the flame graph of one of FIELDS_WAIT_STATES, and samples for it while it is open. */
void ui_show_stacks_of(struct ui *ui, enum field_id state);
/* A failure is shown. Success is followed by ui_sync. */
bool ui_command(struct ui *ui, enum command_kind kind, const char *argument);
void ui_say(struct ui *ui, style look, const char *format, ...) PRINTF_LIKE(3, 4);
void ui_confirm(struct ui *ui, void (*on_yes)(struct ui *ui), const char *format, ...)
    PRINTF_LIKE(3, 4);

struct units_text ui_time_of_day(const struct frame *frame);
/* A time of day, with its date if that is not the one on screen. */
struct units_text ui_time_near(const struct ui *ui, uint64_t wall_ns);
