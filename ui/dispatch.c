#include "ui/dispatch.h"

#include "ui/panes/keybar.h"
#include "ui/panes/overview.h"
#include "ui/panes/status.h"
#include "ui/panes/tasks.h"
#include "ui/panes/timeline.h"

#define WHEEL_ROWS 3

static void answer_question(struct ui *ui, uint32_t key)
{
    struct question *question = &ui->question;
    struct prompt *prompt = question->target ? question->target : &question->answer;
    bool searching = prompt == &ui->tasks.search;
    if (prompt_edit(prompt, key))
        return;
    if (searching && key == INPUT_F3)
        task_view_search_next(&ui->tasks);
    if (searching && key == INPUT_ENTER && prompt->text[0] && !task_view_found(&ui->tasks))
        ui_say(ui, INK_TEXT, "no task matches %s", prompt->text);
    if (key == INPUT_ESCAPE || (searching && key == INPUT_ENTER))
        *prompt = (struct prompt){0};
    else if (key != INPUT_ENTER)
        return;
    question->label = NULL;
    if (!question->target && prompt->text[0] && question->command == COMMAND_SEEK_TIME)
        timeline_go_to_time(ui, prompt->text);
    else if (!question->target && prompt->text[0])
        ui_command(ui, question->command, prompt->text);
    else if (prompt == &task_view_level(&ui->tasks)->filter && prompt->text[0])
        tasks_select_first(ui);
}

static void confirm(struct ui *ui, struct input input)
{
    void (*on_yes)(struct ui *) = ui->confirmation.on_yes;
    ui->confirmation.on_yes = NULL;
    if ((input.key == 'y' || input.key == 'Y') && !input.pasted)
        on_yes(ui);
    else
        ui_say(ui, INK_TEXT, "cancelled");
}

static void press(struct ui *ui, uint32_t key)
{
    const struct pane *pane = ui_pane(ui, ui_active_pane(ui));
    if (pane->type && pane->type(ui, key))
        return;
    const struct action *action = action_find(ui->actions, key, ui_active_pane(ui));
    if (action)
        action->run(ui, action->argument);
}

/* Whether the point is on a pane, which then has the focus. */
static bool focus_at(struct ui *ui, int x, int y)
{
    if (ui->page_count > 0)
        return rect_contains(ui->layout.body, x, y);
    for (int id = 0; id < PANE_TILE_COUNT; id++) {
        if (rect_contains(ui->layout.tiles[id], x, y) && ui_can_focus(ui, (enum pane_id)id)) {
            ui->focus = (enum pane_id)id;
            return true;
        }
    }
    return false;
}

static void turn_wheel(struct ui *ui, struct input input)
{
    bool up = input.key == INPUT_WHEEL_UP;
    if (ui->state->folder && rect_contains(ui->layout.timeline, input.x, input.y))
        overview_zoom(ui, up ? 1 : -1);
    for (int i = 0; i < WHEEL_ROWS && focus_at(ui, input.x, input.y); i++)
        press(ui, up ? INPUT_UP : INPUT_DOWN);
}

static void click(struct ui *ui, int x, int y)
{
    uint32_t key = keybar_key_at(ui->keybar, x, y);
    if (key) {
        press(ui, key);
    } else if (rect_contains(ui->layout.timeline, x, y)) {
        (ui->state->folder ? overview_click : timeline_click)(ui, x);
    } else if (focus_at(ui, x, y)) {
        const struct pane *pane = ui_pane(ui, ui_active_pane(ui));
        if (pane->click && pane->click(ui, x, y))
            press(ui, INPUT_ENTER);
    }
}

void dispatch_input(struct ui *ui, struct input input)
{
    if (input.key == 0)
        return;
    ui->message.until_ns = 0;
    status_dismiss_notes(ui);
    ui->answers_key = true;
    if (ui->confirmation.on_yes) {
        confirm(ui, input);
    } else if (ui->question.label) {
        answer_question(ui, input.key);
    } else if (input.pasted) {
        const struct pane *pane = ui_pane(ui, ui_active_pane(ui));
        if (!pane->type || !pane->type(ui, input.key))
            ui_say(ui, INK_TEXT, "pasted text was ignored; press / first to search for it");
    } else if (input.key == INPUT_CLICK) {
        click(ui, input.x, input.y);
    } else if (input.key == INPUT_WHEEL_UP || input.key == INPUT_WHEEL_DOWN) {
        turn_wheel(ui, input);
    } else {
        press(ui, input.key);
    }
}
