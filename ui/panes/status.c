#include "ui/panes/status.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "ui/panes/findings.h"
#include "ui/panes/grid.h"
#include "ui/panes/help.h"
#include "ui/panes/meters.h"
#include "ui/panes/profile.h"
#include "ui/ui.h"
#include "ui/widgets/paragraph.h"

#define MARGIN 1
#define HINTS_LEAST_WIDTH 60
#define COMMAND_MOST_ROWS 3
#define ROWS_FOR_EACH_LINE 12
#define SAID_NOTE_LIMIT 1024

/* Notes that differ only in their numbers are one note. */
static bool is_new_note(struct status *status, const char *note)
{
    uint64_t key = 0;
    for (; *note; note++)
        if (!isdigit((unsigned char)*note) && *note != ',' && *note != '.')
            key = hash_mix(key, (unsigned char)*note);
    bool added = false;
    if (status->said_notes.count < SAID_NOTE_LIMIT)
        map_insert(&status->said_notes, key, &added);
    return added;
}

/* Most VMs have no PMU, which is news only to a user who has asked for events. */
static bool is_expected(const struct ui *ui, const char *note)
{
    return !ui->events_chosen && ui->state->columns_serial == ui->first_columns_serial &&
           strstr(note, " not counted: no PMU");
}

/* A note about the machine or the user's rights comes at every start, so it gets one line. */
static void say_at_start(struct ui *ui, const char *note)
{
    static const char more[] = " ? has the rest";
    size_t room = (size_t)int_max(ui->canvas.width - MARGIN - (int)strlen("note: "), 0);
    bool fits = text_width(note, ui->canvas.ascii) <= room;
    strbuf_clear(&ui->scratch);
    text_append_clipped(&ui->scratch, note, fits ? room : u64_excess(room, strlen(more)),
                        ui->canvas.ascii);
    ui_say(ui, INK_WARNING, "note: %s%s", strbuf_text(&ui->scratch), fits ? "" : more);
}

static bool is_standing(const struct ui *ui, const char *note)
{
    for (size_t i = 0; i < ui->state->note_count; i++)
        if (strcmp(note, ui->state->notes[i]) == 0)
            return true;
    return false;
}

static void say_new_note(struct ui *ui)
{
    size_t count;
    const char *const *notes = ui_notes(ui, &count);
    for (size_t i = 0; i < count && !ui->message.until_ns; i++) {
        if (!is_new_note(ui->status, notes[i]) || is_expected(ui, notes[i]))
            continue;
        if (!ui->status->saw_key && is_standing(ui, notes[i]))
            say_at_start(ui, notes[i]);
        else
            ui_say(ui, INK_WARNING, "note: %s", notes[i]);
    }
}

void status_dismiss_notes(struct ui *ui)
{
    size_t count;
    const char *const *notes = ui_notes(ui, &count);
    for (size_t i = 0; i < count; i++)
        is_new_note(ui->status, notes[i]);
    ui->status->saw_key = true;
}

/* Each of these appends to the text, if it has something to say. */

static void describe_cpu(struct ui *ui, struct status *status)
{
    const struct frame *frame = ui_frame(ui);
    if (ui_active_pane(ui) != PANE_METERS || (size_t)ui->meters->cursor >= frame->cpus.count)
        return;
    const struct keyed_row *cpu = &frame->cpus.items[ui->meters->cursor];
    strbuf_printf(&status->text, "cpu%d", cpu->cpu);
    if (cpu->core_type)
        strbuf_puts(&status->text, cpu->core_type == 'P' ? ", a P core," : ", an E core,");
    if (cpu->offline)
        strbuf_puts(&status->text, " is offline");
    else
        strbuf_printf(&status->text, " is %s%% busy",
                      value_compact(value_percent(frame, cpu->row.cpu_ns)).text);
}

static void give_symbol_hint(struct ui *ui, struct status *status)
{
    const struct profile_function *function =
        ui_active_pane(ui) == PANE_PROFILE ? profile_selected_function(ui) : NULL;
    if (function && function->state == FUNCTION_UNKNOWN && function->object->hint)
        strbuf_printf(&status->text, "%s: %s", function->object->name, function->object->hint);
    status->look = INK_WARNING;
}

/* The row that the user has moved to, while the tasks have the focus; or NULL. */
static const struct table_row *chosen_row(struct ui *ui)
{
    bool chosen = ui_active_pane(ui) == PANE_TASKS && task_view_level(&ui->tasks)->selected_key;
    return chosen ? task_view_selected(&ui->tasks) : NULL;
}

/* Why a value is marked: the sort column's, or else the first on screen. */
static void explain_mark(struct ui *ui, struct status *status)
{
    const struct table *table = &ui->tasks.table;
    const struct table_row *row = chosen_row(ui);
    for (size_t i = 0; row && i <= ui->task_grid->slots.count; i++) {
        size_t index = i == 0 ? table->sort_column : ui->task_grid->slots.items[i - 1].column;
        if (index >= table->columns.list.count)
            continue;
        const struct column *column = &table->columns.list.items[index];
        /* Fields that a row has no use for, and system time, would be explained all the time. */
        if (!column->get || (i > 0 && column->event < 0 && column->kind != COLUMN_CPU &&
                             column->kind != COLUMN_METRIC))
            continue;
        struct value value = columns_value(&table->columns, index, &row->row);
        if (baseline_frame(&ui->tasks.baseline))
            value = baseline_change(&ui->tasks.baseline, &table->columns, index, row);
        if (value.quality < QUALITY_SCALED)
            continue;
        help_explain_value(&table->columns, index, value, &ui->help->text);
        strbuf_printf(&status->text, "%s %s: %s", value_is_known(value) ? "~" : "-", column->title,
                      strbuf_text(&ui->help->text));
        status->look = INK_WARNING;
        return;
    }
}

/* The selected row's finding, if it is one that the list above has no room for. */
static void tell_finding(struct ui *ui, struct status *status)
{
    const struct table_row *row = task_view_selected(&ui->tasks);
    const struct findings *findings = ui->playhead.findings;
    enum pane_id pane = ui_active_pane(ui);
    if (!row || !row->pid || !findings || evidence_is_open(ui) ||
        (pane != PANE_TASKS && pane != PANE_WAITS))
        return;
    for (size_t i = (size_t)findings_rows(ui); i < findings->list.count; i++) {
        if (findings->list.items[i].victim.pid == row->pid) {
            strbuf_puts(&status->text, findings->list.items[i].text);
            status->look = STYLE_BOLD;
            return;
        }
    }
}

static void tell_interruption(struct ui *ui, struct status *status)
{
    if (ui->state->interrupted && !ui->state->ending)
        strbuf_puts(&status->text, "waiting for the command to end; Ctrl-C or q ends it");
    status->look = STYLE_BOLD;
}

/* The name column seldom has room for all of it. */
static int prepare_command(struct ui *ui, struct status *status, int most_rows)
{
    const struct table_row *row = chosen_row(ui);
    int width = ui->canvas.width - MARGIN;
    strbuf_clear(&status->command);
    if (!row || !row->command || most_rows <= 0 || width <= 0)
        return 0;
    text_append_clipped(&status->command, row->command, (size_t)width * (size_t)most_rows,
                        ui->canvas.ascii);
    return int_min(paragraph_height(strbuf_text(&status->command), width, ui->canvas.ascii),
                   most_rows);
}

static void tell_ending(struct ui *ui, struct status *status)
{
    if (!ui->state->ending || ui->page_count > 0)
        return;
    strbuf_puts(&status->text, ui->state->ending);
    if (ui->canvas.width >= HINTS_LEAST_WIDTH)
        strbuf_printf(&status->text, "; %s[ looks back, q quits",
                      ui_shows_whole_run(ui) ? "this is the whole run; " : "");
    status->look = STYLE_BOLD;
}

int status_prepare(struct ui *ui)
{
    static void (*const speakers[])(struct ui *, struct status *) = {
        tell_interruption, describe_cpu, give_symbol_hint, tell_finding, explain_mark, tell_ending,
    };
    struct status *status = ui->status;
    if (!ui->state->ending)
        say_new_note(ui);
    strbuf_clear(&status->text);
    if (ui->message.until_ns) {
        strbuf_puts(&status->text, strbuf_text(&ui->message.text));
        status->look = ui->message.look;
    }
    for (size_t i = 0; i < ARRAY_COUNT(speakers) && status->text.length == 0; i++) {
        status->look = INK_TEXT;
        speakers[i](ui, status);
    }
    status->text_rows =
        paragraph_height(strbuf_text(&status->text), ui->canvas.width - MARGIN, ui->canvas.ascii);
    int spare_rows =
        int_min(ui->canvas.height / ROWS_FOR_EACH_LINE, COMMAND_MOST_ROWS) - status->text_rows;
    return status->text_rows + prepare_command(ui, status, spare_rows);
}

void status_draw(struct ui *ui, struct rect area)
{
    const struct status *status = ui->status;
    rect_cut_left(&area, MARGIN);
    struct rect text = rect_cut_bottom(&area, status->text_rows);
    paragraph_draw(&ui->canvas, &area, INK_DIM, strbuf_text(&status->command));
    paragraph_draw(&ui->canvas, &text, status->look, strbuf_text(&status->text));
}

void status_free(struct status *status)
{
    strbuf_free(&status->command);
    strbuf_free(&status->text);
    map_free(&status->said_notes);
}
