#include "ui/display.h"

#include "base/mem.h"
#include "ui/bindings.h"
#include "ui/panes/annotate.h"
#include "ui/panes/calls.h"
#include "ui/panes/choosers.h"
#include "ui/panes/cpus.h"
#include "ui/panes/devices.h"
#include "ui/panes/events.h"
#include "ui/panes/findings.h"
#include "ui/panes/flame.h"
#include "ui/panes/header.h"
#include "ui/panes/help.h"
#include "ui/panes/keybar.h"
#include "ui/panes/machine.h"
#include "ui/panes/meters.h"
#include "ui/panes/output.h"
#include "ui/panes/overview.h"
#include "ui/panes/plot.h"
#include "ui/panes/profile.h"
#include "ui/panes/signal.h"
#include "ui/panes/status.h"
#include "ui/panes/tasks.h"
#include "ui/panes/timeline.h"

#define ROOMY_HEIGHT 16
#define COUNTDOWN_STEP_NS (100 * NS_PER_MS)
#define BACKLOG_STEP_NS (10 * NS_PER_MS)

#define LIST_PROBE_PANE(id, name, symbol, ...) [PANE_##id] = &(symbol),
static const struct pane *const panes[] = {
    [PANE_TASKS] = &tasks_pane,     [PANE_METERS] = &meters_pane,
    [PANE_CPUS] = &cpus_pane,       [PANE_DEVICES] = &devices_pane,
    [PANE_PROFILE] = &profile_pane, [PANE_CALLS] = &calls_pane,
    [PANE_FLAME] = &flame_pane,     [PANE_ANNOTATE] = &annotate_pane,
    [PANE_EVENTS] = &events_pane,   [PANE_SIGNAL] = &signal_pane,
    [PANE_HELP] = &help_pane,       [PANE_OUTPUT] = &output_pane,
    [PANE_COLUMNS] = &columns_pane, [PANE_SORT] = &sort_pane,
    [PANE_USERS] = &users_pane,     [PANE_FINDINGS] = &findings_pane,
    PROBE_TABLE(LIST_PROBE_PANE)};
_Static_assert(ARRAY_COUNT(panes) == PANE_COUNT, "a pane is not in the table");

/* One allocation holds the shared state and that of each pane. */
struct display {
    struct ui ui;
    action_vec actions;
    struct grid task_grid;
    struct meters_pane meters;
    struct findings_pane findings;
    struct overview overview;
    struct cpus_pane cpus;
    struct devices_pane devices;
    struct profile_pane profile;
    struct calls_pane calls;
    struct flame_pane flame;
    struct annotate_pane annotate;
    struct events_pane events;
    struct help_pane help;
    struct output_pane output;
    struct signal_pane signal;
    struct chooser chooser;
    struct status status;
    struct keybar keybar;
};

struct ui *display_create(struct session *session, const struct options *options)
{
    struct display *display = mem_zeroed(1, sizeof *display);
    struct ui *ui = &display->ui;
    ui->panes = panes;
    display->actions = bindings_build(panes, session_state(session)->folder != NULL);
    ui->actions = (struct action_list){display->actions.items, display->actions.count};
    ui->task_grid = &display->task_grid;
    ui->meters = &display->meters;
    ui->findings = &display->findings;
    ui->evidence = &display->findings.evidence;
    ui->overview = &display->overview;
    ui->cpus = &display->cpus;
    ui->devices = &display->devices;
    ui->profile = &display->profile;
    ui->calls = &display->calls;
    ui->flame = &display->flame;
    ui->annotate = &display->annotate;
    ui->events = &display->events;
    ui->help = &display->help;
    ui->output = &display->output;
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        ui->probe_panes[id] = mem_zeroed(1, panes[pane_of_probe(id)]->state_size);
    ui->signal = &display->signal;
    ui->chooser = &display->chooser;
    ui->status = &display->status;
    ui->keybar = &display->keybar;
    ui_init(ui, session, options);
    return ui;
}

void display_destroy(struct ui *ui)
{
    for (int id = 0; id < PANE_COUNT; id++)
        if (panes[id]->free)
            panes[id]->free(ui);
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        free(ui->probe_panes[id]);
    vec_free(&((struct display *)ui)->actions);
    vec_free(&ui->keybar->buttons);
    status_free(ui->status);
    overview_free(ui->overview);
    ui_free(ui);
    free(ui);
}

uint64_t display_redraw_after_ns(const struct ui *ui)
{
    if (ui->trend.unfinished || (ui_active_pane(ui) == PANE_EVENTS && ui->events->unfinished) ||
        (ui_active_pane(ui) == PANE_DEVICES && ui->devices->history.unfinished))
        return BACKLOG_STEP_NS;
    if (ui->state->phase == PHASE_WAITING)
        return COUNTDOWN_STEP_NS;
    return ui_message_left_ns(ui);
}

static struct layout arrange(struct ui *ui)
{
    int evidence_rows = evidence_prepare(ui);
    const struct frame *frame = ui_frame(ui);
    const struct zoom_level *level = task_view_level(&ui->tasks);
    /* A machine's tasks come and go; sizing their pane to fit would make the screen jump. */
    bool crowded = ui->state->run->whole_machine && ui->tasks.depth == 0;
    bool replaying = ui->state->origin == ORIGIN_RECORDING && ui->canvas.height >= ROOMY_HEIGHT;
    return layout_compute(&(struct layout_request){
        .width = ui->canvas.width,
        .height = ui->canvas.height,
        .timeline = frame && (ui->playhead.held || replaying),
        .timeline_marks = ui->state->folder != NULL,
        .plot = ui->tasks.depth > 0,
        .detail = ui_can_focus(ui, ui->detail) ? ui->detail : PANE_TASKS,
        .machine = machine_is_known(ui),
        .finding_rows = evidence_rows ? 0 : findings_rows(ui),
        .evidence_rows = evidence_rows,
        .tasks_first = crowded,
        .detail_wanted = ui->detail != PANE_PROFILE || ui->focus == PANE_PROFILE ||
                         ui->call_graph != CALL_GRAPH_NONE || ui->state->off_cpu,
        .status_rows = status_prepare(ui),
        .output = ui_can_focus(ui, PANE_OUTPUT),
        .cpu_count = frame ? (int)u64_min(frame->cpus.count, CPULIST_LIMIT) : 0,
        .task_rows = crowded ? INT16_MAX : (int)u64_min(level->most_lines, INT16_MAX),
    });
}

static void draw_tiles(struct ui *ui)
{
    struct rect *tiles = ui->layout.tiles;
    /* With no room for the pane in focus, it takes the place of the tasks. */
    if (rect_is_empty(tiles[ui->focus])) {
        struct rect tasks = tiles[PANE_TASKS];
        tiles[PANE_TASKS] = (struct rect){0};
        tiles[ui->focus] = tasks;
    }
    machine_draw(ui, ui->layout.machine);
    for (int id = 0; id < PANE_TILE_COUNT; id++) {
        if (rect_is_empty(tiles[id]))
            continue;
        if (id == PANE_METERS && ui->tasks.depth > 0)
            plot_draw(ui, tiles[id]);
        else
            ui_pane(ui, (enum pane_id)id)->draw(ui, tiles[id]);
    }
}

/* The disks are the evidence where it is not known who reads and writes. */
static void draw_page(struct ui *ui)
{
    struct rect area = ui->layout.body;
    if (ui_active_pane(ui) == PANE_DEVICES && evidence_is_open(ui))
        evidence_draw(ui, rect_cut_top(&area, ui->layout.tiles[PANE_FINDINGS].height));
    ui_pane(ui, ui_active_pane(ui))->draw(ui, area);
}

void display_draw(struct ui *ui)
{
    ui->layout = arrange(ui);
    trend_sync(&ui->trend, ui->session, &ui->playhead, &ui->tasks,
               ui->tasks.depth > 0 ? ui->canvas.width : 0, ui->answers_key);
    header_draw(ui, ui->layout.header);
    if (ui->state->folder && !rect_is_empty(ui->layout.timeline))
        overview_draw(ui, ui->layout.timeline);
    else
        timeline_draw(ui, ui->layout.timeline);
    if (ui->page_count > 0)
        draw_page(ui);
    else
        draw_tiles(ui);
    status_draw(ui, ui->layout.status);
    keybar_draw(ui, ui->layout.bar);
    ui->answers_key = false;
}
