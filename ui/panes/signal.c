#include "ui/panes/signal.h"

#include <signal.h>
#include <string.h>

#include "ui/ui.h"
#include "ui/widgets/chrome.h"

static const struct choice {
    int number;
    const char *name, *meaning;
} choices[] = {
    {SIGTERM, "SIGTERM", "ask it to end"},
    {SIGKILL, "SIGKILL", "end it at once, with no clean-up"},
    {SIGINT, "SIGINT", "interrupt it, as Ctrl-C does"},
    {SIGHUP, "SIGHUP", "hang up; many servers reload"},
    {SIGSTOP, "SIGSTOP", "suspend it"},
    {SIGCONT, "SIGCONT", "resume it"},
    {SIGQUIT, "SIGQUIT", "quit with a core dump; a JVM prints its threads"},
    {SIGABRT, "SIGABRT", "abort with a core dump"},
    {SIGUSR1, "SIGUSR1", "the program's own meaning; else it ends"},
    {SIGUSR2, "SIGUSR2", "likewise"},
    {SIGTSTP, "SIGTSTP", "ask it to suspend, as Ctrl-Z does"},
    {SIGALRM, "SIGALRM", "its timer has run out"},
    {SIGWINCH, "SIGWINCH", "its window has changed size"},
};

static const struct task_info *target_of(const struct signal_pane *pane)
{
    return &pane->target->tasks.items[0].info;
}

static void draw(struct ui *ui, struct rect area)
{
    struct signal_pane *pane = ui->signal;
    const struct task_info *task = target_of(pane);
    struct pen title = chrome_title(&ui->canvas, &area, true, "signal");
    if (!chrome_tag(&title, STYLE_BOLD, "to %d %s", task->pid, task_process_name(task)))
        chrome_tag(&title, STYLE_BOLD, "to %d", task->pid);
    chrome_rule(&title);
    struct pen pen = pen_at(&ui->canvas, rect_cut_top(&area, area.height > 2));
    pen_printf(&pen, INK_DIM, " %s  %s", task->user ? task->user : "",
               task->command ? task->command : "");
    list_place(&pane->list, ARRAY_COUNT(choices), area);
    for (int row = pane->list.top; row < list_end(&pane->list); row++) {
        pen = chrome_row(&ui->canvas, &pane->list, row);
        pen_printf(&pen, INK_TEXT, "%3d %-9s", choices[row].number, choices[row].name);
        pen_text(&pen, INK_DIM, choices[row].meaning);
    }
    chrome_selection(&ui->canvas, &pane->list, area.width, true);
}

static void move(struct ui *ui, enum motion motion)
{
    list_move(&ui->signal->list, motion);
}

static bool click(struct ui *ui, int x, int y)
{
    int before = ui->signal->list.cursor;
    return list_click(&ui->signal->list, x, y) && ui->signal->list.cursor == before;
}

static void send_chosen(struct ui *ui)
{
    const struct signal_pane *pane = ui->signal;
    const struct choice *choice = &choices[pane->list.cursor];
    const struct task_info *task = target_of(pane);
    struct error error = {0};
    ui->page_count--;
    if (session_send_signal(ui->session, pane->target, task, choice->number, &error))
        ui_say(ui, INK_TEXT, "sent %s to %d (%s)", choice->name, task->pid,
               task_process_name(task));
    else
        ui_say(ui, INK_ERROR, "%s", error.message);
}

void signal_pick(struct ui *ui, UNUSED int unused)
{
    const struct task_info *task = target_of(ui->signal);
    ui_confirm(ui, send_chosen, "send %s to %d (%s)?", choices[ui->signal->list.cursor].name,
               task->pid, task_process_name(task));
}

/*
 * The session tells a reused pid by when the frame saw the process. A resting row may come from any
 * earlier frame, so it is passed as part of the whole run.
 */
static struct frame *hold_target(struct ui *ui, const struct task_info *task)
{
    const struct frame *seen =
        ui->tasks.totals ? ui->playhead.totals : playhead_frame(&ui->playhead);
    bool listed = false;
    VEC_FOREACH (row, &seen->tasks)
        listed |= row->info.process_id == task->process_id;
    struct frame *target = listed_tasks_create_kept();
    memcpy(target->clocks, seen->clocks, sizeof target->clocks);
    target->interval_ns = seen->interval_ns;
    target->interval_count = listed ? seen->interval_count : 2;
    target->start_ns = listed ? seen->start_ns : ui->first_start_ns;
    frame_add_task(target, task);
    return target;
}

void signal_open(struct ui *ui, UNUSED int unused)
{
    struct signal_pane *pane = ui->signal;
    const struct table_row *row = task_view_selected(&ui->tasks);
    const struct task_info *task = row ? task_view_process(&ui->tasks, row) : NULL;
    if (ui->state->origin != ORIGIN_LIVE) {
        ui_say(ui, INK_TEXT, "a replay has no processes to signal");
    } else if (!task) {
        ui_say(ui, INK_TEXT, "to send a signal, first select one process with ↑ ↓");
    } else {
        frame_release(pane->target);
        *pane = (struct signal_pane){.target = hold_target(ui, task)};
        pane->list.count = ARRAY_COUNT(choices);
        ui_open_page(ui, PANE_SIGNAL);
    }
}

void signal_renice(struct ui *ui, int step)
{
    const struct table_row *row = task_view_selected(&ui->tasks);
    const struct task_info *task = row ? task_view_process(&ui->tasks, row) : NULL;
    if (ui->state->origin != ORIGIN_LIVE) {
        ui_say(ui, INK_TEXT, "a replay has no processes to renice");
        return;
    }
    /* Nothing asks for a yes, so the row must be in sight. */
    if (!task || ui->page_count > 0 || rect_is_empty(ui->layout.tiles[PANE_TASKS])) {
        ui_say(ui, INK_TEXT, "to change a nice value, first select one process with ↑ ↓");
        return;
    }
    struct frame *target = hold_target(ui, task);
    struct renice renice = {.step = step, .one_thread = row->tid != 0};
    struct error error = {0};
    if (session_renice(ui->session, target, task, &renice, &error))
        ui_say(ui, INK_TEXT, "%d (%s) now has nice %d", row->tid ? row->tid : row->pid, row->name,
               renice.nice);
    else
        ui_say(ui, INK_ERROR, "%s", error.message);
    frame_release(target);
}

static void free_pane(struct ui *ui)
{
    frame_release(ui->signal->target);
}

const struct pane signal_pane = {.draw = draw, .move = move, .click = click, .free = free_pane};
