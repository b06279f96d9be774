#include "ui/panes/overview.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "store/folder_places.h"
#include "ui/panes/timeline.h"
#include "ui/ui.h"
#include "ui/widgets/chart.h"
#include "ui/widgets/clock.h"

#define MINUTE_S INT64_C(60)
#define HOUR_S (60 * MINUTE_S)
#define DAY_S (24 * HOUR_S)
#define TICK_LEAST_COLUMNS 12
/* The view moves on once the cursor is nearer than this to its edge. */
#define EDGE_COLUMNS 3

static const struct folder_index *index_of(const struct ui *ui)
{
    return ui->state->folder;
}

static struct folder_place place_on_screen(const struct ui *ui)
{
    const struct frame *frame = playhead_frame(&ui->playhead);
    return folder_place_of_seq(index_of(ui), frame ? frame->seq : 0);
}

static uint64_t cursor_ns(const struct ui *ui)
{
    return folder_place_axis_ns(index_of(ui), place_on_screen(ui));
}

static uint64_t columns_of(const struct ui *ui)
{
    return (uint64_t)int_max(ui->canvas.width - TIMELINE_LABEL_WIDTH - 2, 1);
}

static uint64_t fitting_slot_ns(const struct ui *ui)
{
    uint64_t reach_ns =
        u64_excess(folder_axis_end_ns(index_of(ui)), folder_axis_start_ns(index_of(ui)));
    return u64_max(reach_ns / columns_of(ui) + 1, NS_PER_S);
}

/* The view moves by whole columns, so that its bars keep their shapes. */
static void place_view(struct ui *ui, struct overview *view)
{
    uint64_t start_ns = folder_axis_start_ns(index_of(ui)), columns = columns_of(ui);
    uint64_t slot_ns = fitting_slot_ns(ui);
    if (view->zoom_ns >= slot_ns)
        view->zoom_ns = 0;
    slot_ns = view->zoom_ns ? view->zoom_ns : slot_ns;
    uint64_t here = u64_excess(cursor_ns(ui), start_ns) / slot_ns;
    uint64_t count = u64_excess(folder_axis_end_ns(index_of(ui)), start_ns + 1) / slot_ns + 1;
    uint64_t first = u64_excess(view->from_ns, start_ns) / slot_ns;
    if (slot_ns != view->slot_ns || here < first + EDGE_COLUMNS ||
        here + EDGE_COLUMNS >= first + columns)
        first = u64_excess(here, columns / 2);
    first = u64_min(first, u64_excess(count, columns));
    view->slot_ns = slot_ns;
    view->from_ns = start_ns + first * slot_ns;
    view->slots.count = 0;
    vec_reserve(&view->slots, columns);
    view->slots.count = u64_min(columns, count - first);

    const uint64_t inputs[] = {view->from_ns, slot_ns, view->slots.count,
                               folder_axis_end_ns(index_of(ui))};
    uint64_t stamp = hash_bytes(0, inputs, sizeof inputs);
    if (stamp != view->slots_stamp)
        folder_index_overview(index_of(ui), view->from_ns, slot_ns, view->slots.items,
                              view->slots.count);
    view->slots_stamp = stamp;
}

static size_t cursor_column(const struct ui *ui)
{
    const struct overview *view = ui->overview;
    return u64_min(u64_excess(cursor_ns(ui), view->from_ns) / view->slot_ns, view->slots.count - 1);
}

static double most_load(const struct overview *view)
{
    double most = 0;
    VEC_FOREACH (slot, &view->slots)
        most = fmax(most, slot->cpu_percent);
    return most;
}

/* Whether the slot had something to mark that is more urgent than its load. */
static bool draw_event(struct pen *pen, const struct overview_slot *slot)
{
    if (slot->new_causes)
        pen_text(pen, INK_ERROR, "!");
    else if (slot->clock_step)
        pen_text(pen, INK_WARNING | STYLE_BOLD, slot->clock_step < 0 ? "‹" : "›");
    return slot->new_causes || slot->clock_step;
}

static void draw_marks(const struct overview *view, struct pen pen)
{
    VEC_FOREACH (slot, &view->slots) {
        if (!draw_event(&pen, slot))
            pen_text(&pen, slot->causes ? INK_HIGH : INK_WARNING,
                     slot->causes    ? "━"
                     : slot->has_gap ? "·"
                                     : " ");
    }
}

static void draw_load(const struct overview *view, struct pen pen, bool with_events)
{
    double most = most_load(view);
    VEC_FOREACH (slot, &view->slots) {
        if (with_events && draw_event(&pen, slot))
            continue;
        if (!slot->recorded_ns)
            pen_text(&pen, INK_WARNING, pen.canvas->ascii ? " " : "·");
        else
            chart_level(&pen, most > 0 ? fmax(slot->cpu_percent / most, 0.01) : 0.01,
                        slot->causes    ? INK_HIGH
                        : slot->has_gap ? INK_WARNING
                                        : INK_ACCENT);
    }
}

static int64_t tick_step_s(uint64_t slot_ns)
{
    static const int64_t steps[] = {15,
                                    30,
                                    MINUTE_S,
                                    2 * MINUTE_S,
                                    5 * MINUTE_S,
                                    10 * MINUTE_S,
                                    15 * MINUTE_S,
                                    30 * MINUTE_S,
                                    HOUR_S,
                                    2 * HOUR_S,
                                    3 * HOUR_S,
                                    6 * HOUR_S,
                                    12 * HOUR_S};
    int64_t least_s = (int64_t)(slot_ns / NS_PER_S) * TICK_LEAST_COLUMNS;
    for (size_t i = 0; i < ARRAY_COUNT(steps); i++)
        if (steps[i] >= least_s)
            return steps[i];
    return (least_s + DAY_S - 1) / DAY_S * DAY_S;
}

/* A tick stands where the clock of that time passed a round value, so steps cannot misplace it. */
static void draw_axis(struct ui *ui, struct rect line)
{
    const struct overview *view = ui->overview;
    int64_t step_s = tick_step_s(view->slot_ns);
    int cursor = (int)cursor_column(ui), free_from = 0;
    for (int column = 0; column < (int)view->slots.count; column++) {
        uint64_t end_ns = view->from_ns + (uint64_t)(column + 1) * view->slot_ns;
        uint64_t wall_ns = folder_axis_wall_ns(index_of(ui), end_ns);
        int64_t local_s = clock_local_s(wall_ns), past_s = local_s % step_s;
        uint64_t past_ns = (uint64_t)past_s * NS_PER_S + wall_ns % NS_PER_S;
        if (column < free_from || past_ns >= view->slot_ns)
            continue;
        uint64_t tick_ns = wall_ns - past_ns;
        /* Daylight saving may have begun or ended within the column. */
        tick_ns += (uint64_t)(local_s - past_s - clock_local_s(tick_ns)) * NS_PER_S;
        bool is_midnight = (local_s - past_s) % DAY_S == 0;
        struct units_text text = clock_text(tick_ns, is_midnight         ? CLOCK_TEXT_DAY
                                                     : step_s < MINUTE_S ? CLOCK_TEXT_SECOND
                                                                         : CLOCK_TEXT_MINUTE);
        int width = 1 + (int)strlen(text.text);
        struct pen pen = pen_at(&ui->canvas, line);
        pen_skip(&pen, column);
        if (cursor < column || cursor >= column + width)
            pen_whole(&pen, INK_DIM, "└%s", text.text);
        free_from = column + width;
    }
    struct pen pen = pen_at(&ui->canvas, line);
    pen_skip(&pen, cursor);
    pen_text(&pen, INK_HIGH, "▲");
}

static struct units_text span_text(uint64_t ns)
{
    struct units_text text = units_duration(ns / NS_PER_S * NS_PER_S, true);
    if (ns >= 2 * DAY_S * NS_PER_S)
        snprintf(text.text, sizeof text.text, "%.1f days", (double)ns / NS_PER_S / DAY_S);
    return text;
}

/* Takes the first line of `area`, labels it, and returns the rest of that line. */
static struct rect labelled_line(struct ui *ui, struct rect *area, const char *label)
{
    struct rect line = rect_cut_top(area, 1);
    rect_cut_left(&line, 1);
    struct pen pen = pen_at(&ui->canvas, rect_cut_left(&line, TIMELINE_LABEL_WIDTH));
    pen_whole(&pen, INK_DIM, "%s", label);
    return line;
}

void overview_draw(struct ui *ui, struct rect area)
{
    struct overview *view = ui->overview;
    place_view(ui, view);
    bool has_marks = area.height > TIMELINE_ROWS;
    if (has_marks)
        draw_marks(view, pen_at(&ui->canvas, labelled_line(ui, &area, "findings")));
    char scale[32];
    snprintf(scale, sizeof scale, "CPU %.0f%%", most_load(view));
    view->strip = labelled_line(ui, &area, scale);
    draw_load(view, pen_at(&ui->canvas, view->strip), !has_marks);
    draw_axis(ui, labelled_line(ui, &area, span_text(view->slots.count * view->slot_ns).text));
}

void overview_free(struct overview *overview)
{
    vec_free(&overview->slots);
}

static bool seek(struct ui *ui, uint64_t seq)
{
    char text[sizeof "#18446744073709551615"];
    snprintf(text, sizeof text, "#%" PRIu64, seq);
    return ui_command(ui, COMMAND_SEEK_TIME, text);
}

/* The history serves, unless the frame is one of the first, which lack what led up to them. */
static void go_to_seq(struct ui *ui, uint64_t seq)
{
    const struct history *history = session_history(ui->session);
    uint64_t first = history_first(history), end = history_end(history);
    if (ui->state->phase == PHASE_COUNTING)
        ui_command(ui, COMMAND_DISABLE, NULL);
    for (uint64_t position = u64_max(first, ui->state->lead_in_end); position < end; position++) {
        if (history_digest(history, position)->seq == seq) {
            timeline_go_to(ui, position);
            return;
        }
    }
    if (seek(ui, seq))
        timeline_hold_sought(ui);
}

static void go_to(struct ui *ui, struct folder_place place)
{
    go_to_seq(ui, folder_place_seq(index_of(ui), place));
}

static void go_to_column(struct ui *ui, size_t column)
{
    const struct overview *view = ui->overview;
    if (view->slots.items[column].notable_seq) {
        go_to_seq(ui, view->slots.items[column].notable_seq);
        return;
    }
    go_to(ui, folder_place_at(index_of(ui), view->from_ns + column * view->slot_ns, 1));
    ui_say(ui, INK_TEXT, "nothing is recorded there; this is the next interval");
}

void overview_click(struct ui *ui, int x)
{
    size_t column = (size_t)(x - ui->overview->strip.x);
    if (column < ui->overview->slots.count)
        go_to_column(ui, column);
}

static void play(struct ui *ui)
{
    ui->playhead.held = false;
    ui_command(ui, COMMAND_ENABLE, NULL);
}

void overview_pause(struct ui *ui, UNUSED int unused)
{
    const struct frame *frame = playhead_frame(&ui->playhead);
    if (frame && ui->state->phase == PHASE_COUNTING && !ui->playhead.held) {
        ui_command(ui, COMMAND_DISABLE, NULL);
        timeline_pause(ui, 0);
    } else if (frame && seek(ui, frame->seq)) {
        play(ui);
    }
}

void overview_to_end(struct ui *ui, UNUSED int unused)
{
    if (seek(ui, UINT64_MAX))
        play(ui);
}

void overview_zoom(struct ui *ui, int direction)
{
    static const int64_t columns_s[] = {
        1, 5, 15, MINUTE_S, 5 * MINUTE_S, 15 * MINUTE_S, HOUR_S, 3 * HOUR_S, 12 * HOUR_S};
    struct overview *view = ui->overview;
    uint64_t fitting_ns = fitting_slot_ns(ui), now_ns = view->zoom_ns ? view->zoom_ns : fitting_ns;
    uint64_t finer_ns = 0, coarser_ns = 0;
    for (size_t i = 0; i < ARRAY_COUNT(columns_s); i++) {
        uint64_t ns = (uint64_t)columns_s[i] * NS_PER_S;
        finer_ns = ns < now_ns ? ns : finer_ns;
        coarser_ns = !coarser_ns && ns > now_ns && ns < fitting_ns ? ns : coarser_ns;
    }
    if (direction > 0 && !finer_ns)
        ui_say(ui, INK_TEXT, "each column is a second already");
    else if (direction < 0 && !view->zoom_ns)
        ui_say(ui, INK_TEXT, "the timeline shows the whole folder already");
    else
        view->zoom_ns = direction > 0 ? finer_ns : coarser_ns;
}

static void say_end(struct ui *ui, int direction)
{
    ui_say(ui, INK_TEXT, "the folder holds nothing %s", direction < 0 ? "earlier" : "later");
}

void overview_step(struct ui *ui, int direction)
{
    const struct frame *frame = playhead_frame(&ui->playhead);
    struct folder_place place = place_on_screen(ui);
    /* The frame on screen may have been removed, and then its place is the next already. */
    bool is_later = frame && folder_place_seq(index_of(ui), place) > frame->seq;
    if ((direction > 0 && is_later) || folder_place_step(index_of(ui), &place, direction))
        go_to(ui, place);
    else
        say_end(ui, direction);
}

void overview_step_column(struct ui *ui, int direction)
{
    place_view(ui, ui->overview);
    uint64_t here_ns = cursor_ns(ui), slot_ns = ui->overview->slot_ns;
    struct folder_place here = place_on_screen(ui);
    struct folder_place there = folder_place_at(
        index_of(ui), direction < 0 ? u64_excess(here_ns, slot_ns) : u64_sum(here_ns, slot_ns),
        direction);
    if (there.chunk == here.chunk && there.frame == here.frame)
        overview_step(ui, direction);
    else
        go_to(ui, there);
}

void overview_seek_finding(struct ui *ui, int direction)
{
    struct folder_place place = place_on_screen(ui);
    if (folder_place_find_finding(index_of(ui), &place, direction))
        go_to(ui, place);
    else
        ui_say(ui, INK_TEXT, "no %s finding; ( and ) go to peaks",
               direction < 0 ? "earlier" : "later");
}

static double slot_peak(const void *view, uint64_t column)
{
    return ((const struct overview *)view)->slots.items[column].peak_cpu_percent;
}

void overview_seek_peak(struct ui *ui, int direction)
{
    const struct overview *view = ui->overview;
    place_view(ui, ui->overview);
    uint64_t here = cursor_column(ui);
    uint64_t found = timeline_find_peak(slot_peak, view, view->slots.count, here, direction);
    if (found == here)
        ui_say(ui, INK_TEXT, "no %s peak of CPU%% in this part of the timeline",
               direction < 0 ? "earlier" : "later");
    else
        go_to_seq(ui, view->slots.items[found].peak_seq);
}
