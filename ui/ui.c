#include "ui/ui.h"

#include <time.h>

#include "base/mem.h"
#include "ui/panes/header.h"
#include "ui/panes/plot.h"
#include "ui/panes/timeline.h"

#define ROOMY_HEIGHT 16
#define MESSAGE_NS (4 * NS_PER_S)
#define COUNTDOWN_STEP_NS (100 * NS_PER_MS)
#define BACKLOG_STEP_NS (10 * NS_PER_MS)

const struct pane *ui_pane(enum pane_id id)
{
    static const struct pane *const panes[PANE_COUNT] = {
        [PANE_TASKS] = &tasks_pane,   [PANE_PROFILE] = &profile_pane,
        [PANE_OUTPUT] = &output_pane, [PANE_METERS] = &meters_pane,
        [PANE_CPUS] = &cpus_pane,     [PANE_CALLS] = &calls_pane,
        [PANE_FLAME] = &flame_pane,   [PANE_ANNOTATE] = &annotate_pane,
        [PANE_EVENTS] = &events_pane, [PANE_HELP] = &help_pane,
    };
    return panes[id];
}

static uint64_t now_ns(void)
{
    return os_now_ns(os_real(), CLOCK_MONOTONIC);
}

struct ui *ui_create(struct session *session, const struct options *options)
{
    struct ui *ui = mem_zeroed(1, sizeof *ui);
    ui->session = session;
    ui->state = session_state(session);
    ui->canvas.ascii = options->ascii;
    ui->call_graph = options->call_graph;
    bool attached = options->processes.count > 0 || options->tids.count > 0;
    roster_init(&ui->roster, &options->view,
                !ui->state->run->whole_machine && (attached || options->command));
    ui->seeks_target =
        attached && session_command(session, &(struct command){COMMAND_IDLE_TASKS, "on"}, NULL);
    return ui;
}

void ui_destroy(struct ui *ui)
{
    for (int id = 0; id < PANE_COUNT; id++)
        if (ui_pane((enum pane_id)id)->free)
            ui_pane((enum pane_id)id)->free(ui);
    vec_free(&ui->keybar.buttons);
    lens_free(&ui->lens);
    trend_free(&ui->trend);
    roster_free(&ui->roster);
    playhead_free(&ui->playhead);
    canvas_free(&ui->canvas);
    strbuf_free(&ui->message.text);
    free(ui);
}

void ui_sync(struct ui *ui)
{
    ui->state = session_state(ui->session);
    playhead_sync(&ui->playhead, ui->session, ui->roster.totals || ui->lens.since_start);
    roster_sync(&ui->roster, &ui->playhead, ui->state);
    lens_sync(&ui->lens, &ui->playhead, &ui->roster);
    if (ui->seeks_target && ui->roster.table.frame) {
        ui->seeks_target = false;
        if (!ui->roster.show_idle)
            session_command(ui->session, &(struct command){COMMAND_IDLE_TASKS, "off"}, NULL);
    }
    if (!ui_can_focus(ui, ui->focus))
        ui->focus = PANE_TASKS;
    if (ui->message.until_ns && now_ns() >= ui->message.until_ns)
        ui->message.until_ns = 0;
}

enum pane_id ui_active_pane(const struct ui *ui)
{
    return ui->page_count > 0 ? ui->pages[ui->page_count - 1] : ui->focus;
}

bool ui_can_focus(const struct ui *ui, enum pane_id tile)
{
    const struct frame *frame = playhead_frame(&ui->playhead);
    const struct strbuf *output = session_command_output(ui->session);
    const bool can[PANE_TILE_COUNT] = {
        [PANE_TASKS] = true,
        [PANE_PROFILE] =
            ui->state->sampling || ui->state->sampling_error || (frame && frame->profile),
        [PANE_OUTPUT] = output && output->length > 0,
        [PANE_METERS] = frame && frame->cpus.count > 0 && ui->roster.depth == 0,
    };
    return can[tile];
}

void ui_open_page(struct ui *ui, enum pane_id page)
{
    int at = 0;
    while (at < ui->page_count && ui->pages[at] != page)
        at++;
    ui->pages[at] = page;
    ui->page_count = at + 1;
}

void ui_say(struct ui *ui, style look, const char *format, ...)
{
    struct message *message = &ui->message;
    va_list arguments;
    va_start(arguments, format);
    strbuf_clear(&message->text);
    strbuf_vprintf(&message->text, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < message->text.length; i++)
        if (message->text.bytes[i] == '\n')
            message->text.bytes[i] = ' ';
    message->look = look;
    message->until_ns = now_ns() + (look == INK_ERROR ? 3 : 1) * MESSAGE_NS;
}

bool ui_command(struct ui *ui, enum command_kind kind, const char *argument)
{
    struct error error = {0};
    if (!session_command(ui->session, &(struct command){kind, argument}, &error)) {
        ui_say(ui, INK_ERROR, "%s", error.message);
        return false;
    }
    ui_sync(ui);
    return true;
}

uint64_t ui_redraw_after_ns(const struct ui *ui)
{
    if (ui->trend.unfinished || (ui_active_pane(ui) == PANE_EVENTS && ui->events.unfinished))
        return BACKLOG_STEP_NS;
    if (ui->state->phase == PHASE_WAITING)
        return COUNTDOWN_STEP_NS;
    return ui->message.until_ns ? u64_excess(ui->message.until_ns, now_ns()) + 1 : 0;
}

static struct layout arrange(struct ui *ui)
{
    const struct frame *frame = playhead_frame(&ui->playhead);
    const struct level *level = roster_level(&ui->roster);
    /* A machine's tasks come and go; sizing their pane to fit would make the screen jump. */
    bool crowded = ui->state->run->whole_machine && ui->roster.depth == 0;
    bool replaying = ui->state->origin == ORIGIN_RECORDING && ui->canvas.height >= ROOMY_HEIGHT;
    return layout_compute(&(struct layout_request){
        .width = ui->canvas.width,
        .height = ui->canvas.height,
        .timeline = frame && (ui->playhead.held || replaying),
        .plot = ui->roster.depth > 0,
        .profile = ui_can_focus(ui, PANE_PROFILE),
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
    for (int id = 0; id < PANE_TILE_COUNT; id++) {
        if (rect_is_empty(tiles[id]))
            continue;
        if (id == PANE_METERS && ui->roster.depth > 0)
            plot_draw(ui, tiles[id]);
        else
            ui_pane((enum pane_id)id)->draw(ui, tiles[id]);
    }
}

void ui_draw(struct ui *ui)
{
    ui->layout = arrange(ui);
    trend_sync(&ui->trend, ui->session, &ui->playhead, &ui->roster,
               ui->roster.depth > 0 ? ui->canvas.width : 0);
    header_draw(ui, ui->layout.header);
    header_draw_note(ui, ui->layout.note);
    timeline_draw(ui, ui->layout.timeline);
    if (ui->page_count > 0)
        ui_pane(ui_active_pane(ui))->draw(ui, ui->layout.body);
    else
        draw_tiles(ui);
    keybar_draw(ui, ui->layout.bar);
    ui->answers_key = false;
}
