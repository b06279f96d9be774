#include "ui/panes/timeline.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "store/history.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"

#define STEP_MOST_WIDTH 3

/* The total of one column at each position: only the digests are read, never the frames. */
struct track {
    const struct history *history;
    uint64_t first, count;
    const char *event; /* NULL for CPU time */
    const char *title;
};

static double track_value(const void *untyped, uint64_t index)
{
    const struct track *track = untyped;
    const struct frame_digest *digest = history_digest(track->history, track->first + index);
    return track->event ? digest_rate(digest, track->event) : digest->cpu_percent;
}

static struct track track_of(struct ui *ui)
{
    const struct history *history = session_history(ui->session);
    struct track track = {history, history_first(history),
                          history_end(history) - history_first(history), NULL, "CPU%"};
    const struct table *table = &ui->tasks.table;
    if (!table->frame || track.count == 0 || ui->tasks.totals || ui->tasks.per_cpu_second)
        return track;
    const struct column *column = &table->columns.list.items[table->sort_column];
    if (column->kind == COLUMN_EVENT &&
        digest_rate(history_digest(history, history_end(history) - 1), column->name) >= 0) {
        track.event = column->name;
        track.title = column->title;
    }
    return track;
}

static struct rect strip_of(struct rect area, const struct track *track)
{
    rect_cut_left(&area, TIMELINE_LABEL_WIDTH + 1);
    rect_cut_right(&area, 1);
    return rect_cut_left(&area, (int)u64_min(track->count * STEP_MOST_WIDTH, INT16_MAX));
}

static uint64_t index_at(const struct track *track, struct rect strip, int column)
{
    return (uint64_t)column * track->count / (uint64_t)strip.width;
}

/* The highest of the frames that share a column, so that no peak is lost. */
static uint64_t peak_at(const struct track *track, struct rect strip, int column, bool *suspended)
{
    uint64_t peak = index_at(track, strip, column);
    uint64_t end = u64_max(index_at(track, strip, column + 1), peak + 1);
    for (uint64_t i = peak; i < end; i++) {
        *suspended |= history_digest(track->history, track->first + i)->suspended;
        if (track_value(track, i) > track_value(track, peak))
            peak = i;
    }
    return peak;
}

static double most_of(const struct track *track)
{
    double most = 0;
    for (uint64_t i = 0; i < track->count; i++)
        most = fmax(most, track_value(track, i));
    return most;
}

static cause_set faults_at(const struct track *track, uint64_t index)
{
    return history_digest(track->history, track->first + index)->faults;
}

static bool begins_finding(const struct track *track, uint64_t index)
{
    return faults_at(track, index) & ~(index > 0 ? faults_at(track, index - 1) : 0);
}

static void draw_strip(struct ui *ui, const struct track *track, struct rect strip)
{
    double most = most_of(track);
    struct pen pen = pen_at(&ui->canvas, strip);
    for (int column = 0; column < strip.width; column++) {
        bool suspended = false;
        double value = track_value(track, peak_at(track, strip, column, &suspended));
        uint64_t first = index_at(track, strip, column);
        bool is_new = column == 0 || first != index_at(track, strip, column - 1);
        bool troubled = false, begins = false;
        for (uint64_t i = first; i < u64_max(index_at(track, strip, column + 1), first + 1); i++) {
            troubled |= faults_at(track, i) != 0;
            begins |= is_new && begins_finding(track, i);
        }
        if (begins)
            pen_text(&pen, INK_ERROR, "!");
        else if (suspended)
            pen_text(&pen, INK_WARNING | STYLE_BOLD, "z");
        else if (value < 0)
            pen_skip(&pen, 1);
        else
            chart_level(&pen, most > 0 ? value / most : 0, troubled ? INK_HIGH : INK_ACCENT);
    }
}

static void draw_caption(struct ui *ui, const struct track *track, struct pen pen, int cursor_x)
{
    bool ascii = ui->canvas.ascii;
    const struct frame *frame = playhead_frame(&ui->playhead);
    const struct frame_digest *newest =
        history_digest(track->history, track->first + track->count - 1);
    uint64_t ago_ns =
        u64_excess(newest->start_ns + newest->elapsed_ns, frame->start_ns + frame->elapsed_ns);
    struct strbuf place = {0};
    if (ui->state->origin == ORIGIN_RECORDING)
        strbuf_printf(&place, "interval %" PRIu64, frame->seq);
    else
        strbuf_printf(&place, "%s%s", ago_ns ? units_duration(ago_ns, ascii).text : "now",
                      ago_ns ? " ago" : "");
    struct pen left = pen_cut_left(&pen, cursor_x - pen.room.x);
    pen_text(&pen, INK_HIGH, "▲");
    if (!pen_whole(&pen, STYLE_BOLD, " %s ", strbuf_text(&place)))
        pen_right(&left, STYLE_BOLD, " %s ", strbuf_text(&place));
    strbuf_clear(&place);
    double peak = most_of(track);
    strbuf_printf(
        &place, " history %s, peak %s ",
        units_duration(history_reach_ns(track->history), ascii).text,
        (peak >= 999.5 && peak < 1e6 ? units_grouped(peak, 0) : units_compact(peak)).text);
    if (!pen_whole(&left, INK_DIM, "%s", strbuf_text(&place)))
        pen_right(&pen, INK_DIM, "%s", strbuf_text(&place));
    strbuf_free(&place);
}

void timeline_draw(struct ui *ui, struct rect area)
{
    if (rect_is_empty(area))
        return;
    struct track track = track_of(ui);
    struct rect line = rect_cut_top(&area, 1);
    struct rect strip = strip_of(line, &track);
    if (rect_is_empty(strip))
        return;
    struct pen label =
        pen_at(&ui->canvas, (struct rect){line.x + 1, line.y, TIMELINE_LABEL_WIDTH - 1, 1});
    pen_text(&label, INK_DIM, track.title);
    uint64_t index = u64_min(u64_excess(ui->playhead.position, track.first), track.count - 1);
    int here = (int)((2 * index + 1) * (uint64_t)strip.width / (2 * track.count));
    draw_strip(ui, &track, strip);
    draw_caption(ui, &track, pen_at(&ui->canvas, area), strip.x + here);
}

void timeline_go_to(struct ui *ui, uint64_t position)
{
    ui->playhead.held = true;
    ui->playhead.position = position;
    ui->rewound = true;
    /* Totals reach to the present, so they cannot stand beside a moment of the past. */
    ui->tasks.totals = false;
    ui->samples.since_start = false;
}

/* The first frame that ends at that time or later, if the history reaches back to it. */
static bool go_to_time_in_history(struct ui *ui, struct moment moment)
{
    const struct history *history = session_history(ui->session);
    uint64_t first = u64_max(history_first(history), ui->state->lead_in_end);
    uint64_t end = history_end(history);
    if (first >= end)
        return false;
    const struct frame_digest *oldest = history_digest(history, first);
    uint64_t start_ns = u64_excess(oldest->wall_ns, oldest->elapsed_ns);
    uint64_t end_ns = history_digest(history, end - 1)->wall_ns;
    struct span span = {.from = moment, .now_ns = moment_now_ns()};
    span_settle(&span, start_ns, end_ns);
    bool has_more = ui->state->origin == ORIGIN_RECORDING && ui->state->phase != PHASE_ENDED;
    if (span.from.ns < start_ns || (span.from.ns > end_ns && has_more))
        return false;
    while (first + 1 < end && history_digest(history, first)->wall_ns < span.from.ns)
        first++;
    timeline_go_to(ui, first);
    return true;
}

static void seek_in_file(struct ui *ui, const char *text)
{
    if (!ui_command(ui, COMMAND_SEEK_TIME, text))
        return;
    ui->playhead.held = ui->tasks.totals = ui->samples.since_start = false;
    ui_say(ui, INK_TEXT, "%s", ui->state->remark ? ui->state->remark : "S plays on from here");
}

void timeline_hold_sought(struct ui *ui)
{
    const struct history *history = session_history(ui->session);
    if (history_end(history) > history_first(history))
        timeline_go_to(ui, history_end(history) - 1);
}

void timeline_go_to_time(struct ui *ui, const char *text)
{
    struct moment moment;
    struct error error = {0};
    if (ui->state->folder) {
        if (!ui_command(ui, COMMAND_SEEK_TIME, text))
            return;
        timeline_hold_sought(ui);
        if (ui->state->remark)
            ui_say(ui, INK_WARNING, "%s", ui->state->remark);
    } else if (!moment_parse(text, moment_now_ns(), &moment, &error)) {
        ui_say(ui, INK_ERROR, "%s", error.message);
    } else if (go_to_time_in_history(ui, moment)) {
        return;
    } else if (ui->state->origin == ORIGIN_RECORDING) {
        seek_in_file(ui, text);
    } else {
        ui_say(
            ui, INK_TEXT,
            "the history reaches back only %s; ratetop --ago shows what the recorder has",
            units_duration(history_reach_ns(session_history(ui->session)), ui->canvas.ascii).text);
    }
}

void timeline_click(struct ui *ui, int x)
{
    struct track track = track_of(ui);
    struct rect strip = strip_of(ui->layout.timeline, &track);
    bool suspended = false;
    if (rect_contains(strip, x, strip.y))
        timeline_go_to(ui, track.first + peak_at(&track, strip, x - strip.x, &suspended));
}

void timeline_pause(struct ui *ui, UNUSED int unused)
{
    ui->playhead.held = !ui->playhead.held && playhead_frame(&ui->playhead);
    ui->rewound = false;
}

static void read_one_more(struct ui *ui, uint64_t position)
{
    char count[24];
    snprintf(count, sizeof count, "%" PRIu64, position + 1);
    if (ui_command(ui, COMMAND_SEEK, count) && position < history_end(session_history(ui->session)))
        timeline_go_to(ui, position);
}

void timeline_step(struct ui *ui, int direction)
{
    struct track track = track_of(ui);
    uint64_t position = u64_max(ui->playhead.position, track.first);
    if (track.count == 0)
        return;
    if (direction < 0 && position == track.first)
        ui_say(ui, INK_TEXT, "the history reaches no further back%s",
               track.first > 0 && ui->state->origin == ORIGIN_RECORDING ? "; @ goes to any time"
                                                                        : "");
    if (direction < 0)
        timeline_go_to(ui, position - (position > track.first));
    else if (position + 1 < track.first + track.count)
        timeline_go_to(ui, position + 1);
    else if (ui->state->origin == ORIGIN_RECORDING && ui->state->phase != PHASE_ENDED)
        read_one_more(ui, position + 1);
    else
        ui->playhead.held = false;
}

void timeline_to_end(struct ui *ui, UNUSED int unused)
{
    ui->playhead.held = false;
    if (ui->state->origin == ORIGIN_RECORDING)
        ui_command(ui, COMMAND_SEEK, "end");
}

void timeline_seek_finding(struct ui *ui, int direction)
{
    struct track track = track_of(ui);
    uint64_t here = u64_excess(ui->playhead.position, track.first), found = here;
    bool any = false;
    for (uint64_t i = 0; i < track.count; i++) {
        if (!begins_finding(&track, i))
            continue;
        any = true;
        if (direction < 0 ? i < here : i > here && found == here)
            found = i;
    }
    if (!any)
        timeline_seek_peak(ui, direction);
    else if (found == here)
        ui_say(ui, INK_TEXT, "no %s finding; ( and ) go to peaks",
               direction < 0 ? "earlier" : "later");
    else
        timeline_go_to(ui, track.first + found);
}

/* A peak is the top of a run of frames that stand out from the mean. */
uint64_t timeline_find_peak(double (*value)(const void *series, uint64_t index), const void *series,
                            uint64_t count, uint64_t here, int direction)
{
    double most = 0, mean = 0;
    for (uint64_t i = 0; i < count; i++) {
        most = fmax(most, value(series, i));
        mean += fmax(value(series, i), 0) / (double)count;
    }
    double threshold = mean + (most - mean) / 3;
    uint64_t found = here;
    for (uint64_t i = 0; i < count; i++) {
        if (value(series, i) <= threshold)
            continue;
        uint64_t top = i;
        for (; i < count && value(series, i) > threshold; i++)
            top = value(series, i) > value(series, top) ? i : top;
        if (direction < 0 ? top < here : top > here && found == here)
            found = top;
    }
    return found;
}

void timeline_seek_peak(struct ui *ui, int direction)
{
    struct track track = track_of(ui);
    uint64_t here = u64_excess(ui->playhead.position, track.first);
    uint64_t found = timeline_find_peak(track_value, &track, track.count, here, direction);
    if (found == here)
        ui_say(ui, INK_TEXT, "no %s peak of %s", direction < 0 ? "earlier" : "later", track.title);
    else
        timeline_go_to(ui, track.first + found);
}
