#include "ui/panes/keybar.h"

#include <string.h>

#include "base/mem.h"
#include "ui/ui.h"

#define RANK_LIMIT 9

static int label_length(const struct action *action)
{
    return (int)strcspn(action->label, " ");
}

static bool leads_back_to_live(const struct ui *ui, const struct action *action)
{
    return action->keys[0] == ' ' && ui->playhead.held;
}

static const char *word_of(const struct ui *ui, const struct action *action)
{
    return !leads_back_to_live(ui, action) ? action->bar.word : ui->state->folder ? "play" : "live";
}

static int width_of(const struct ui *ui, const struct action *action)
{
    return label_length(action) + (int)strlen(word_of(ui, action)) + 3;
}

static bool is_offered(const struct ui *ui, const struct action *action)
{
    enum pane_id pane = ui_active_pane(ui);
    /* A pane that takes text leaves no letter for an action. */
    if (ui_pane(ui, pane)->type && input_is_text(action->keys[0]))
        return false;
    return action_is_on_bar(ui->actions, action, pane);
}

static void draw_actions(struct ui *ui, struct pen pen)
{
    size_t count = ui->actions.count;
    const struct action *actions = ui->actions.items;
    bool *chosen = mem_zeroed(count, sizeof *chosen);
    int room = pen.room.width + 1;
    for (int rank = 1; rank <= RANK_LIMIT; rank++) {
        for (size_t i = 0; i < count; i++) {
            const struct action *action = &actions[i];
            if ((leads_back_to_live(ui, action) ? 1 : action->bar.rank) != rank ||
                !is_offered(ui, action) || width_of(ui, action) > room)
                continue;
            chosen[i] = true;
            room -= width_of(ui, action);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!chosen[i])
            continue;
        struct pen button = pen_cut_left(&pen, width_of(ui, &actions[i]));
        vec_push(&ui->keybar->buttons, (struct keybar_button){button.room, actions[i].keys[0]});
        pen_printf(&button, INK_ACCENT | STYLE_BOLD, " %.*s", label_length(&actions[i]),
                   actions[i].label);
        pen_printf(&button, INK_DIM, " %s", word_of(ui, &actions[i]));
    }
    free(chosen);
}

void keybar_draw(struct ui *ui, struct rect area)
{
    const struct question *question = &ui->question;
    struct pen pen = pen_at(&ui->canvas, area);
    ui->keybar->buttons.count = 0;
    if (ui->confirmation.on_yes) {
        struct pen text =
            pen_cut_left(&pen, int_min(pen_measure(&pen, strbuf_text(&ui->confirmation.text)) + 1,
                                       pen.room.width - 4));
        pen_printf(&text, INK_ERROR, " %s", strbuf_text(&ui->confirmation.text));
        pen_text(&pen, STYLE_BOLD, " y/n");
    } else if (question->label) {
        pen_printf(&pen, INK_ACCENT | STYLE_BOLD, " %s: ", question->label);
        prompt_draw(question->target ? question->target : &question->answer, &pen);
        pen_right(&pen, INK_DIM, "  %s ", question->hint);
    } else if (ui->message.until_ns && rect_is_empty(ui->layout.status)) {
        pen_text(&pen, ui->message.look, strbuf_text(&ui->message.text));
    } else {
        draw_actions(ui, pen);
    }
}

uint32_t keybar_key_at(const struct keybar *keybar, int x, int y)
{
    VEC_FOREACH (button, &keybar->buttons)
        if (rect_contains(button->area, x, y))
            return button->key;
    return 0;
}
