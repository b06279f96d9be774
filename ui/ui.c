#include "ui/ui.h"

#include <time.h>

#define MESSAGE_NS (4 * NS_PER_S)

const struct pane *ui_pane(const struct ui *ui, enum pane_id id)
{
    return ui->panes[id];
}

static uint64_t now_ns(void)
{
    return os_now_ns(os_real(), CLOCK_MONOTONIC);
}

void ui_init(struct ui *ui, struct session *session, const struct options *options)
{
    ui->session = session;
    ui->state = session_state(session);
    ui->canvas.ascii = options->ascii;
    ui->call_graph = options->call_graph;
    bool attached = options->processes.count > 0 || options->tids.count > 0;
    task_view_init(&ui->tasks, &options->view,
                   !ui->state->run->whole_machine && (attached || options->command));
    ui->seeks_target =
        attached && session_command(session, &(struct command){COMMAND_IDLE_TASKS, "on"}, NULL);
}

void ui_free(struct ui *ui)
{
    sample_filter_free(&ui->samples);
    trend_free(&ui->trend);
    task_view_free(&ui->tasks);
    playhead_free(&ui->playhead);
    canvas_free(&ui->canvas);
    strbuf_free(&ui->message.text);
}

void ui_sync(struct ui *ui)
{
    ui->state = session_state(ui->session);
    playhead_sync(&ui->playhead, ui->session, ui->tasks.totals || ui->samples.since_start);
    task_view_sync(&ui->tasks, &ui->playhead, ui->state);
    sample_filter_sync(&ui->samples, &ui->playhead, &ui->tasks);
    if (ui->seeks_target && ui->tasks.table.frame) {
        ui->seeks_target = false;
        if (!ui->tasks.show_idle)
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
        [PANE_METERS] = frame && frame->cpus.count > 0 && ui->tasks.depth == 0,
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

uint64_t ui_message_left_ns(const struct ui *ui)
{
    return ui->message.until_ns ? u64_excess(ui->message.until_ns, now_ns()) + 1 : 0;
}
