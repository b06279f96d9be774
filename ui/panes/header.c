#include "ui/panes/header.h"

#include <string.h>
#include <time.h>

#include "ui/panes/grid.h"
#include "ui/panes/help.h"
#include "ui/panes/meters.h"
#include "ui/ui.h"

#define TARGET_FAIR_WIDTH 24

static void draw_badge(const struct ui *ui, struct pen *pen)
{
    static const struct badge {
        const char *word;
        enum ink ink;
    } phases[] = {
        [PHASE_WAITING] = {"WAITING", INK_BADGE_HELD},
        [PHASE_COUNTING] = {"LIVE", INK_BADGE_LIVE},
        [PHASE_STOPPED] = {"STOPPED", INK_BADGE_OFF},
        [PHASE_ENDED] = {"ENDED", INK_BADGE_OFF},
    };
    struct badge badge = phases[ui->state->phase];
    if (ui->playhead.held)
        badge = ui->rewound ? (struct badge){"REWIND", INK_BADGE_PAST}
                            : (struct badge){"PAUSED", INK_BADGE_HELD};
    else if (ui->state->origin == ORIGIN_RECORDING && ui->state->phase == PHASE_COUNTING)
        badge = (struct badge){"REPLAY", INK_BADGE_PAST};
    pen_whole(pen, badge.ink, " %s ", badge.word);
    if (ui->state->phase == PHASE_WAITING)
        pen_whole(pen, INK_WARNING | STYLE_BOLD, " starts in %.1fs",
                  (double)session_delay_left_ns(ui->session) / (double)NS_PER_S);
}

static void draw_time(const struct frame *frame, struct pen *pen)
{
    time_t seconds = (time_t)(frame->clocks[FRAME_CLOCK_WALL].value_ns / NS_PER_S);
    struct tm local;
    if (localtime_r(&seconds, &local))
        pen_whole(pen, INK_TEXT, " %02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec);
    if (frame->suspended_ns > 0)
        pen_whole(pen, INK_WARNING, " after a suspend of %s",
                  units_duration(frame->suspended_ns, pen->canvas->ascii).text);
}

/* Over the window: one interval's cost jumps about too much to read. */
static void draw_cost(const struct playhead *playhead, struct pen *pen)
{
    double elapsed_ns = 0;
    double own_ns = 0;
    double induced_ns = 0;
    for (size_t i = 0; i < playhead->window_count; i++) {
        elapsed_ns += (double)playhead->window[i]->elapsed_ns;
        own_ns += (double)playhead->window[i]->own_cpu_ns;
        induced_ns += (double)playhead->window[i]->induced_cpu_ns;
    }
    if (elapsed_ns > 0 && !pen_right(pen, INK_DIM, " own %.1f%%, induced ~%.1f%%",
                                     100 * own_ns / elapsed_ns, 100 * induced_ns / elapsed_ns))
        pen_right(pen, INK_DIM, " cost ~%.1f%%", 100 * (own_ns + induced_ns) / elapsed_ns);
}

void header_draw(struct ui *ui, struct rect area)
{
    const struct frame *frame = playhead_frame(&ui->playhead);
    const struct run_info *run = ui->state->run;
    bool ascii = ui->canvas.ascii;
    struct pen pen = pen_at(&ui->canvas, area);
    pen_whole(&pen, INK_ACCENT | STYLE_BOLD, " ratetop ");
    const char *name = run->target ? run->target : "";
    int room = int_max(area.width - 76, int_min(area.width - 29, TARGET_FAIR_WIDTH));
    struct pen target = pen_cut_left(&pen, int_min(pen_measure(&pen, name), room));
    pen_text(&target, STYLE_BOLD, name);
    pen_skip(&pen, 1);
    draw_badge(ui, &pen);
    if (frame)
        draw_time(frame, &pen);
    bool as_recorded = frame && (ui->playhead.held || ui->state->origin != ORIGIN_LIVE);
    uint64_t interval_ns = as_recorded ? frame->interval_ns : ui->state->interval_ns;
    if (pen_whole(&pen, INK_DIM, "  every %s", units_duration(interval_ns, ascii).text) && frame)
        pen_whole(&pen, INK_DIM, " %s%s", ascii ? "+-" : "±",
                  units_duration(frame->read_error_ns, ascii).text);
    draw_cost(&ui->playhead, &pen);
    if (ui->state->origin != ORIGIN_LIVE && run->host)
        pen_whole(&pen, INK_DIM, "  on %s", run->host);
    if (run->source)
        pen_whole(&pen, INK_DIM, "  %s source", run->source);
}

/* Why a value of the selected row is marked: the sort column's, or else the first on screen. */
static bool explain_mark(struct ui *ui, struct pen *pen)
{
    const struct table *table = &ui->tasks.table;
    const struct table_row *row = task_view_selected(&ui->tasks);
    for (size_t i = 0; row && i <= ui->task_grid->slots.count; i++) {
        size_t index = i == 0 ? table->sort_column : ui->task_grid->slots.items[i - 1].column;
        if (index >= table->columns.list.count || !table->columns.list.items[index].get ||
            (i > 0 && index == COLUMN_SYSTEM))
            continue;
        struct value value = columns_value(&table->columns, index, &row->row);
        if (value.quality < QUALITY_SCALED)
            continue;
        pen_printf(pen, INK_WARNING, "%s %s: ", value_is_known(value) ? "~" : "-",
                   table->columns.list.items[index].title);
        help_explain_value(&table->columns, index, value, &ui->help->text);
        pen_text(pen, INK_DIM, strbuf_text(&ui->help->text));
        return true;
    }
    return false;
}

static bool describe_cpu(const struct ui *ui, struct pen *pen)
{
    const struct frame *frame = playhead_frame(&ui->playhead);
    if (ui_active_pane(ui) != PANE_METERS || (size_t)ui->meters->cursor >= frame->cpus.count)
        return false;
    const struct cpu_row *cpu = &frame->cpus.items[ui->meters->cursor];
    pen_printf(pen, STYLE_BOLD, "cpu%d", cpu->cpu);
    if (cpu->core_type)
        pen_text(pen, INK_TEXT, cpu->core_type == 'P' ? ", a P core," : ", an E core,");
    if (cpu->offline)
        pen_text(pen, INK_TEXT, " is offline");
    else
        pen_printf(pen, INK_TEXT, " is %s%% busy",
                   value_compact(value_percent(frame, cpu->row.cpu_ns)).text);
    return true;
}

/* Where a note of the form "EVENTS: WHY" says why they are not counted, or NULL. */
static const char *find_reason(const struct ui *ui, const char *note)
{
    const struct frame *frame = playhead_frame(&ui->playhead);
    const struct frame_event *events = frame ? frame->events : ui->state->run->events.items;
    size_t count = frame ? frame->event_count : ui->state->run->events.count;
    for (const struct frame_event *event = events; event && event < events + count; event++) {
        if (quality_has_value(event->state) || !event->why ||
            strncmp(note, event->name, strlen(event->name)) != 0)
            continue;
        const char *colon = strstr(note, ": ");
        if (colon && strcmp(colon + 2, event->why) == 0)
            return colon + 2;
    }
    return NULL;
}

static bool draw_first_note(const struct ui *ui, struct pen *pen)
{
    size_t count;
    const char *const *notes = help_notes(ui, &count);
    if (count == 0)
        return false;
    pen_text(pen, INK_WARNING | STYLE_BOLD, "! ");
    if (count > 1)
        pen_right(pen, INK_ACCENT, " +%zu in ?", count - 1);
    /* The line is often cut short, and the cause and its fix matter more than the names. */
    const char *reason = find_reason(ui, notes[0]);
    if (reason)
        pen_printf(pen, INK_DIM, "%s (%.*s)", reason, (int)(reason - 2 - notes[0]), notes[0]);
    else
        pen_text(pen, INK_DIM, notes[0]);
    return true;
}

void header_draw_note(struct ui *ui, struct rect area)
{
    struct pen pen = pen_at(&ui->canvas, area);
    pen_skip(&pen, 1);
    bool in_tasks = ui_active_pane(ui) == PANE_TASKS;
    bool chosen = in_tasks && task_view_level(&ui->tasks)->selected_key != 0;
    if (ui->message.until_ns)
        pen_text(&pen, ui->message.look, strbuf_text(&ui->message.text));
    else if (describe_cpu(ui, &pen) || (chosen && explain_mark(ui, &pen)))
        return;
    else if (ui->state->ending)
        pen_printf(&pen, INK_WARNING | STYLE_BOLD, "%s; [ looks back, q quits", ui->state->ending);
    else if (!draw_first_note(ui, &pen) && in_tasks)
        explain_mark(ui, &pen);
}
