#include "ui/panes/header.h"

#include "ui/ui.h"
#include "ui/widgets/clock.h"

#define TARGET_FAIR_WIDTH 24
#define SOURCE_LEAST_WIDTH 100
#define ROOMY_WIDTH 120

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

static void draw_time(const struct frame *frame, bool dated, struct pen *pen)
{
    uint64_t wall_ns = frame->clocks[FRAME_CLOCK_WALL].value_ns;
    if (!dated || !pen_whole(pen, STYLE_BOLD, " %s", clock_text(wall_ns, CLOCK_TEXT_DATED).text))
        pen_whole(pen, INK_TEXT, " %s", ui_time_of_day(frame).text);
    if (frame->suspended_ns > 0)
        pen_whole(pen, INK_WARNING, " after a suspend of %s",
                  units_duration(frame->suspended_ns, pen->canvas->ascii).text);
}

struct overhead header_overhead(const struct playhead *playhead)
{
    struct overhead overhead = {0};
    double elapsed_ns = 0;
    for (size_t i = 0; i < playhead->window_count; i++) {
        elapsed_ns += (double)playhead->window[i]->elapsed_ns;
        overhead.own_pct += (double)playhead->window[i]->own_cpu_ns;
        overhead.in_tasks_pct += (double)playhead->window[i]->induced_cpu_ns;
        overhead.in_tasks_unknown |= playhead->window[i]->induced_unknown;
    }
    overhead.known = elapsed_ns > 0;
    overhead.own_pct *= overhead.known ? 100 / elapsed_ns : 0;
    overhead.in_tasks_pct *= overhead.known ? 100 / elapsed_ns : 0;
    return overhead;
}

static void draw_overhead(struct overhead overhead, struct pen *pen)
{
    if (!overhead.known)
        return;
    if (overhead.in_tasks_unknown)
        pen_right(pen, INK_DIM, "  overhead at least %.1f%%", overhead.own_pct);
    else if (pen->canvas->width < ROOMY_WIDTH ||
             !pen_right(pen, INK_DIM, "  overhead %.1f%% own + ~%.1f%% in tasks", overhead.own_pct,
                        overhead.in_tasks_pct))
        pen_right(pen, INK_DIM, "  overhead ~%.1f%%", overhead.own_pct + overhead.in_tasks_pct);
}

void header_draw(struct ui *ui, struct rect area)
{
    const struct frame *frame = playhead_frame(&ui->playhead);
    const struct run_info *run = ui->state->run;
    bool ascii = ui->canvas.ascii;
    struct pen pen = pen_at(&ui->canvas, area);
    pen_whole(&pen, INK_ACCENT | STYLE_BOLD, " ratetop ");
    const char *name = run->target ? run->target : "";
    int room = int_max(area.width - (area.width >= ROOMY_WIDTH ? 100 : 80),
                       int_min(area.width - 29, TARGET_FAIR_WIDTH));
    struct pen target = pen_cut_left(&pen, int_min(pen_measure(&pen, name), room));
    pen_text(&target, STYLE_BOLD, name);
    pen_skip(&pen, 1);
    draw_badge(ui, &pen);
    if (frame)
        draw_time(frame, ui->state->folder != NULL, &pen);
    bool as_recorded = frame && (ui->playhead.held || ui->state->origin != ORIGIN_LIVE);
    uint64_t interval_ns = as_recorded ? frame->interval_ns : ui->state->interval_ns;
    pen_whole(&pen, INK_DIM, "  every %s", units_duration(interval_ns, ascii).text);
    size_t note_count;
    ui_notes(ui, &note_count);
    if (note_count > 0)
        pen_right(&pen, INK_WARNING, "  %zu note%s in ?", note_count, note_count == 1 ? "" : "s");
    draw_overhead(header_overhead(&ui->playhead), &pen);
    if (ui->state->origin != ORIGIN_LIVE && run->host)
        pen_whole(&pen, INK_DIM, "  on %s", run->host);
    if (run->source && area.width >= SOURCE_LEAST_WIDTH)
        pen_whole(&pen, INK_DIM, "  %s source", run->source);
}
