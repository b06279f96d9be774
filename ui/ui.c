#include "ui/ui.h"

#include <time.h>

#include "ui/state/stuck_threads.h"
#include "ui/widgets/clock.h"

#define MESSAGE_NS (4 * NS_PER_S)

const struct pane *ui_pane(const struct ui *ui, enum pane_id id)
{
    return ui->panes[id];
}

static uint64_t now_ns(void)
{
    return os_now_ns(os_real(), CLOCK_MONOTONIC);
}

/* A recording has the idle tasks that it has. */
static void ask_for_idle_tasks(struct ui *ui)
{
    bool wanted = ui->seeks_target || ui->seeks_culprit || task_view_needs_idle(&ui->tasks) ||
                  ui_active_pane(ui) == PANE_USERS;
    if (wanted != ui->reads_idle && ui->state->origin == ORIGIN_LIVE)
        session_command(ui->session, &(struct command){COMMAND_IDLE_TASKS, wanted ? "on" : "off"},
                        NULL);
    ui->reads_idle = wanted;
}

enum pane_id ui_detail_for(probe_set probes)
{
    return probes ? pane_of_probe(probes_pop(&probes)) : PANE_PROFILE;
}

void ui_init(struct ui *ui, struct session *session, const struct options *options)
{
    ui->session = session;
    ui->state = session_state(session);
    ui->canvas.ascii = options->ascii;
    ui->detail = ui_detail_for(options_probes(options));
    ui->call_graph = options->call_graph;
    bool attached = options->processes.count > 0 || options->tids.count > 0;
    task_view_init(&ui->tasks, &options->view,
                   !ui->state->run->whole_machine && (attached || options->command));
    ui->seeks_target = attached;
    ui->events_chosen = options->events.count > 0 || options->preset;
    ui->first_columns_serial = ui->state->columns_serial;
    ui->barred_fields = options->no_commands ? FIELDS(FIELD_COMMAND) : FIELDS_NONE;
    if (ui->state->origin == ORIGIN_LIVE)
        ui->tasks.fields = fields_without(FIELDS_DEFAULT, ui->barred_fields);
    struct frame *baseline = session_baseline(session);
    if (baseline) {
        baseline_set(&ui->tasks.baseline, &baseline, 1, true);
        if (ui->tasks.levels[0].group_by <= GROUP_BY_THREAD)
            ui->tasks.levels[0].group_by = GROUP_BY_NAME;
    }
    ask_for_idle_tasks(ui);
    if (ui->state->remark)
        ui_say(ui, INK_WARNING, "%s", ui->state->remark);
}

void ui_free(struct ui *ui)
{
    sample_filter_free(&ui->samples);
    trend_free(&ui->trend);
    task_view_free(&ui->tasks);
    playhead_free(&ui->playhead);
    canvas_free(&ui->canvas);
    strbuf_free(&ui->confirmation.text);
    strbuf_free(&ui->scratch);
    strbuf_free(&ui->message.text);
}

/* The last interval of a target is a fragment, and says little. */
static void show_whole_run_at_end(struct ui *ui)
{
    if (ui->saw_end || ui->state->phase != PHASE_ENDED || ui->state->origin != ORIGIN_LIVE)
        return;
    ui->saw_end = true;
    ui->message.until_ns = 0;
    if (!ui->playhead.held)
        ui->tasks.totals = ui->samples.since_start = true;
}

static bool is_open(const struct ui *ui, enum pane_id page)
{
    for (int i = 0; i < ui->page_count; i++)
        if (ui->pages[i] == page)
            return true;
    return false;
}

static void end_detour(struct ui *ui)
{
    if (!ui->detour.open || is_open(ui, PANE_FLAME))
        return;
    if (ui->detour.turned_on_off_cpu || ui->detour.turned_off_off_cpu)
        session_command(
            ui->session,
            &(struct command){COMMAND_OFF_CPU, ui->detour.turned_on_off_cpu ? "off" : "on"}, NULL);
    if (ui->detour.turned_on_stacks &&
        session_command(ui->session, &(struct command){COMMAND_CALL_GRAPH, "none"}, NULL))
        ui->call_graph = CALL_GRAPH_NONE;
    ui->detour = (__typeof__(ui->detour)){0};
    ui->samples.by_wait = false;
}

void ui_sync(struct ui *ui)
{
    ui->state = session_state(ui->session);
    end_detour(ui);
    show_whole_run_at_end(ui);
    playhead_sync(&ui->playhead, ui->session, ui->tasks.totals || ui->samples.since_start);
    task_view_sync(&ui->tasks, &ui->playhead, ui->state);
    sample_filter_sync(&ui->samples, &ui->playhead, &ui->tasks);
    if (!ui->first_start_ns && ui->tasks.table.frame)
        ui->first_start_ns = ui->tasks.table.frame->start_ns;
    ui->seeks_target &= !ui->tasks.table.frame;
    ask_for_idle_tasks(ui);
    if (!ui_can_focus(ui, ui->focus))
        ui->focus = PANE_TASKS;
    if (ui->message.until_ns && now_ns() >= ui->message.until_ns)
        ui->message.until_ns = 0;
}

bool ui_shows_whole_run(const struct ui *ui)
{
    return ui->saw_end && ui->tasks.totals && ui->playhead.totals;
}

const struct frame *ui_frame(const struct ui *ui)
{
    return ui_shows_whole_run(ui) ? ui->playhead.totals : playhead_frame(&ui->playhead);
}

const char *ui_absence_of(struct ui *ui, enum probe_id probe)
{
    const char *option = probe_table[probe].name;
    bool measuring = ui->state->probes & PROBE_BIT(probe);
    const struct frame *frame = ui->tasks.table.frame;
    if (frame && (probes_of_frame_fields(frame->fields) & PROBE_BIT(probe)))
        return NULL;
    strbuf_clear(&ui->scratch);
    if (ui->state->origin != ORIGIN_LIVE)
        strbuf_printf(&ui->scratch, "This was recorded without --%s.", option);
    else if (measuring && !ui->playhead.held && ui->state->phase != PHASE_ENDED)
        strbuf_puts(&ui->scratch, "The first figures come with the next interval.");
    else
        strbuf_printf(&ui->scratch,
                      "It was not measured at this time; --%s does so from the start.", option);
    return strbuf_text(&ui->scratch);
}

struct units_text ui_time_of_day(const struct frame *frame)
{
    return clock_text(frame->clocks[FRAME_CLOCK_WALL].value_ns, CLOCK_TEXT_SECOND);
}

struct units_text ui_time_near(const struct ui *ui, uint64_t wall_ns)
{
    const struct frame *frame = playhead_frame(&ui->playhead);
    uint64_t shown_ns = frame ? frame->clocks[FRAME_CLOCK_WALL].value_ns : wall_ns;
    return clock_text(wall_ns, clock_day(wall_ns) == clock_day(shown_ns) ? CLOCK_TEXT_SECOND
                                                                         : CLOCK_TEXT_DATED);
}

struct units_text ui_baseline_name(const struct ui *ui)
{
    const struct baseline *baseline = &ui->tasks.baseline;
    return baseline->recorded ? (struct units_text){"the recording"}
                              : ui_time_of_day(baseline_frame(baseline));
}

const char *const *ui_notes(const struct ui *ui, size_t *count)
{
    const struct frame *frame = ui_frame(ui);
    *count = frame ? frame->notes.count : ui->state->note_count;
    return frame ? frame->notes.items : ui->state->notes;
}

enum pane_id ui_active_pane(const struct ui *ui)
{
    return ui->page_count > 0 ? ui->pages[ui->page_count - 1] : ui->focus;
}

bool ui_can_focus(const struct ui *ui, enum pane_id tile)
{
    const struct frame *frame = ui_frame(ui);
    const struct strbuf *output = session_command_output(ui->session);
    const struct findings *findings = ui->playhead.findings;
    const bool can[PANE_TILE_COUNT] = {
        [PANE_TASKS] = true,
        [PANE_PROFILE] =
            ui->detail == PANE_PROFILE &&
            (ui->state->sampling || ui->state->sampling_error || (frame && frame->profile)),
        [PANE_OUTPUT] = output && output->length > 0,
        [PANE_METERS] = frame && frame->cpus.count > 0 && ui->tasks.depth == 0,
        [PANE_FINDINGS] = ui->shows_evidence || (findings && findings->list.count > 0),
    };
    return probe_of_pane(tile) == PROBE_COUNT ? can[tile] : ui->detail == tile;
}

void ui_open_page(struct ui *ui, enum pane_id page)
{
    int at = 0;
    while (at < ui->page_count && ui->pages[at] != page)
        at++;
    ui->pages[at] = page;
    ui->page_count = at + 1;
}

void ui_show_stacks_of(struct ui *ui, enum field_id state)
{
    bool off_cpu = state != FIELD_WAIT_RUNNING;
    const struct frame *frame = ui_frame(ui);
    bool stuck = off_cpu && stuck_threads_exist(&ui->tasks, frame); /* its stack needs no samples */
    if (ui->state->origin != ORIGIN_LIVE || ui->playhead.held || ui->state->phase == PHASE_ENDED) {
        if (!stuck &&
            (!frame->profile || (frame->profile->setup.unit == WEIGHT_WAIT_NS) != off_cpu)) {
            ui_say(ui, INK_TEXT, "%s stacks were not sampled at this time",
                   off_cpu ? "off-CPU" : "on-CPU");
            return;
        }
    } else {
        bool switches = off_cpu != ui->state->off_cpu;
        bool refused = switches && !ui_command(ui, COMMAND_OFF_CPU, off_cpu ? "on" : "off");
        if (refused && !stuck)
            return;
        switches &= !refused;
        ui->detour.turned_on_off_cpu = switches && off_cpu;
        ui->detour.turned_off_off_cpu = switches && !off_cpu;
        ui->detour.turned_on_stacks = !refused && ui->call_graph == CALL_GRAPH_NONE &&
                                      ui_command(ui, COMMAND_CALL_GRAPH, "fp");
        if (ui->detour.turned_on_stacks)
            ui->call_graph = CALL_GRAPH_FP;
    }
    ui->detour.open = true;
    ui->samples.by_wait = off_cpu;
    ui->samples.wait = state == FIELD_WAIT_THROTTLED ? FIELD_WAIT_QUEUED : state;
    ui_open_page(ui, PANE_FLAME);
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
    message->until_ns = now_ns() + (look == INK_ERROR     ? 3
                                    : look == INK_WARNING ? 2
                                                          : 1) *
                                       MESSAGE_NS;
}

void ui_confirm(struct ui *ui, void (*on_yes)(struct ui *ui), const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strbuf_clear(&ui->confirmation.text);
    strbuf_vprintf(&ui->confirmation.text, format, arguments);
    va_end(arguments);
    ui->confirmation.on_yes = on_yes;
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

uint64_t ui_message_left_ns(const struct ui *ui)
{
    return ui->message.until_ns ? u64_excess(ui->message.until_ns, now_ns()) + 1 : 0;
}
