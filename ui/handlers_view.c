#include <string.h>

#include "ui/handlers.h"
#include "ui/panes/cpus.h"
#include "ui/panes/evidence.h"
#include "ui/panes/flame.h"
#include "ui/panes/profile.h"
#include "ui/ui.h"

void handle_page(struct ui *ui, int page)
{
    if (page == PANE_OUTPUT && !session_command_output(ui->session))
        ui_say(ui, INK_TEXT, "there is output only from a command that ratetop launches");
    else if (ui->page_count > 0 && ui_active_pane(ui) == (enum pane_id)page)
        ui->page_count--;
    else
        ui_open_page(ui, (enum pane_id)page);
}

void handle_move(struct ui *ui, int motion)
{
    ui_pane(ui, ui_active_pane(ui))->move(ui, (enum motion)motion);
}

void handle_back(struct ui *ui, UNUSED int unused)
{
    const struct pane *pane = ui_pane(ui, ui_active_pane(ui));
    struct zoom_level *level = task_view_level(&ui->tasks);
    if (pane->back && pane->back(ui))
        return;
    if (ui->page_count > 0)
        ui->page_count--;
    else if (ui->focus != PANE_TASKS && (ui->focus != PANE_FINDINGS || !evidence_is_open(ui)))
        ui->focus = PANE_TASKS;
    else if (level->filter.text[0])
        level->filter = (struct prompt){0};
    else if (ui->tasks.depth > 0)
        ui->tasks.depth--;
    else if (evidence_is_open(ui))
        evidence_close(ui);
    else if (level->subset.tasks.active)
        task_view_restrict(&ui->tasks, &(struct subset){0});
    else if (ui->playhead.held && !ui->state->folder) /* a folder has no present to go back to */
        ui->playhead.held = false;
    else if (baseline_frame(&ui->tasks.baseline))
        handle_end_baseline(ui, 0);
    else
        handle_move(ui, MOTION_FIRST);
}

void handle_focus(struct ui *ui, int step)
{
    ui->page_count = 0;
    do
        ui->focus = (enum pane_id)(((int)ui->focus + step + PANE_TILE_COUNT) % PANE_TILE_COUNT);
    while (!ui_can_focus(ui, ui->focus));
}

void handle_repaint(struct ui *ui, UNUSED int unused)
{
    ui->wants_repaint = true;
}

void handle_find(struct ui *ui, UNUSED int unused)
{
    struct question question = {.label = "filter", .hint = "Enter keeps it, Esc clears it"};
    if (ui_active_pane(ui) == PANE_FLAME) {
        question.label = "search";
        question.target = &ui->flame->search;
    } else if (ui_active_pane(ui) == PANE_PROFILE) {
        question.target = &ui->profile->filter;
    } else {
        question.target = &task_view_level(&ui->tasks)->filter;
        ui->page_count = 0;
        ui->focus = PANE_TASKS;
    }
    ui->question = question;
}

void handle_search(struct ui *ui, UNUSED int unused)
{
    if (ui_active_pane(ui) == PANE_FLAME || ui_active_pane(ui) == PANE_PROFILE) {
        handle_find(ui, 0);
        return;
    }
    ui->page_count = 0;
    ui->focus = PANE_TASKS;
    ui->question = (struct question){.label = "search",
                                     .hint = "F3 finds the next, Enter stays there",
                                     .target = &ui->tasks.search};
}

void handle_sort_by_memory(struct ui *ui, UNUSED int unused)
{
    const char *memory = field_table[FIELD_RSS_BYTES].name;
    const struct table *table = &ui->tasks.table;
    bool sorted =
        table->frame && strcmp(table->columns.list.items[table->sort_column].name, memory) == 0;
    task_view_set_sort(&ui->tasks, sorted ? "cpu" : memory);
}

void handle_sort(struct ui *ui, int step)
{
    const struct table *table = &ui->tasks.table;
    if (!table->frame)
        return;
    /* The CPUs start in their own order, which the first key gives up for the sort column. */
    if (ui_active_pane(ui) == PANE_CPUS && !ui->cpus->sorted) {
        ui->cpus->sorted = true;
        return;
    }
    const struct grid *grid = ui_active_pane(ui) == PANE_CPUS ? &ui->cpus->grid : ui->task_grid;
    size_t column = grid_next_column(grid, table, step);
    task_view_set_sort(&ui->tasks, table->columns.list.items[column].name);
}

void handle_reverse(struct ui *ui, UNUSED int unused)
{
    ui->tasks.reverse = !ui->tasks.reverse;
}

static void regroup(struct ui *ui, enum group_by group_by)
{
    struct zoom_level *level = task_view_level(&ui->tasks);
    const struct table_row *line = task_view_selected(&ui->tasks);
    level->group_by = group_by;
    /* The selection goes to the row that now holds its first task. */
    if (line && line->kind == ROW_TASKS && line->task_count > 0)
        level->selected_key =
            table_row_key(&ui->tasks.table.frame->tasks.items[line->tasks[0]].info, group_by);
}

void handle_threads(struct ui *ui, UNUSED int unused)
{
    bool threads = task_view_level(&ui->tasks)->group_by == GROUP_BY_THREAD;
    regroup(ui, threads ? GROUP_BY_PROCESS : GROUP_BY_THREAD);
}

void handle_group(struct ui *ui, UNUSED int unused)
{
    int next = int_max((int)task_view_level(&ui->tasks)->group_by + 1, GROUP_BY_NAME);
    regroup(ui, (enum group_by)(next % GROUP_BY_COUNT));
}

void handle_idle(struct ui *ui, UNUSED int unused)
{
    ui->tasks.show_idle = !ui->tasks.show_idle;
    ui_say(ui, INK_TEXT, "idle tasks are %s", ui->tasks.show_idle ? "listed" : "hidden");
}

void handle_tree(struct ui *ui, UNUSED int unused)
{
    ui->tasks.tree = !ui->tasks.tree;
    if (!ui->tasks.tree)
        return;
    if (task_view_level(&ui->tasks)->group_by > GROUP_BY_THREAD)
        regroup(ui, GROUP_BY_PROCESS);
    ui_say(ui, INK_TEXT, "← folds a branch and → unfolds it");
}

void handle_commands(struct ui *ui, UNUSED int unused)
{
    if (fields_have(ui->barred_fields, FIELD_COMMAND))
        ui_say(ui, INK_TEXT, "--no-commands leaves command lines out");
    else
        ui->shows_commands = !ui->shows_commands;
}

void handle_baseline(struct ui *ui, UNUSED int unused)
{
    struct baseline *baseline = &ui->tasks.baseline;
    const struct playhead *playhead = &ui->playhead;
    const struct frame *frame = playhead_frame(playhead);
    if (!frame)
        return;
    if (baseline_frame(baseline) && !baseline->recorded &&
        baseline_frame(baseline)->seq == frame->seq) {
        handle_end_baseline(ui, 0);
        return;
    }
    baseline_set(baseline, playhead->window, playhead->window_count, false);
    ui->tasks.totals = ui->samples.since_start = false;
    ui_say(ui, INK_TEXT, "figures now show the change from %s; B ends that",
           ui_baseline_name(ui).text);
}

void handle_end_baseline(struct ui *ui, UNUSED int unused)
{
    baseline_set(&ui->tasks.baseline, NULL, 0, false);
    ui_say(ui, INK_TEXT, "there is no baseline now; b sets one");
}

/* Totals reach to the present, so they cannot stand beside a moment of the past. */
static void toggle_totals(struct ui *ui, bool *shown)
{
    *shown = !*shown;
    if (*shown && !ui->playhead.totals)
        ui->playhead.held = false;
}

void handle_totals(struct ui *ui, UNUSED int unused)
{
    toggle_totals(ui, &ui->tasks.totals);
}

void handle_window(struct ui *ui, UNUSED int unused)
{
    toggle_totals(ui, &ui->samples.since_start);
}

void handle_basis(struct ui *ui, UNUSED int unused)
{
    ui->tasks.per_cpu_second = !ui->tasks.per_cpu_second;
}

void handle_hide_kernel(struct ui *ui, UNUSED int unused)
{
    ui->samples.hide_kernel = !ui->samples.hide_kernel;
    ui->samples.hide_user = false;
}

void handle_hide_user(struct ui *ui, UNUSED int unused)
{
    ui->samples.hide_user = !ui->samples.hide_user;
    ui->samples.hide_kernel = false;
}
